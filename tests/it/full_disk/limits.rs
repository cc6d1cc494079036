//! Limits that let a backlog drain, and limits on one rule.

use super::*;

fn with_jobs(count: i64) -> World {
    let world = World::new();
    add_jobs(&world, count);
    world
}

#[test]
fn a_backlog_drains_oldest_first_under_either_limit() {
    for limit in ["max_deletes = 2", "max_bytes = '2.5MiB'"] {
        let world = with_jobs(5);
        world.policy(&format!(
            "[guard]\n{limit}\nover_limit = 'oldest-first'\n{}",
            jobs("retention = '1h'")
        ));
        let first = world.document("apply --yes", 0);
        first.says("disk/jobs/3", "keep over-limit");
        assert!(warned(&first, "over-limit")[0].contains("3 of 5"));
        assert_eq!(jobs_left(&world), 3);
        world.apply(0);
        assert_eq!(
            warned(&world.document("apply --yes", 0), "over-limit"),
            [""; 0]
        );
        assert_eq!(jobs_left(&world), 0);
    }
}

#[test]
fn a_backlog_splits_no_unit_and_passes_over_what_can_never_fit() {
    let world = World::new();
    for (name, days) in [
        ("a.1", 9),
        ("a.2", 9),
        ("a.3", 9),
        ("b.1", 8),
        ("b.2", 8),
        ("c.1", 7),
    ] {
        world.file(&format!("d/{name}"), days);
    }
    world.policy("[guard]\nmax_deletes = 2\nover_limit = 'oldest-first'\n[files.d]\npaths = 'd/{job}.*'\nunit = '{job}'\nretention = '1d'");
    assert_eq!(world.plan("", 0).deletions(), ["d/b.1", "d/b.2"]);
    world
        .lapse("destroy d --all --yes")
        .exits(1)
        .says("max_deletes");
}

#[test]
fn a_rule_over_its_own_limit_stops_alone() {
    for (limit, passes) in [
        ("max_deletes = 6", "max_deletes = 7"),
        ("max_share = '50%'", "max_share = '70%'"),
    ] {
        let world = with_jobs(10);
        world.file("logs/old.log", 9);
        let logs = "[logs.l]\npaths = 'logs/*'\nretention = '1d'\nmax_share = '50%'";
        world.policy(&(jobs(&format!("retention = '84h'\n{passes}")) + logs));
        assert_eq!(world.plan("", 0).deletions().len(), 8);

        world.policy(&(jobs(&format!("retention = '84h'\n{limit}")) + logs));
        assert_eq!(world.plan("--ignore-limits", 0).deletions().len(), 8);
        world.plan("", 3).says("disk/jobs/9", "keep over-limit");
        world.apply(3).says("folders.jobs: it deletes nothing");
        assert_eq!((jobs_left(&world), world.left("logs").len()), (10, 0));
    }
}

#[test]
fn a_share_is_of_each_group() {
    let world = World::new();
    for number in 0..10 {
        world.file(&format!("d/a-{number}"), 9);
        (0..3).for_each(|copy| drop(world.file(&format!("d/b-{number}{copy}"), 0)));
    }
    let rule = "[files.d]\npaths = 'd/{app}-*'\nretention = '1d'\nmax_share = '50%'\n";
    world.policy(rule);
    assert_eq!(world.plan("", 0).deletions().len(), 10);
    world.policy(&format!("{rule}group_by = '{{app}}'"));
    assert!(warned(&world.plan("", 3), "over-limit")[0].contains("10 of 10 in a"));
}

#[test]
fn a_ceiling_passes_over_what_is_over_max_bytes_by_itself() {
    let Some(world) = jobs_on_a_disk(20, 9) else {
        return;
    };
    weighty(&world, "disk/jobs/9/more", 10, 9);
    world.age("disk/jobs/9", 9);
    world.policy(&format!(
        "[guard]\nmax_bytes = '5MiB'\nover_limit = 'oldest-first'\n{}",
        jobs("min_free = '3MiB'")
    ));
    let applied = world.document("apply --yes", 0);
    assert_eq!(
        applied.says("disk/jobs/9", "keep over-limit").deletions(),
        ["disk/jobs/7", "disk/jobs/8"]
    );
    assert!(warned(&applied, "over-limit")[0].contains("lets no run take"));
}

#[test]
fn a_refused_apply_does_not_end_the_alert_of_a_full_disk() {
    let Some(world) = jobs_on_a_disk(10, 9) else {
        return;
    };
    world.policy(&format!(
        "[guard]\nmax_deletes = 1\n{}",
        jobs("min_free = '3MiB'")
    ));
    world.lapse("apply --yes --metrics m.prom").exits(1);
    assert!(world.read("m.prom").contains("ceiling=\"min_free\"} 1"));
}

#[test]
fn a_pattern_that_leads_into_a_mount_says_that_it_stops_there() {
    let Some(world) = jobs_on_a_disk(10, 1) else {
        return;
    };
    world.policy("[folders.j]\npaths = '*/jobs/*'\nmin_free = '1B'");
    assert!(warned(&world.plan("", 0), "mount-skipped")[0].contains("/disk is not searched"));
}
