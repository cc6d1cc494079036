//! How old a tag is, and which tags a floor keeps.

use serde_json::json;

use super::{OLD, let_days_pass, with_rule};
use crate::harness::days_ago;

const SEEN: &str = "names = 'pr-*'\nretention = '14d'\n";

#[test]
fn by_default_age_counts_from_the_first_apply_that_saw_the_tag_at_its_digest() {
    let Some((world, registry)) = with_rule(SEEN) else {
        return;
    };
    let [_, _, first] = ["pr-same", "pr-moved", "pr-twin"].map(|tag| registry.image(tag, 400));
    world.lapse("plan").says("there has been none");
    // A plan for a later day counts from now.
    assert_eq!(world.plan("--at +15d", 0).deletions().len(), 3);
    world.apply(0).says("nothing to delete");
    assert_eq!(world.plan("", 0).json["warnings"], json!([]));

    let_days_pass(&world, 15);
    registry.image("pr-moved", 400);
    registry.image("pr-new", 400);
    registry.tag("pr-second", &first);
    world.apply(0);
    registry.expect(&["pr-moved", "pr-new", "pr-twin", "pr-second"]);
}

#[test]
fn among_tags_that_one_apply_first_saw_a_floor_keeps_the_last_built_and_all_that_have_no_date() {
    let Some((world, registry)) = with_rule(&format!("{SEEN}keep_last = 3")) else {
        return;
    };
    let dated = |tags: &[&str], created: &str| {
        for tag in tags {
            registry.image_with(tag, json!({ "created": created }));
        }
    };
    registry.image("pr-1", 3);
    dated(&["pr-8", "pr-9", "pr-10"], "2020-01-01T00:00:00Z");
    dated(
        &["pr-f00d", "pr-c0de", "pr-beef", "pr-abc"],
        "1970-01-01T00:00:00Z",
    );
    world.apply(0);
    let_days_pass(&world, 15);
    assert_eq!(
        world.document("apply --yes", 0).deletions(),
        ["lapse/app:pr-8", "lapse/app:pr-9"]
    );
    for tag in ["pr-a", "pr-b", "pr-c"] {
        dated(&[tag], "1970-01-01T00:00:00Z");
        world.apply(0);
    }
    registry.expect(&["pr-a", "pr-b", "pr-c"]);
}

#[test]
fn floors_count_within_each_repository_and_the_tags_of_one_image_count_as_one() {
    let Some((world, registry)) = with_rule(&format!("{OLD}keep_last = 2")) else {
        return;
    };
    let newest = registry.image("pr-3", 20);
    registry.tag("pr-3-again", &newest);
    registry.tag("v3", &newest);
    for (name, days) in [
        ("pr-2", 30),
        ("pr-1", 40),
        ("lapse/web:pr-1", 90),
        ("other/app:pr-1", 90),
    ] {
        registry.image(name, days);
    }
    assert_eq!(
        world.document("apply --yes", 0).deletions(),
        ["lapse/app:pr-1"]
    );
    registry.expect(&["pr-2", "pr-3", "pr-3-again", "v3"]);
}

#[test]
fn an_index_is_as_young_as_its_newest_image_and_a_date_before_2000_says_nothing() {
    let Some((world, registry)) = with_rule(OLD) else {
        return;
    };
    let dated = |name, created: &str| registry.image_with(name, json!({ "created": created }));
    registry.index(
        "pr-rebuilt",
        &[&registry.image("", 30), &registry.image("", 1)],
    );
    let attestation = registry.image_with("", json!({ "os": "unknown" }));
    registry.index("pr-attested", &[&registry.image("", 30), &attestation]);
    registry.index(
        "pr-half",
        &[&registry.image("", 30), &dated("", "1970-01-01T00:00:00Z")],
    );
    dated("pr-year-one", "0001-01-01T00:00:00Z");
    dated("pr-1999", "1999-12-31T23:59:59Z");
    dated("pr-garbled", "yesterday");
    dated("pr-far", "9999-01-01T00:00:00+02:00");
    let chart = registry.blob(
        "lapse/app",
        "application/vnd.cncf.helm.config.v1+json",
        b"{}",
    );
    let annotations = json!({ "org.opencontainers.image.created": days_ago(30) });
    let body = json!({ "config": chart, "layers": [chart], "annotations": annotations });
    registry.manifest("pr-chart", crate::harness::registry::MANIFEST, body);

    let plan = world.plan("", 3);
    for tag in ["half", "year-one", "1999", "garbled"] {
        plan.says(&format!("lapse/app:pr-{tag}"), "unknown unreadable");
    }
    plan.says("lapse/app:pr-rebuilt", "keep young")
        .says("lapse/app:pr-far", "keep young")
        .says("lapse/app:pr-attested", "delete expired")
        .says("lapse/app:pr-chart", "delete expired");
}
