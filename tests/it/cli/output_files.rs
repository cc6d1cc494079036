//! The files that `--out` and `--metrics` name.

use std::os::unix::fs::PermissionsExt;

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

#[test]
fn no_output_file_becomes_part_of_a_policy_folder() {
    let world = old_jobs(&["a"], "");
    world.sh("mkdir etc; mv lapse.toml etc");
    for command in ["plan", "snapshot"] {
        world.lapse(&format!("{command} --policy etc --out etc/x.toml")).exits(1).says("x.toml");
        assert_eq!(world.left("etc"), ["lapse.toml"]);
    }
    world.lapse("plan --policy etc --out etc/x.json").exits(0);
    world.lapse("plan --policy etc --out x.toml").exits(0);
}

#[test]
fn a_snapshot_or_saved_plan_is_private_even_through_a_link() {
    for command in ["plan", "snapshot"] {
        for prepare in ["true", "ln -s real out", "touch real; chmod 644 real; ln -s real out"] {
            let world = old_jobs(&["a"], "");
            world.sh(prepare);
            world.lapse(&format!("{command} --out out")).exits(0);
            let mode = world.path("out").metadata().unwrap().permissions().mode() & 0o777;
            assert_eq!(format!("{mode:o}"), "600", "{command} after `{prepare}`");
        }
    }
}
