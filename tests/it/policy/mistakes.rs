//! Mistakes in a policy: each is exit 1, with its place and what to write instead.

use super::is_refused;
use crate::harness::World;
use crate::paths::{JOBS, old_jobs};

/// A line to add to a good rule, and words of the error.
const IN_A_RULE: &[(&str, &[&str])] = &[
    ("keep_lsat = 3", &["unknown key", "keep_last"]),
    ("Keep_Last = 3", &["keep_last"]),
    ("prune_empty = true", &["no effect", "files"]),
    ("names = 'a*'", &["no effect", "containers"]),
    ("keep_last = -1", &["whole number"]),
    ("keep_last = 1.5", &["whole number"]),
    ("hidden = 'yes'", &["true or false"]),
    ("min_age = '6m'", &["6min", "6mo"]),
    ("min_age = '-30d'", &["-30d"]),
    ("min_age = '30d ago'", &["30d ago"]),
    ("min_age = 30", &["30"]),
    ("max_size = '40'", &["40GB"]),
    ("min_free = '120%'", &["120%"]),
    ("quarantine = '1d'\nmin_free = '20%'", &["min_free"]),
    ("group_by = '{job}'", &["no effect"]),
    ("timeout = '1s'", &["no effect"]),
    ("since = 'stopped'", &["modified"]),
    ("since = '{date}'", &["no placeholder {date}"]),
    ("since_format = '%Y'", &["template"]),
    ("exclude = '[a-'", &["["]),
    ("exclude = '${var.nope}'", &["--var nope="]),
    ("exclude = '${env.NOPE}'", &["NOPE", ":-default"]),
    ("exclude = '${env.EMPTY}'", &["empty"]),
    ("before_delete = 'rm x'", &["no shell"]),
    ("before_delete = ['sh', '-c', 'echo {job}']", &["LAPSE_JOB"]),
    (
        "after_delete = ['/bin/bash', '-ec', 'echo {path}']",
        &["LAPSE_PATH"],
    ),
    (
        "after_delete = ['env', 'A=1', 'zsh', '-o', 'pipefail', '-c', 'echo {path}']",
        &["LAPSE_PATH"],
    ),
    ("keep_if = [{ path = '{jbo}' }]", &["{job}"]),
    ("keep_if = [{ path = '{label.a}' }]", &["{label.a}"]),
    ("keep_if = [{ comand = ['true'] }]", &["`command`"]),
    ("keep_if = [{ path = 'a', lock = 'b' }]", &["its own"]),
    (
        "keep_if = [{ path = 'a', not = true }]",
        &["`not` has no effect"],
    ),
    ("keep_if = [{ git = 'dirty' }]", &["unsaved"]),
    (
        "keep_if = [{ git = 'unsaved' }]\nsince = 'used'",
        &["modified"],
    ),
    ("keep_if = [{ exec = ['true'] }]", &["containers"]),
    ("keep_if = [{ value = '{job}' }]", &["`is`"]),
    (
        "keep_if = [{ listed_in = 'open', key = '{job}' }]",
        &["[lists.open]"],
    ),
    (
        "keep_if = [{ command = ['true'], tries = 0 }]",
        &["1 or more"],
    ),
    (
        "keep_if = [{ value = '${job}', is = 'a' }]",
        &["no placeholder"],
    ),
    (
        "keep_if = [{ value = '{ job }', is = 'a' }]",
        &["no placeholder"],
    ),
    (
        "keep_if = [{ listed_in = 'open', key = 'job' }]",
        &["no placeholder"],
    ),
    (
        "keep_if = [{ value = '{job}', is = '{name}' }]",
        &["plain text"],
    ),
    ("retention = '8d'", &["TOML"]),
    ("keep_last\u{a0}= 3", &["U+00A0"]),
];

/// A whole policy, the line of its mistake, and words of the error.
const IN_A_FILE: &[(&str, usize, &[&str])] = &[
    (
        "[files.a]\npaths = 'd/*'\nretention = '1d'",
        1,
        &["version = 1"],
    ),
    ("version = 2\n[novel.a]", 1, &["needs a newer lapse"]),
    ("version = 1\n[folder.a]", 2, &["`folders`"]),
    ("version = 1\n[guard]\nmax_delete = 1", 3, &["max_deletes"]),
    ("version = 1\n[docker]\nhost = 'engine'", 3, &["unix://"]),
    ("version = 1\n[files]\npaths = 'd/*'", 3, &["[files.NAME]"]),
    (
        "version = 1\n[files.a]\npaths = 'd/*'",
        2,
        &["retention", "max_count"],
    ),
    ("version = 1\n[files.a]\nretention = '1d'", 2, &["`paths`"]),
    (
        "version = 1\n[files.a]\npaths = []\nretention = '1d'",
        3,
        &["empty"],
    ),
    (
        "version = 1\n[files.a]\npaths = 'd/*'\nretention = '0d'",
        4,
        &["\"off\"", "\"immediate\""],
    ),
    (
        "version = 1\n[files.a]\npaths = 'd/*'\nretention = 0",
        4,
        &["\"off\"", "\"immediate\""],
    ),
    (
        "version = 1\n[files.a]\npaths = 'd/*'\nretention = 'never'",
        4,
        &["\"off\""],
    ),
    (
        "version = 1\n[files.a]\npaths = 'd/*/'\nretention = '1d'",
        3,
        &["`folders`"],
    ),
    (
        "version = 1\n[files.a]\npaths = 'd/*'\nretention = 'immediate'\nmax_count = 5",
        5,
        &["no effect"],
    ),
    (
        "version = 1\n[containers.a]\nretention = '1d'",
        2,
        &["all = true"],
    ),
    (
        "version = 1\n[build_cache.a]\nretention = '7d'",
        2,
        &["all = true"],
    ),
    (
        "version = 1\n[files.a]\npaths = 'd/*'\nretention = '5d'\nmin_free = '10%'\nquarantine = '7d'",
        6,
        &["min_free"],
    ),
    (
        "version = 1\n[volumes.a]\nnames = 'a-*'\nretention = '1d'\nquarantine = '7d'",
        5,
        &["quarantine"],
    ),
    (
        "version = 1\n[lists.a]\nfiles = 'a'\npaths = 'b'",
        4,
        &["`files` and `paths`"],
    ),
];

#[test]
fn a_mistake_in_a_rule_is_shown_with_its_line_and_a_remedy() {
    let world = World::new();
    world.env("EMPTY", "");
    for (line, words) in IN_A_RULE {
        is_refused(&world, &format!("version = 1\n{JOBS}{line}\n"), 5, words);
    }
}

#[test]
fn a_mistake_in_a_file_is_shown_with_its_line_and_a_remedy() {
    let world = World::new();
    IN_A_FILE
        .iter()
        .for_each(|(text, line, words)| is_refused(&world, text, *line, words));
}

#[test]
fn all_mistakes_are_reported_in_one_run_and_nothing_is_deleted() {
    let world = old_jobs(
        &["a"],
        "keep_lsat = 3\n\n[files.tmp]\npaths = 'tmp/*'\nretention = '6m'\n",
    );
    insta::assert_snapshot!(world.apply(1).stderr);
    assert_eq!(world.left("jobs"), ["a"]);
}

#[test]
fn a_value_that_holds_a_semicolon_is_quoted_whole() {
    is_refused(
        &World::new(),
        &format!("version = 1\n{JOBS}min_age = 'soon; or later'\n"),
        5,
        &["soon; or later"],
    );
}

#[test]
fn a_policy_that_was_pasted_with_its_markdown_fence_gets_a_hint() {
    is_refused(
        &World::new(),
        &format!("```toml\nversion = 1\n{JOBS}```\n"),
        1,
        &["Markdown"],
    );
}

#[test]
fn a_mistyped_variable_does_not_switch_off_what_keeps() {
    let world = World::new();
    for key in [
        "exclude = ['${HOME}/x']",
        "keep_if = [{ path = 'run/${vars.name}' }]",
    ] {
        is_refused(
            &world,
            &format!("version = 1\n{JOBS}{key}"),
            5,
            &["is no variable"],
        );
    }
}

#[test]
fn what_is_nearly_a_placeholder_is_warned_of_and_deletes_nothing() {
    let probes = "keep_if = [{ command = ['test', '-e', '{Path}/pin'] }, \
                  { command = ['sh', '-c', 'test -e \"$LAPSE_JOBB$LAPSE_NAME\"'] }]";
    let output = old_jobs(&["a"], probes).lapse("plan").exits(3);
    let output = output
        .says("did you mean `{path}`")
        .says("did you mean `$LAPSE_JOB`");
    assert_eq!(output.stderr.matches("not-a-placeholder").count(), 2);
}
