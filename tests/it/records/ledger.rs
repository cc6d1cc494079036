//! lapse's own ledger: `record add`, `sync`, `forget` and `list`.

use std::io::Write;
use std::path::PathBuf;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::*;

const POLICY: &str = r#"name = "jobs"
    [records.jobs]
    retention = "immediate"
    owns = [{ folder = "{id}", within = "jobs" }]
"#;

/// A world with these folders in `jobs`, and an empty ledger.
fn jobs(folders: &[&str]) -> World {
    let world = World::new();
    world.policy(POLICY);
    world.sh(&format!(
        "mkdir jobs; cd jobs; mkdir -p . {}",
        folders.join(" ")
    ));
    world
}

fn list(world: &World) -> Vec<Value> {
    world
        .lapse("record list jobs --format json")
        .exits(0)
        .json()
        .as_array()
        .unwrap()
        .clone()
}

fn ids(world: &World) -> Vec<String> {
    list(world)
        .iter()
        .map(|entry| entry["id"].as_str().unwrap().into())
        .collect()
}

fn live(world: &World) -> Vec<Value> {
    list(world)
        .iter()
        .filter(|entry| entry["live"] == true)
        .map(|entry| entry["id"].clone())
        .collect()
}

#[track_caller]
fn add(world: &World, args: &str) {
    world.lapse(&format!("record add jobs {args}")).exits(0);
}

fn sync(world: &World, flags: &str, ids: &[&str]) -> Output {
    let lines: Vec<_> = ids
        .iter()
        .map(|id| json!({ "id": id }).to_string())
        .collect();
    world.lapse_with_input(&format!("record sync jobs {flags}"), lines.join("\n"))
}

fn database(world: &World) -> PathBuf {
    world.sh(r#"ls "$LAPSE_STATE"/*.db"#).into()
}

#[test]
fn reading_an_empty_ledger_creates_no_state() {
    let world = jobs(&["unrecorded"]);
    assert!(list(&world).is_empty() && world.plan("", 0).resources().is_empty());
    assert!(!world.top.join("state").exists());
}

#[test]
fn adding_again_merges_fields_and_keeps_the_first_time() {
    let world = jobs(&[]);
    add(&world, "a title=first url=x=y --group box");
    let created = list(&world)[0]["created"].clone();
    add(&world, "a title=second pid=7");
    let fields = json!({ "title": "second", "url": "x=y", "pid": "7" });
    assert_eq!(
        list(&world),
        [
            json!({ "id": "a", "group": "box", "reported_by": [], "fields": fields, "live": false, "created": created, "stopped": null })
        ]
    );
    world.lapse("record list jobs").exits(0).says("second");
}

#[test]
fn a_bad_add_changes_nothing() {
    let world = jobs(&[]);
    world.policy(&format!(
        "{POLICY}[folders.tmp]\npaths = 'tmp/*'\nretention = '1d'"
    ));
    for args in [
        &["jbos", "a"][..],
        &["tmp", "a"],
        &["jobs", ""],
        &["jobs", "a", "title"],
        &["jobs", "a", "--group", ""],
    ] {
        Output::of(world.command(["record", "add"]).args(args)).exits(1);
    }
    assert!(list(&world).is_empty());
}

#[test]
fn a_failed_start_leaks_nothing_and_min_age_covers_a_slow_one() {
    let world = jobs(&["half-made", "unrecorded"]);
    add(&world, "half-made");
    add(&world, "never-made");
    world.policy(&format!("{POLICY}min_age = '1h'"));
    world.plan("", 0).says("half-made", "keep young");
    world.policy(POLICY);
    world.apply(0);
    assert!(list(&world).is_empty());
    assert_eq!(world.left("jobs"), ["unrecorded"]);
}

#[test]
fn an_entry_is_live_until_a_reading_leaves_it_out() {
    let world = jobs(&["a", "b"]);
    sync(&world, "", &["a", "b"]).exits(0);
    world
        .plan("", 0)
        .says("a", "keep live")
        .says("b", "keep live");
    sync(&world, "", &["a"]).exits(0);
    let stopped = list(&world)[1]["stopped"].clone();
    sync(&world, "", &["a"]).exits(0);
    assert!(
        stopped.is_string() && list(&world)[1]["stopped"] == stopped,
        "it stops once"
    );
    assert_eq!(world.left("jobs"), ["a", "b"]);

    sync(&world, "", &["b"]).exits(0);
    assert_eq!(list(&world)[1]["stopped"], Value::Null);
    world.apply(0);
    assert_eq!([ids(&world), world.left("jobs")], [["b"], ["b"]]);
}

#[test]
fn age_counts_from_creation_or_from_the_stop() {
    let world = jobs(&["a", "b"]);
    sync(&world, "", &["a", "b"]).exits(0);
    let ten_days = 10 * 86_400 * 1_000_000_000_i64;
    let connection = rusqlite::Connection::open(database(&world)).unwrap();
    connection
        .execute("UPDATE ledger SET created = created - ?", [ten_days])
        .unwrap();
    sync(&world, "", &["b"]).exits(0);
    let policy = POLICY.replace("immediate", "7d");
    world.policy(&policy);
    world
        .plan("", 0)
        .says("a", "delete expired")
        .says("b", "keep live");
    world.policy(&format!("{policy}since = 'stopped'"));
    world.plan("", 0).says("a", "keep young");
    assert_eq!(world.plan("--at +8d", 0).deletions(), ["a", "jobs/a"]);
}

#[test]
fn sync_never_blanks_a_known_field() {
    let world = jobs(&[]);
    let full = json!({ "title": "Fix login", "cwd": "/work", "pid": 7, "git": { "branch": "main" }, "tags": ["x"] });
    let mut first = full.clone();
    first["id"] = "a".into();
    for reading in [
        first,
        json!({ "id": "a", "title": null, "cwd": "", "git": { "branch": null } }),
    ] {
        world
            .lapse_with_input("record sync jobs", reading.to_string())
            .exits(0);
        assert_eq!(list(&world)[0]["fields"], full);
    }
}

#[test]
fn half_an_input_changes_nothing() {
    let world = jobs(&[]);
    sync(&world, "", &["a"]).exits(0);
    let before = list(&world);
    for rest in [
        &br#"{"id": "c"#[..],
        br#"{"title": "no id"}"#,
        br#"{"id": ""}"#,
        b"c",
        b"7",
        b"\xff",
        &[b'['; 200],
    ] {
        world
            .lapse_with_input("record sync jobs", [b"{\"id\": \"b\"}\n", rest].concat())
            .exits(1);
        assert_eq!(list(&world), before);
    }
}

#[test]
fn an_empty_reading_changes_nothing_unless_it_is_allowed() {
    let world = jobs(&[]);
    sync(&world, "", &["a"]).exits(0);
    for input in ["", "\r\n \n", "[]", "\u{feff}"] {
        world
            .lapse_with_input("record sync jobs", input)
            .exits(3)
            .says("--allow-empty");
    }
    assert_eq!(live(&world), ["a"]);
    sync(&world, "--allow-empty", &[]).exits(0);
    assert!(live(&world).is_empty() && ids(&world) == ["a"]);
}

#[test]
fn a_reading_speaks_for_its_own_group_alone() {
    let world = jobs(&[]);
    sync(&world, "--group x", &["x1", "x2"]).exits(0);
    sync(&world, "--group y", &["y1"]).exits(0);
    sync(&world, "--group x", &["x2"]).exits(0);
    sync(&world, "", &["z"]).exits(0);
    assert_eq!(live(&world), ["x2", "y1", "z"]);
}

#[test]
fn forget_drops_even_the_last_entry_and_leaves_what_it_owned() {
    let world = jobs(&["a"]);
    sync(&world, "--group box", &["a"]).exits(0);
    world.lapse("record forget jobs a").exits(0);
    world
        .lapse("record forget jobs a")
        .exits(0)
        .says("already gone");
    world.apply(0);
    assert!(list(&world).is_empty());
    assert_eq!(world.left("jobs"), ["a"]);
}

#[test]
fn a_destroyed_group_is_closed_until_it_is_reopened() {
    let world = jobs(&["a", "b"]);
    sync(&world, "--group box", &["a"]).exits(0);
    add(&world, "b --group other");
    world.lapse("destroy jobs --where group=box --yes").exits(0);
    world
        .lapse("record add jobs late --group box")
        .exits(1)
        .says("--reopen");
    sync(&world, "--group box", &["a"]).exits(1);
    assert_eq!([ids(&world), world.left("jobs")], [["b"], ["b"]]);
    add(&world, "c --group other");
    add(&world, "d --group box --reopen");
    sync(&world, "--group box", &["d"]).exits(0);
}

#[test]
fn a_group_is_closed_even_if_it_was_empty_but_only_by_a_confirmed_destroy_of_all_of_it() {
    let world = jobs(&[]);
    add(&world, "a --group box");
    world.lapse("destroy jobs --where group=box").exits(1);
    world
        .lapse("destroy jobs --where group=box --dry-run")
        .exits(0);
    world
        .lapse("destroy jobs a --where group=box --yes")
        .exits(0);
    world
        .lapse("destroy jobs --where group=box --dry-run")
        .exits(0);
    add(&world, "b --group box");
    world
        .lapse("destroy jobs --where group=empty --yes")
        .exits(0);
    world.lapse("record add jobs late --group empty").exits(1);
}

#[test]
fn an_entry_that_comes_alive_at_the_last_moment_stays_with_its_folder() {
    let world = jobs(&["a"]);
    world.write(
        "revive",
        format!(
            r#"echo '{{"id": "a"}}' | '{}' record sync jobs"#,
            env!("CARGO_BIN_EXE_lapse")
        ),
    );
    world.policy(&format!("{POLICY}before_delete = ['sh', 'revive']"));
    add(&world, "a");
    world.apply(0);
    assert_eq!([ids(&world), world.left("jobs")], [["a"], ["a"]]);
}

#[test]
fn an_id_that_leads_out_of_its_folder_deletes_nothing() {
    let world = jobs(&["../outside"]);
    add(&world, "../outside");
    world
        .document("apply --yes", 3)
        .says("../outside", "unknown invalid");
    assert!(world.path("outside").exists());
}

#[test]
fn a_pid_is_the_recorded_process_only_if_it_started_before_the_entry_was_written() {
    let world = jobs(&[]);
    world.policy(
        "name = 'jobs'\n[records.jobs]\nretention = '1d'\nowns = [{ process = '{field.pid}' }]",
    );
    let mut processes = ["recorded", "reused"].map(|id| {
        let process = world.process("echo; exec sleep 600");
        add(&world, &format!("{id} pid={}", process.0.id()));
        process
    });
    let connection = rusqlite::Connection::open(database(&world)).unwrap();
    connection
        .execute(
            "UPDATE ledger SET written = written - 3600000000000 WHERE id = 'reused'",
            [],
        )
        .unwrap();
    for command in [
        "destroy jobs reused --yes",
        "restore reused",
        "destroy jobs --all --yes",
    ] {
        world.lapse(command).exits(0);
    }
    assert_eq!(processes[0].finish(), None);
    assert!(processes[1].0.try_wait().unwrap().is_none());
}

#[test]
fn many_writers_at_once_lose_nothing() {
    let world = jobs(&[]);
    let start = |args: String| Running(world.command(args.split(' ')).spawn().unwrap());
    let writers: Vec<_> = (0..20)
        .flat_map(|n| {
            [
                format!("record add jobs j{n}"),
                format!("record add jobs shared f{n}=x"),
            ]
        })
        .map(start)
        .collect();
    assert!(
        writers
            .into_iter()
            .all(|mut writer| writer.finish() == Some(0))
    );
    let entries = list(&world);
    assert_eq!(
        (
            entries.len(),
            entries[20]["fields"].as_object().unwrap().len()
        ),
        (21, 20)
    );
}

#[test]
fn a_writer_that_is_killed_leaves_all_of_its_reading_or_none() {
    const ENTRIES: usize = 2000;
    let world = jobs(&[]);
    add(&world, "durable");
    let journal = database(&world).with_extension("db-journal");
    let touched = || journal.metadata().and_then(|meta| meta.modified()).ok();
    for round in 0..5 {
        let before = touched();
        let mut writer = Running(
            world
                .command(["record", "sync", "jobs"])
                .stdin(Stdio::piped())
                .spawn()
                .unwrap(),
        );
        // Large enough that SQLite writes to the database before it commits.
        let line = |n| {
            format!(
                "{}\n",
                json!({ "id": format!("j{n}"), "round": round, "pad": "x".repeat(1500) })
            )
        };
        writer
            .0
            .stdin
            .take()
            .unwrap()
            .write_all((0..ENTRIES).map(line).collect::<String>().as_bytes())
            .unwrap();
        wait_for("the transaction to begin", || touched() != before);
        // Each round strikes later in the transaction.
        std::thread::sleep(std::time::Duration::from_millis(round * round * 20));
        writer.signal(Signal::KILL);
        writer.finish();
        let entries = list(&world);
        let written = entries
            .iter()
            .filter(|entry| entry["fields"]["round"] == round)
            .count();
        assert!(
            [0, ENTRIES].contains(&written),
            "{written} entries of round {round}"
        );
        assert_eq!(entries[0]["id"], "durable");
    }
    add(&world, "after");
    let connection = rusqlite::Connection::open(database(&world)).unwrap();
    assert_eq!(
        connection
            .query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0))
            .unwrap(),
        "ok"
    );
}

#[test]
fn a_newer_or_damaged_database_is_never_written() {
    let world = jobs(&["a"]);
    add(&world, "a");
    let path = database(&world);
    rusqlite::Connection::open(&path)
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    for (bytes, cause) in [
        (std::fs::read(&path).unwrap(), "newer lapse"),
        (vec![b'x'; 4096], "not a database"),
    ] {
        std::fs::write(&path, &bytes).unwrap();
        for command in [
            "record add jobs b",
            "record list jobs",
            "record forget jobs a",
        ] {
            world.lapse(command).exits(1).says(cause);
        }
        world.apply(3).says(cause);
        assert!(std::fs::read(&path).unwrap() == bytes);
        assert_eq!(world.left("jobs"), ["a"]);
    }
}

#[test]
fn a_ledger_needs_a_name_and_follows_it_when_the_policy_moves() {
    let world = jobs(&[]);
    add(&world, "a");
    world.sh("mkdir moved; mv lapse.toml moved/other.toml");
    assert_eq!(
        world
            .lapse("record list jobs --policy moved/other.toml --format json")
            .exits(0)
            .json()[0]["id"],
        "a"
    );
    world.policy(&POLICY.replace(r#"name = "jobs""#, r#"name = "another""#));
    assert!(list(&world).is_empty());
    world.policy(&POLICY.replace(r#"name = "jobs""#, ""));
    world.lapse("validate").exits(1).says("name");
}

#[test]
fn adding_a_stopped_entry_gives_it_the_grace_of_a_new_one() {
    let world = jobs(&["a"]);
    world.policy(&format!("{POLICY}min_age = '1h'"));
    world
        .lapse_with_input("record sync jobs", r#"{"id": "a"}"#)
        .exits(0);
    world
        .lapse_with_input("record sync jobs --allow-empty", "")
        .exits(0);
    let connection = rusqlite::Connection::open(database(&world)).unwrap();
    let two_hours = 2 * 3600 * 1_000_000_000_i64;
    connection
        .execute(
            "UPDATE ledger SET created = created - ?1, stopped = stopped - ?1",
            [two_hours],
        )
        .unwrap();
    assert_eq!(world.plan("", 0).deletions(), ["a", "jobs/a"]);
    let before = list(&world);
    world.lapse("record add jobs a").exits(0);
    let after = list(&world);
    assert!(
        after[0]["stopped"].is_null()
            && after[0]["created"].as_str() > before[0]["created"].as_str()
    );
    world
        .lapse_with_input("record sync jobs --allow-empty", "")
        .exits(0);
    world.plan("", 0).says("a", "keep young");
}

#[test]
fn a_destroyed_entry_comes_back_as_stopped() {
    let world = jobs(&["a"]);
    world
        .lapse_with_input("record sync jobs --group g", r#"{"id": "a"}"#)
        .exits(0);
    world
        .lapse("destroy jobs --where group=g --yes")
        .exits(0)
        .says("Closed the group g");
    world.lapse("restore a").exits(0);
    assert!(list(&world)[0]["live"] == false && list(&world)[0]["stopped"].is_string());
}

#[test]
fn entries_whose_rule_was_renamed_or_removed_cause_a_warning_that_names_it() {
    let world = jobs(&["a"]);
    let old_policy = POLICY.replace("records.jobs", "records.builds");
    let without_a_ledger = "name = 'jobs'\n[files.logs]\npaths = 'jobs/*.log'\nretention = '1d'";
    let warnings_under = |policy: &str| {
        world.policy(policy);
        world.plan("", 0).json["warnings"].to_string()
    };
    world.policy(&old_policy);
    world.lapse("record add builds a").exits(0);
    for policy in [POLICY, without_a_ledger] {
        let warnings = warnings_under(policy);
        assert!(warnings.contains("builds"), "{warnings}");
    }

    assert!(!warnings_under(&old_policy).contains("builds"));
    world.lapse("record forget builds a").exits(0);
    assert!(!warnings_under(POLICY).contains("builds"));
}

#[test]
fn sync_takes_json_that_is_nested_128_deep_and_no_deeper() {
    let world = jobs(&[]);
    // The entry itself is the first level.
    let entry = |id: &str, levels: usize| {
        format!(
            r#"{{"id": "{id}", "deep": {}{}}}"#,
            "[".repeat(levels - 1),
            "]".repeat(levels - 1)
        )
    };
    world
        .lapse_with_input("record sync jobs", entry("a", 128))
        .exits(0);
    world
        .lapse_with_input("record sync jobs", entry("b", 129))
        .exits(1);
    world.plan("", 0).says("a", "keep live");
}

#[test]
fn forget_takes_the_ledgers_id_or_the_one_that_a_template_makes() {
    let world = jobs(&[]);
    world.policy(&format!("{POLICY}id = 'job-{{field.number}}'"));
    for args in ["a number=1", "b number=2", "c number=3"] {
        add(&world, args);
    }
    world.lapse("record forget jobs a").exits(0);
    world.lapse("record forget jobs job-2").exits(0);
    assert_eq!(ids(&world), ["c"]);
}

#[test]
fn the_ledger_takes_json_of_128_levels_and_no_more() {
    let world = World::new();
    world.policy("name = 'jobs'\n[records.jobs]\nretention = '7d'");
    let entry = |levels: usize| {
        format!(
            r#"{{"id": "a", "d": {}{}}}"#,
            "[".repeat(levels - 1),
            "]".repeat(levels - 1)
        )
    };
    world
        .lapse_with_input("record sync jobs", entry(129))
        .exits(1)
        .says("limit of 128");
    world
        .lapse_with_input("record sync jobs", entry(128))
        .exits(0);
    world.lapse("record list jobs").exits(0);
    world.lapse("plan").exits(0);
}

#[test]
fn an_entry_is_shown_with_its_group_and_one_group_can_be_listed() {
    let world = World::new();
    world.policy("name = 'n'\n[records.r]\nretention = 'immediate'");
    world.lapse("record add r a --group web").exits(0);
    world.lapse("record add r b --group api").exits(0);
    world.lapse("plan").says("a (web)");
    let listed = world
        .lapse("record list r --group api --format json")
        .json();
    assert_eq!(
        (listed.as_array().unwrap().len(), &listed[0]["id"]),
        (1, &"b".into())
    );
}
