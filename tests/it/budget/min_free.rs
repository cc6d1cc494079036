//! `min_free`, on filesystems that nothing else writes to.

use super::{MIB, free_space, scratch_disk, series, settle, weighty};
use crate::harness::World;

#[test]
fn min_free_is_a_size_or_a_share_of_the_filesystem() {
    for target in ["7MiB", "70%"] {
        let world = World::new();
        if !scratch_disk(&world, "disk", 10) {
            return;
        }
        series(&world, "disk/d", 5);
        world.policy(&format!(
            "[files.d]\npaths = 'disk/d/*'\nmin_free = '{target}'"
        ));
        world
            .lapse("plan")
            .exits(0)
            .says("5.2 MB → 7.3 MB, target 7.3 MB");
        settle(&world);
        assert_eq!(world.left("disk/d"), ["1", "2", "3"]);
        assert_eq!(free_space(&world, "disk"), 7 * MIB);
    }
}

#[test]
fn rules_with_min_free_share_one_queue_for_each_filesystem() {
    let world = World::new();
    if !(scratch_disk(&world, "full", 10) && scratch_disk(&world, "roomy", 10)) {
        return;
    }
    for (name, days) in [
        ("a/9", 9),
        ("b/8", 8),
        ("a/7", 7),
        ("b/6", 6),
        ("a/5", 5),
        ("tmp/2", 2),
    ] {
        weighty(&world, &format!("full/{name}"), 1, days);
    }
    weighty(&world, "roomy/c/30", 1, 30);
    world.policy(
        "[files.a]\npaths = ['full/a/*', 'roomy/c/*']\nmin_free = '8MiB'
         [files.b]\npaths = 'full/b/*'\nmin_free = '8MiB'
         [files.tmp]\npaths = 'full/tmp/*'\nretention = '1d'",
    );
    assert_eq!(
        world.plan("", 0).deletions(),
        ["full/a/7", "full/a/9", "full/b/8", "full/tmp/2"]
    );
    assert_eq!(world.plan("--only files.b", 0).deletions(), ["full/b/8"]);
    settle(&world);
    assert_eq!(free_space(&world, "full"), 8 * MIB);
}

#[test]
fn a_move_to_the_trash_frees_no_space() {
    let world = World::new();
    if !scratch_disk(&world, "disk", 10) {
        return;
    }
    series(&world, "disk/d", 3);
    weighty(&world, "disk/q/big", 4, 9);
    world.policy(
        "[files.d]\npaths = 'disk/d/*'\nmin_free = '3.5MiB'
         [files.q]\npaths = 'disk/q/*'\nretention = '1d'\nquarantine = '7d'",
    );
    assert_eq!(world.plan("", 0).deletions(), ["disk/d/3", "disk/q/big"]);
}
