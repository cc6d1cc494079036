//! The files and folders that a policy is read from.

use super::is_refused;
use crate::harness::{Output, World};
use crate::paths::{JOBS, old_files, old_jobs};

#[test]
fn a_bom_crlf_and_letter_case_change_nothing() {
    let world = old_jobs(&["a"], "");
    let text = format!(
        "\u{feff}version = 1\n{}since = 'Modified'\n",
        JOBS.replace("7d", "7 Days")
    )
    .replace('\n', "\r\n");
    world.write("lapse.toml", &text);
    assert_eq!(world.plan("", 0).deletions(), ["jobs/a"]);
    is_refused(
        &world,
        &(text + "# é\r\nhiden = true\r\n"),
        7,
        &["`hidden`"],
    );
}

#[test]
fn a_rule_name_used_in_two_files_is_an_error() {
    let world = World::new();
    for name in ["etc/a.toml", "etc/b.toml"] {
        world.write(name, format!("version = 1\n{JOBS}"));
    }
    world
        .lapse("validate --policy etc")
        .exits(1)
        .says("b.toml:2")
        .says("twice");
}

#[test]
fn a_policy_that_cannot_be_read_is_refused_with_the_cause() {
    let world = World::new();
    world.lapse("plan").exits(1).says("lapse.toml");
    world.lapse("plan --policy .").exits(1).says("*.toml");
    world.write("lapse.toml", b"\xff\xfev\0");
    world.lapse("plan").exits(1).says("UTF-8");
    world.policy(&format!("a = {}", "[".repeat(100_000)));
    world.lapse("plan").exits(1).says("lapse.toml:2");
}

#[test]
fn a_policy_may_be_one_mebibyte_and_no_more() {
    let world = World::new();
    let mut text = format!("version = 1\n{JOBS}");
    text += &"#".repeat((1 << 20) - text.len());
    world.write("lapse.toml", &text);
    world.lapse("validate").exits(0);
    world.write("lapse.toml", text + "#");
    world.lapse("validate").exits(1).says("1 MiB");
}

#[test]
fn a_policy_folder_is_read_as_one_and_its_paths_start_there() {
    let world = old_files(&["etc/a/1", "etc/b/1", "a/1"], "");
    world.file("../home/c/1", 30);
    let rule = |name: &str, path: &str| {
        format!("version = 1\n[files.{name}]\npaths = '{path}/*'\nretention = '7d'\n")
    };
    world.write(
        "etc/1.toml",
        rule("a", "a") + "after_delete = ['touch', 'ran']\n[vars]\nother = 'b'",
    );
    world.write("etc/2.toml", rule("b", "${var.other}"));
    world.write("etc/3.toml", rule("c", "~/c"));
    world.write("etc/notes.txt", "not TOML");
    world.lapse("apply --yes --policy etc").exits(0);
    assert!(
        ["etc/a", "etc/b", "../home/c"]
            .iter()
            .all(|folder| world.left(folder).is_empty())
    );
    assert!(world.path("a/1").exists() && world.path("etc/ran").exists());
}

#[test]
fn the_policys_own_folder_is_not_a_pattern() {
    let world = old_files(&["p[1]*/d/a", "p1x/d/a"], "");
    let policy = world.write(
        "p[1]*/lapse.toml",
        "version = 1\n[files.r]\npaths = 'd/*'\nretention = '7d'",
    );
    Output::of(world.command(["apply", "--yes", "--policy"]).arg(policy)).exits(0);
    assert_eq!(
        (world.left("p[1]*/d").len(), world.left("p1x/d").len()),
        (0, 1)
    );
}
