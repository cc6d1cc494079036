//! An API server that fails. It is a fake, with one ConfigMap in one namespace.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::rule;
use crate::harness::World;

/// For a request's first line and how often it has come before: another reply than the usual one.
type Fault = fn(&str, usize) -> Option<(u16, Value)>;

fn group(name: &str, kinds: &[(&str, &str)], freshness: &str) -> Value {
    let resource = |(kind, plural): &(&str, &str)| {
        let scope = if *kind == "Namespace" {
            "Cluster"
        } else {
            "Namespaced"
        };
        json!({ "resource": plural, "responseKind": { "kind": kind }, "scope": scope, "verbs": ["list", "delete"] })
    };
    json!({ "metadata": { "name": name }, "versions": [{ "version": "v1", "freshness": freshness, "resources": kinds.iter().map(resource).collect::<Value>() }] })
}

fn groups(batch: &str) -> Value {
    let apps = [
        ("Deployment", "deployments"),
        ("ReplicaSet", "replicasets"),
        ("StatefulSet", "statefulsets"),
        ("DaemonSet", "daemonsets"),
        ("ControllerRevision", "controllerrevisions"),
    ];
    let jobs = if batch == "Stale" {
        &[][..]
    } else {
        &[("Job", "jobs"), ("CronJob", "cronjobs")]
    };
    json!({ "kind": "APIGroupDiscoveryList", "items": [group("apps", &apps, "Current"), group("batch", jobs, batch)] })
}

fn map(name: &str) -> Value {
    json!({ "metadata": { "name": name, "namespace": "ci", "uid": name, "resourceVersion": "1", "creationTimestamp": "2020-01-01T00:00:00Z" } })
}

fn usual(line: &str) -> Value {
    let core = [
        ("ConfigMap", "configmaps"),
        ("Namespace", "namespaces"),
        ("Pod", "pods"),
        ("PodTemplate", "podtemplates"),
        ("ReplicationController", "replicationcontrollers"),
    ];
    match line.split(['?', ' ']).take(2).collect::<Vec<_>>()[..] {
        ["GET", "/api"] => {
            json!({ "kind": "APIGroupDiscoveryList", "items": [group("", &core, "Current")] })
        }
        ["GET", "/apis"] => groups("Current"),
        ["GET", "/api/v1/namespaces/ci"] => {
            json!({ "metadata": { "name": "ci", "uid": "ci", "resourceVersion": "1", "creationTimestamp": "2020-01-01T00:00:00Z" } })
        }
        ["GET", "/api/v1/configmaps"] => {
            json!({ "kind": "List", "metadata": {}, "items": [map("junk")] })
        }
        ["GET", _] => json!({ "kind": "List", "metadata": {}, "items": [] }),
        _ => json!({ "kind": "Status", "status": "Success" }),
    }
}

/// Returns each request's first line with its body. Status 0 never answers.
fn serve(world: &World, fault: Fault) -> Arc<Mutex<Vec<(String, String)>>> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    let config = json!({
        "contexts": [{ "name": "fake", "context": { "cluster": "fake", "user": "fake" } }],
        "clusters": [{ "name": "fake", "cluster": { "server": server } }],
        "users": [{ "name": "fake", "user": {} }],
    });
    world.write("kubeconfig", config.to_string());
    world.policy(&format!(
        "[cluster]\ncontext = 'fake'\nkubeconfig = 'kubeconfig'\ntimeout = '2s'\n{}",
        rule("ConfigMap", "").replace("TAG", "ci")
    ));
    let requests = Arc::<Mutex<Vec<(String, String)>>>::default();
    let seen = requests.clone();
    std::thread::spawn(move || {
        let mut hanging = Vec::new();
        for mut stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let head: Vec<String> = reader
                .by_ref()
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let Some(line) = head.first() else { continue };
            let length = head
                .iter()
                .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            let body = std::io::read_to_string(reader.take(length.unwrap_or(0))).unwrap();
            let before = seen
                .lock()
                .unwrap()
                .iter()
                .filter(|(other, _)| other == line)
                .count();
            seen.lock().unwrap().push((line.clone(), body));
            match fault(line, before).unwrap_or_else(|| (200, usual(line))) {
                (0, _) => hanging.push(stream),
                (status, reply) => drop(write!(
                    stream,
                    "HTTP/1.1 {status} X\r\nretry-after: 0\r\nconnection: close\r\n\r\n{reply}"
                )),
            }
        }
    });
    requests
}

fn deletions(requests: &Mutex<Vec<(String, String)>>) -> Vec<(String, String)> {
    requests
        .lock()
        .unwrap()
        .iter()
        .filter(|(line, _)| line.starts_with("DELETE"))
        .cloned()
        .collect()
}

#[test]
fn no_failure_to_look_is_nothing_there() {
    let faults: [(Fault, &str); 10] = [
        (
            |line, _| {
                line.contains("/pods").then(|| {
                    (
                        200,
                        json!({ "kind": "List", "metadata": { "continue": "again" }, "items": [] }),
                    )
                })
            },
            "the list does not end",
        ),
        (|_, _| Some((401, json!({}))), "credentials (401)"),
        (
            |line, _| {
                line.contains("/pods")
                    .then(|| (500, json!({ "message": "etcd is down" })))
            },
            "etcd is down",
        ),
        (
            |line, _| line.contains("/pods").then(|| (0, json!({}))),
            "no answer within 2s",
        ),
        (
            |line, _| line.contains("/pods").then(|| (429, json!({}))),
            "429",
        ),
        (
            |line, _| line.contains("/pods").then(|| (410, json!({}))),
            "keeps expiring",
        ),
        (
            |line, _| {
                line.contains("/pods")
                    .then(|| (200, json!({ "login": "please" })))
            },
            "not what an API server sends",
        ),
        (
            |line, _| line.contains("/cronjobs").then(|| (404, json!({}))),
            "list cronjobs.batch",
        ),
        (
            |line, _| {
                line.starts_with("GET /apis ")
                    .then(|| (200, groups("Stale")))
            },
            "discovery of batch is stale",
        ),
        // Only the second look fails.
        (
            |line, before| (line.contains("/pods") && before > 0).then(|| (503, json!({}))),
            "503",
        ),
    ];
    for (fault, words) in faults {
        let world = World::new();
        let requests = serve(&world, fault);
        world.apply(3).says(words);
        assert_eq!(deletions(&requests), [], "{words}");
    }
}

#[test]
fn a_built_in_group_without_types_is_not_a_cluster_without_objects() {
    let world = World::new();
    let requests = serve(&world, |line, _| {
        let mut all = groups("Current");
        all["items"][0] = group("apps", &[], "Current");
        line.starts_with("GET /apis ").then_some((200, all))
    });
    world
        .apply(3)
        .says("discovery: the reply is not what an API server sends");
    assert_eq!(deletions(&requests), []);
}

#[test]
fn a_busy_server_is_asked_again_and_an_expired_list_starts_anew() {
    let world = World::new();
    let requests = serve(&world, |line, before| {
        match (
            line.contains("/configmaps?"),
            line.contains("continue=next"),
            before,
        ) {
            (true, false, 0) => Some((
                200,
                json!({ "kind": "List", "metadata": { "continue": "next" }, "items": [map("stale")] }),
            )),
            (true, true, _) => Some((410, json!({ "metadata": { "continue": "next" } }))),
            (false, _, 0) => Some((429, json!({}))),
            _ => None,
        }
    });
    assert_eq!(
        world.document("apply --yes", 0).deletions(),
        ["ConfigMap/ci/junk"]
    );
    let (line, body) = deletions(&requests).pop().unwrap();
    let body: Value = serde_json::from_str(&body).unwrap();
    assert_eq!(
        line,
        "DELETE /api/v1/namespaces/ci/configmaps/junk HTTP/1.1"
    );
    assert_eq!(
        (&body["preconditions"], &body["propagationPolicy"]),
        (
            &json!({ "uid": "junk", "resourceVersion": "1" }),
            &json!("Background")
        )
    );
}

#[test]
fn a_deletion_that_is_refused_or_overtaken_is_not_called_done() {
    let faults: [(Fault, i32, &str); 3] = [
        (
            |line, _| line.starts_with("DELETE").then(|| (409, json!({}))),
            0,
            "0 deleted, 1 skipped",
        ),
        (
            |line, _| line.starts_with("DELETE").then(|| (404, json!({}))),
            3,
            "1 failed",
        ),
        (
            |line, _| {
                line.starts_with("DELETE")
                    .then(|| (404, json!({ "details": { "name": "junk" } })))
            },
            0,
            "already gone",
        ),
    ];
    for (fault, code, words) in faults {
        let world = World::new();
        serve(&world, fault);
        world.apply(code).says(words);
    }
}

#[test]
fn a_group_that_is_down_stops_everything_unless_it_is_for_metrics_or_is_accepted() {
    fn with_stale(name: &str, line: &str) -> Option<(u16, Value)> {
        let mut all = groups("Current");
        all["items"]
            .as_array_mut()
            .unwrap()
            .push(group(name, &[], "Stale"));
        line.starts_with("GET /apis ").then_some((200, all))
    }
    let world = World::new();
    serve(&world, |line, _| with_stale("custom.metrics.k8s.io", line));
    world.apply(0).says("1 deleted");
    serve(&world, |line, _| with_stale("example.com", line));
    let line = r#"allow_unlisted = ["*.example.com"]"#;
    world.apply(3).says(line);
    world.write(
        "lapse.toml",
        world
            .read("lapse.toml")
            .replace("[cluster]", &format!("[cluster]\n{line}")),
    );
    world.apply(0).says("1 deleted");
}

#[test]
fn an_event_that_fails_is_warned_of_unless_it_is_refused() {
    let world = World::new();
    serve(&world, |line, _| {
        line.starts_with("POST").then(|| (403, json!({})))
    });
    assert!(!world.apply(0).says("1 deleted").stderr.contains("Event"));
    serve(&world, |line, _| {
        line.starts_with("POST").then(|| (500, json!({})))
    });
    world.apply(0).says("1 deleted").says("[event-not-written]");
}

#[test]
fn no_exec_contacts_no_cluster() {
    let world = World::new();
    let requests = serve(&world, |_, _| None);
    world.lapse("plan --no-exec").exits(3).says("no cluster");
    assert_eq!(requests.lock().unwrap().len(), 0);
}
