//! `[vars]`, `--var` and the environment.

use crate::paths::old_files;

#[test]
fn a_variable_is_literal_text() {
    let policy = "[vars]\nd = '${env.D:-a}'\n[files.r]\npaths = '${var.d}/*'\nretention = '7d'";
    let world = old_files(&["a/1", "b/1", "*/1", "{a,b}/1", "{x}/1"], policy);
    assert_eq!(world.plan("", 0).deletions(), ["a/1"]);
    world.env("D", "b");
    assert_eq!(world.plan("", 0).deletions(), ["b/1"]);
    for value in ["*", "{a,b}", "{x}"] {
        assert_eq!(world.plan(&format!("--var d={value}"), 0).deletions(), [format!("{value}/1")]);
    }
    world.lapse("apply --yes --var d=").exits(1).says("empty");
    world.lapse("apply --yes --var typo=a").exits(1).says("typo");
}
