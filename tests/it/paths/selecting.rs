//! The flags that narrow a run, and the guards that refuse one.

use super::old_jobs;

#[test]
fn only_takes_an_address_a_name_or_a_kind() {
    let world = old_jobs(&["a"], "[files.tmp]\npaths = 'd/*'\nretention = '7d'");
    world.file("d/1", 30);
    for only in ["folders.jobs", "jobs", "folders"] {
        world.plan(&format!("--only {only}"), 0).says("jobs/a", "delete expired").says("d/1", "keep unselected");
    }
    assert_eq!(world.plan("--only jobs --only files", 0).deletions(), ["d/1", "jobs/a"]);
    world.lapse("apply --yes --only jbos").exits(1).says("jobs");
}

#[test]
fn a_name_that_two_rules_share_needs_its_kind() {
    let world = old_jobs(&["a"], "[files.jobs]\npaths = 'd/*'\nretention = '7d'");
    world.lapse("plan --only jobs").exits(1).says("folders.jobs").says("files.jobs");
}

#[test]
fn an_unselected_rule_keeps_but_does_not_veto() {
    for (retention, deletions) in [("1y", 0), ("off", 0), ("7d", 1)] {
        let world = old_jobs(&["a"], &format!("[folders.same]\npaths = 'jobs/*'\nretention = '{retention}'"));
        assert_eq!(world.plan("--only jobs", 0).deletions().len(), deletions, "{retention}");
    }
}

#[test]
fn what_is_left_out_still_holds_the_folder_above_it() {
    let world = old_jobs(&["a"], "[files.data]\npaths = 'jobs/*/sub/data'\nretention = '7d'");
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
    plan.says("jobs/new", "keep young").says("d/1", "keep off").says("e/1", "keep floor");
    assert_eq!(plan.deletions(), ["jobs/old", "jobs/recent"]);
    for bad in ["6m", "-30d", "30"] {
        world.lapse(&format!("plan --older-than={bad}")).exits(1);
    }
}

#[test]
fn a_plan_past_a_guard_is_refused_whole() {
    for guard in ["max_deletes = 1", "max_bytes = '1kB'"] {
        let world = old_jobs(&["a", "b"], &format!("[guard]\n{guard}"));
        assert_eq!(world.plan("--detailed-exitcode", 1).deletions().len(), 2);
        world.apply(1).says(guard.split(' ').next().unwrap());
        assert_eq!(world.left("jobs"), ["a", "b"]);
        world.lapse("apply --yes --ignore-limits").exits(0);
        assert!(world.left("jobs").is_empty());
    }
    old_jobs(&["a", "b"], "[guard]\nmax_deletes = 2").apply(0);
}
