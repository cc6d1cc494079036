//! A reading is fresh for five seconds. After a longer hook, lapse looks again.

use std::time::Duration;

use super::{Background, GATE};
use crate::harness::{MAKE_READINGS_STALE, Output, World, days_ago};
use crate::paths::{JOBS, old_jobs};

/// Applies, and does `meanwhile` while a hook waits for the readings to go stale.
fn apply_slowly<T>(world: &World, meanwhile: impl FnOnce() -> T) -> Output {
    let apply = Background::at_gate(world, "apply --yes");
    let _kept_alive = meanwhile();
    world.let_seconds_pass(6);
    apply.open_gate()
}

#[test]
fn holds_age_and_identity_are_read_again() {
    let stay = ["marked", "opened", "pinned", "replaced", "written"];
    let keys = format!(
        "before_delete = {GATE}\nkeep_if = [{{ command = ['test', '-e', '{{job}}.pin'] }}]"
    );
    let world = old_jobs(&[&stay[..], &["idle", "vanished"]].concat(), &keys);
    let output = apply_slowly(&world, || {
        world.sh("touch pinned.pin jobs/marked/sub/.lapse-keep; rm -r jobs/vanished jobs/replaced");
        world.folder("jobs/replaced", 30);
        world.age("jobs/marked", 30);
        world.write("jobs/written/sub/data", "new");
        world.process("exec 3<jobs/opened/sub/data; echo; exec sleep 600")
    });
    output.exits(0);
    assert_eq!(world.left("jobs"), stay);
}

#[test]
fn a_namesake_survives_even_a_quick_hook() {
    let world = old_jobs(&["a"], &format!("before_delete = {GATE}"));
    let apply = Background::at_gate(&world, "apply --yes");
    world.sh("mv jobs/a moved");
    world.folder("jobs/a", 30);
    apply.open_gate().exits(0).says("replaced");
    assert!(world.path("jobs/a/sub/data").exists());
}

#[test]
fn a_file_that_was_written_survives_even_a_quick_hook() {
    let world = World::new();
    world.file("d/a", 30);
    world.policy(&format!(
        "[files.r]\npaths = 'd/*'\nretention = '7d'\nbefore_delete = {GATE}"
    ));
    let apply = Background::at_gate(&world, "apply --yes");
    world.write("d/a", "new");
    apply.open_gate().exits(0);
    assert_eq!(world.read("d/a"), "new");
}

#[test]
fn the_runs_own_deletions_make_nothing_young() {
    let world = old_jobs(&["a"], "");
    world.write("jobs/a/other/file", "x");
    world.sh("ln jobs/a/sub/data jobs/a/link");
    world.age("jobs", 30);
    world.policy(&format!(
        "{JOBS}before_delete = {GATE}\n[files.inner]\npaths = 'jobs/*/*/*'\nretention = '7d'\nprune_empty = true"
    ));
    apply_slowly(&world, || assert!(!world.path("jobs/a/sub/data").exists())).exits(0);
    assert!(world.left("jobs").is_empty());
}

#[test]
fn the_runs_own_deletions_are_no_change_by_ctime() {
    let world = old_jobs(&["a"], "");
    world.sh("ln jobs/a/sub/data jobs/a/link");
    let rules = "[files.inner]\npaths = 'jobs/*/sub/*'\nretention = 'immediate'\n[folders.jobs]\npaths = 'jobs/*'\nsince = 'changed'";
    // A ctime cannot be back-dated, so the folder has to fall due in real time. The retention
    // outlasts the apply, so that what lapse touched would be young at the second look.
    world.policy(&format!(
        "{rules}\nretention = '2s'\nbefore_delete = {GATE}"
    ));
    std::thread::sleep(Duration::from_millis(2100));
    apply_slowly(&world, || ()).exits(0);
    assert!(world.left("jobs").is_empty());
}

#[test]
fn a_ceiling_is_met_across_a_second_look() {
    let world = World::new();
    for days in 10..15 {
        world.folder(&format!("jobs/{days}"), days);
    }
    // The two oldest go at once, and the third after the wait.
    let hook = GATE.replace(
        "touch waiting",
        "[ $LAPSE_NAME != 12 ] && exit; touch waiting",
    );
    world.policy(&format!(
        "[folders.r]\npaths = 'jobs/*'\nmax_count = 2\nkeep_last = 1\nbefore_delete = {hook}"
    ));
    apply_slowly(&world, || ()).exits(0);
    assert_eq!(world.left("jobs"), ["10", "11"]);
}

#[test]
fn a_link_put_in_place_of_a_folder_is_not_followed() {
    for swapped in ["jobs", "jobs/a", "jobs/a/sub"] {
        let world = old_jobs(&["a"], &format!("before_delete = {GATE}"));
        let apply = Background::at_gate(&world, "apply --yes");
        world.sh(&format!(
            "mv {swapped} moved; ln -s \"$PWD/moved\" {swapped}"
        ));
        apply.open_gate().exits(0);
        assert_ne!(world.sh("find moved -name data"), "", "{swapped}");
    }
}

#[test]
fn a_mount_that_appears_at_the_last_moment_is_not_entered() {
    let world = old_jobs(&["a"], &format!("before_delete = {GATE}"));
    world.file("outside/precious", 30);
    let apply = Background::at_gate(&world, "apply --yes");
    if world.mount(&["--bind", "outside"], "jobs/a/sub") {
        let output = apply.open_gate();
        // The world unmounts by name.
        world.sh("[ -e jobs/a ] || mv jobs/.lapse-rm-* jobs/a");
        output.says("mount point");
        assert_eq!(world.left("outside"), ["precious"]);
    }
}

#[test]
fn a_folder_stays_once_a_record_has_come_to_own_something_inside_it() {
    let world = old_jobs(&["a", "b"], "");
    world.write("store.json", "{}");
    let records = "[records.s]\nfiles = 'store.json'\nselect = '{key}'\nsince = '{field.at}'\nretention = '7d'";
    world.policy(&format!(
        "{JOBS}before_delete = {GATE}\n{records}\nowns = [{{ folder = '{{field.dir}}', within = 'jobs' }}]"
    ));
    let entry = format!(r#"{{"new": {{"dir": "a/sub", "at": "{}"}}}}"#, days_ago(0));
    apply_slowly(&world, || world.write("store.json", entry))
        .exits(0)
        .says("it contains");
    assert_eq!(world.left("jobs"), ["a"]);
}

/// One due file, so deep that a look which takes the nearest folders along leaves others for a
/// later look.
fn deeply_emptied(more: &str) -> World {
    let world = World::new();
    world.file(&format!("d/top/{}file", "x/".repeat(40)), 30);
    let rule = "[files.r]\npaths = 'd/**/file'\nretention = '7d'\nprune_empty = true";
    world.policy(&format!(
        "name = 'deep'\n{rule}\nbefore_delete = {GATE}\n{more}"
    ));
    world
}

#[test]
fn a_look_may_be_about_emptied_folders_alone() {
    for more in ["", "[records.kept]\nretention = '7d'"] {
        let world = deeply_emptied(more);
        if !more.is_empty() {
            world.lapse("record add kept one").exits(0);
        }
        apply_slowly(&world, || ()).exits(0);
        assert!(world.left("d").is_empty());
    }
}

#[test]
fn an_emptied_folder_that_has_come_into_use_stays() {
    let world = deeply_emptied("");
    apply_slowly(&world, || world.process("cd d/top/x; echo; exec sleep 600"))
        .exits(0)
        .says("works in it");
    assert!(world.left("d/top/x").is_empty());
}

#[test]
fn a_look_during_a_long_hook_does_not_stand_in_for_the_look_after_it() {
    let world = old_jobs(&["quick", "slow"], "");
    // The look that follows the quick hook takes the slow folder along. Only then does the slow
    // hook mark its folder.
    let quick = format!("until test -e started; do sleep 0.01; done; {MAKE_READINGS_STALE}");
    let slow =
        "touch started; while test -e jobs/quick; do sleep 0.01; done; touch jobs/slow/.lapse-keep";
    world.write(
        "hook",
        format!("if test $LAPSE_NAME = quick; then {quick}; else {slow}; fi"),
    );
    world.policy(&format!("{JOBS}before_delete = ['sh', 'hook']"));
    world.apply(0);
    assert_eq!(world.left("jobs"), ["slow"]);
}
