//! `lapse serve`. Every good request and every reply is held against the schema.

use std::io::{BufRead, BufReader, Write};
use std::process::ChildStdout;

use super::*;
use crate::records::keys;

struct Server {
    process: Running,
    replies: BufReader<ChildStdout>,
}

#[track_caller]
fn conforms(value: &Value, part: Option<String>) {
    let mut schema: Value = serde_json::from_str(lapse::Lapse::PROTOCOL).unwrap();
    if let Some(part) = part {
        schema["anyOf"] = json!([{ "$ref": format!("#/$defs/{part}") }]);
    }
    assert!(jsonschema::is_valid(&schema, value), "{value}");
}

impl Server {
    fn start(world: &World) -> Self {
        let mut child = world
            .command(["serve"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self {
            replies: BufReader::new(child.stdout.take().unwrap()),
            process: Running(child),
        }
    }

    fn write(&mut self, line: impl AsRef<[u8]>) {
        self.process
            .0
            .stdin
            .as_mut()
            .unwrap()
            .write_all(&[line.as_ref(), b"\n"].concat())
            .unwrap();
    }

    fn send(&mut self, method: &str, params: Value) {
        let request = json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": params });
        conforms(&request, None);
        self.write(request.to_string());
    }

    fn reply(&mut self) -> Value {
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        let reply = serde_json::from_str(&line).unwrap();
        conforms(&reply, None);
        reply
    }

    #[track_caller]
    fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params);
        let reply = self.reply();
        assert!(reply["id"] == method && reply["error"].is_null(), "{reply}");
        conforms(&reply["result"], Some(format!("{method}.result")));
        reply["result"].clone()
    }

    fn check(&mut self, name: &str) -> Value {
        self.call("check", json!({ "name": name }))["found"].clone()
    }

    /// Each as its number, and its kind and name.
    fn gone(&mut self) -> Vec<(Value, String)> {
        let events = self.call("gone", json!({}))["events"].clone();
        let short = |it: &Value| {
            format!(
                "{} {}",
                it["kind"].as_str().unwrap(),
                it["name"].as_str().unwrap().rsplit('/').next().unwrap()
            )
        };
        events
            .as_array()
            .unwrap()
            .iter()
            .map(|it| (it["number"].clone(), short(it)))
            .collect()
    }
}

#[test]
fn an_owner_runs_its_ledger_and_the_server_ends_with_its_input() {
    let world = sessions(&["a", "b", "c", "d"], &format!("{LEDGER}{OWNS}"));
    let mut server = Server::start(&world);
    assert_eq!(
        server.call(
            "add",
            json!({ "rule": "s", "id": "a", "fields": { "n": 1 }, "group": "g" })
        )["found"],
        "gone"
    );
    let alive = json!([{ "id": "b" }, { "id": "c" }, { "id": "d" }]);
    assert_eq!(
        server.call("sync", json!({ "rule": "s", "group": "g", "alive": alive }))["believed"],
        true
    );
    assert_eq!(
        server.call("sync", json!({ "rule": "s", "group": "g", "alive": [] }))["believed"],
        false
    );
    assert_eq!(
        server.call("list", json!({ "rule": "s" }))["entries"][0]["fields"]["n"],
        1
    );
    assert_eq!(
        server.call("forget", json!({ "rule": "s", "id": "d" }))["forgotten"],
        true
    );

    assert_eq!(
        server.call("lease", json!({ "name": "a", "for": "1h" }))["found"],
        "whole"
    );
    assert_eq!(server.call("sweep", json!({}))["resources"], json!([]));
    assert_eq!(
        server.call("destroy", json!({ "rule": "s", "id": "a" }))["complete"],
        false
    );
    assert_eq!(
        server.call("release", json!({ "name": "a" }))["released"],
        true
    );
    assert_eq!(
        server.call("sweep", json!({}))["resources"][0]["outcome"],
        "deleted"
    );
    assert_eq!(
        server.call("destroy", json!({ "rule": "s", "id": "b" }))["complete"],
        true
    );
    assert_eq!(world.left("work"), ["c", "d"]);
    assert_eq!(
        server.call("destroy", json!({ "rule": "s", "group": "g" }))["complete"],
        true
    );
    assert_eq!(world.left("work"), ["d"]);
    server.send("add", json!({ "rule": "s", "id": "e", "group": "g" }));
    assert_eq!(server.reply()["error"]["data"]["kind"], "group-closed");

    let numbers: Vec<Value> = server
        .gone()
        .into_iter()
        .map(|(number, _)| number)
        .collect();
    server.call("acknowledge", json!({ "numbers": numbers }));
    server.send("gone", json!({ "wait": "1h" }));
    drop(server.process.0.stdin.take());
    assert_eq!(
        (
            server.reply()["result"]["events"].clone(),
            server.process.finish()
        ),
        (json!([]), Some(0))
    );
}

#[test]
fn a_bad_message_gets_an_error_and_deletes_nothing_and_the_server_goes_on() {
    let world = sessions(&["a"], &format!("{STORE}{OWNS}"));
    let mut server = Server::start(&world);
    let request = |rest: &str| format!(r#"{{"jsonrpc": "2.0", "id": 1, {rest}}}"#).into_bytes();
    for (line, code) in [
        (b"{".to_vec(), -32700),
        (b"\xff".to_vec(), -32700),
        (b"[".repeat(100_000), -32700),
        (b"7".to_vec(), -32600),
        (b"[]".to_vec(), -32600),
        (br#"{"id": 1, "method": "sweep"}"#.to_vec(), -32600),
        (
            request(r#""method": "sweep", "parms": {"only": ["x"]}"#),
            -32600,
        ),
        (request(r#""method": "swep""#), -32601),
        (
            request(r#""method": "sweep", "params": {"onyl": ["x"]}"#),
            -32602,
        ),
        (request(r#""method": "sweep", "params": []"#), -32602),
        (
            request(r#""method": "destroy", "params": {"rule": "s"}"#),
            -32602,
        ),
        (
            request(r#""method": "destroy", "params": {"rule": "s", "id": ""}"#),
            -32602,
        ),
        (
            request(r#""method": "lease", "params": {"name": "a"}"#),
            -32602,
        ),
        (
            request(r#""method": "lease", "params": {"name": "a\u0000", "for": "1h"}"#),
            -32602,
        ),
        (
            request(r#""method": "list", "params": {"rule": "s"}"#),
            -32602,
        ),
    ] {
        server.write(&line);
        assert_eq!(
            server.reply()["error"]["code"],
            code,
            "{:.80}",
            String::from_utf8_lossy(&line)
        );
    }
    // A blank line and a notification get no reply, and a batch gets one.
    server.write("\r\n\u{feff}{\"jsonrpc\": \"2.0\", \"method\": \"lease\", \"params\": {\"name\": \"a\", \"for\": \"1h\"}}\r");
    server.write([&b"["[..], &request(r#""method": "sweep""#), b", 7]"].concat());
    let batch = server.reply();
    assert_eq!(
        (&batch[0]["result"]["complete"], &batch[1]["error"]["code"]),
        (&json!(true), &json!(-32600))
    );
    assert_eq!(world.left("work"), ["a"]);
}

#[test]
fn a_sweep_holds_up_no_lease() {
    let world = sessions(&["a"], &format!("{STORE}{OWNS}before_delete = {PAUSE}"));
    let mut server = Server::start(&world);
    server.send("sweep", json!({}));
    wait_for("the hook", || world.path("paused").exists());
    assert_eq!(
        server.call("lease", json!({ "name": "a", "for": "1h" }))["found"],
        "whole"
    );
    world.write("go", "");
    assert_eq!(
        server.reply()["result"]["resources"][0]["outcome"],
        "skipped"
    );
    assert_eq!(world.left("work"), ["a"]);
}

#[test]
fn a_check_asks_about_one_id_and_clears_only_what_is_gone() {
    let rule = "name = 't'\n[records.s]\nfiles = ['s.json']\nselect = 'sessions.{key}'\nretention = 'immediate'\ndue_for = '1h'\nkeep_if = [{ command = ['sh', 'probe', '{id}'] }]\n";
    let ids = ["busy", "dead", "leased", "live", "odd", "other"];
    let world = sessions(&ids, &format!("{rule}{OWNS}"));
    world.write(
        "probe",
        "echo $1 >> asked; case $1 in live) exit 0;; odd) exit 9;; *) exit 1;; esac",
    );
    let _busy = world.process("cd work/busy; echo; exec sleep 60");
    lease(&world, "leased");
    let mut server = Server::start(&world);
    assert_eq!(
        ["live", "dead", "odd", "missing"].map(|id| server.check(id)),
        ["live", "gone", "unknown", "gone"]
    );
    assert_eq!(world.read("asked"), "live\ndead\nodd\n");
    assert_eq!(keys(&world, "s.json"), ids);

    let mut clear = |id: &str| server.call("check", json!({ "name": id, "clear": true }));
    let cleared = ids[..5]
        .iter()
        .map(|id| clear(id))
        .map(|it| format!("{} {}", it["found"].as_str().unwrap(), it["cleared"]));
    assert_eq!(
        Vec::from_iter(cleared),
        [
            "live false",
            "gone true",
            "live false",
            "live false",
            "unknown false"
        ]
    );
    assert_eq!(
        world.left("work"),
        ["busy", "leased", "live", "odd", "other"]
    );
    assert!(!world.read("asked").contains("other"));
}

#[test]
fn age_alone_makes_no_path_gone() {
    let world = World::new();
    world.sh("mkdir -p jobs/old runs/dead runs/live; touch runs/live.pin");
    world.age("jobs", 30);
    world.policy(&format!("{JOBS}[folders.runs]\npaths = ['runs/*']\nretention = 'immediate'\nkeep_if = [{{ path = '{{path}}.pin' }}]"));
    let mut server = Server::start(&world);
    assert_eq!(
        [
            "jobs/old",
            "old",
            "jobs/none",
            "runs/live",
            "runs/dead",
            "dead"
        ]
        .map(|name| server.check(name)),
        ["live", "live", "gone", "live", "gone", "gone"]
    );
}

#[test]
fn an_event_stays_until_it_is_acknowledged_whoever_deleted_and_whoever_crashed() {
    let world = World::new();
    world.sh("mkdir db; touch db/a");
    world.write("list", "ls db | sed 's/.*/{\"id\": \"&\"}/'");
    world.write("delete", "rm db/$1; [ $1 != killed ] || kill -KILL $PPID");
    world.policy("[records.s]\nlist = ['sh', 'list']\ndelete = ['sh', 'delete', '{id}']\nretention = 'immediate'");
    world.apply(0);
    let mut server = Server::start(&world);
    let [(first, _)] = &server.gone()[..] else {
        panic!()
    };
    drop(server);

    world.sh("touch db/killed");
    assert_eq!(world.lapse("apply --yes").code, None);
    let mut server = Server::start(&world);
    let events = server.gone();
    assert_eq!(
        events,
        [
            (first.clone(), "record a".into()),
            (events[1].0.clone(), "record killed".into())
        ]
    );
    server.call("acknowledge", json!({ "numbers": [events[1].0, 99] }));
    assert_eq!(Server::start(&world).gone(), events[..1]);
    server.call("acknowledge", json!({ "numbers": [first, first] }));

    server.send("gone", json!({ "wait": "1min" }));
    world.sh("touch db/b");
    world.lapse("apply --yes --lock-timeout 1min").exits(0);
    assert_eq!(
        server.reply()["result"]["events"][0]["entry"],
        json!({ "id": "b" })
    );
}
