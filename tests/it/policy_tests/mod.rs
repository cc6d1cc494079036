//! `lapse test`.

mod agreement;

use std::path::Path;

use crate::harness::{REPOSITORY, World};

const JOBS: &str = "[folders.jobs]\npaths = 'jobs/*'\nretention = '14d'\n";

fn tested(rules: &str, given: &str) -> World {
    let world = World::new();
    world.policy(&format!(
        "{rules}\n[[test]]\nname = 't'\ngiven = [\n{given}\n]"
    ));
    world
}

#[test]
fn every_example_has_tests_that_pass_and_reach_all_its_rules() {
    let world = World::new();
    let folders = Path::new(REPOSITORY).join("examples").read_dir().unwrap();
    let files = folders.flat_map(|folder| folder.unwrap().path().read_dir().into_iter().flatten());
    let policies: Vec<_> = files
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension().is_some_and(|it| it == "toml"))
        .collect();
    assert!(policies.len() >= 10);
    for policy in policies {
        let report = world
            .lapse(&format!("test --format json --policy {}", policy.display()))
            .exits(0)
            .json();
        assert_eq!(
            report["unreached"],
            serde_json::json!([]),
            "{}",
            policy.display()
        );
    }
}

#[test]
fn a_failure_points_at_its_line_and_says_why() {
    let world = tested(
        &format!("{JOBS}exclude = 'c'\n[volumes.v]\nall = true\nretention = '1d'"),
        "{ folder = 'jobs/a', age = '20d', expect = 'delete' },\n{ container = 'web', running = true, mounts = 'jobs/a' },\n\
         { file = 'jobs/b/notes.txt', age = '20d', expect = 'keep' },\n{ folder = 'jobs/c', age = '20d', expect = 'expired' },",
    );
    let shown = world.lapse("test").exits(1).stdout;
    insta::assert_snapshot!(shown.replace(world.root.to_str().unwrap(), ""));
}

#[test]
fn it_touches_nothing_and_sees_nothing_of_the_machine() {
    let rules = "[docker]\nhost = 'unix:///nowhere'\n[folders.jobs]\npaths = '${env.AREA:-jobs}/*'\nretention = '14d'\nkeep_if = [{ command = ['touch', 'ran'] }]";
    let world = tested(
        rules,
        "{ folder = 'jobs/a', age = '20d', expect = 'expired' }",
    );
    world.env("AREA", "elsewhere");
    world.write("jobs/a/.lapse-keep", "");
    world.lapse("test").exits(0);
    assert_eq!(world.left("."), ["jobs", "lapse.toml"]);
    assert!(!world.top.join("state").exists());
}

#[test]
fn each_mistake_in_a_test_is_a_diagnostic_that_other_commands_ignore() {
    for (given, words) in [
        ("{ folder = 'jobs/a' }", "expects nothing"),
        (
            "{ folder = 'jobs/a', expect = 'stay' }",
            "neither an action nor a reason",
        ),
        (
            "{ folder = 'jobs/a', expect = 'keep', agge = '1d' }",
            "did you mean `age`",
        ),
        (
            "{ folder = 'jobs/a', expect = 'keep', age = 3 }",
            "not a duration",
        ),
        (
            "{ folder = 'jobs/a', expect = 'keep', keep_if = 'maybe' }",
            "not a probe's answer",
        ),
        (
            "{ folder = 'jobs/a', volume = 'v', expect = 'keep' }",
            "cannot stand beside",
        ),
        ("{ pod = 'a', expect = 'keep' }", "does not say what it is"),
        (
            "{ object = 'ci/a', kind = 'Jbo', expect = 'keep' }",
            "a kind Jbo",
        ),
        ("{ disk = '/', expect = 'keep' }", "cannot stand beside"),
        (
            "{ volume = 'v', expect = 'keep' }, { volume = 'v' }",
            "given twice",
        ),
        (
            "{ file = 'a', expect = 'keep' }, { file = 'a/b' }",
            "would have to be a folder",
        ),
        (
            "{ volume = 'v', expect = 'keep' }, { list = 'prs' }",
            "no list `prs`",
        ),
        ("{ record = 'r', expect = 'keep' }", "no `records` rule"),
        (
            "{ image = 'a', parent = 'b', expect = 'keep' }",
            "no earlier image",
        ),
        (
            "{ folder = '${var.none}/a', expect = 'keep' }",
            "`none` is not set",
        ),
    ] {
        let world = tested(JOBS, given);
        world.lapse("test").exits(1).says("lapse.toml:").says(words);
        world.lapse("validate").exits(0);
    }
    let world = World::new();
    world.policy(JOBS);
    world.lapse("test").exits(1).says("no test");
    world.policy(&format!("{JOBS}[[test]]\nname = 't'\nvars = {{ root = 'x' }}\ngiven = [{{ volume = 'v', expect = 'keep' }}]"));
    world.lapse("test").exits(1).says("no variable `root`");
}

#[test]
fn what_a_real_host_cannot_be_made_to_do_can_be_described() {
    let volumes = "[volumes.v]\nall = true\nretention = '7d'\n";
    for (rules, given) in [
        (
            &*format!("{JOBS}{volumes}"),
            "{ docker = 'down' }, { volume = 'v', expect = 'unknown' }, { folder = 'jobs/a', age = '20d', expect = 'unknown' }",
        ),
        (
            &format!("[guard]\nmax_deletes = 0\n{JOBS}"),
            "{ folder = 'jobs/a', age = '20d', expect = 'over-limit' }",
        ),
        (
            &format!("{JOBS}keep_if = [{{ command = ['x'], not = true }}]"),
            "{ folder = 'jobs/a', age = '20d', expect = 'delete' }, { folder = 'jobs/b', age = '20d', keep_if = 'yes', expect = 'live' }",
        ),
        (
            &format!(
                "[lists.l]\ncommand = ['x']\n{JOBS}keep_if = [{{ listed_in = 'l', key = '{{name}}' }}]"
            ),
            "{ folder = 'jobs/a', age = '20d', expect = 'unknown' }",
        ),
        (
            &JOBS.replace("jobs/", "../jobs/"),
            "{ folder = '../jobs/a', age = '20d', expect = 'expired' }",
        ),
        (
            "[logs.l]\npaths = 'l/*'\ntrim_to = '1GB'",
            "{ file = 'l/a.log', size = '3GB', open = true, expect = 'oversized' }",
        ),
        (
            &format!("{JOBS}min_free_inodes = '10%'"),
            "{ disk = '/', free_inodes = 0 }, { folder = 'jobs/a', age = '2d', expect = 'over-budget' }",
        ),
        (
            "[images.i]\nall = true\nmin_free = '10%'",
            "{ disk = '/var', size = '100GB', free = '9GB' }, { image = 'a:1', age = '9d', size = '2GB', expect = 'over-budget' }, \
          { image = 'a:latest', same_as = 'a:1', expect = 'over-budget' }, { image = 'b', age = '8d', size = '2GB', expect = 'young' }",
        ),
    ] {
        tested(rules, given).lapse("test").exits(0);
    }
}

#[test]
#[cfg(feature = "kubernetes")]
fn a_bound_claim_with_only_a_ceiling_keeps_its_namespace() {
    let world = crate::harness::World::new();
    world.policy(
        "cluster.context = 'x'\n[kubernetes.n]\nkind = 'Namespace'\nnames = 'pr-*'\nretention = '3d'\n\
         [kubernetes.c]\nkind = 'PersistentVolumeClaim'\nnamespaces = 'pr-2'\nall = true\nmax_count = 5\n\
         [[test]]\nname = 't'\ngiven = [\n\
         { object = 'pr-2', kind = 'Namespace', age = '20d', expect = 'protected' },\n\
         { object = 'pr-2/data', kind = 'PersistentVolumeClaim', bound = true, expect = 'keep' }]",
    );
    world.lapse("test").exits(0);
}

#[test]
fn sizes_too_large_to_add_up_do_not_wrap() {
    let world = crate::harness::World::new();
    world.policy(
        "[files.f]\npaths = '/d/*/*'\nmax_size = '1GB'\n[folders.d]\npaths = '/d/*'\nretention = '90d'\n\
         [[test]]\nname = 't'\ngiven = [\n\
         { file = '/d/a/1', size = '18EB', age = '9d', expect = 'delete' },\n\
         { file = '/d/a/2', size = '18EB', age = '8d' }]",
    );
    world.lapse("test").exits(0);
}
