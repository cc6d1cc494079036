//! What was plainly meant to keep does keep.

use serde_json::json;

use super::{owned_jobs, store};
use crate::harness::{World, days_ago, has};
use crate::paths::{JOBS, old_files, old_jobs};

#[test]
fn a_pattern_that_is_meant_to_keep_keeps_or_is_refused() {
    for pattern in [
        "/thesis",
        "./thesis",
        " thesis ",
        "/jobs/thesis",
        "^thesis$",
        r"jobs\thesis",
    ] {
        let world = old_jobs(&["thesis", "old"], &format!("exclude = '{pattern}'"));
        assert_eq!(world.plan("", 0).deletions(), ["jobs/old"], "{pattern}");
    }
    assert_eq!(
        old_jobs(&["a[1]", "b"], "exclude = 'a[1]'")
            .plan("", 0)
            .deletions(),
        ["jobs/b"]
    );
    old_jobs(&["a"], "exclude = '$HOME/a'")
        .lapse("plan")
        .exits(1)
        .says("is no variable");
    let world = old_jobs(&["thesis"], "exclude = '!thesis'");
    world.lapse("plan").exits(1).says("`!`");
    world.policy(&JOBS.replace("'jobs/{job}'", "['jobs/*', '!**/thesis']"));
    world.lapse("plan").exits(1).says("exclude");
}

#[test]
fn a_value_that_misses_by_its_case_or_type_is_not_no() {
    let values = [
        ("a", json!("True")),
        ("b", json!(1)),
        ("c", json!(["true"])),
        ("no", json!(false)),
    ];
    let world = owned_jobs(
        &["a", "b", "c", "no"],
        "keep_if = [{ value = '{field.pin}', is = 'true' }]",
    );
    let entry = |(job, pin)| (job, json!({ "at": days_ago(30), "job": job, "pin": pin }));
    store(&world, values.into_iter().map(entry).collect());
    world.apply(3).says("may mean `true`");
    assert_eq!(world.left("jobs"), ["a", "b", "c"]);
}

#[test]
fn a_command_never_runs_without_a_variable_that_it_needs() {
    let hook = |variable| format!("before_delete = ['sh', '-c', 'touch \"ran-{variable}\"']");
    for (variable, decision, code) in [
        ("$LAPSE_FIELD_TAG", "unknown invalid", 3),
        ("${LAPSE_FIELD_TAG:-}", "delete expired", 0),
    ] {
        let world = owned_jobs(&["a"], &hook(variable).replace("TAG", "KEY"));
        store(&world, json!({ "a": { "at": days_ago(30), "job": "a" } }));
        world.document("apply --yes", code).says("a", decision);
        assert_eq!(world.path("ran-").exists(), code == 0);
    }
}

#[test]
fn nothing_empty_takes_a_floors_place_from_what_has_content() {
    for make_empty in ["touch", "gzip < /dev/null >", "mkdir"] {
        let world = World::new();
        let kind = if make_empty == "mkdir" {
            "folders"
        } else {
            "files"
        };
        world.policy(&format!(
            "[{kind}.dumps]\npaths = 'dumps/*'\nretention = '7d'\nkeep_last = 1"
        ));
        for days in [30, 20] {
            match kind {
                "folders" => world.folder(&format!("dumps/{days}"), days),
                _ => world.file(&format!("dumps/{days}"), days),
            };
        }
        world.sh(&format!("{make_empty} dumps/11; {make_empty} dumps/10"));
        [11, 10]
            .into_iter()
            .for_each(|days| drop(world.age(format!("dumps/{days}"), days)));
        world.apply(0);
        assert_eq!(world.left("dumps"), ["10", "20"], "{make_empty}");
    }
}

#[test]
fn a_marker_in_capitals_keeps_the_matches_below_it() {
    let files = ["logs/a/.LAPSE-KEEP", "logs/a/deep/1.log", "logs/b/1.log"];
    let world = old_files(
        &files,
        "[files.logs]\npaths = 'logs/**/*.log'\nretention = '7d'",
    );
    assert_eq!(world.plan("", 0).deletions(), ["logs/b/1.log"]);
}

#[test]
fn a_clone_that_goes_saves_no_commit_of_another() {
    if !has("git") {
        return;
    }
    let world = World::new();
    world.policy(&format!("{JOBS}keep_if = [{{ git = 'unsaved' }}]"));
    world.sh(
        "git init -q jobs/a; cd jobs/a; git commit -q --allow-empty -m only; git clone -q . ../b
              git remote add origin ../b; git fetch -q",
    );
    world.age("jobs", 30);
    world.apply(0);
    world.apply(0);
    assert!(!world.left("jobs").is_empty());
}

#[test]
fn another_policys_trash_holds_the_folder_around_it() {
    let world = World::new();
    world.policy("[folders.teams]\npaths = 'teams/*'\nretention = 'immediate'");
    world.write(
        "inner.toml",
        "version = 1\n[folders.jobs]\npaths = 'teams/a/*'\nretention = '7d'\nquarantine = '30d'",
    );
    world.folder("teams/a/old", 30);
    world.lapse("apply --yes --policy inner.toml").exits(0);
    world.plan("", 0).says("teams/a", "keep overruled");
    world.plan("--at +31d", 0).says("teams/a", "delete expired");
}

#[test]
fn json_that_is_read_as_lines_is_no_list() {
    let world = old_jobs(
        &["a"],
        "keep_if = [{ listed_in = 'l', key = '{job}' }]\n[lists.l]\nfiles = 'list'",
    );
    for text in [r#"["a", "b"]"#, "\"a\"\n\"b\"\n"] {
        world.write("list", text);
        world.apply(3).says("`select`");
    }
}
