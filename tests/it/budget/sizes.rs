//! The sizes of paths are what deleting them frees.

use super::*;

const OLD_FOLDERS: &str = "[folders.d]\npaths = 'd/*'\nretention = '5d'";

#[test]
fn a_sparse_file_counts_its_blocks_and_not_its_length() {
    let world = World::new();
    weighty(&world, "d/dense", 1, 2);
    world.sh("truncate -s 1G d/sparse");
    world.age("d/sparse", 9);
    world.policy("[files.d]\npaths = 'd/*'\nmax_size = '2MiB'");
    let plan = world.plan("", 0);
    assert_eq!(
        plan.says("d/sparse", "keep young").get("d/sparse")["bytes"],
        0
    );
}

#[test]
fn a_hard_link_counts_once_and_only_if_all_its_names_go() {
    for (other_name, freed) in [
        ("d/a/again", 4),
        ("d/b/again", 4),
        ("d/young/again", 0),
        ("outside", 0),
    ] {
        let world = World::new();
        weighty(&world, "d/a/data", 4, 9);
        world.sh(&format!("mkdir d/b d/young; ln d/a/data {other_name}"));
        world.age("d/a", 9);
        world.age("d/b", 9);
        world.policy(OLD_FOLDERS);
        let plan = world.plan("", 0);
        assert_eq!(plan.deletions(), ["d/a", "d/b"]);
        assert_eq!(planned_bytes(&plan) / MIB, freed, "{other_name}");
    }
}

#[test]
fn a_ceiling_goes_on_until_the_last_name_of_a_hard_link() {
    let world = World::new();
    weighty(&world, "d/9/data", 4, 9);
    weighty(&world, "d/7/data", 1, 7);
    world.sh("mkdir d/8; ln d/9/data d/8/data");
    world.age("d/9", 9);
    world.age("d/8", 8);
    world.age("d/7", 7);
    world.policy("[folders.d]\npaths = 'd/*'\nmax_size = '2MiB'");
    settle(&world);
    assert_eq!(world.left("d"), ["7"]);
}

#[test]
fn a_ceiling_spares_a_file_whose_deletion_frees_nothing() {
    let world = World::new();
    series(&world, "d", 3);
    world.sh("ln d/3 outside");
    world.policy("[files.d]\npaths = 'd/*'\nmax_size = '1MiB'");
    assert_eq!(world.plan("", 0).deletions(), ["d/2"]);
}

#[test]
fn a_match_inside_a_match_counts_once() {
    let world = World::new();
    weighty(&world, "d/job/cache/blob", 4, 9);
    world.age("d", 9);
    world.policy(&format!(
        "{OLD_FOLDERS}\n[folders.caches]\npaths = 'd/*/cache'\nretention = '5d'\n[files.blobs]\npaths = 'd/**/blob'\nretention = '5d'"
    ));
    let plan = world.plan("", 0);
    assert_eq!((plan.deletions().len(), planned_bytes(&plan) / MIB), (3, 4));
}

#[test]
fn a_size_that_cannot_be_read_is_unknown_and_never_zero() {
    let world = World::new();
    for days in [9, 8, 7] {
        weighty(&world, &format!("d/{days}/sub/data"), 1, days);
        world.age(format!("d/{days}"), days);
    }
    world.policy("[folders.d]\npaths = 'd/*'\nmax_size = '2.5MiB'");
    world.sh("chmod 0 d/9/sub");
    world.as_ordinary_user();
    let plan = world.plan("", 3);
    assert!(plan.says("d/9", "unknown unreadable").get("d/9")["bytes"].is_null());
    assert_eq!(
        plan.json["ceilings"][0]["met"],
        serde_json::Value::Null,
        "nobody can say that the ceiling is met"
    );
    world.apply(3).says("unknown size");
    assert_eq!(world.left("d"), ["7", "8", "9"]);
    assert!(world.lapse("status --format json").exits(3).json()[0]["bytes"].is_null());
}

#[test]
fn the_planned_bytes_are_within_two_percent_of_the_space_freed() {
    let world = World::new();
    if !crate::harness::has("mkfs.ext4") {
        return;
    }
    // Unlike tmpfs, ext4 spends blocks on folders.
    world.sh("truncate -s 64M disk.img; mkfs.ext4 -q -b 4096 disk.img");
    if !world.mount(&["-o", "loop", "disk.img"], "d") {
        return;
    }
    world.sh("cd d; mkdir a b kept
         for n in $(seq 100); do echo $n > a/small$n; done; mkdir $(seq -f a/empty%g 100)
         for name in a/plain a/both b/shared b/holes; do head -c 2M /dev/zero > $name; done
         ln a/both b/both; ln b/shared kept/shared; truncate -s 1G b/holes; ln -s ../kept b/link");
    world.age("d/a", 9);
    world.age("d/b", 9);
    world.policy(OLD_FOLDERS);
    let free = || {
        world.sh("sync -f d");
        free_space(&world, "d")
    };
    let (before, planned) = (free(), planned_bytes(&world.plan("", 0)));
    world.apply(0);
    assert_eq!(world.left("d"), ["kept", "lost+found"]);
    assert_within_two_percent(planned, free() - before);
}
