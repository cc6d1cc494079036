//! A full disk is when people run this.

use super::*;
use crate::budget::{scratch_disk, weighty};
use crate::harness::has;

fn fill(world: &World, disk: &str) {
    world.sh(&format!("cat /dev/zero > {disk}/filler || :"));
}

#[test]
fn clean_frees_a_disk_that_has_its_state_and_what_it_has_quarantined_comes_back() {
    let world = World::new();
    world.sh("truncate -s 24M image; mkfs.ext4 -qm0 image");
    if !has("git") || !world.mount(&["-o", "loop", "image"], "disk") {
        return;
    }
    world.env("HOME", world.path("disk").to_str());
    world.env("LAPSE_STATE", None);
    world.sh("cd disk; rmdir lost+found; git init -q app; git -C app commit -qm 1 --allow-empty; git -C app worktree add -q ../task");
    world.write("disk/web/package.json", "");
    weighty(&world, "disk/web/node_modules/a", 4, 60);
    world.age("disk", 60);
    fill(&world, "disk");
    world.lapse("clean disk --yes").says("4.2 MB freed");
    assert!(!world.path("disk/task").exists());
    let restored = world.lapse("restore --last").exits(0);
    assert!(!restored.stderr.contains("no policy"));
    world.lapse("restore nothing").exits(1).says("no policy");
    assert_eq!(world.sh("git -C disk/task branch --show-current"), "task");
}

#[test]
fn a_worktree_stays_if_nothing_could_lead_to_its_trash() {
    let world = home();
    if !has("git") || !scratch_disk(&world, "disk", 1) {
        return;
    }
    worktrees(&world, "trees/task");
    projects(&world, "web");
    world.age(".", 60);
    fill(&world, "disk");
    world.env("LAPSE_STATE", world.path("disk/state").to_str());
    world
        .lapse("clean --yes")
        .exits(3)
        .says("could not be found in the trash again");
    assert_eq!(
        (world.left("trees"), world.left("code/web").len()),
        (vec!["task".into()], 1)
    );
}

#[test]
fn init_leaves_a_whole_policy_or_no_file() {
    let world = World::new();
    if !scratch_disk(&world, "disk", 1) {
        return;
    }
    fill(&world, "disk");
    for room in ["0", "8K"] {
        world.sh(&format!("truncate -s -{room} disk/filler"));
        world.lapse("init --policy disk").exits(1).says("no space");
        assert_eq!(world.left("disk"), ["filler"]);
    }
}

#[test]
fn an_empty_trash_is_nothing_to_warn_of() {
    let world = World::new();
    let rule = "[folders.jobs]\npaths = 'jobs/*'\nretention = '30d'\n";
    world.folder("jobs/a", 60);
    world.policy(&format!("{rule}quarantine = '7d'"));
    world.apply(0);
    world.policy(rule);
    world
        .lapse("plan --deny-warnings")
        .exits(3)
        .says("unpurged-trash");
    world.lapse("trash empty --yes").exits(0);
    world.lapse("plan --deny-warnings").exits(0);
}
