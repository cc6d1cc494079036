//! Floors, groups and log families.

use super::{series, settle};
use crate::harness::World;

/// Of files that are named after their times and all due, what stays under these floors.
fn survivors(floors: &str, zone: &str, times: &[&str]) -> Vec<String> {
    let world = World::new();
    world.env("TZ", zone);
    times
        .iter()
        .for_each(|time| drop(world.write(format!("d/{time}"), "x")));
    world.policy(&format!(
        "[files.d]\npaths = 'd/{{time}}'\nsince = '{{time}}'\nretention = '1d'\n{floors}"
    ));
    settle(&world);
    world.left("d")
}

#[test]
fn each_floor_picks_the_newest_of_its_last_periods_that_have_one() {
    // 2020-12-28 to 2021-01-03 is one ISO week.
    let times = [
        "20180601120000",
        "20191231120000",
        "20201130120000",
        "20201227120000",
        "20201228120000",
        "20201231120000",
        "20210103080000",
        "20210103200000",
    ];
    assert_eq!(
        survivors(
            "keep_hourly = 2",
            "UTC",
            &[
                "20201230230000",
                "20201231230000",
                "20210101230000",
                "20210101235900"
            ]
        ),
        ["20201231230000", "20210101235900"]
    );
    let cases: [(&str, &[usize]); 8] = [
        ("keep_last = 3", &[5, 6, 7]),
        ("keep_daily = 3", &[4, 5, 7]),
        ("keep_weekly = 3", &[2, 3, 7]),
        ("keep_monthly = 4", &[1, 2, 5, 7]),
        ("keep_yearly = 3", &[1, 5, 7]),
        ("keep_yearly = 99", &[0, 1, 5, 7]),
        // Each counts on its own: a file that one floor picks still uses up a place in the others.
        ("keep_last = 1\nkeep_daily = 1\nkeep_yearly = 1", &[7]),
        (
            "keep_last = 2\nkeep_weekly = 2\nkeep_yearly = 3",
            &[1, 3, 5, 6, 7],
        ),
    ];
    for (floors, kept) in cases {
        let expected: Vec<_> = kept.iter().map(|index| times[*index]).collect();
        assert_eq!(survivors(floors, "UTC", &times), expected, "{floors}");
    }
}

#[test]
fn a_day_ends_at_local_midnight() {
    let times = [
        "2021-03-01T14:00:00Z",
        "2021-03-01T16:00:00Z",
        "2021-03-02T01:00:00Z",
    ];
    assert_eq!(
        survivors("keep_daily = 2", "UTC", &times),
        [times[1], times[2]]
    );
    assert_eq!(
        survivors("keep_daily = 2", "JST-9", &times),
        [times[0], times[2]]
    );
}

#[test]
fn what_is_young_uses_up_places_in_a_floor() {
    let world = World::new();
    series(&world, "d", 5);
    world.policy("[files.d]\npaths = 'd/*'\nretention = '60h'\nkeep_last = 3");
    world
        .plan("", 0)
        .says("d/2", "keep young")
        .says("d/3", "keep floor")
        .says("d/4", "delete expired");
}

#[test]
fn a_floor_beats_a_ceiling_and_older_than() {
    let world = World::new();
    series(&world, "d", 4);
    world.policy("[files.d]\npaths = 'd/*'\nmax_size = '1MiB'\nkeep_last = 2");
    assert_eq!(world.plan("--older-than 0", 0).deletions(), ["d/3", "d/4"]);
    world
        .apply(0)
        .says("max_size will miss its target by 1.0 MB")
        .says("2 floor");
    assert_eq!(world.left("d"), ["1", "2"]);
}

#[test]
fn a_floor_keeps_a_resource_from_every_rule() {
    let world = World::new();
    series(&world, "d", 3);
    world.policy(
        "[files.a]\npaths = 'd/*'\nretention = '1h'\nkeep_last = 1\n[files.b]\npaths = 'd/*'\nretention = '1h'",
    );
    world.lapse("apply --yes --only files.b").exits(0);
    assert_eq!(world.left("d"), ["1"]);
}

#[test]
fn a_resource_with_no_age_takes_no_place_in_a_floor() {
    let world = World::new();
    for name in ["20200101", "20200102", "latest"] {
        world.write(format!("d/{name}"), "x");
    }
    world
        .policy("[files.d]\npaths = 'd/{date}'\nsince = '{date}'\nretention = '1d'\nkeep_last = 1");
    world.apply(3);
    assert_eq!(world.left("d"), ["20200102", "latest"]);
}

#[test]
fn floors_and_counts_apply_to_each_group() {
    for terms in ["retention = '1h'\nkeep_last = 2", "max_count = 2"] {
        let world = World::new();
        for (name, days) in [
            ("api-1", 9),
            ("api-2", 8),
            ("api-3", 7),
            ("web-1", 3),
            ("web-2", 2),
            ("db-1", 30),
        ] {
            world.folder(&format!("d/{name}"), days);
        }
        world.policy(&format!(
            "[folders.d]\npaths = 'd/{{app}}-*'\ngroup_by = '{{app}}'\n{terms}"
        ));
        settle(&world);
        assert_eq!(
            world.left("d"),
            ["api-2", "api-3", "db-1", "web-1", "web-2"],
            "{terms}"
        );
    }
}

#[test]
fn rotated_logs_are_one_family() {
    let app = [
        "app.log",
        "app.log.1",
        "app.log.2.gz",
        "app.log-20260101",
        "app-2026-01-01.log",
    ];
    for (floor, others, left) in [
        (1, &["other.log.1"][..], &["app.log", "other.log.1"][..]),
        (
            2,
            &["db.log", "db.log.1"],
            &["app.log", "app.log.1", "db.log", "db.log.1"],
        ),
    ] {
        let world = World::new();
        for (days, name) in (1..).zip(app.iter().chain(others)) {
            world.file(&format!("logs/{name}"), days);
        }
        world.policy(&format!(
            "[logs.all]\npaths = 'logs/*'\nretention = '1h'\nkeep_last = {floor}"
        ));
        settle(&world);
        assert_eq!(world.left("logs"), left);
    }
}

#[test]
fn logs_of_one_name_in_two_folders_are_two_families() {
    let world = World::new();
    for (name, days) in [
        ("a/out.log", 2),
        ("a/out.log.1", 3),
        ("b/out.log", 8),
        ("b/out.log.1", 9),
    ] {
        world.file(&format!("logs/{name}"), days);
    }
    world.policy("[logs.all]\npaths = 'logs/**/*.log*'\nmax_count = 1");
    assert_eq!(
        world.plan("", 0).deletions(),
        ["logs/a/out.log.1", "logs/b/out.log.1"]
    );
}

#[test]
fn of_rotations_with_one_mtime_the_highest_number_is_the_oldest() {
    let world = World::new();
    for name in ["app.log", "app.log.1", "app.log.2.gz", "app.log.10.gz"] {
        world.write(format!("logs/{name}"), "x");
    }
    // As after a copy that did not keep the times.
    world.age("logs", 5);
    world.policy("[logs.all]\npaths = 'logs/*'\nmax_count = 2");
    assert_eq!(
        world.plan("", 0).deletions(),
        ["logs/app.log.10.gz", "logs/app.log.2.gz"]
    );
}
