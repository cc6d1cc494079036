//! What holds what within a repository: tags of one image, indexes, signatures and other referrers.

use serde_json::json;

use super::front::{Front, reply};
use super::{OLD, rule, with_rule};
use crate::harness::registry::{LAYER_BYTES, digest};

#[test]
fn a_tag_that_stays_or_that_no_rule_matches_holds_the_other_tags_of_its_image() {
    let off = "[tags.pins]\nregistry = 'main'\nrepos = 'lapse/app'\nnames = 'pr-pinned'\nretention = 'off'";
    let Some((world, registry)) = with_rule(&format!("{OLD}{off}")) else {
        return;
    };
    registry.tag("v1", &registry.image("pr-released", 30));
    registry.tag("pr-pinned", &registry.image("pr-twin", 30));
    registry.tag("pr-b", &registry.image("pr-a", 30));
    world
        .plan("", 0)
        .says("lapse/app:pr-released", "keep in-use");
    world
        .lapse("why pr-released")
        .says("deleting it would delete tag lapse/app:v1");
    world.apply(0).says("Applied: 2 deleted");
    registry.expect(&["v1", "pr-released", "pr-pinned", "pr-twin"]);
}

#[test]
fn a_hook_that_fails_for_one_tag_saves_its_whole_image() {
    let hook = "before_delete = ['test', '{tag}', '!=', 'pr-z']";
    let Some((world, registry)) = with_rule(&format!("{OLD}{hook}")) else {
        return;
    };
    registry.tag("pr-z", &registry.image("pr-a", 30));
    registry.image("pr-other", 30);
    world.lapse("apply --yes").says("before_delete");
    registry.expect(&["pr-a", "pr-z"]);
}

#[test]
fn an_index_holds_its_children_at_any_depth_and_takes_along_what_only_it_needed() {
    let Some((world, registry)) = with_rule(OLD) else {
        return;
    };
    let [shared, own, deep] = [0; 3].map(|_| registry.image("", 30));
    let tagged = registry.image("pr-1-amd64", 30);
    registry.index("v1", &[&registry.index("", &[&shared, &tagged])]);
    let inner = registry.index("", &[&deep]);
    registry.index("pr-old", &[&shared, &own, &inner]);

    let plan = world.plan("", 0);
    plan.says("lapse/app:pr-1-amd64", "keep in-use");
    // What stays with its index is no news.
    assert_eq!((plan.deletions().len(), plan.resources().len()), (4, 5));
    world.apply(0).says("Applied: 4 deleted");
    registry.expect(&["v1", "pr-1-amd64"]);
    assert_eq!(
        [&shared, &own, &inner, &deep].map(|it| registry.has(it)),
        [true, false, false, false]
    );
}

#[test]
fn referrers_go_with_their_subject_whatever_their_names_and_fill_no_floor() {
    let Some((world, registry)) =
        with_rule("all = true\nsince = 'created'\nretention = '14d'\nkeep_last = 1")
    else {
        return;
    };
    let (child, new) = (registry.image("", 40), registry.image("pr-2", 30));
    let old = registry.index("pr-1", &[&child]);
    let (_, of_old) = registry.sign(&old);
    let (_, of_child) = registry.sign(&child);
    let (_, of_a_referrer) = registry.sign(&of_old);
    registry.referrer("bill-1", &old);
    registry.referrer("bill-2", &new);
    let ([list, signature], of_new) = registry.sign(&new);
    // Its image may be in another repository.
    let stray = format!("sha256-{}.sig", "0".repeat(64));
    registry.image(&stray, 400);

    world.apply(0);
    registry.expect(&["pr-2", "bill-2", &list, &signature, &stray]);
    assert_eq!(
        [&of_old, &of_child, &of_a_referrer, &of_new].map(|it| registry.has(it)),
        [false, false, false, true]
    );
    world
        .lapse(&format!("why {stray}"))
        .says("which is not listed");
}

#[test]
fn an_image_that_is_only_named_like_a_list_of_referrers_is_an_ordinary_tag() {
    let Some((world, registry)) = with_rule(OLD) else {
        return;
    };
    let mirrored = digest(&registry.image("pr-1", 30)).replace(':', "-");
    registry.index(&mirrored, &[&registry.image("", 30)]);
    world.apply(0);
    registry.expect(&[&mirrored]);
}

#[test]
fn what_the_referrers_api_lists_goes_with_its_subject() {
    let Some((world, registry)) = with_rule(OLD) else {
        return;
    };
    let subjects = [registry.image("pr-1", 30), registry.image("v1", 30)];
    let referrers = subjects.each_ref().map(|it| registry.referrer("", it));
    // Neither registry that the tests can start has that API.
    let (front, listed) = (Front::before(&registry), referrers.clone());
    front.inject(move |request| {
        let (_, asked) = request.line.split_once("/referrers/")?;
        let own = subjects
            .iter()
            .zip(&listed)
            .filter(|(subject, _)| digest(subject) == asked);
        reply(
            200,
            &[],
            &json!({ "manifests": Vec::from_iter(own.map(|(_, it)| it)) }).to_string(),
        )
    });
    world.policy(&(front.table() + &rule(OLD)));
    world.apply(0).says("Applied: 2 deleted");
    assert_eq!(referrers.map(|it| registry.has(&it)), [false, true]);
}

#[test]
fn a_shared_layer_counts_only_when_its_last_image_goes() {
    let Some((world, registry)) = with_rule(OLD) else {
        return;
    };
    registry.index("pr-1", &[&registry.image("", 30), &registry.image("", 30)]);
    registry.tag("pr-twin", &registry.image("lapse/app:pr-2", 30));
    let layers = |args| {
        world.plan(args, 0).json["summary"]["bytes"]
            .as_u64()
            .unwrap()
            / LAYER_BYTES
    };
    assert_eq!(layers(""), 4);
    registry.image("lapse/web:v1", 30);
    assert_eq!(layers(""), 3);
    assert_eq!(layers("--where tag=pr-1"), 2);

    let words = "The space comes free only when the registry's own garbage collector runs.";
    world.lapse("plan --format markdown").says(words);
    let report = world.apply(0).stdout;
    assert!(
        report
            .lines()
            .last()
            .is_some_and(|it| it.contains(words) && !it.contains("freed")),
        "{report}"
    );
}

#[test]
fn a_ceiling_counts_an_index_with_its_images() {
    let Some((world, registry)) = with_rule("all = true\nsince = 'created'\nmax_size = '60kB'")
    else {
        return;
    };
    for (tag, days) in [("a", 3), ("b", 2), ("c", 1)] {
        registry.index(tag, &[&registry.image("", days), &registry.image("", days)]);
    }
    world.apply(0).says("Applied: 3 deleted");
    registry.expect(&["b", "c"]);
}
