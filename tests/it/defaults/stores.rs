//! Stores that do not say what their records own.

use serde_json::json;

use super::{OWNERS, owned_jobs, store};
use crate::harness::{World, days_ago};

#[test]
fn what_an_unclear_store_could_own_is_unknown_and_nothing_else() {
    let at = days_ago(1);
    let entry = json!({ "at": at, "job": "live" });
    for (text, advice) in [
        (
            json!({ "version": 1, "owners": { "a": { "at": at, "folder": "live" } } }).to_string(),
            "field.job",
        ),
        (
            json!({ "version": 1, "owners": { "a": { "at": at, "job": ["live"] } } }).to_string(),
            "field.job",
        ),
        (
            json!({ "version": 2, "owners": { "a": entry } }).to_string(),
            "`require`",
        ),
        (
            json!({ "version": 1, "sessions": { "a": entry } }).to_string(),
            "`select`",
        ),
        (
            json!({ "version": 1, "owners": { "a": { "at": at, "job": 3 } } }).to_string(),
            "the number 3",
        ),
        (r#"{"version": 1, "own"#.into(), "store.json"),
    ] {
        let world = owned_jobs(&["live"], "");
        world.write("store.json", &text);
        world.apply(3).says(advice);
        assert_eq!(
            (world.left("jobs").len(), world.left("elsewhere").len()),
            (1, 0),
            "{text}"
        );
    }
}

#[test]
fn a_readable_record_takes_its_own_folder_beside_a_bad_one() {
    let world = owned_jobs(&["ended", "stray"], "");
    store(
        &world,
        json!({ "a": { "at": days_ago(30), "job": "ended" }, "b": { "at": days_ago(1) } }),
    );
    world.apply(3);
    assert_eq!(world.left("jobs"), ["stray"]);
}

#[test]
fn no_folder_that_a_torn_store_could_own_is_pruned() {
    let world = World::new();
    world.policy(&format!(
        "[files.scraps]\npaths = 'jobs/*/*.tmp'\nretention = '7d'\nprune_empty = true\n{OWNERS}"
    ));
    world.file("jobs/live/a.tmp", 30);
    world.age("jobs", 30);
    world.write("store.json", "{");
    world.apply(3);
    assert_eq!(world.left("jobs"), ["live"]);
}

#[test]
fn a_pid_that_only_a_shared_file_vouches_for_is_not_signalled() {
    let world = World::new();
    world.policy("guard.local_pids = true\n[records.shared]\nfiles = 'shared.json'\nselect = '*'\nid = '{field.id}'
since = '{field.at}'\nretention = '7d'\nowns = [{ process = '{field.pid}' }]");
    let [mut bystander, mut owner] = [(); 2].map(|()| world.process("cd /; echo; exec sleep 600"));
    let entry = |id, days, pid: u32| json!({ "id": id, "at": days_ago(days), "pid": pid });
    world.write(
        "shared.json",
        json!([
            entry("old", 30, bystander.0.id()),
            entry("new", 0, owner.0.id())
        ])
        .to_string(),
    );
    world
        .lapse("destroy shared --all --yes")
        .exits(0)
        .says("started_by");
    assert_eq!(
        (owner.finish(), bystander.0.try_wait().unwrap()),
        (None, None)
    );
}

#[test]
fn numbers_are_names_where_they_name_something() {
    let world = owned_jobs(&["1", "stray"], "");
    store(
        &world,
        json!({ "a": { "at": days_ago(1), "job": 2 }, "b": { "at": days_ago(1), "job": 1 } }),
    );
    world.apply(0);
    assert_eq!(world.left("jobs"), ["1"]);
}

#[test]
fn a_store_that_has_gone_keeps_its_folders_until_somebody_vouches_for_that() {
    let world = owned_jobs(&["live"], "");
    store(&world, json!({ "a": { "at": days_ago(1), "job": "live" } }));
    world.apply(0);
    world.sh("mv store.json store.json.bak");
    world.apply(3).says("has gone since an earlier apply");
    world.lapse("apply --yes --ignore-limits");
    world.apply(0);
    assert_eq!(world.left("jobs"), [""; 0]);
}
