//! An entry that is revived during an apply keeps what it owns.

use super::*;
use crate::records::{keys, read_json};

/// Its hook stands for all that may pass between the check of the entry `a` and the deletion of its folder.
fn slowed(rule: &str) -> World {
    sessions(
        &["a", "b"],
        &format!(
            "{rule}{OWNS}[folders.archive]\npaths = ['work/a']\nretention = '1d'\nbefore_delete = {PAUSE}"
        ),
    )
}

fn resume(world: &World) {
    let mut store = read_json(world, "s.json");
    store["sessions"]["a"]["at"] = days_ago(0).into();
    write_json(world, "draft", &store);
    std::fs::rename(world.path("draft"), world.path("s.json")).unwrap();
}

#[test]
fn by_add_or_by_sync() {
    for by_sync in [false, true] {
        let world = slowed(LEDGER);
        sync(&world, "", ["a", "b", "c"]).exits(0);
        sync(&world, "", ["c"]).exits(0);
        let revive = || match by_sync {
            true => drop(sync(&world, "", ["a", "c"]).exits(0)),
            false => assert_eq!(
                world.lapse("record add s a --format json").exits(0).json()["found"],
                "whole"
            ),
        };
        assert_eq!(during_pause(&world, revive), Some(0));
        world.apply(0);
        assert_eq!(world.left("work"), ["a"]);
        assert_eq!(
            world.lapse("record add s b --format json").exits(0).json()["found"],
            "gone"
        );
    }
}

#[test]
fn a_sync_that_waits_for_one_entry_keeps_the_others_meanwhile() {
    let world = slowed(LEDGER);
    world.policy(&format!("{LEDGER}{OWNS}[folders.archive]\npaths = ['work/b']\nretention = '1d'\nbefore_delete = {PAUSE}"));
    sync(&world, "", ["a", "b", "c"]).exits(0);
    sync(&world, "", ["c"]).exits(0);
    let mut apply = start(&world, "apply --yes");
    wait_for("the pause", || {
        world.path("paused").exists() && !world.path("work/a").exists()
    });
    // A file of deletions that stays locked stands for a deletion of `a` that takes long.
    let own = world.left("../state/underway").remove(0);
    let slow = world.path(format!("../state/underway/{own}0"));
    std::fs::write(&slow, "{\"Asked\":{\"members\":[[0,[{\"kind\":\"record\",\"name\":\"a\",\"is_path\":false}]]],\"around\":[]}}\n").unwrap();
    let lock = std::fs::File::open(slow).unwrap();
    lock.lock().unwrap();
    let alive = std::fs::File::open(world.write("alive", r#"{"id": "a"} {"id": "b"} {"id": "c"}"#))
        .unwrap();
    let mut sync = Running(
        world
            .command(["record", "sync", "s"])
            .stdin(alive)
            .spawn()
            .unwrap(),
    );
    std::thread::sleep(std::time::Duration::from_secs(3));
    world.write("go", "");
    assert_eq!(
        (apply.finish(), sync.0.try_wait().unwrap()),
        (Some(0), None)
    );
    drop(lock);
    assert_eq!(sync.finish(), Some(0));
    assert_eq!(world.left("work"), ["b"]);
}

#[test]
fn in_a_json_store_with_no_lock() {
    let world = slowed(STORE);
    let exit = during_pause(&world, || {
        wait_for("the other deletion", || keys(&world, "s.json") == ["a"]);
        resume(&world);
    });
    assert_eq!(
        (exit, world.left("work"), keys(&world, "s.json")),
        (Some(0), vec!["a".into()], vec!["a".into()])
    );
}

#[test]
fn under_a_lock_that_is_taken_before_the_deletion_and_kept_past_it() {
    let world = slowed(&format!("{STORE}lock = 's.lock'\n"));
    let exit = during_pause(&world, || {
        let lock = std::fs::File::open(world.path("s.lock")).unwrap();
        lock.lock().unwrap();
        world.write("go", "");
        // The apply now waits for the lock, and must not touch the folder meanwhile.
        std::thread::sleep(std::time::Duration::from_millis(300));
        assert!(world.path("work/a").exists());
        resume(&world);
    });
    assert_eq!(
        (exit, world.left("work"), keys(&world, "s.json")),
        (Some(0), vec!["a".into()], vec!["a".into()])
    );
}

#[test]
fn in_a_command_store_even_while_its_folder_is_set_aside() {
    let world = World::new();
    world.folder("work/a", 40);
    world.write("list", "[ -e work/a ] && [ ! -e revived ] || touch revived; echo \"{\\\"id\\\": \\\"a\\\", \\\"used\\\": \\\"$(ls revived 2>/dev/null)\\\"}\"");
    world.policy(&format!("[records.s]\nlist = ['sh', 'list']\ndelete = ['touch', 'deleted-{{id}}']\nretention = 'immediate'\n{OWNS}"));
    world.apply(0).says("its record a changed since the plan");
    assert_eq!(
        (
            world.read("work/a/sub/data"),
            world.path("deleted-a").exists()
        ),
        ("x".into(), false)
    );
}
