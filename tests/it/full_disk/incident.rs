//! `--free`, `--except`, `--sort`, and what a runner's own folder holds.

use super::*;

#[test]
fn free_takes_the_oldest_counts_retention_and_keeps_floors_holds_and_the_newborn() {
    let Some(world) = jobs_on_a_disk(20, 8) else {
        return;
    };
    weighty(&world, "disk/jobs/0/data", 1, 0);
    let _busy = world.process("cd disk/jobs/6; echo; exec sleep 600");
    world.policy(&jobs("retention = '180h'"));
    assert_eq!(
        world.plan("--free 2.5MiB", 0).deletions(),
        ["disk/jobs/5", "disk/jobs/7", "disk/jobs/8"]
    );
    let all = world.plan("--free 1GB", 0);
    all.says("disk/jobs/0", "keep young")
        .says("disk/jobs/6", "keep in-use");
    assert!(warned(&all, "ceiling-unmet")[0].starts_with("--free"));

    world.policy(&jobs("retention = '30d'\nkeep_last = 3"));
    world.lapse("apply --yes --free 1GB").exits(0);
    assert_eq!(world.left("disk/jobs"), ["0", "1", "2", "6"]);
}

#[test]
fn free_does_not_count_on_what_it_leaves_out() {
    let Some(world) = jobs_on_a_disk(20, 4) else {
        return;
    };
    weighty(&world, "disk/dumps/due", 5, 99);
    weighty(&world, "disk/kept/old", 1, 99);
    weighty(&world, "disk/logs/old.log", 1, 99);
    let others = "[files.dumps]\npaths = 'disk/dumps/*'\nretention = '30d'\n[files.kept]\npaths = 'disk/kept/*'\nretention = 'off'
        [logs.trimmed]\npaths = 'disk/logs/*'\ntrim_to = '1GB'";
    world.policy(&(jobs("retention = '30d'") + others));
    assert_eq!(world.plan("--free 2MiB", 0).deletions(), ["disk/dumps/due"]);
    assert_eq!(
        world.plan("--free 2MiB --except dumps", 0).deletions(),
        ["disk/jobs/3", "disk/jobs/4"]
    );
    assert_eq!(
        world.plan("--free 1MiB --where name=2", 0).deletions(),
        ["disk/jobs/2"]
    );
    world
        .lapse("plan --free 1MB --only kept")
        .exits(1)
        .says("no rule to work through");
    world.lapse("plan --free 20").exits(1).says("not a size");
}

#[test]
fn free_refuses_several_filesystems_and_names_them() {
    let Some(world) = jobs_on_a_disk(10, 2) else {
        return;
    };
    world.file("elsewhere/old", 99);
    world.policy(
        &(jobs("retention = '30d'") + "[files.other]\npaths = 'elsewhere/*'\nretention = '30d'"),
    );
    world
        .lapse("apply --yes --free 1MB")
        .exits(1)
        .says("disk/jobs (folders.jobs)")
        .says("elsewhere (files.other)");
    assert_eq!((jobs_left(&world), world.left("elsewhere").len()), (2, 1));
}

#[test]
fn a_saved_plan_needs_free_again_and_remembers_except() {
    let Some(world) = jobs_on_a_disk(10, 3) else {
        return;
    };
    world.file("elsewhere/old", 99);
    world.policy(
        &(jobs("retention = '30d'") + "[files.other]\npaths = 'elsewhere/*'\nretention = '30d'"),
    );
    world.plan("--free 1MiB --except files --out saved.json", 0);
    world
        .lapse("apply saved.json --yes")
        .exits(1)
        .says("--free 1048576B");
    world.lapse("apply saved.json --yes --free 2MiB").exits(1);
    world.lapse("apply saved.json --yes --free 1MiB").exits(0);
    assert_eq!((jobs_left(&world), world.left("elsewhere").len()), (2, 1));
}

#[test]
fn sort_size_measures_and_lists_everything_largest_first() {
    let world = World::new();
    for (name, mebibytes, days) in [("a", 1, 40), ("b", 3, 1), ("c", 2, 40)] {
        weighty(&world, &format!("disk/jobs/{name}/data"), mebibytes, days);
        world.age(format!("disk/jobs/{name}"), days);
    }
    world.policy(&jobs("retention = '30d'"));
    let plan = world.plan("--sort size", 0);
    let names: Vec<char> = plan
        .resources()
        .iter()
        .map(|it| it["name"].as_str().unwrap().chars().last().unwrap())
        .collect();
    assert_eq!(names, ['b', 'c', 'a']);
    let text = world.lapse("plan --sort size").says("3.2 MB").stdout;
    assert!(
        text.find("jobs/c").unwrap() < text.find("jobs/a").unwrap(),
        "{text}"
    );
}

#[test]
fn a_runner_holds_all_below_it_until_the_rule_says_otherwise() {
    let world = World::new();
    world.folder("runner-1/_work/idle", 90);
    world.folder("runner-1/_work/busy", 90);
    let _runner = world.process("cd runner-1; echo; exec sleep 600");
    let _job = world.process("cd runner-1/_work/busy; echo; exec sleep 600");
    let rule = "[folders.w]\npaths = 'runner-*/_work/*'\nretention = '14d'\n";
    world.policy(rule);
    let warnings = warned(&world.plan("", 0), "overdue-held");
    assert_eq!(
        warnings
            .iter()
            .filter(|it| it.contains("held_from_above"))
            .count(),
        1,
        "{warnings:?}"
    );
    assert_eq!(warnings.len(), 2);
    world.policy(&format!("{rule}held_from_above = false"));
    world.apply(0);
    assert_eq!(world.left("runner-1/_work"), ["busy"]);
}

#[test]
fn the_entry_that_made_a_folder_young_is_read_anew() {
    let world = World::new();
    for job in ["a", "b"] {
        world.sh(&format!(
            "mkdir -p disk/jobs/{job}/deep; cd disk/jobs/{job}; touch $(seq 40) deep/young"
        ));
        world.age(format!("disk/jobs/{job}"), 40);
        world.age(format!("disk/jobs/{job}/deep/young"), 1);
    }
    world.policy(&jobs("since = 'modified'\nretention = '30d'"));
    world.apply(0);
    assert_eq!(world.left("disk/jobs"), ["a", "b"]);

    // One has aged. The other is young now only through a link, which no walk follows.
    world.sh("mv disk/jobs/b/deep outside; ln -s ../../../outside disk/jobs/b/deep");
    world.age("disk/jobs", 40);
    world.apply(0);
    assert_eq!(
        (world.left("disk/jobs").len(), world.left("outside").len()),
        (0, 1)
    );
}
