//! The second look, the deletion itself, and what a run leaves for the next.

use super::front::{Front, reply};
use super::{OLD, rule, with_rule};
use crate::harness::registry::digest;

#[test]
fn a_tag_that_was_pushed_again_or_given_a_second_name_outlives_a_saved_plan() {
    let Some((world, registry)) = with_rule(OLD) else {
        return;
    };
    let child = registry.image("", 30);
    let index = registry.index("pr-again", &[&child]);
    let [_, released] = ["pr-same", "pr-released"].map(|tag| registry.image(tag, 30));
    world.lapse("plan --out plan.json").exits(0);
    registry.image("pr-again", 40);
    registry.image("pr-unshown", 40);
    registry.tag("v1", &released);
    world
        .lapse("apply --yes plan.json")
        .exits(0)
        .says("Applied: 1 deleted");
    registry.expect(&["pr-again", "pr-unshown", "pr-released", "v1"]);
    assert!(registry.has(&index) && registry.has(&child));
}

#[test]
fn what_changes_during_the_apply_is_seen_by_the_second_look() {
    let Some((world, registry)) = with_rule(OLD) else {
        return;
    };
    let [released, other] = ["pr-released", "v0"].map(|tag| registry.image(tag, 30));
    let child = registry.image("", 30);
    registry.index("pr-moved", &[&child]);
    let name = |image| format!("{}/lapse/app@{}", registry.host, digest(image));
    let script = format!(
        "crane tag {} v1; crane tag {} pr-moved",
        name(&released),
        name(&other)
    );
    world.policy(
        &(registry.table("") + &rule(&format!("{OLD}before_delete = ['sh', '-ec', '{script}']"))),
    );
    world.lapse("apply --yes").says("Applied: 0 deleted");
    assert!(registry.has(&released) && registry.has(&other) && registry.has(&child));
}

#[test]
fn the_next_apply_takes_what_a_deleted_index_has_left_behind() {
    let Some((world, registry)) = with_rule(OLD) else {
        return;
    };
    let (child, unrelated) = (registry.image("", 30), registry.image("", 30));
    let inner = registry.index("", &[&child]);
    let index = registry.index("pr-1", &[&inner]);
    registry.sign(&index);
    registry.image("v1", 30);
    let front = Front::before(&registry);
    let first = digest(&index).to_owned();
    front.inject(move |it| {
        reply(503, &[], "").filter(|_| it.line.starts_with("DELETE") && !it.line.contains(&first))
    });
    world.policy(&(front.table() + &rule(OLD)));
    world
        .lapse("apply --yes")
        .says("Applied: 1 deleted")
        .says("503");

    front.inject(|_| None);
    // They are not among what `destroy` was asked for.
    world
        .lapse("destroy --yes tags v9")
        .says("nothing is named");
    world.apply(0).says("leftover").says("Applied: 5 deleted");
    registry.expect(&["v1"]);
    assert_eq!(
        [&inner, &child, &unrelated].map(|it| registry.has(it)),
        [false, false, true]
    );
    assert!(world.plan("", 0).resources().is_empty());
}

#[test]
fn destroy_takes_a_young_tag_with_what_follows_it_but_not_with_another_tag() {
    let Some((world, registry)) = with_rule(OLD) else {
        return;
    };
    let child = registry.image("", 1);
    registry.sign(&registry.index("pr-1", &[&child]));
    let other = registry.image("", 30);
    registry.index("pr-2", &[&other]);
    registry.tag("pr-4", &registry.image("pr-3", 1));
    world
        .lapse("destroy --yes tags lapse/app:pr-1")
        .exits(0)
        .says("Applied: 5 deleted");
    world
        .lapse("destroy --yes tags lapse/app:pr-3")
        .says("it goes only with tag lapse/app:pr-4");
    registry.expect(&["pr-2", "pr-3", "pr-4"]);
    assert_eq!([&child, &other].map(|it| registry.has(it)), [false, true]);
}

#[test]
fn a_delete_command_runs_once_for_each_digest_and_has_to_work() {
    let Some((world, registry)) = with_rule(OLD) else {
        return;
    };
    let child = registry.image("", 30);
    let index = registry.index("pr-1", &[&child]);
    registry.tag("pr-2", &index);
    let front = Front::before(&registry);
    front.inject(|it| reply(405, &[], "").filter(|_| it.line.starts_with("DELETE")));
    let with = |command: &str| world.policy(&(front.table() + &rule(&format!("{OLD}{command}"))));

    with("");
    world
        .lapse("apply --yes")
        .says("405")
        .says("give the rule a `delete` command");
    with("delete = ['true', '{tag}']");
    world
        .lapse("plan")
        .exits(3)
        .says("`delete` cannot be run for it");
    with("delete = ['true']");
    let output = world.lapse("apply --yes").says("the registry still has it");
    assert_ne!(output.code, Some(0));
    registry.expect(&["pr-1", "pr-2"]);

    let script = format!(
        "echo $LAPSE_DIGEST >> log; crane delete {}/$LAPSE_REPO@$LAPSE_DIGEST",
        registry.host
    );
    with(&format!("delete = ['sh', '-ec', '{script}']"));
    world.apply(0).says("Applied: 3 deleted");
    assert_eq!(
        Vec::from_iter(world.read("log").lines()),
        [digest(&index), digest(&child)]
    );
    registry.expect(&[]);
}

#[test]
fn a_look_that_is_slow_whatever_it_is_about_covers_ever_more_deletions() {
    let Some((world, registry)) = with_rule(OLD) else {
        return;
    };
    let image = registry.image("v1", 30);
    for number in 0..200 {
        let body =
            serde_json::json!({ "manifests": [image], "annotations": { "n": number.to_string() } });
        registry.manifest(
            &format!("pr-{number}"),
            crate::harness::registry::INDEX,
            body,
        );
    }
    let (front, stopwatch) = (Front::before(&registry), world.top.join("stopwatch"));
    let mut lines = String::new();
    front.inject(move |it| {
        if it.line.ends_with("/tags/list") {
            lines += "60\n";
            std::fs::write(&stopwatch, &lines).unwrap();
        }
        None
    });
    world.policy(&(front.table() + &rule(OLD)));
    world.apply(0).says("Applied: 200 deleted");
    // The plan, and looks at 32, at 128 and at the rest.
    assert_eq!(
        front
            .requests()
            .iter()
            .filter(|it| it.line.ends_with("/tags/list"))
            .count(),
        4
    );
}
