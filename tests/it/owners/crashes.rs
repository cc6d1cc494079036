//! What a lease makes of a deletion that was killed, or has failed.

use super::*;
#[cfg(target_os = "linux")]
use crate::records::keys;

/// A record in a store behind commands, which owns `work/a`. Its `delete` does `script` first.
fn behind_commands(script: &str) -> World {
    let world = World::new();
    world.folder("work/a", 40);
    world.write("entry", "{\"id\": \"a\"}");
    world.write("delete", format!("{script}\n: > entry"));
    world.policy(&format!("[records.s]\nlist = ['cat', 'entry']\ndelete = ['sh', 'delete', '{{id}}']\nretention = 'immediate'\n{OWNS}"));
    world
}

#[test]
fn a_lease_finishes_a_deletion_that_was_killed_half_way() {
    let world = behind_commands("[ -e killed ] || { touch killed; kill -KILL $PPID; exit; }");
    assert_eq!(world.lapse("apply --yes").code, None);
    assert_eq!(
        (world.left("work"), world.read("entry").is_empty()),
        (vec![], false)
    );
    assert_eq!(lease(&world, "a"), "gone");
    assert_eq!(world.read("entry"), "");
    assert_eq!(world.left("../state/underway"), [""; 0]);
}

#[test]
fn a_deletion_that_is_stuck_half_way_is_called_partial_until_it_is_finished() {
    let world = behind_commands("[ -e mended ] || exit 1");
    world.apply(3);
    world.apply(3);
    world
        .lapse("lease a -- touch ran")
        .exits(3)
        .says("has taken folder")
        .says("left record a");
    assert_eq!(
        (lease(&world, "a"), world.path("ran").exists()),
        ("partial".into(), false)
    );
    // What is around the remains can be leased as ever.
    assert_eq!(lease(&world, "./work"), "whole");
    world.lapse("lease ./work --release").exits(0);
    world.write("mended", "");
    world.apply(0);
    assert_eq!(world.read("entry"), "");
    assert_eq!(lease(&world, "a"), "gone");
}

#[test]
fn a_lease_leaves_the_remains_to_an_apply_that_is_at_work_on_them() {
    let world = behind_commands(
        "[ -e killed ] || { touch killed; kill -KILL $PPID; exit; }\necho run >> runs; touch paused; until [ -e go ]; do sleep 0.02; done",
    );
    assert_eq!(world.lapse("apply --yes").code, None);
    let mut lease = None;
    let exit = during_pause(&world, || {
        lease = Some(start(&world, "lease a --for 1h"));
        std::thread::sleep(std::time::Duration::from_secs(1));
    });
    assert_eq!(
        (exit, lease.unwrap().finish(), world.read("runs")),
        (Some(0), Some(0), "run\n".into())
    );
}

#[test]
fn each_lease_tries_again_to_finish_what_is_stuck() {
    let world = behind_commands("[ -e mended ] || exit 1");
    world.apply(3);
    assert_eq!(lease(&world, "a"), "partial");
    world.write("mended", "");
    assert_eq!(
        (lease(&world, "a"), world.read("entry")),
        ("gone".into(), String::new())
    );
}

#[test]
fn a_lease_waits_for_a_delete_command_that_outlives_its_apply() {
    let world = behind_commands(
        "[ -e killed ] || { touch killed; kill -KILL $PPID; sleep 1; touch ended; }",
    );
    assert_eq!(world.lapse("apply --yes").code, None);
    assert_eq!(
        (lease(&world, "a"), world.path("ended").exists()),
        ("gone".into(), true)
    );
    assert_eq!(world.left("../state/underway"), [""; 0]);
}

#[test]
fn what_a_killed_apply_deleted_has_one_event_although_its_name_is_taken_again() {
    for kills in ["", "exit;"] {
        let world = behind_commands(&format!(
            "[ -e killed ] || {{ touch killed; kill -KILL $PPID; {kills} }}"
        ));
        assert_eq!(world.lapse("apply --yes").code, None);
        assert_eq!(lease(&world, "a"), "gone");
        world.folder("work/a", 0);
        world.write("entry", "{\"id\": \"a\"}");
        let reply = world
            .lapse_with_input("serve", r#"{"jsonrpc": "2.0", "id": 1, "method": "gone"}"#)
            .json();
        let mut kinds: Vec<_> = reply["result"]["events"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["kind"].to_string())
            .collect();
        kinds.sort();
        assert_eq!(kinds, ["\"folder\"", "\"record\""], "{reply}");
    }
}

#[test]
fn a_deletion_that_was_killed_before_it_read_the_leases_is_not_finished() {
    let world = behind_commands("kill -KILL $PPID; exit");
    world.policy("[records.s]\nlist = ['cat', 'entry']\ndelete = ['sh', 'delete', '{id}']\nretention = 'immediate'");
    assert_eq!(world.lapse("apply --yes").code, None);
    world.write("delete", ": > entry");
    world.sh("for file in ../state/underway/*[0-9]; do sed -i /Admitted/d $file; done");
    assert_eq!(
        (lease(&world, "a"), world.read("entry").is_empty()),
        ("whole".into(), false)
    );
}

/// `filter` has strace's options for which of those system calls it is.
#[cfg(target_os = "linux")]
fn kill_an_apply_at(world: &World, call: &str, filter: &[&str]) {
    let inject = format!("inject={call}:signal=KILL");
    let kill = [&["strace", "-f", "-o", "/dev/null", "-e", &inject], filter].concat();
    let killed = Output::of(&mut world.command_under(&kill, ["apply", "--yes"]));
    assert_eq!(killed.code, None, "{call} with {filter:?}");
}

#[cfg(target_os = "linux")]
#[test]
fn wherever_an_apply_is_killed_a_lease_finds_all_or_nothing() {
    if !has("strace") {
        return;
    }
    let owns =
        "owns = [{ folder = '{id}', within = 'work' }, { file = '{id}.log', within = 'logs' }]\n";
    let mut answers = Vec::new();
    // Setting the folder aside, naming it a leftover, removing the log or what is in the folder, and replacing the store.
    for (call, path) in [
        ("renameat2", "work"),
        ("renameat", "work"),
        ("unlinkat", "logs"),
        ("unlinkat", "work"),
        ("renameat2", "s.json"),
    ] {
        let world = sessions(&["a"], &format!("{STORE}{owns}"));
        world.file("logs/a.log", 40);
        kill_an_apply_at(&world, call, &["-P", world.path(path).to_str().unwrap()]);

        let found = lease(&world, "a");
        let there = [
            world.path("work/a/sub/data").exists(),
            world.path("logs/a.log").exists(),
            keys(&world, "s.json") == ["a"],
        ];
        assert_eq!(
            there,
            [found == "whole"; 3],
            "{found} after {call} on {path}"
        );
        answers.push(found);
        world.lapse("lease a --release").exits(0);
        world.apply(0);
        assert_eq!(
            [
                world.left("work"),
                world.left("logs"),
                keys(&world, "s.json")
            ],
            [[""; 0]; 3]
        );
    }
    assert!(
        answers.iter().all(|it| it == "whole" || it == "gone") && answers.contains(&"gone".into()),
        "{answers:?}"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_folder_that_a_killed_apply_had_set_aside_is_put_back_and_whole() {
    if !has("strace") {
        return;
    }
    let world = World::new();
    world.folder("jobs/a", 30);
    world.policy(JOBS);
    kill_an_apply_at(&world, "renameat", &[]);
    assert!(world.left("jobs")[0].starts_with(".lapse-aside-"));
    assert_eq!(lease(&world, "jobs/a"), "whole");
    assert_eq!(world.read("jobs/a/sub/data"), "x");
}
