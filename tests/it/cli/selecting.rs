//! The flags and names that narrow a run.

use crate::paths::old_jobs;

#[test]
fn only_takes_an_address_a_name_or_a_kind() {
    let world = old_jobs(&["a"], "[files.tmp]\npaths = 'd/*'\nretention = '7d'");
    world.file("d/1", 30);
    for only in ["folders.jobs", "jobs", "folders"] {
        world
            .plan(&format!("--only {only}"), 0)
            .says("jobs/a", "delete expired")
            .says("d/1", "keep unselected");
    }
    assert_eq!(
        world.plan("--only jobs --only files", 0).deletions(),
        ["d/1", "jobs/a"]
    );
    world.lapse("apply --yes --only jbos").exits(1).says("jobs");
}

#[test]
fn a_name_that_two_rules_share_needs_its_kind() {
    let world = old_jobs(&["a"], "[files.jobs]\npaths = 'd/*'\nretention = '7d'");
    world
        .lapse("plan --only jobs")
        .exits(1)
        .says("folders.jobs")
        .says("files.jobs");
}

#[test]
fn an_unselected_rule_keeps_only_what_it_would_keep_if_selected() {
    for (retention, deletions) in [("1y", 0), ("off", 0), ("7d", 1)] {
        let world = old_jobs(
            &["a"],
            &format!("[folders.same]\npaths = 'jobs/*'\nretention = '{retention}'"),
        );
        assert_eq!(
            world.plan("--only jobs", 0).deletions().len(),
            deletions,
            "{retention}"
        );
    }
}

#[test]
fn what_is_left_out_still_holds_the_folder_above_it() {
    let world = old_jobs(
        &["a"],
        "[files.data]\npaths = 'jobs/*/sub/data'\nretention = '7d'",
    );
    assert!(world.plan("--only jobs", 0).deletions().is_empty());
}

#[test]
fn where_compares_a_capture_or_placeholder_as_text() {
    let world = old_jobs(&["a", "ab"], "");
    for selection in ["job=a", "name=a"] {
        world
            .plan(&format!("--where {selection}"), 0)
            .says("jobs/a", "delete expired")
            .says("jobs/ab", "keep unselected");
    }
    assert!(world.plan("--where job=*", 0).deletions().is_empty());
    for bad in ["jbo=a", "job=", "job"] {
        world.lapse(&format!("apply --yes --where {bad}")).exits(1);
    }
    assert_eq!(world.left("jobs"), ["a", "ab"]);
}

#[test]
fn older_than_replaces_retention_but_not_off_floors_or_min_age() {
    let world = old_jobs(
        &["old"],
        "min_age = '2d'\n[files.off]\npaths = 'd/*'\nretention = 'off'\n[files.floor]\npaths = 'e/*'\nretention = '1y'\nkeep_last = 1",
    );
    world.folder("jobs/recent", 3);
    world.folder("jobs/new", 1);
    world.file("d/1", 30);
    world.file("e/1", 70);
    assert!(world.plan("--older-than 60d", 0).deletions().is_empty());
    let plan = world.plan("--older-than 0", 0);
    plan.says("jobs/new", "keep young")
        .says("d/1", "keep off")
        .says("e/1", "keep floor");
    assert_eq!(plan.deletions(), ["jobs/old", "jobs/recent"]);
    for bad in ["6m", "-30d", "30"] {
        world.lapse(&format!("plan --older-than={bad}")).exits(1);
    }
}

#[test]
fn a_bare_name_destroys_one_path_and_never_its_namesakes() {
    let world = old_jobs(
        &["a", "b"],
        "[folders.subs]\npaths = 'jobs/*/sub'\nretention = '1y'",
    );
    world
        .lapse("why sub")
        .exits(0)
        .says("jobs/a/sub")
        .says("jobs/b/sub");
    world
        .lapse("destroy subs sub --yes")
        .exits(1)
        .says("several paths are named sub");
    assert_eq!(
        world
            .document("destroy subs --where name=sub --dry-run", 0)
            .deletions(),
        ["jobs/a/sub", "jobs/b/sub"]
    );

    // A name that is in the caller's folder is that path, if it is matched.
    world.folder("sub", 30);
    world.folder("a", 30);
    assert!(
        world
            .document("destroy jobs a --dry-run", 0)
            .deletions()
            .contains(&"jobs/a".into())
    );
    world.sh("rm -r a");
    world.policy("[folders.subs]\npaths = '**/sub'\nretention = '1y'");
    world.lapse("destroy subs sub --yes").exits(0);
    assert!(!world.path("sub").exists());
    assert_eq!([world.left("jobs/a"), world.left("jobs/b")], [["sub"]; 2]);
}

#[test]
fn destroy_calls_nothing_gone_that_is_still_there() {
    let world = old_jobs(&["a", "b"], "");
    for args in ["jobs/a/sub", "a --where job=b"] {
        world
            .lapse(&format!("destroy jobs {args} --yes"))
            .exits(0)
            .says("stays: it is there");
    }
    world
        .lapse("destroy jobs jobs/c --yes")
        .exits(0)
        .says("already gone");
    world.lapse("destroy jobs a --only files --yes").exits(1);
    assert_eq!(world.left("jobs"), ["a", "b"]);
}

#[test]
fn a_kind_that_the_policy_has_no_rule_for_is_worth_a_warning() {
    old_jobs(&["a"], "")
        .lapse("plan --only containers")
        .exits(0)
        .says("no rule for containers");
}
