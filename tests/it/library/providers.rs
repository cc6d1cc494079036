//! What a provider gets without writing it.

use std::sync::{Arc, Mutex};

use lapse::provider::{
    Description, Facts, Inspection, Item, Kind, Listing, Moment, Permits, Provider, RemoveResult,
    Removed,
};
use lapse::{ErrorKind, Lapse, Policy, Selection};

use super::queue;
use crate::harness::{REPOSITORY, World};

const WEEK: &str = "retention = '7d'";

fn reasons(world: &World, args: &str, code: i32) -> Vec<String> {
    let plan = world.lapse(args).exits(code).stdout;
    let plan: serde_json::Value = serde_json::from_str(&plan).unwrap();
    let text = |it: &serde_json::Value, key: &str| it[key].as_str().unwrap().to_owned();
    let all = plan["resources"].as_array().unwrap().iter();
    let mut all: Vec<_> = all
        .map(|it| format!("{} {}", text(it, "name"), text(it, "reason")))
        .collect();
    all.sort();
    all
}

#[test]
fn the_example_is_short() {
    let text = std::fs::read_to_string(format!("{REPOSITORY}/examples/provider.rs")).unwrap();
    assert!(text.lines().count() < 150);
}

#[test]
fn what_is_alive_or_used_stays_and_a_user_goes_first() {
    let world = queue(WEEK);
    let said = world.lapse("apply").exits(0).stdout;
    assert_eq!(world.left("queue"), ["input", "running", "young"]);
    assert!(
        said.find("job c").unwrap() < said.find("job a").unwrap(),
        "{said}"
    );
    world
        .lapse("why input")
        .exits(0)
        .says("used by")
        .says("running");
}

#[test]
fn floors_ceilings_and_protect_apply() {
    for (keys, left) in [
        (
            "retention = '7d'\nkeep_last = 2",
            &["a", "c", "input", "running", "young"][..],
        ),
        ("max_count = 5", &["a", "c", "input", "running", "young"]),
        ("max_size = '1B'", &["input", "running"]),
        (
            "retention = '7d'\nexclude_labels = 'team=*-b'",
            &["b", "input", "running", "young"],
        ),
        (
            "retention = '7d'\n[guard]\nprotect = ['b']",
            &["b", "input", "running", "young"],
        ),
        (
            "retention = '7d'\n[guard]\nprotect = { jobs = ['c'] }",
            &["a", "c", "input", "running", "young"],
        ),
        (
            "retention = '7d'\nkeep_if = [{ value = '{label.team}', is = 'team-b' }]",
            &["b", "input", "running", "young"],
        ),
    ] {
        let world = queue(keys);
        world.lapse("apply");
        assert_eq!(world.left("queue"), left, "{keys}");
    }
}

#[test]
fn a_saved_plan_bounds_the_apply() {
    let world = queue(WEEK);
    world.lapse("save plan.json").exits(0);
    world.sh("cp queue/b queue/new");
    world.write("queue/b", world.read("queue/a"));
    world.lapse("apply plan.json");
    assert_eq!(
        world.left("queue"),
        ["b", "input", "new", "running", "young"]
    );
}

#[test]
fn a_snapshot_gives_the_hosts_plan_and_has_no_label_that_the_policy_does_not_name() {
    let world = queue(WEEK);
    let on_the_host = reasons(&world, "json", 0);
    world.lapse("snapshot host.json").exits(0);
    world.sh("rm -r queue");
    assert_eq!(reasons(&world, "json host.json", 0), on_the_host);
    assert!(!world.read("host.json").contains("team-"));
}

#[test]
fn a_policy_tests_the_kind_without_its_provider_reading_anything() {
    let world = queue(&format!(
        "{WEEK}\n[[test]]\nname = 'queue'\ngiven = [
            {{ job = 'old', age = '9d', expect = 'delete' }},
            {{ job = 'input', age = '9d', expect = 'in-use' }},
            {{ job = 'busy', age = '9d', alive = true, uses = ['input'], expect = 'live' }},
        ]"
    ));
    world.sh("rm -r queue");
    world.lapse("test").exits(0).says("1 passed");
    world.write(
        "lapse.toml",
        world.read("lapse.toml").replace("'7d'", "'10d'"),
    );
    world
        .lapse("test")
        .exits(3)
        .says("job old: expected delete");
}

#[test]
fn a_place_that_cannot_be_read_makes_the_others_unknown() {
    let world = queue(&format!(
        "{WEEK}\n[jobs.other]\nqueue = 'missing'\nall = true\n{WEEK}"
    ));
    world.lapse("apply").exits(3);
    assert_eq!(world.left("queue").len(), 6);
}

#[test]
fn an_id_means_the_item_of_its_own_place_first() {
    let world = queue(&format!(
        "{WEEK}\n[jobs.other]\nqueue = 'other'\nall = true\n{WEEK}"
    ));
    world.sh("mkdir other && cp queue/input other/");
    world.lapse("plan").says("/other");
    world.lapse("apply").exits(0);
    assert_eq!(world.left("queue"), ["input", "running", "young"]);
    assert!(world.left("other").is_empty());
}

#[test]
fn a_tested_thing_is_as_expected_in_every_place_or_names_its_rule() {
    for (rule, code) in [
        ("", 3),
        ("rule = 'old', ", 0),
        ("rule = 'other', ", 3),
        ("rule = 'none', ", 1),
    ] {
        let world = queue(&format!(
            "{WEEK}\n[jobs.other]\nqueue = 'slow'\nall = true\nretention = '30d'
            [[test]]\nname = 'two'\ngiven = [{{ job = 'x', {rule}age = '9d', expect = 'delete' }}]"
        ));
        world.lapse("test").exits(code);
    }
}

/// Lists its names, and notes each call.
#[derive(Clone)]
struct Fake {
    kinds: &'static [Kind],
    names: &'static [&'static str],
    calls: Arc<Mutex<Vec<String>>>,
}

const TOKEN: Kind = Kind::new("token", "tokens");

impl Provider for Fake {
    fn describe(&self) -> Description {
        Description::of(self.kinds)
    }

    fn list(&self, listing: &mut Listing) {
        let item = |name: &&str| {
            let facts = Facts {
                id: name.to_string(),
                version: String::new(),
                used: None,
                bytes: None,
                alive: None,
            };
            Item::new(&TOKEN, *name, facts)
        };
        if !self.names.is_empty() {
            listing.read("memory", || {
                Ok::<_, &str>(self.names.iter().map(item).collect())
            });
        }
    }

    fn inspect(&self, inspection: &mut Inspection) {
        inspection.hold_if("in use", |_, item| match item.name() {
            "held" => Ok(Some("a client has it".into())),
            "murky" => Err("no answer"),
            _ => Ok(None),
        });
    }

    fn remove(&self, permits: Permits) -> Removed {
        permits.each(|permit| {
            self.calls.lock().unwrap().push(permit.name());
            Ok::<_, &str>(RemoveResult::Deleted)
        })
    }

    fn remember(&self, moment: &mut Moment) {
        self.calls
            .lock()
            .unwrap()
            .push(format!("{:?}", moment.stage()));
    }
}

fn with_fake(
    world: &World,
    kinds: &'static [Kind],
    names: &'static [&'static str],
) -> (Result<Lapse, lapse::Error>, Fake) {
    let fake = Fake {
        kinds,
        names,
        calls: Arc::default(),
    };
    let policy = Policy::from_text(
        "version = 1\ntokens.all = { all = true, retention = 'immediate' }",
        &world.root,
    );
    (
        Lapse::builder(policy.unwrap())
            .state(world.path("state"))
            .provider(fake.clone())
            .build(),
        fake,
    )
}

#[test]
fn a_closer_look_that_holds_or_fails_keeps() {
    let world = World::new();
    let (lapse, fake) = with_fake(&world, &[TOKEN], &["free", "held", "murky"]);
    let report = lapse.unwrap().sweep(&Selection::all(), |_| {}).unwrap();
    let reasons: Vec<_> = report.plan().resources().map(|it| it.reason()).collect();
    assert_eq!(reasons[1..], ["in-use", "probe-failed"]);
    assert!(!report.is_complete());
    let mut calls = fake.calls.lock().unwrap().clone();
    calls.dedup();
    assert_eq!(calls, ["Planned", "Deleting", "free", "Finished"]);
}

#[test]
fn a_provider_that_lists_no_place_or_one_id_twice_is_not_believed() {
    for names in [&[][..], &["a", "a"]] {
        let world = World::new();
        let summary = with_fake(&world, &[TOKEN], names)
            .0
            .unwrap()
            .plan(&Selection::all())
            .unwrap()
            .summary();
        assert_eq!((summary.delete, summary.unknown), (0, 1), "{names:?}");
    }
}

#[test]
fn a_word_that_is_taken_is_refused() {
    const TAKEN: [&[Kind]; 5] = [
        &[Kind::new("", "tokens")],
        &[Kind::new("folder", "tokens")],
        &[Kind::new("token", "guard")],
        &[TOKEN, Kind::new("other", "tokens")],
        &[TOKEN.keys(&[lapse::provider::Key::text("retention", "")])],
    ];
    for kinds in TAKEN {
        let error = with_fake(&World::new(), kinds, &[]).0.err().unwrap();
        assert_eq!(error.kind(), ErrorKind::Usage, "{error}");
    }
}
