//! A ceiling on files that lie inside another rule's folders.

use super::{scratch_disk, settle, weighty};
use crate::harness::World;

/// Three jobs, each with a log, aged 30, 20 and 2 days.
fn jobs(for_folders: &str, for_logs: &str) -> World {
    let world = World::new();
    for (job, days) in [("a", 30), ("b", 20), ("c", 2)] {
        world.write(format!("jobs/{job}/run.log"), "x");
        world.age(format!("jobs/{job}"), days);
    }
    world.policy(&format!(
        "[files.logs]\npaths = 'jobs/*/*.log'\n{for_logs}\n[folders.jobs]\npaths = 'jobs/*'\n{for_folders}"
    ));
    world
}

#[test]
fn being_under_a_ceiling_keeps_no_folder() {
    for for_folders in ["retention = '7d'", "max_count = 1"] {
        let world = jobs(for_folders, "max_size = '10GB'");
        let plan = world.plan("", 0);
        assert_eq!(plan.deletions(), ["jobs/a", "jobs/a/run.log", "jobs/b", "jobs/b/run.log"], "{for_folders}");
        assert_eq!(plan.get("jobs/a/run.log")["detail"], "with its folder");
        settle(&world);
        assert_eq!([world.left("jobs"), world.left("jobs/c")], [["c"], ["run.log"]]);
    }
}

#[test]
fn a_file_under_a_ceiling_stays_if_its_folder_does() {
    let world = jobs(
        "retention = '7d'\nkeep_if = [{ command = ['sh', '-c', 'test $LAPSE_NAME = a || exit 2'] }]",
        "max_count = 5",
    );
    let plan = world.plan("", 3);
    plan.says("jobs/a", "keep live").says("jobs/a/run.log", "keep young").says("jobs/b", "unknown probe-failed");
    assert_eq!(plan.deletions(), [""; 0]);
    assert_eq!(jobs("retention = '7d'", "max_count = 5").plan("--only logs", 0).deletions(), [""; 0]);
}

#[test]
fn a_ceiling_counts_what_goes_with_a_folder_and_still_takes_from_one_that_is_held() {
    let world = jobs("retention = '7d'\nkeep_if = [{ value = '{name}', is = 'a' }]", "max_count = 2");
    assert_eq!(world.plan("", 0).deletions(), ["jobs/b", "jobs/b/run.log"]);
    world.write("lapse.toml", world.read("lapse.toml").replace("max_count = 2", "max_count = 1"));
    world.plan("", 0).says("jobs/a/run.log", "delete over-budget").says("jobs/a", "keep live");
}

#[test]
fn a_floor_or_a_condition_on_a_file_still_keeps_its_folder() {
    for keeps in ["keep_last = 2", "keep_if = [{ command = ['sh', '-c', 'echo $LAPSE_PATH | grep -q /b/'] }]"] {
        let world = jobs("retention = '7d'", &format!("max_count = 5\n{keeps}"));
        assert_eq!(world.plan("", 0).says("jobs/b", "keep in-use").deletions(), ["jobs/a", "jobs/a/run.log"]);
    }
}

#[test]
fn what_goes_with_a_quarantined_folder_comes_back_with_it() {
    for command in ["apply --yes", "destroy jobs a --yes"] {
        let world = jobs("retention = '7d'\nquarantine = '7d'", "max_count = 5");
        world.lapse(command).exits(0);
        assert!(!world.path("jobs/a").exists());
        world.lapse("restore jobs/a").exits(0);
        assert_eq!(world.read("jobs/a/run.log"), "x", "{command}");
    }
}

#[test]
fn a_file_goes_with_its_folder_after_a_second_look_too() {
    let world = jobs("retention = '7d'", "max_count = 5\nbefore_delete = ['sleep', '5.2']");
    world.apply(0);
    assert_eq!(world.left("jobs"), ["c"]);
}

#[test]
fn free_space_is_not_sought_in_what_another_rule_would_only_move() {
    let world = World::new();
    if scratch_disk(&world, "disk", 10) {
        (1..=4).for_each(|days| weighty(&world, &format!("disk/d/{days}"), 2, days));
        let rule = |name: &str| format!("[files.{name}]\npaths = 'disk/d/*'\n");
        world.policy(&format!("{}min_free = '50%'\n{}max_count = 3\nquarantine = '1d'", rule("a"), rule("b")));
        let plan = world.plan("", 0);
        assert_eq!((plan.deletions(), &plan.json["ceilings"][1]["met"]), (vec!["disk/d/4".to_owned()], &false.into()));
    }
}
