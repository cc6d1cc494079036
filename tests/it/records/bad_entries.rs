//! An entry with a bad path, time or pid deletes and signals nothing.

use std::fs::File;
use std::time::{Duration, SystemTime};

use super::*;

#[test]
fn an_entry_with_a_bad_path_is_unknown_even_to_destroy() {
    let world = sessions(&[], "");
    let outside = world.folder("outside", 99);
    world.sh("mkdir -p data/real; ln -s ../outside data/link; touch data/file");
    let data = world.path("data");
    let paths = json!([
        "",
        ".",
        "./",
        "/",
        "..",
        "../outside",
        "real/../../outside",
        "real/..",
        "link",
        "link/",
        "link/sub",
        "file",
        "a\0b",
        outside,
        data,
        null,
        ["real"],
        {}
    ]);
    let entries = paths
        .as_array()
        .unwrap()
        .iter()
        .map(|dir| (dir.to_string(), json!({ "dir": dir, "at": days_ago(40) })));
    store(
        &world,
        entries
            .chain([("absent".into(), json!({ "at": days_ago(40) }))])
            .collect(),
    );
    let before = world.sh("cat store.json; find . | sort");
    for command in ["apply --yes", "destroy sessions --all --yes"] {
        let plan = world.document(command, 3);
        for name in keys(&world, STORE) {
            assert_eq!(plan.get(&name)["action"], "unknown", "{name}");
        }
        assert_eq!(world.sh("cat store.json; find . | sort"), before);
    }
}

#[test]
fn a_path_in_an_entry_is_text_and_never_a_pattern() {
    let world = sessions(&[("a", 1), ("glob", 40)], "");
    set(&world, "glob", "dir", "*");
    world.apply(0);
    assert_eq!(world.left("data"), ["a", "glob"]);
}

#[test]
fn an_entry_with_a_bad_time_is_unknown() {
    let world = sessions(&[("s", 40)], "");
    for at in json!([
        "",
        "soon",
        "01/02/2024",
        "1999-12-31",
        0,
        -1,
        null,
        true,
        days_ago(-2)
    ])
    .as_array()
    .unwrap()
    {
        set(&world, "s", "at", at.clone());
        world
            .document("apply --yes", 3)
            .says("s", "unknown invalid");
        assert_left(&world, &["s"]);
    }
}

#[test]
fn an_entry_with_a_bad_pid_plans_no_signal() {
    let world = sessions(&[("s", 40)], "");
    for pid in json!([0, 1, -1, -4021, "", "x", 1.5, 4_294_967_297_u64])
        .as_array()
        .unwrap()
    {
        set(&world, "s", "pid", pid.clone());
        // A dry run, so that a regression cannot signal this machine's processes.
        let plan = world.document("destroy sessions s --dry-run", 3);
        assert!(
            plan.says("s", "unknown invalid").deletions().is_empty(),
            "{pid}"
        );
    }
}

#[test]
fn a_reused_pid_is_never_signalled_even_after_lapse_rewrote_the_store() {
    let world = sessions(&[("first", 1), ("s", 1)], "");
    let mut successor = world.process("echo; exec sleep 600");
    set(&world, "s", "pid", successor.0.id());
    File::open(world.path(STORE))
        .unwrap()
        .set_modified(SystemTime::now() - Duration::from_secs(3600))
        .unwrap();
    for command in [
        "destroy sessions first --yes",
        "restore first",
        "destroy sessions --all --yes",
    ] {
        world.lapse(command).exits(0);
    }
    assert_left(&world, &[]);
    assert!(lives(&mut successor));
}

#[test]
fn a_path_that_starts_at_somebodys_home_is_unknown_and_not_missing() {
    let world = sessions(&[("a", 40)], "gone_after = '1min'");
    set(&world, "a", "dir", "~/data/a");
    world.plan("", 3).says("a", "unknown invalid");
}
