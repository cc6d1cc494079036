//! `examples/session-registry`, on the JSON store and on the ledger.

use serde_json::{Value, json};

use super::with_fixtures_of;
use crate::harness::*;
use crate::records::{last_run, read_json, write_json};

const REGISTRY: &str = "sandbox-sessions.json";
const A1: &str = "00000000-0000-4000-8000-0000000000a1";
const A2: &str = "00000000-0000-4000-8000-0000000000a2";
const B1: &str = "00000000-0000-4000-8000-0000000000b1";
const LEDGER: &str = "--policy ledger.toml --var grace=0";

fn many_ids() -> Vec<String> {
    (0..63)
        .map(|number| format!("00000000-0000-4000-8000-0000000000{number:02}"))
        .collect()
}

fn sessions_of(world: &World, sandbox: &str) -> Vec<Value> {
    let registry = read_json(world, REGISTRY);
    registry["sandboxes"][sandbox]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["session_id"].clone())
        .collect()
}

#[test]
fn an_empty_or_failed_scan_freezes_its_sandbox_and_no_other() {
    let world = with_fixtures_of("session-registry");
    world.write("scans/api", A2);
    world.plan("", 3).says(B1, "unknown probe-failed");
    world.write("scans/web", "");
    world
        .document("apply --yes --var settle=1ms", 3)
        .says(A1, "keep waiting");
    world
        .document("apply --yes --var settle=1ms", 3)
        .says(B1, "unknown empty-reading")
        .says(A1, "delete gone");
    assert_eq!(
        [sessions_of(&world, "api"), sessions_of(&world, "web")],
        [[A2], [B1]]
    );
}

#[test]
fn destroying_the_last_session_removes_the_key() {
    let world = with_fixtures_of("session-registry");
    let mut expected = read_json(&world, REGISTRY);
    world
        .lapse(&format!("destroy sessions {B1} --yes"))
        .exits(0);
    expected["sandboxes"]
        .as_object_mut()
        .unwrap()
        .shift_remove("web");
    assert_eq!(world.read(REGISTRY), format!("{expected:#}\n"));
}

#[test]
fn one_restore_undoes_a_mistaken_sweep_of_62_entries() {
    let world = with_fixtures_of("session-registry");
    let entries: Vec<_> = many_ids()
        .iter()
        .map(|id| json!({ "session_id": id, "cwd": "/work", "pid": 40 }))
        .collect();
    write_json(
        &world,
        REGISTRY,
        &json!({ "version": 1, "sandboxes": { "api": entries } }),
    );
    let before = world.read(REGISTRY);
    world.write("scans/api", &many_ids()[31]);
    world.apply(3).says("it keeps 1 of 63");
    let insist = || {
        world
            .document("apply --yes --ignore-limits --var settle=1ms", 0)
            .deletions()
            .len()
    };
    assert_eq!([insist(), insist()], [0, 62]);
    assert_eq!(sessions_of(&world, "api"), [many_ids()[31].clone()]);
    world
        .lapse(&format!("restore --run {}", last_run(&world, "")))
        .exits(0);
    assert_eq!(world.read(REGISTRY), before);
}

#[test]
fn a_stray_line_freezes_its_sandbox_and_nothing_advises_to_believe_an_empty_scan() {
    let world = with_fixtures_of("session-registry");
    let before = world.read(REGISTRY);
    world.write("scans/api", "A new version is available\n");
    world.write("scans/web", "");
    let output = world
        .apply(3)
        .says("A new version")
        .says("(sandbox-sessions.json: sandboxes.web)");
    assert!(!output.stdout.contains("allow_empty"));
    assert_eq!(world.read(REGISTRY), before);
}

#[test]
fn the_ledger_freezes_destroys_and_restores_in_the_same_way() {
    let world = with_fixtures_of("session-registry");
    let sync = |sandbox_and_flags: &str, ids: &[String]| {
        let lines: Vec<_> = ids
            .iter()
            .map(|id| json!({ "id": id, "cwd": "/work", "pid": 40 }).to_string())
            .collect();
        world.lapse_with_input(
            &format!("record sync sessions --group {sandbox_and_flags} {LEDGER}"),
            lines.join("\n"),
        )
    };
    let list = || {
        world
            .lapse(&format!("record list sessions --format json {LEDGER}"))
            .exits(0)
            .json()
    };
    sync("api", &many_ids()).exits(0);
    sync("web", &["w1".into()]).exits(0);
    sync("api --allow-empty", &[many_ids()[31].clone()]).exits(0);
    sync("web", &[]).exits(3);
    let before = list();

    assert!(
        world.plan("--policy ledger.toml", 0).deletions().is_empty(),
        "the grace covers new sessions"
    );
    let plan = world.document(&format!("apply --yes {LEDGER}"), 0);
    assert_eq!(
        plan.says(&many_ids()[31], "keep live")
            .says("w1", "keep live")
            .deletions()
            .len(),
        62
    );
    assert_eq!(list().as_array().unwrap().len(), 2);
    world
        .lapse(&format!(
            "restore --run {} {LEDGER}",
            last_run(&world, LEDGER)
        ))
        .exits(0);
    assert_eq!(list(), before);

    world
        .lapse(&format!("destroy sessions w1 --yes {LEDGER}"))
        .exits(0);
    assert_eq!(
        list().as_array().unwrap()[..],
        before.as_array().unwrap()[..63]
    );
}

#[test]
fn its_owner_loses_no_session_and_leaves_nothing_and_hears_of_each_that_went() {
    if !has("python3") {
        return;
    }
    let world = super::with_policy_of("session-registry");
    let (owner, registry) = (
        format!("{REPOSITORY}/examples/session-registry/owner.py"),
        world.path("sandbox-sessions.json"),
    );
    world.sh(&format!(
        // The `python3` on `PATH` may be a version manager's script, which is slow to start.
        "mkdir bin; ln -s {} bin/lapse; ln -s {owner} bin/list-sessions
         ln -s \"$(PATH=/usr/bin:$PATH command -v python3)\" bin/python3",
        env!("CARGO_BIN_EXE_lapse")
    ));
    super::lead_path_with_bin(&world);
    for (name, value) in [
        ("PYTHONPATH", &*format!("{REPOSITORY}/clients")),
        (
            "PYTHONPYCACHEPREFIX",
            &*format!("{}/bytecode", world.top.display()),
        ),
        ("START_TIME", "10s"),
    ] {
        world.env(name, value);
    }
    // An empty scan is never believed, so the sandbox keeps one session to the end.
    let last = "00000000-0000-4000-8000-999999999999";
    let run_last = || {
        let mut command = world.command(["lease", "unused", "--", &owner, "box", last]);
        Running(
            command
                .stdin(std::process::Stdio::piped())
                .stdout(std::process::Stdio::null())
                .spawn()
                .unwrap(),
        )
    };
    let entries = || -> Option<Vec<serde_json::Value>> {
        serde_json::from_slice::<serde_json::Value>(&std::fs::read(&registry).ok()?).ok()?["sandboxes"]["box"].as_array().cloned()
    };
    let mut lasting = run_last();
    wait_for("the last session", || entries().is_some());
    super::turmoil::Turmoil {
        sweep: world.command(["apply", "--yes", "--var", "settle=1ms"]),
        owner: &|id| vec![owner.clone(), "box".into(), id.into()],
        identity: &|id| {
            Some(
                entries()?
                    .into_iter()
                    .find(|it| it["session_id"] == id)?
                    .to_string(),
            )
        },
        after_a_crash: &|_| (),
    }
    .run(|| entries().unwrap().len() > 1);

    let history = world.lapse("history --format json").json();
    let count = history
        .as_array()
        .unwrap()
        .iter()
        .filter(|row| row["outcome"] == "deleted" || row["outcome"] == "already-gone")
        .count();
    drop(lasting.0.stdin.take());
    lasting.finish();
    let _lasting = run_last();
    wait_for("each event", || {
        std::fs::read_to_string(world.path("ended.log"))
            .unwrap_or_default()
            .lines()
            .collect::<std::collections::HashSet<_>>()
            .len()
            == count
    });
}
