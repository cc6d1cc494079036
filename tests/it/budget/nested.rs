//! A ceiling on files that lie inside another rule's folders.

use super::{scratch_disk, settle, weighty};
use crate::harness::{MAKE_READINGS_STALE, Output, Plan, World, is_root, skip};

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
fn a_file_under_a_ceiling_goes_with_its_folder() {
    for for_folders in ["retention = '7d'", "max_count = 1"] {
        let world = jobs(for_folders, "max_size = '10GB'");
        let plan = world.plan("", 0);
        assert_eq!(
            plan.deletions(),
            ["jobs/a", "jobs/a/run.log", "jobs/b", "jobs/b/run.log"],
            "{for_folders}"
        );
        assert_eq!(plan.get("jobs/a/run.log")["detail"], "with its folder");
        settle(&world);
        assert_eq!(
            [world.left("jobs"), world.left("jobs/c")],
            [["c"], ["run.log"]]
        );
    }
}

#[test]
fn a_file_under_a_ceiling_stays_if_its_folder_does() {
    let world = jobs(
        "retention = '7d'\nkeep_if = [{ command = ['sh', '-c', 'test $LAPSE_NAME = a || exit 2'] }]",
        "max_count = 5",
    );
    let plan = world.plan("", 3);
    plan.says("jobs/a", "keep live")
        .says("jobs/a/run.log", "keep young")
        .says("jobs/b", "unknown probe-failed");
    assert_eq!(plan.deletions(), [""; 0]);
}

#[test]
fn a_file_goes_with_its_folder_only_if_the_folder_is_selected() {
    let world = jobs("retention = '7d'", "max_count = 5");
    assert_eq!(
        world
            .plan("--only logs", 0)
            .says("jobs/a/run.log", "keep unselected")
            .deletions(),
        [""; 0]
    );
    let _user = world.process("exec 3< jobs/a/run.log; echo; exec sleep 600");
    assert_eq!(
        world.plan("--only jobs", 0).deletions(),
        ["jobs/b", "jobs/b/run.log"]
    );
}

#[test]
fn a_ceiling_counts_what_goes_with_a_folder_and_still_takes_from_one_that_is_held() {
    let world = jobs(
        "retention = '7d'\nkeep_if = [{ value = '{name}', is = 'a' }]",
        "max_count = 2",
    );
    assert_eq!(world.plan("", 0).deletions(), ["jobs/b", "jobs/b/run.log"]);
    world.write(
        "lapse.toml",
        world
            .read("lapse.toml")
            .replace("max_count = 2", "max_count = 1"),
    );
    world
        .plan("", 0)
        .says("jobs/a/run.log", "delete over-budget")
        .says("jobs/a", "keep live");
}

#[test]
fn a_floor_or_a_condition_on_a_file_still_keeps_its_folder() {
    for keeps in [
        "keep_last = 2",
        "keep_if = [{ command = ['sh', '-c', 'echo $LAPSE_PATH | grep -q /b/'] }]",
    ] {
        let world = jobs("retention = '7d'", &format!("max_count = 5\n{keeps}"));
        assert_eq!(
            world.plan("", 0).says("jobs/b", "keep in-use").deletions(),
            ["jobs/a", "jobs/a/run.log"]
        );
    }
}

#[test]
fn what_goes_with_a_quarantined_folder_comes_back_with_it() {
    for command in ["apply --yes", "destroy jobs a --yes"] {
        let world = jobs("retention = '7d'\nquarantine = '7d'", "max_count = 5");
        world.lapse(command).exits(0);
        assert!(!world.path("jobs/a").exists());
        world
            .lapse("restore jobs/a/run.log")
            .exits(1)
            .says("restore that");
        world.lapse("restore jobs/a").exits(0);
        assert_eq!(world.read("jobs/a/run.log"), "x", "{command}");
    }
}

#[test]
fn a_file_is_still_there_for_its_folders_hook_and_stays_if_that_fails() {
    let hook = "before_delete = ['sh', '-c', 'cp $LAPSE_PATH/run.log $LAPSE_NAME.copy && test $LAPSE_NAME = b']";
    let world = jobs(&format!("retention = '7d'\n{hook}"), "max_count = 5");
    let applied = world.document("apply --yes", 3);
    assert_eq!(
        ["a", "b"].map(|job| &applied.get(&format!("jobs/{job}/run.log"))["outcome"]),
        ["skipped", "deleted"]
    );
    assert_eq!(
        ["a.copy", "b.copy", "jobs/a/run.log"].map(|path| world.read(path)),
        ["x"; 3]
    );
}

#[test]
fn a_second_look_takes_a_file_with_its_folder_or_not_at_all() {
    let hook = format!("before_delete = ['sh', '-c', 'touch a.busy; {MAKE_READINGS_STALE}']");
    let world = jobs(
        &format!("max_count = 1\nkeep_if = [{{ path = '{{name}}.busy' }}]\n{hook}"),
        "max_count = 5",
    );
    world.apply(0);
    assert_eq!(
        (world.left("jobs"), world.read("jobs/a/run.log")),
        (vec!["a".into(), "c".into()], "x".into())
    );
}

#[test]
fn a_saved_plan_takes_a_file_with_its_folder_or_not_at_all() {
    let world = jobs("retention = '7d'", "max_count = 1");
    world.lapse("plan --out saved").exits(0);
    world.write("jobs/a/new", "");
    world.lapse("apply saved --yes").exits(0);
    assert_eq!(
        [world.left("jobs"), world.left("jobs/a")],
        [["a", "c"], ["new", "run.log"]]
    );
}

#[test]
fn a_file_whose_rule_has_a_hook_or_a_quarantine_keeps_its_folder() {
    for how in ["before_delete = ['true']", "quarantine = '1d'"] {
        let plan = jobs("retention = '7d'", &format!("max_count = 5\n{how}")).plan("", 0);
        assert_eq!(plan.says("jobs/a", "keep in-use").deletions(), [""; 0]);
    }
}

#[test]
fn a_folders_ceiling_comes_before_that_of_the_files_in_it() {
    let world = jobs("max_count = 2", "max_count = 2");
    world.file("jobs/a/newer", 1);
    assert_eq!(world.plan("", 0).deletions(), ["jobs/b", "jobs/b/run.log"]);
}

#[test]
fn a_marker_that_would_only_go_with_the_folder_keeps_its_neighbour() {
    let data = "[files.data]\npaths = 'jobs/*/data'\nretention = '7d'\nkeep_if = [{ path = '{parent}/run.log' }]";
    let world = jobs(&format!("retention = '7d'\n{data}"), "max_count = 5");
    world.file("jobs/a/data", 30);
    world.age("jobs/a", 30);
    assert_eq!(
        world
            .plan("", 0)
            .says("jobs/a/data", "keep live")
            .deletions(),
        ["jobs/b", "jobs/b/run.log"]
    );
}

#[test]
fn destroy_takes_a_file_with_a_hook_only_together_with_its_folder() {
    let world = jobs(
        "retention = '7d'\nquarantine = '7d'",
        "retention = '1y'\nafter_delete = ['true']",
    );
    let user = world.process("exec 3< jobs/a; echo; exec sleep 600");
    assert_eq!(
        world.document("destroy jobs a --yes", 3).deletions(),
        [""; 0]
    );
    drop(user);
    world.lapse("destroy jobs a --yes").exits(0);
    world.sh("mkdir jobs/a");
    world.lapse("restore jobs/a").exits(1);
    world.sh("rmdir jobs/a");
    world.lapse("restore jobs/a").exits(0);
    assert_eq!(world.read("jobs/a/run.log"), "x");
}

#[test]
fn a_file_that_goes_to_the_trash_with_its_folder_frees_no_space() {
    let world = World::new();
    if scratch_disk(&world, "jobs", 10) {
        for (job, days) in [("a", 30), ("b", 3), ("c", 2)] {
            weighty(&world, &format!("jobs/{job}/run.log"), 2, days);
            world.age(format!("jobs/{job}"), days);
        }
        let folders = "[folders.jobs]\npaths = 'jobs/*'\nretention = '7d'\nquarantine = '7d'";
        world.policy(&format!(
            "[files.logs]\npaths = 'jobs/*/*.log'\nmin_free = '50%'\n{folders}"
        ));
        world
            .plan("", 0)
            .says("jobs/b/run.log", "delete over-budget")
            .says("jobs/c/run.log", "keep young");
        settle(&world);
        assert!(super::free_space(&world, "jobs") >= 5 * super::MIB);
    }
}

#[test]
fn free_space_is_not_sought_in_what_another_rule_would_only_move() {
    let world = World::new();
    if scratch_disk(&world, "disk", 10) {
        (1..=4).for_each(|days| weighty(&world, &format!("disk/d/{days}"), 2, days));
        let rule = |name: &str| format!("[files.{name}]\npaths = 'disk/d/*'\n");
        world.policy(&format!(
            "{}min_free = '50%'\n{}max_count = 3\nquarantine = '1d'",
            rule("a"),
            rule("b")
        ));
        let plan = world.plan("", 0);
        assert_eq!(
            (plan.deletions(), &plan.json["ceilings"][1]["met"]),
            (vec!["disk/d/4".to_owned()], &false.into())
        );
    }
}

#[test]
fn when_a_folders_removal_fails_part_way_only_the_files_that_went_are_reported_as_deleted() {
    if !is_root() {
        return skip("root");
    }
    let world = World::new();
    world.write("jobs/a/went.log", "x");
    world.write("jobs/a/locked/stayed.log", "x");
    world.age("jobs", 30);
    world.policy(
        "[files.logs]\npaths = 'jobs/**/*.log'\nmax_count = 5
         [folders.jobs]\npaths = 'jobs/*'\nretention = '7d'",
    );
    // No look can foresee that root lacks its usual right to write in another user's folder.
    world.sh("chown 65534 jobs/a/locked");
    let wrapper = ["setpriv", "--bounding-set", "-dac_override"];
    let mut apply = world.command_under(&wrapper, ["apply", "--yes", "--format", "json"]);
    let applied = Plan {
        json: Output::of(&mut apply).exits(3).json(),
        root: world.root.clone(),
    };

    assert_eq!(world.sh("find jobs -name '*.log' -printf %f"), "stayed.log");
    assert_eq!(applied.get("jobs/a")["outcome"], "failed");
    assert_eq!(applied.get("jobs/a/went.log")["outcome"], "deleted");
    assert_ne!(
        applied.get("jobs/a/locked/stayed.log")["outcome"],
        "deleted"
    );
}

#[test]
fn a_ceiling_takes_its_files_from_due_folders_that_the_run_leaves_out() {
    for (most, going) in [
        (2, &["jobs/a/run.log"][..]),
        (1, &["jobs/a/run.log", "jobs/b/run.log"]),
    ] {
        let world = jobs("retention = '7d'", &format!("max_count = {most}"));
        assert_eq!(world.plan("--only logs", 0).deletions(), going);
        world.lapse("apply --yes --only logs").exits(0);
        assert_eq!(world.left("jobs"), ["a", "b", "c"]);
        assert_eq!(world.sh("ls jobs/*/run.log").lines().count(), most);
    }
}
