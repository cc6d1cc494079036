//! What a change could ever delete, and the safeguards that it loosens.

use super::{change, in_order, jobs, world};
use crate::harness::{Plan, State, World};

fn at_risk(plan: &Plan) -> Vec<String> {
    let flagged = plan.resources().iter().filter(|it| it["risk"].is_string());
    let line = |it: &serde_json::Value| {
        let name = it["name"]
            .as_str()
            .unwrap()
            .rsplit(['/', '-'])
            .next()
            .unwrap();
        format!(
            "{name}: {}",
            it["risk"].as_str().unwrap().split(';').next().unwrap()
        )
    };
    flagged.map(line).collect()
}

#[test]
fn each_way_to_keep_something_young_is_missed_when_it_is_dropped() {
    let world = world();
    let rule = jobs("30d");
    for (before, risk) in [
        (
            format!("[guard]\nprotect = 'jobs/new'\n{rule}"),
            "no longer protected",
        ),
        (
            format!("[guard]\nprotect = 'jobs/new/sub/data'\n{rule}"),
            "no longer protected",
        ),
        (
            format!("{rule}[folders.pin]\npaths = 'jobs/new'\nretention = 'off'"),
            "no longer protected",
        ),
        (
            format!("{rule}[files.pin]\npaths = 'jobs/new/sub/*'\nretention = 'off'"),
            "no longer protected",
        ),
        (format!("{rule}exclude = 'new'"), "newly matched"),
        (rule.replace("{job}", "{old,middle}"), "newly matched"),
        (
            format!("{rule}keep_if = [{{ value = '{{job}}', is = 'new' }}]"),
            "no longer held",
        ),
    ] {
        world.policy(&before);
        change(&world, &rule);
        assert_eq!(
            at_risk(&world.plan("--against before.toml", 0)),
            [format!("new: {risk}")],
            "{before}"
        );
        change(&world, &before);
        assert_eq!(
            at_risk(&world.plan("--against before.toml", 0)),
            [""; 0],
            "{before}"
        );
    }
}

#[test]
fn what_could_already_go_is_not_newly_at_risk() {
    let world = world();
    for after in [
        jobs("1d"),
        jobs("30d").replace("folders.jobs", "folders.renamed"),
        jobs("30d").replace("{job}", "*/sub"),
    ] {
        world.policy(&(jobs("30d") + "keep_last = 3"));
        change(&world, &after);
        assert_eq!(
            at_risk(&world.plan("--against before.toml", 0)),
            [""; 0],
            "{after}"
        );
    }
}

#[test]
fn use_does_not_hide_a_dropped_protection_and_stopping_what_runs_is_a_risk() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let volume = docker.volume("data");
    docker.container(
        "db",
        &docker.image("base"),
        State::Running,
        &["-v", &format!("{volume}:/data")],
    );
    let rules = "[volumes.v]\nnames = 'TAG-*'\nretention = '7d'\n[containers.c]\nnames = 'TAG-*'\nretention = '7d'\n";
    world.policy(&format!(
        "[guard]\nprotect = {{ volumes = 'TAG-data' }}\n{rules}"
    ));
    change(&world, rules);
    assert_eq!(
        at_risk(&world.plan("--against before.toml", 0)),
        ["data: no longer protected"]
    );
    change(&world, &format!("{rules}include_running = true"));
    assert_eq!(
        at_risk(&world.plan("--against before.toml", 0)),
        ["db: now stopped while running", "data: no longer held"]
    );
}

#[test]
fn the_policy_cannot_silence_the_warning_and_the_verdict_comes_last() {
    let world = world();
    world.policy(&(jobs("30d") + "exclude = 'new'"));
    change(&world, &jobs("30d"));
    let allowing = world.write(
        "allowing.toml",
        "version = 1\nguard.allow = ['newly-at-risk']",
    );
    world
        .lapse(&format!("validate --policy {}", allowing.display()))
        .exits(1)
        .says("cannot silence");
    let shown = world
        .lapse("plan --against before.toml --deny-warnings")
        .exits(3)
        .says("[newly-at-risk]")
        .stdout;
    in_order(
        &shown,
        &["Newly at risk", "jobs/new", "Loosened", "-exclude"],
    );
    assert!(
        shown
            .lines()
            .last()
            .unwrap()
            .starts_with("This change: 0 newly deleted, 1 newly at risk"),
        "{shown}"
    );
    assert!(!shown.contains("jobs/old"), "{shown}");
    world
        .lapse("plan --against before.toml -v")
        .says("jobs/old");
    world
        .lapse("plan --against lapse.toml --deny-warnings")
        .exits(0);
}

#[test]
fn loosened_safeguards_are_named_and_tightened_ones_are_not() {
    let world = world();
    let strict = "[vars]\nday = '30d'\n[guard]\nprotect = ['a', 'b']\nmax_deletes = 5\nmax_bytes = '1GB'\n[folders.jobs]\npaths = 'jobs/*'\n\
        retention = '${var.day}'\nkeep_last = 3\nkeep_daily = 7\nquarantine = '7d'\nkeep_if = [{ path = '{path}/pin' }, { lock = '{path}/lock' }]";
    let loose = "[vars]\nday = '7d'\n[guard]\nprotect = 'b'\nmax_deletes = 50\n[folders.jobs]\npaths = ['jobs/*', 'more/*']\n\
        retention = '${var.day}'\nkeep_last = 1\nmax_count = 9\n[[folders.jobs.keep_if]]\nlock = \"{path}/lock\"";
    world.policy(strict);
    change(&world, loose);
    assert_eq!(
        world.plan("--against before.toml", 0).json["loosened"],
        serde_json::json!([
            "[guard]: protect no longer has \"a\"",
            "[guard]: max_deletes rises from 5 to 50",
            "[guard]: max_bytes is dropped; it was 1.0 GB",
            "folders.jobs: retention falls from 30d to 7d",
            "folders.jobs: quarantine is dropped; it was 7d",
            "folders.jobs: keep_last falls from 3 to 1",
            "folders.jobs: keep_daily is dropped; it was 7",
            "folders.jobs: max_count is new, at 9",
            "folders.jobs: paths now also has \"more/*\"",
            "folders.jobs: keep_if no longer has { path = \"{path}/pin\" }",
        ])
    );
    change(&world, strict);
    assert_eq!(
        world.plan("--against before.toml", 0).json["loosened"],
        serde_json::json!([])
    );
}

#[test]
fn a_renamed_rule_is_compared_with_what_it_was() {
    let world = world();
    let renamed = |retention| jobs(retention).replace("folders.jobs", "folders.renamed");
    change(&world, &renamed("30d"));
    assert_eq!(
        world.plan("--against before.toml", 0).json["loosened"],
        serde_json::json!([])
    );
    world.policy(&renamed("25d"));
    assert_eq!(
        world.plan("--against before.toml", 0).json["loosened"][0],
        "folders.renamed: retention falls from 30d to 25d"
    );
}

#[test]
fn what_a_guard_refused_is_newly_deleted_once_the_guard_is_lifted() {
    let world = world();
    world.policy(&format!("[guard]\nmax_deletes = 0\n{}", jobs("30d")));
    world.lapse("why jobs/old").says("would be refused");
    change(&world, &jobs("30d"));
    assert_eq!(
        world
            .plan("--against before.toml --detailed-exitcode", 2)
            .get("jobs/old")["change"],
        "newly-deleted"
    );
}

#[test]
fn a_snapshot_gives_no_all_clear_for_a_changed_condition_on_something_young() {
    let world = world();
    world.write("pins/new", "");
    world.policy(&(jobs("90d") + "keep_if = [{ path = 'pins/{job}' }]"));
    world.lapse("snapshot --out host.json").exits(0);
    change(
        &world,
        &(jobs("90d") + "keep_if = [{ path = 'others/{job}' }]"),
    );
    assert_eq!(
        world
            .plan("--against before.toml --snapshot host.json", 3)
            .get("jobs/new")["change"],
        "cannot-tell"
    );
}

#[test]
fn a_min_age_below_a_ceilings_default_is_loosened() {
    let world = crate::paths::old_jobs(&["a"], "max_count = 5\n");
    world.write("old.toml", world.read("lapse.toml"));
    world.write("lapse.toml", world.read("old.toml") + "min_age = '1s'");
    world
        .lapse("plan --against old.toml")
        .says("min_age")
        .says("10m");
}
