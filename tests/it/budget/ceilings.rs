//! `max_count`, `max_size` and `min_age`.

use std::fs::File;
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::{MIB, series, settle, weighty};
use crate::harness::World;
use crate::paths::old_jobs;

/// Five files of 1 MiB under one rule.
fn five(terms: &str) -> World {
    let world = World::new();
    series(&world, "d", 5);
    world.policy(&format!("[files.d]\npaths = 'd/{{n}}'\n{terms}"));
    world
}

/// A condition that answers yes for one file, or cannot answer, and no for the rest.
fn probe(file: u32, exit: u32) -> String {
    format!(
        "keep_if = [{{ command = ['sh', '-c', 'test $LAPSE_N = {file} || exit 1; exit {exit}'] }}]"
    )
}

#[test]
fn a_ceiling_takes_the_oldest_and_no_more_than_it_needs() {
    for (ceiling, left) in [
        ("max_count = 5", 5),
        ("max_count = 3", 3),
        ("max_size = '5MiB'", 5),
        ("max_size = '3MiB'", 3),
        ("max_size = '3MB'", 2),
        ("max_count = 4\nmax_size = '2MiB'", 2),
        ("max_count = 1\nmax_size = '4MiB'", 1),
    ] {
        let world = five(ceiling);
        settle(&world);
        assert_eq!(
            world.left("d"),
            ["1", "2", "3", "4", "5"][..left],
            "{ceiling}"
        );
    }
}

#[test]
fn a_ceiling_counts_what_retention_already_takes() {
    let plan = five("retention = '108h'\nmax_count = 3").plan("", 0);
    plan.says("d/5", "delete expired")
        .says("d/4", "delete over-budget")
        .says("d/3", "keep young");
}

#[test]
fn a_ceiling_counts_what_another_rule_already_takes() {
    let plan = five("max_count = 4\n[files.other]\npaths = 'd/2'\nretention = '1h'").plan("", 0);
    assert_eq!(plan.deletions(), ["d/2"]);
}

#[test]
fn the_plan_shows_each_ceilings_before_after_and_target() {
    let world = five("max_count = 4\nmax_size = '3.5MiB'");
    world
        .lapse("plan")
        .exits(0)
        .says("max_count: 5 → 3, target 4")
        .says("max_size: 5.2 MB → 3.1 MB, target 3.7 MB");
    let ceiling = |key, before, after, target| json!({ "rule": "files.d", "key": key, "scope": null, "before": before, "after": after, "target": target, "met": true });
    assert_eq!(
        world.plan("", 0).json["ceilings"],
        json!([
            ceiling("max_count", 5, 3, 4),
            ceiling("max_size", 5 * MIB, 3 * MIB, 7 * MIB / 2)
        ])
    );
}

#[test]
fn a_ceiling_passes_over_what_is_held() {
    let world = five(&format!("max_count = 3\n{}", probe(4, 0)));
    let _reader = world.process("exec 3< d/5; echo; exec sleep 600");
    world
        .plan("", 0)
        .says("d/5", "keep in-use")
        .says("d/4", "keep live");
    settle(&world);
    assert_eq!(world.left("d"), ["1", "4", "5"]);
}

/// `count` files from `d/0`, the oldest, on. The ceiling has room for all but one, and the `held`
/// oldest have a pin.
fn one_too_many(count: u64, held: u64, condition: &str) -> World {
    let world = World::new();
    let yesterday = SystemTime::now() - Duration::from_secs(86_400);
    for n in 0..count {
        let file = File::open(world.write(format!("d/{n}"), "")).unwrap();
        file.set_modified(yesterday + Duration::from_secs(n))
            .unwrap();
    }
    for n in 0..held {
        world.write(format!("pins/{n}"), "");
    }
    world.policy(&format!(
        "[files.d]\npaths = 'd/{{n}}'\nmax_count = {}\nkeep_if = [{condition}]",
        count - 1
    ));
    world
}

#[test]
fn a_ceiling_passes_thousands_of_held_candidates_and_takes_the_next() {
    let plan = one_too_many(2010, 2000, "{ path = 'pins/{n}' }").plan("", 0);
    plan.says("d/0", "keep live")
        .says("d/1999", "keep live")
        .says("d/2000", "delete over-budget");
    assert_eq!(plan.deletions(), ["d/2000"]);
}

#[test]
fn a_ceiling_runs_at_most_about_twice_the_probes_that_it_needs() {
    for held in [0, 100] {
        let probe = "{ command = ['sh', '-c', 'echo $LAPSE_N >> asked; test -e pins/$LAPSE_N'] }";
        let world = one_too_many(600, held, probe);
        assert_eq!(world.plan("", 0).deletions(), [format!("d/{held}")]);
        let needed = held + 1;
        let asked = world.read("asked").lines().count() as u64;
        assert!(
            (needed..=2 * needed + 16).contains(&asked),
            "{asked} probes ran where {needed} were needed"
        );
    }
}

#[test]
fn an_unmet_ceiling_says_by_how_much_and_what_holds_the_rest() {
    let world = five("max_size = '1MiB'\n[guard]\nprotect = ['d/3', 'd/4', 'd/5']");
    let ceiling = &world.plan("", 0).json["ceilings"][0];
    assert_eq!(
        (&ceiling["after"], &ceiling["met"]),
        (&json!(3 * MIB), &json!(false))
    );
    world
        .apply(0)
        .says("files.d: max_size will miss its target by 2.1 MB")
        .says("3 protected");
    assert_eq!(world.left("d"), ["3", "4", "5"]);
}

#[test]
fn what_is_unknown_keeps_its_place_in_the_queue() {
    for ceilings in [
        "max_count = 3",
        "max_size = '3MiB'",
        "max_count = 4\nmax_size = '3MiB'",
    ] {
        let plan = five(&format!("{ceilings}\n{}", probe(5, 7))).plan("", 3);
        plan.says("d/5", "unknown probe-failed");
        assert_eq!(plan.deletions(), ["d/4"], "{ceilings}");
    }
}

#[test]
fn what_is_unselected_keeps_its_place_in_the_queue() {
    let world = five("max_count = 3");
    assert_eq!(world.plan("--where n=3", 0).deletions(), [""; 0]);
    let plan = world.plan("--where n=4 --where n=1", 0);
    assert_eq!(plan.says("d/5", "keep unselected").deletions(), ["d/4"]);
    five(&format!("max_count = 3\n{}", probe(1, 0)))
        .plan("--where n=3", 0)
        .says("d/5", "keep unselected");
}

#[test]
fn a_ceiling_spares_the_last_ten_minutes_unless_min_age_says_otherwise() {
    for (terms, going) in [
        ("", &["d/old"][..]),
        ("min_age = '0'", &["d/new", "d/old"]),
        ("min_age = '3d'", &[]),
    ] {
        let world = World::new();
        weighty(&world, "d/new", 1, 0);
        weighty(&world, "d/old", 1, 2);
        world.policy(&format!(
            "[files.d]\npaths = 'd/*'\nmax_size = '1kB'\n{terms}"
        ));
        assert_eq!(world.plan("", 0).deletions(), going, "{terms}");
    }
}

#[test]
fn only_destroy_takes_what_is_younger_than_min_age() {
    let world = five("retention = 'immediate'\nmin_age = '84h'");
    world.lapse("apply --yes --older-than 0").exits(0);
    assert_eq!(world.left("d"), ["1", "2", "3"]);
    world.lapse("destroy d --where n=1 --yes").exits(0);
    assert_eq!(world.left("d"), ["2", "3"]);
}

#[test]
fn a_rule_that_is_off_ignores_its_ceilings() {
    let plan = five("retention = 'off'\nmax_count = 1").plan("", 0);
    assert_eq!(plan.says("d/5", "keep off").deletions(), [""; 0]);
}

#[test]
fn a_ceiling_that_is_met_protects_nothing_from_other_rules() {
    let plan = five("max_count = 10\n[files.old]\npaths = 'd/*'\nretention = '84h'").plan("", 0);
    assert_eq!(plan.deletions(), ["d/4", "d/5"]);

    let world = old_jobs(&["a"], "[folders.cap]\npaths = 'jobs/*'\nmax_count = 10");
    world.plan("", 0).says("jobs/a", "delete expired");
}

#[test]
fn a_ceiling_that_min_age_holds_back_says_so() {
    let world = World::new();
    world.sh("mkdir d; touch d/1 d/2");
    world.policy("[files.d]\npaths = 'd/*'\nmax_count = 1");
    world
        .lapse("plan -v")
        .exits(0)
        .says("2 younger than min_age")
        .says("nothing under 10min old");
}

#[test]
fn a_ceiling_that_could_not_be_measured_is_not_called_met() {
    let world = World::new();
    world.policy("[images.all]\nnames = 'TAG/*'\nmax_size = '40GB'\n[files.d]\npaths = 'd/*'\nretention = '1d'");
    assert_eq!(world.plan("", 3).json["ceilings"][0]["met"], json!(null));
    world
        .lapse("apply --yes --metrics out.prom")
        .exits(3)
        .says("leaving out what is unknown");
    assert!(world.read("out.prom").contains("ceiling=\"max_size\"} 1\n"));
    world.lapse("plan --only d").exits(0).says("not selected");
}

/// The example in the doc comment of `plan::ceilings::take`.
#[test]
fn under_doubt_a_ceiling_takes_only_what_it_needs_either_way() {
    let world = World::new();
    series(&world, "d", 6);
    world.policy(&format!(
        "[files.d]\npaths = 'd/{{n}}'\nmax_count = 3\n{}",
        probe(5, 7)
    ));
    let _reader = world.process("exec 3<d/6; echo; exec sleep 600");
    let plan = world.plan("", 3);
    plan.says("d/6", "keep in-use")
        .says("d/5", "unknown probe-failed");
    assert_eq!(plan.deletions(), ["d/3", "d/4"]);
}

/// The example on the contributor's page.
#[test]
fn a_ceiling_probes_no_further_than_it_has_to_go() {
    let world = World::new();
    world.write("jobs/d/pinned", "");
    for (job, days) in [
        ("a", 50),
        ("b", 40),
        ("c", 20),
        ("d", 25),
        ("e", 10),
        ("f", 5),
    ] {
        world.folder(&format!("jobs/{job}"), days);
    }
    let probe = r#"['sh', '-c', 'echo $LAPSE_NAME >> asked; test -e "$LAPSE_PATH/pinned"']"#;
    let terms = format!(
        "retention = '30d'\nkeep_last = 1\nmax_count = 4\nkeep_if = [{{ command = {probe} }}]"
    );
    world.policy(&format!("[folders.jobs]\npaths = 'jobs/*'\n{terms}"));
    let _shell = world.process("cd jobs/b; echo; exec sleep 600");
    let plan = world.plan("", 0);
    plan.says("jobs/a", "delete expired")
        .says("jobs/b", "keep in-use")
        .says("jobs/c", "delete over-budget");
    plan.says("jobs/d", "keep live")
        .says("jobs/e", "keep young")
        .says("jobs/f", "keep floor");
    assert_eq!(
        world
            .sh("sort asked")
            .split_whitespace()
            .collect::<Vec<_>>(),
        ["a", "c", "d"]
    );
}

#[test]
fn a_saved_plan_passes_over_the_same_live_candidate_as_its_plan_did() {
    let world = five(&format!("max_count = 4\n{}", probe(5, 0)));
    world.lapse("plan --out saved").exits(0);
    world.lapse("apply saved --yes").exits(0);
    assert_eq!(world.left("d"), ["1", "2", "3", "5"]);
}

#[test]
fn an_unmet_ceiling_tells_what_waits_from_what_keeps_its_place() {
    let world = five(&format!("max_count = 4\n{}", probe(5, 0)));
    world
        .lapse("plan --where n=4")
        .exits(0)
        .says("1 unselected (")
        .says("waiting behind those");
}
