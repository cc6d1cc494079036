//! `[vars]`, `--var` and the environment.

use crate::harness::World;
use crate::paths::old_files;

#[test]
fn a_variable_is_literal_text() {
    let policy = "[vars]\nd = '${env.D:-a}'\n[files.r]\npaths = '${var.d}/*'\nretention = '7d'";
    let world = old_files(&["a/1", "b/1", "*/1", "{a,b}/1", "{x}/1"], policy);
    assert_eq!(world.plan("", 0).deletions(), ["a/1"]);
    world.env("D", "b");
    assert_eq!(world.plan("", 0).deletions(), ["b/1"]);
    for value in ["*", "{a,b}", "{x}"] {
        assert_eq!(
            world.plan(&format!("--var d={value}"), 0).deletions(),
            [format!("{value}/1")]
        );
    }
    world.lapse("apply --yes --var d=").exits(1).says("empty");
    world
        .lapse("apply --yes --var typo=a")
        .exits(1)
        .says("typo");
}

#[test]
fn an_empty_variable_is_reported_once_however_often_it_is_used() {
    let world = World::new();
    let rule =
        |name| format!("[files.{name}]\npaths = '${{var.root}}/{name}/*'\nretention = '7d'\n");
    world.policy(&format!(
        "[vars]\nroot = 'd'\n{}",
        ["a", "b", "c"].map(rule).concat()
    ));
    let errors = world.lapse("validate --var root=").exits(1).stderr;
    assert_eq!(errors.matches("`root` is empty").count(), 1, "{errors}");
}

#[test]
fn a_required_variable_has_to_be_given_and_is_reported_once() {
    let world = World::new();
    world.policy("[vars]\nroot = { required = true }\n[folders.a]\npaths = ['${var.root}/*', '${var.root}/b/*']\nretention = '1d'");
    world
        .lapse("plan")
        .exits(1)
        .says("--var root=")
        .says("1 mistake");
    world.lapse("plan --var root=").exits(1).says("empty");
    world.lapse("plan --var root=jobs").exits(0);
    world.policy("[vars]\nroot = { required = false }");
    world.lapse("validate").exits(1).says("required = true");
}

#[test]
fn the_systems_variables_are_the_hosts_also_in_a_snapshot() {
    let world = World::new();
    let folder = world.sh("echo $(id -u)-$(id -un)-$(uname -n)");
    world.folder(&format!("{folder}/old"), 9);
    world.policy(
        "[folders.a]\npaths = '${sys.uid}-${sys.user}-${sys.hostname}/*'\nretention = '1d'",
    );
    world.lapse("snapshot --out host.json").exits(0);
    world.as_ordinary_user();
    assert_eq!(
        world.plan("--snapshot host.json", 0).deletions(),
        [format!("{folder}/old")]
    );
    world.policy("[folders.a]\npaths = '${sys.gid}/*'\nretention = '1d'");
    world.lapse("validate").exits(1).says("${sys.uid}");
}

#[test]
fn a_value_that_would_name_something_else_is_refused() {
    let world = old_files(
        &["d/1.1/x"],
        "[vars]\nv = 'x'\n[folders.r]\npaths = 'd/${var.v}'\nretention = '7d'",
    );
    world.lapse("plan --var v=/").exits(1).says("holds no name");
    world.write("host.toml", "v = 1.10");
    world
        .lapse("plan --var-file host.toml")
        .exits(1)
        .says("write it in quotes");
}
