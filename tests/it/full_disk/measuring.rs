//! An apply goes by the free space that it measures, and not by its estimates.

use super::*;
use crate::budget::free_space;

#[test]
fn it_stops_at_the_target_although_each_deletion_frees_three_times_its_estimate() {
    let Some(world) = jobs_on_a_disk(100, 30) else {
        return;
    };
    (1..=30).for_each(|job| weighty(&world, &format!("disk/extra/{job}"), 2, 0));
    world.policy(&jobs(
        "min_free = '36MiB'\nafter_delete = ['rm', 'disk/extra/{name}']",
    ));
    assert_eq!(world.plan("", 0).deletions().len(), 26);

    let applied = world.document("apply --yes", 0);
    assert_eq!(jobs_left(&world), 21);
    assert_eq!(applied.get("disk/jobs/21")["outcome"], "spared");
    let disk = &applied.json["filesystems"][0];
    assert_eq!(
        [&disk["free_bytes_before"], &disk["free_bytes_after"]],
        [10 * MIB, 37 * MIB]
    );
    assert_eq!(applied.json["ceilings"][0]["after"], 37 * MIB);
}

#[test]
fn what_is_due_goes_first_and_may_be_enough() {
    let Some(world) = jobs_on_a_disk(20, 5) else {
        return;
    };
    weighty(&world, "disk/extra", 10, 0);
    world.file("due/a", 9);
    world.policy(&(jobs("min_free = '8MiB'") + "[files.due]\npaths = 'due/*'\nretention = '1d'\nafter_delete = ['rm', 'disk/extra']"));
    world.apply(0).says("5.2 MB → 15.7 MB.");
    assert_eq!(jobs_left(&world), 5);
}

/// Root has filled the reserve, so the first few deletions free nothing that `df` shows.
fn in_debt(guard: &str) -> Option<World> {
    let world = World::new();
    real_disk(&world, "mkfs.ext4 -m 10", 64).then(|| add_jobs(&world, 20))?;
    fill(&world, "disk/filler");
    world.policy(&format!("{guard}\n{}", jobs("min_free = '2MiB'")));
    Some(world)
}

#[test]
fn under_the_reserve_it_goes_round_again_as_one_run() {
    let Some(world) = in_debt("") else { return };
    let planned = world.plan("", 0).deletions().len();
    let applied = world.document("apply --yes", 0);
    assert!((2 * MIB..3 * MIB + MIB / 8).contains(&free_space(&world, "disk")));
    let deleted = 20 - jobs_left(&world);
    assert!(deleted > 2 * planned, "{deleted} of {planned}");
    let outcomes = applied
        .resources()
        .iter()
        .filter(|it| it["outcome"] == "deleted");
    assert_eq!(outcomes.count(), deleted);
    assert_eq!(applied.json["ceilings"][0]["met"], true);
    assert_eq!(warned(&applied, "ceiling-unmet"), [""; 0]);
    let history = world.lapse("history --format json").json();
    let rows = history.as_array().unwrap();
    assert!(rows.len() == deleted && rows.iter().all(|row| row["run"] == applied.json["run"]));
}

#[test]
fn guards_count_all_the_rounds() {
    let Some(world) = in_debt("[guard]\nmax_deletes = 5") else {
        return;
    };
    world
        .apply(3)
        .says("the run has 6 deletions")
        .says("ceiling-unmet");
    assert_eq!(jobs_left(&world), 16);
}

#[test]
fn a_saved_plan_never_goes_round_again() {
    let Some(world) = in_debt("") else { return };
    let planned = world.plan("--out saved.json", 0).deletions().len();
    world
        .lapse("apply saved.json --yes")
        .exits(0)
        .says("still misses its target");
    assert_eq!(jobs_left(&world), 20 - planned);
}

#[test]
fn if_much_less_comes_free_it_warns_and_takes_no_more_than_it_showed() {
    let Some(world) = jobs_on_a_disk(10, 9) else {
        return;
    };
    // Another name keeps the data, as a snapshot would.
    world.policy(&jobs(
        "min_free = '4MiB'\nbefore_delete = ['ln', '{path}/data', 'disk/kept-{name}']",
    ));
    let applied = world.document("apply --yes", 0);
    assert_eq!(jobs_left(&world), 6);
    assert!(warned(&applied, "freed-less")[0].starts_with("only 0 B came free"));
    assert_eq!(applied.json["ceilings"][0]["met"], false);
}

#[test]
fn space_that_comes_late_is_waited_for() {
    let Some(world) = jobs_on_a_disk(20, 9) else {
        return;
    };
    weighty(&world, "disk/extra", 10, 0);
    let watcher = world.process(
        "echo; while test -d disk/jobs/9; do sleep 0.05; done; sleep 0.5; rm disk/extra disk/kept",
    );
    world.policy(&jobs(
        "min_free = '4MiB'\nbefore_delete = ['ln', '{path}/data', 'disk/kept']",
    ));
    let applied = world.document("apply --yes", 0);
    drop(watcher);
    assert_eq!(
        (jobs_left(&world), warned(&applied, "freed-less").len()),
        (8, 0)
    );
}

#[test]
fn inodes_are_a_ceiling_as_a_share_or_a_number() {
    for target in ["'30%'", "30"] {
        let world = World::new();
        if !world.mount(
            &["-t", "tmpfs", "-o", "size=64M,nr_inodes=100", "scratch"],
            "disk",
        ) {
            return;
        }
        add_jobs(&world, 48);
        world.policy(&jobs("retention = '90d'"));
        assert_eq!(warned(&world.plan("", 0), "low-inodes").len(), 1);
        world.policy(&jobs(&format!("min_free_inodes = {target}")));
        assert_eq!(warned(&world.plan("", 0), "low-inodes").len(), 0);
        world.apply(0).says("2 → 30 inodes");
        assert_eq!(jobs_left(&world), 34);
    }
}

#[test]
fn a_ceiling_is_judged_when_its_rule_matches_nothing() {
    let Some(world) = jobs_on_a_disk(4, 0) else {
        return;
    };
    weighty(&world, "disk/other", 3, 0);
    world.policy(&jobs("min_free = '50%'\nmax_count = 3"));
    let plan = world.plan("", 0);
    let ceilings = plan.json["ceilings"].as_array().unwrap().iter();
    let verdicts: Vec<String> = ceilings
        .map(|it| format!("{} {}", it["key"], it["met"]))
        .collect();
    assert_eq!(verdicts, [r#""max_count" true"#, r#""min_free" false"#]);
    assert!(warned(&plan, "ceiling-unmet")[0].contains("by 1.0 MB"));
}

#[test]
fn the_trash_and_a_store_wait_for_the_room_that_the_run_makes() {
    let Some(world) = jobs_on_a_disk(8, 3) else {
        return;
    };
    world.folder("disk/cache/old", 9);
    world.file("disk/dumps/old", 9);
    world.write("disk/store.json", r#"{"a": {}, "b": {}}"#);
    fill(&world, "disk/filler");
    let needy = "[folders.cache]\npaths = 'disk/cache/*'\nretention = '1d'\nquarantine = '7d'
        [files.dumps]\npaths = 'disk/dumps/*'\nretention = '1d'\nquarantine = '7d'
        [records.r]\nfiles = 'disk/store.json'\nselect = '{key}'\nretention = 'immediate'\n";
    world.policy(needy);
    world.apply(3).says("no space left").says("4 failed");
    assert_eq!(world.left("disk/cache/old"), ["sub"]);

    world.policy(&(jobs("min_free = '512KiB'") + needy));
    world.apply(0).says("2 quarantined");
    assert_eq!(
        (jobs_left(&world), world.read("disk/store.json").as_str()),
        (2, "{}")
    );
}
