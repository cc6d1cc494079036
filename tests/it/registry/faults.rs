//! A registry that pages, is busy, hangs or is damaged. The fault simulation has the faults of single replies.

use serde_json::json;

use super::front::{Front, SILENCE, reply};
use super::{OLD, rule, with_rule};
use crate::harness::World;
use crate::harness::registry::digest;

#[test]
fn every_page_of_repositories_and_of_tags_is_read() {
    let world = World::new();
    let Some(registry) = world.registry(&["--page", "2"]) else {
        return;
    };
    for repo in ["a/a", "a/b", "lapse/x", "lapse/y", "lapse/z"] {
        registry.image(&format!("{repo}:pr-1"), 30);
    }
    registry.tag("v1", &registry.image("pr-1", 30));
    let front = Front::before(&registry);
    let pages = |last: &'static str| {
        // The link names a host that only a proxy would know.
        let next = "Link: <https://inner.invalid/v2/lapse/app/tags/list?last=pr-1>; rel=\"next\"";
        front.inject(
            move |it| match it.line.strip_prefix("GET /v2/lapse/app/tags/list")? {
                "" => reply(200, &[next], r#"{"tags":["pr-1"]}"#),
                _ if last == "circle" => reply(200, &[next], r#"{"tags":[]}"#),
                _ if last == "lost" => reply(404, &[], r#"{"errors":[{"code":"NAME_UNKNOWN"}]}"#),
                _ => reply(200, &[], r#"{"tags":["v1"]}"#),
            },
        );
    };
    world.policy(&(front.table() + &rule(OLD)));
    let others = ["lapse/x:pr-1", "lapse/y:pr-1", "lapse/z:pr-1"];
    for (last, code) in [("whole", 0), ("circle", 3), ("lost", 3)] {
        pages(last);
        assert_eq!(world.plan("", code).deletions(), others, "{last}");
    }
}

#[test]
fn literal_repositories_need_no_catalog_and_a_missing_one_is_warned_of() {
    let Some((world, registry)) = with_rule(OLD) else {
        return;
    };
    registry.image("pr-1", 30);
    let front = Front::before(&registry);
    front.inject(|it| reply(403, &[], "").filter(|_| it.line.contains("_catalog")));
    world.policy(&(front.table() + &rule(OLD)));
    world
        .apply(3)
        .says("`repos` with no wildcard needs no catalog");
    world.policy(&(front.table() + &rule(OLD).replace("'lapse/*'", "['lapse/app', 'lapse/ap']")));
    world.apply(0).says("has no repo lapse/ap");
    registry.expect(&[]);
    world.policy(&(registry.table("") + &rule(OLD).replace("lapse/", "lpase/")));
    world.apply(0).says("has no repo lpase/*");
}

#[test]
fn after_a_429_lapse_waits_as_it_is_asked_to() {
    let Some((world, registry)) = with_rule(OLD) else {
        return;
    };
    registry.image("pr-1", 30);
    let front = Front::before(&registry);
    world.policy(&(front.table() + &rule(OLD)));
    front.inject(|_| reply(429, &["Retry-After: 3600"], ""));
    world.apply(3).says("wait 3600 s");
    assert_eq!(front.requests().len(), 1);

    let mut busy = vec![
        (
            "GET /v2/lapse/app/manifests/",
            "Retry-After: Sat, 01 Jan 2000 00:00:00 GMT",
        ),
        ("DELETE", "Retry-After: 2"),
    ];
    let (stopwatch, mut refused) = (world.top.join("stopwatch"), None::<std::time::Instant>);
    front.inject(move |it| {
        if refused.is_some_and(|time| time.elapsed().as_secs() < 2) {
            return reply(400, &[], "too early");
        }
        let (start, header) = busy.remove(
            busy.iter()
                .position(|(start, _)| it.line.starts_with(start))?,
        );
        if start == "DELETE" {
            refused = Some(std::time::Instant::now());
            std::fs::write(&stopwatch, "6\n").unwrap();
        }
        reply(429, &[header], "")
    });
    world.apply(0);
    registry.expect(&[]);
    // The wait has made the look stale, so there is another before the second try.
    let requests = front.requests();
    let after = requests
        .iter()
        .skip_while(|it| !it.line.starts_with("DELETE"))
        .skip(1);
    let between = Vec::from_iter(after.take_while(|it| !it.line.starts_with("DELETE")));
    assert!(between.iter().any(|it| it.line.ends_with("/tags/list")));
}

#[test]
fn a_repository_that_hangs_stops_no_other_and_a_registry_that_hangs_is_given_up() {
    let Some((world, registry)) = with_rule(OLD) else {
        return;
    };
    registry.images(&["pr-1", "lapse/stuck:pr-1"], 30);
    let front = Front::before(&registry);
    world.policy(&(front.table() + "timeout = '2s'\n" + &rule(OLD)));
    front.inject(|it| SILENCE.filter(|_| it.line.contains("/stuck/")));
    world.apply(3).says("no answer within 2s");
    registry.expect(&[]);

    let (many, mut is_first) = (
        Vec::from_iter((0..500).map(|it| format!("lapse/{it}"))),
        true,
    );
    front.inject(move |it| match &it.line[..] {
        "GET /v2/" if std::mem::take(&mut is_first) => None,
        "GET /v2/_catalog" => reply(200, &[], &json!({ "repositories": many }).to_string()),
        _ => SILENCE,
    });
    front.requests();
    world.apply(3);
    assert!(front.requests().len() < 40);
}

#[test]
fn a_listed_tag_with_no_manifest_makes_its_repository_unknown_but_a_broken_index_can_go() {
    let Some((world, registry)) = with_rule(OLD) else {
        return;
    };
    let lost = registry.image("", 30);
    registry.index("pr-broken", &[&registry.image("", 30), &lost]);
    crate::harness::run(&mut registry.crane(&[
        "delete",
        &format!("{}/lapse/app@{}", registry.host, digest(&lost)),
    ]));
    registry.tag("v1", &registry.image("pr-1", 30));
    let front = Front::before(&registry);
    let absent = r#"{"errors":[{"code":"MANIFEST_UNKNOWN"}]}"#;
    front.inject(move |it| reply(404, &[], absent).filter(|_| it.line.ends_with("/manifests/v1")));
    world.policy(&(front.table() + &rule(OLD)));
    world
        .apply(3)
        .says("it lists the tag v1 but has no manifest for it");
    front.inject(|_| None);
    world.apply(0).says("Applied: 2 deleted");
    registry.expect(&["pr-1", "v1"]);
}
