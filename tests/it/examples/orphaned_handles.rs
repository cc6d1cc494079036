//! `examples/orphaned-handles`, on a PostgreSQL server of the test's own and a real cluster.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};

use super::with_fixtures_of;
use crate::harness::*;

const NOBODY: u32 = 65_534;

/// A server that listens only on a socket in the world.
struct Postgres(Running);

impl Postgres {
    fn start(world: &World) -> Option<Self> {
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
        let installed = versions.map(|version| version.unwrap().path().join("bin"));
        let Some(bin) = installed.filter(|bin| bin.join("initdb").exists()).max() else {
            skip("PostgreSQL");
            return None;
        };
        // Debian's `psql` on `PATH` is a Perl script, which takes ten times as long to start.
        world.sh(&format!("mkdir -p bin; ln -s {}/psql bin", bin.display()));
        super::lead_path_with_bin(world);
        let folder = world.top.join("pg");
        fs::create_dir(&folder).unwrap();
        let program = |name: &str| {
            let mut command = Command::new(bin.join(name));
            command
                .env_clear()
                .current_dir(&folder)
                .args(["-D", "data"]);
            // PostgreSQL refuses to run as root.
            if is_root() {
                std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
                command.uid(NOBODY).gid(NOBODY);
            }
            command
        };
        run(program("initdb").args([
            "--no-sync",
            "--auth=trust",
            "--username=app",
            "--encoding=UTF8",
        ]));
        let server = program("postgres")
            .args(["-F", "-h", "", "-k"])
            .arg(&folder)
            .stderr(Stdio::null())
            .spawn();
        let server = Self(Running(server.unwrap()));
        for (name, value) in [
            ("PGHOST", folder.to_str().unwrap()),
            ("PGUSER", "app"),
            ("PGDATABASE", "postgres"),
        ] {
            world.env(name, value);
        }
        wait_for("PostgreSQL", || {
            world.sh("psql -XAtc 'SELECT 1' || true") == "1"
        });
        world.sh("psql -Xq -v ON_ERROR_STOP=1 -f schema.sql");
        Some(server)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // Unlike SIGKILL, this lets it end its children and free its shared memory.
        self.0.signal(Signal::QUIT);
        let _ = self.0.0.wait();
    }
}

/// Makes the claim `claimed` in a namespace of the world's own, and returns the flags for that.
fn claims(world: &World) -> Option<String> {
    Some(claims_in(world, &world.cluster()?))
}

fn claims_in(world: &World, cluster: &Cluster) -> String {
    cluster.create(json!({ "apiVersion": "extensions.agents.x-k8s.io/v1", "kind": "SandboxClaim", "metadata": { "name": "claimed" } }));
    world.env("KUBECONFIG", cluster.kubeconfig().to_str());
    format!(
        "--var context=lab --var namespace={} --var settle=1ms",
        world.tag
    )
}

fn world() -> World {
    with_fixtures_of("orphaned-handles")
}

fn threads(world: &World) -> Value {
    serde_json::from_str(
        &world.sh("psql -XAtc 'SELECT jsonb_object_agg(id, metadata) FROM threads'"),
    )
    .unwrap()
}

/// The payloads that a listener gets while `script` runs, in the order of their handles.
fn announced(world: &World, script: &str) -> Vec<Value> {
    world.write(
        "listen.sql",
        format!("LISTEN sandbox_events;\n\\! {script} > out 2>&1\nSELECT 1;\n"),
    );
    let heard = world.sh("psql -XAtq -v ON_ERROR_STOP=1 -f listen.sql");
    let payloads = heard
        .lines()
        .filter_map(|line| line.get(line.find('{')?..=line.rfind('}')?));
    let mut events: Vec<Value> = payloads
        .map(|payload| serde_json::from_str(payload).unwrap())
        .collect();
    events.sort_by_key(|event| event["handle"].to_string());
    events
}

#[test]
fn only_orphans_are_cleared_and_each_is_announced_once() {
    let world = world();
    let Some(_server) = Postgres::start(&world) else {
        return;
    };
    let Some(vars) = claims(&world) else { return };
    world.lapse("apply --yes").exits(1).says("--var namespace=");
    // A claim may be on its way.
    let first = world.document(&format!("apply --yes {vars}"), 0);
    assert_eq!(first.says("orphan-1", "keep waiting").deletions(), [""; 0]);
    let plan = world.plan(&vars, 0);
    plan.says("provisioning", "keep live")
        .says("stopping", "keep live")
        .says("claimed", "keep live");
    assert_eq!(
        plan.deletions(),
        ["orphan-1", "orphan-2", "orphan-3", "orphan-4"]
    );

    let lapse = env!("CARGO_BIN_EXE_lapse");
    let events = announced(
        &world,
        &format!("('{lapse}' apply --yes {vars} && '{lapse}' apply --yes {vars} && touch swept)"),
    );
    assert!(world.path("swept").exists(), "{}", world.read("out"));
    assert_eq!(
        events
            .iter()
            .map(|event| event["handle"].clone())
            .collect::<Vec<_>>(),
        plan.deletions()
    );
    let branch = "a,b\\c \"d\"; --'";
    assert_eq!(
        events[3],
        json!({ "event": "gone", "thread": "it's quoted", "user": "o'brien", "branch": branch, "handle": "orphan-4" })
    );
    let cell = |handle: &str| json!({ "agent-sandbox": { "sandboxHandle": handle } });
    let expected = json!({
        "mixed": { "title": "Fix login", "sandboxMap": {
            "owner": { "booting": cell("provisioning"), "closing": cell("stopping") },
            "mate": { "fix": cell("claimed"), "both": { "local": { "port": 3000 } } },
        } },
        "it's quoted": { "title": "Quotes" },
        "odd": { "sandboxMap": { "nobody": null, "idle": {} } },
        "plain": null,
    });
    assert_eq!(threads(&world), expected);

    // What a second sweeper, on another host, would run a moment too late.
    let late =
        "psql -X -f clear.sql -v thread=mixed -v user=owner -v branch=main -v handle=orphan-1";
    assert!(announced(&world, late).is_empty());
    assert!(
        world.read("out").ends_with("COMMIT\n"),
        "{}",
        world.read("out")
    );
}

#[test]
fn an_outage_or_a_late_session_clears_nothing() {
    let world = world();
    let Some(server) = Postgres::start(&world) else {
        return;
    };
    let before = threads(&world);
    let Some(vars) = claims(&world) else { return };
    for (wrong, cause) in [
        ("context=other", "no context other"),
        ("namespace=typo", "no namespace typo"),
    ] {
        world
            .lapse(&format!("apply --yes {vars} --var {wrong}"))
            .exits(3)
            .says(cause);
    }
    world.lapse(&format!("apply --yes {vars}")).exits(0);

    let hook = r#"before_delete = ["psql", "-Xc", "INSERT INTO agent_sandbox_sessions VALUES ('main', 'provisioning')"]"#;
    world.write(
        "late.toml",
        world
            .read("lapse.toml")
            .replace("\nretention", &format!("\n{hook}\nretention")),
    );
    let late = world
        .lapse(&format!(
            "apply --yes {vars} --where id=orphan-1 --policy late.toml --format json"
        ))
        .json();
    assert_ne!(
        Plan {
            json: late,
            root: world.root.clone()
        }
        .get("orphan-1")["outcome"],
        "deleted"
    );
    assert_eq!(threads(&world), before);

    drop(server);
    assert!(
        world
            .document(&format!("apply --yes {vars}"), 3)
            .says("records.handles", "unknown probe-failed")
            .deletions()
            .is_empty()
    );
}

#[test]
fn its_owner_loses_no_handle_and_leaves_nothing() {
    let world = world();
    let Some(_server) = Postgres::start(&world) else {
        return;
    };
    let Some(cluster) = world.cluster() else {
        return;
    };
    let vars = claims_in(&world, &cluster);
    world.sh("psql -Xqc 'TRUNCATE threads'");
    // kubectl is slow to start. It serves the first session's id, and curl sends the same requests for the rest.
    let (api, _proxy) = cluster.proxy(&world);
    let curl = format!("curl -sS --unix-socket {}", api.display());
    let script = format!(
        r#"body=$(cat)
           case $3$5$body in
             *-000000000000*) echo "$body" | {} "$@" ;;
             create*) {curl} --fail --json "$body" "http://localhost$5" ;;
             delete*) {curl} --fail -X DELETE "http://localhost$5" ;;
           esac"#,
        cluster.script("which", &["kubectl"])
    );
    super::stand_in(&world, "kubectl", &script);
    let (psql, claims) = (
        world.path("bin/psql"),
        format!(
            "apis/extensions.agents.x-k8s.io/v1/namespaces/{}/sandboxclaims",
            world.tag
        ),
    );
    let (program, tag, socket) = (
        example("orphaned-handles"),
        world.tag.clone(),
        world.top.join("pg"),
    );
    let sql = |query: &str| {
        run(Command::new(&psql)
            .args(["-XAt", "-U", "app", "-d", "postgres", "-h"])
            .arg(&socket)
            .args(["-c", query]))
    };
    super::turmoil::Turmoil {
        sweep: world.command(["apply", "--yes"].into_iter().chain(vars.split(' '))),
        owner: &|id| vec![program.clone(), "lab".into(), tag.clone(), id.into()],
        // Each write gives a row another `xmin`.
        identity: &|id| {
            Some(sql(&format!(
                "SELECT xmin FROM threads WHERE id = '{id}' AND metadata ? 'sandboxMap'"
            )))
            .filter(|it| !it.is_empty())
        },
        after_a_crash: &|id| {
            let delete = format!("{curl} -X DELETE http://localhost/{claims}/claim-{id}");
            run(Command::new("sh").args(["-c", &delete]));
        },
    }
    .run(|| {
        // The request of an owner that was killed may have arrived late.
        cluster.kubectl("delete sandboxclaims --all");
        sql("SELECT count(*) FROM threads WHERE metadata ? 'sandboxMap'") != "0"
    });
}

#[test]
fn five_handles_are_no_orphans_for_being_looked_up_in_the_wrong_namespace() {
    let world = world();
    let Some(_server) = Postgres::start(&world) else {
        return;
    };
    let Some(vars) = claims(&world) else { return };
    let before = threads(&world);
    for _ in 0..2 {
        world
            .lapse(&format!("apply --yes {vars} --var namespace=default"))
            .exits(3)
            .says("it keeps 0 of 5");
    }
    assert_eq!(threads(&world), before);
}
