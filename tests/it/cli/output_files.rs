//! The files that `--out` and `--metrics` name.

use crate::paths::old_jobs;

#[test]
fn no_output_file_overwrites_a_policy() {
    let world = old_jobs(&["a"], "");
    let policy = world.read("lapse.toml");
    world.write("rules", &policy);
    for command in ["plan --out", "snapshot --out", "apply --yes --metrics", "watch --yes --metrics"] {
        world.lapse(&format!("{command} ./lapse.toml --policy .")).exits(1).says("overwrite a policy");
        world.lapse(&format!("{command} ./rules --policy rules")).exits(1).says("overwrite a policy");
    }
    assert_eq!([world.read("lapse.toml"), world.read("rules")], [&*policy; 2]);
}
