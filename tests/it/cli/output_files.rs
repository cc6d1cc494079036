//! The files that `--out` and `--metrics` name.

use std::fs::File;
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};

use crate::harness::{Output, is_root, skip};
use crate::paths::old_jobs;

const WRITERS: [&str; 4] = [
    "plan --out",
    "snapshot --out",
    "apply --yes --metrics",
    "watch --yes --metrics",
];

#[test]
fn no_output_file_overwrites_a_policy() {
    let world = old_jobs(&["a"], "");
    let policy = world.read("lapse.toml");
    world.write("rules", &policy);
    for command in WRITERS {
        world
            .lapse(&format!("{command} ./lapse.toml --policy ."))
            .exits(1)
            .says("overwrite a policy");
        world
            .lapse(&format!("{command} ./rules --policy rules"))
            .exits(1)
            .says("overwrite a policy");
    }
    assert_eq!(
        [world.read("lapse.toml"), world.read("rules")],
        [&*policy; 2]
    );
}

#[test]
fn no_output_file_becomes_part_of_a_policy_folder() {
    let world = old_jobs(&["a"], "");
    world.sh("mkdir rules; mv lapse.toml rules; ln -s rules alias; ln -s rules/new.toml link");
    world.sh("touch shared; ln -s ../shared rules/shared.toml; ln -s rules/lapse.toml existing");
    for command in WRITERS {
        for path in ["rules/new.toml", "alias/NEW.TOML", "link"] {
            world
                .lapse(&format!("{command} {path} --policy rules"))
                .exits(1)
                .says("add a file to the policy folder");
        }
        for path in ["shared", "existing"] {
            world
                .lapse(&format!("{command} {path} --policy rules"))
                .exits(1)
                .says("overwrite a policy");
        }
    }
    assert_eq!(world.left("rules"), ["lapse.toml", "shared.toml"]);
    world
        .lapse("plan --out rules/saved.json --policy rules/lapse.toml")
        .exits(0);
    world.lapse("plan --out x.toml --policy rules").exits(0);
    world
        .lapse("plan --out rules/x.json --policy rules")
        .exits(0);
}

#[test]
fn a_snapshot_or_saved_plan_is_private_even_through_a_link() {
    for command in ["plan", "snapshot"] {
        for prepare in [
            "true",
            "ln -s real out",
            "touch real; chmod 644 real; ln -s real out",
        ] {
            let world = old_jobs(&["a"], "");
            world.sh(prepare);
            world.lapse(&format!("{command} --out out")).exits(0);
            let mode = world.path("out").metadata().unwrap().permissions().mode() & 0o777;
            assert_eq!(format!("{mode:o}"), "600", "{command} after `{prepare}`");
        }
    }
}

#[test]
fn a_file_written_through_a_link_is_replaced_whole_and_private() {
    for command in ["plan", "snapshot"] {
        let world = old_jobs(&["a"], "");
        world.write("store/old", "old");
        world.sh("ln store/old before; ln -s store/old link; ln -s store/hop dangling; ln -s new store/hop");
        for (link, target) in [("link", "store/old"), ("dangling", "store/new")] {
            world.lapse(&format!("{command} --out {link}")).exits(0);
            assert!(world.path(link).is_symlink());
            assert!(world.read(target).contains("checksum"));
            assert_eq!(world.path(target).metadata().unwrap().mode() & 0o777, 0o600);
        }
        assert_eq!(
            world.read("before"),
            "old",
            "the old file was written in place"
        );
        world.sh("ln -s circle circle");
        world
            .lapse(&format!("{command} --out circle"))
            .exits(1)
            .says("cannot write circle");
    }
}

#[test]
fn another_users_link_in_a_shared_folder_is_not_followed() {
    if !is_root() {
        return skip("root");
    }
    let world = old_jobs(&["a"], "");
    world.write("precious", "mine");
    world.sh("mkdir -m 1777 shared; ln -s ../precious shared/out");
    lchown(world.path("shared/out"), Some(65_534), None).unwrap();
    world
        .lapse("plan --out shared/out")
        .exits(1)
        .says("permission denied");
    assert_eq!(world.read("precious"), "mine");
}

#[test]
fn a_device_or_an_open_descriptor_is_written_to_and_not_replaced() {
    let world = old_jobs(&["a"], "");
    world
        .lapse("snapshot --out /dev/stdout")
        .exits(0)
        .says("lapse-snapshot");

    let redirected = File::create(world.path("redirected")).unwrap();
    let inode = redirected.metadata().unwrap().ino();
    Output::of(
        world
            .command(["snapshot", "--quiet", "--out", "/dev/stdout"])
            .stdout(redirected),
    )
    .exits(0);
    assert_eq!(world.path("redirected").metadata().unwrap().ino(), inode);
    assert!(world.read("redirected").contains("lapse-snapshot"));
}

#[test]
fn metrics_can_go_to_a_pipe() {
    let world = old_jobs(&["a"], "");
    world
        .lapse("apply --yes --metrics /dev/stdout")
        .exits(0)
        .says("# TYPE lapse_");
}
