//! What commands have in common: their output files, the debug log, and starting under a limit on threads.

use std::fs::File;
use std::os::unix::fs::{MetadataExt, lchown};
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::harness::{Output, World, has, is_root, skip};

const WRITERS: [&str; 4] = ["plan --out", "snapshot --out", "apply --yes --metrics", "watch --yes --metrics"];

/// One folder that is due.
fn world() -> World {
    let world = World::new();
    world.folder("d/a", 9);
    world.policy("[folders.d]\npaths = 'd/{job}'\nretention = '5d'");
    world
}

#[test]
fn a_file_written_through_a_link_is_replaced_whole_and_private() {
    for command in ["plan", "snapshot"] {
        let world = world();
        world.write("store/old", "old");
        world.sh("ln store/old before; ln -s store/old link; ln -s store/hop dangling; ln -s new store/hop");
        for (link, target) in [("link", "store/old"), ("dangling", "store/new")] {
            world.lapse(&format!("{command} --out {link}")).exits(0);
            assert!(world.path(link).is_symlink());
            assert!(world.read(target).contains("checksum"));
            assert_eq!(world.path(target).metadata().unwrap().mode() & 0o777, 0o600);
        }
        assert_eq!(world.read("before"), "old", "the old file was written in place");
        world.sh("ln -s circle circle");
        world.lapse(&format!("{command} --out circle")).exits(1).says("cannot write circle");
    }
}

#[test]
fn another_users_link_in_a_shared_folder_is_not_followed() {
    if !is_root() {
        return skip("root");
    }
    let world = world();
    world.write("precious", "mine");
    world.sh("mkdir -m 1777 shared; ln -s ../precious shared/out");
    lchown(world.path("shared/out"), Some(65_534), None).unwrap();
    world.lapse("plan --out shared/out").exits(1).says("permission denied");
    assert_eq!(world.read("precious"), "mine");
}

#[test]
fn a_device_or_an_open_descriptor_is_written_to_and_not_replaced() {
    let world = world();
    world.lapse("snapshot --out /dev/stdout").exits(0).says("lapse-snapshot");

    let redirected = File::create(world.path("redirected")).unwrap();
    let inode = redirected.metadata().unwrap().ino();
    Output::of(world.command(["snapshot", "--quiet", "--out", "/dev/stdout"]).stdout(redirected)).exits(0);
    assert_eq!(world.path("redirected").metadata().unwrap().ino(), inode);
    assert!(world.read("redirected").contains("lapse-snapshot"));
}

#[test]
fn no_output_file_becomes_part_of_a_policy_folder() {
    let world = world();
    world.sh("mkdir rules; mv lapse.toml rules; ln -s rules alias; ln -s rules/new.toml link");
    world.sh("touch shared; ln -s ../shared rules/shared.toml; ln -s rules/lapse.toml existing");
    for command in WRITERS {
        for path in ["rules/new.toml", "alias/NEW.TOML", "link"] {
            world.lapse(&format!("{command} {path} --policy rules")).exits(1).says("add a file to the policy folder");
        }
        for path in ["shared", "existing"] {
            world.lapse(&format!("{command} {path} --policy rules")).exits(1).says("overwrite a policy");
        }
    }
    assert_eq!(world.left("rules"), ["lapse.toml", "shared.toml"]);
    world.lapse("plan --out rules/saved.json --policy rules/lapse.toml").exits(0);
}

#[test]
fn the_debug_log_goes_to_stderr_and_only_when_asked_for() {
    let world = world();
    assert!(!world.lapse("plan").exits(0).stderr.contains("DEBUG"));

    world.env("LAPSE_LOG", "debug");
    let output = world.lapse("plan --format json").exits(0);
    assert!(output.stderr.contains("loaded the policy"), "{}", output.stderr);
    assert_eq!(output.json()["summary"]["delete"], 1);

    for bad in ["verbose", "lapse=loud"] {
        world.env("LAPSE_LOG", bad);
        world.lapse("plan").exits(0).says(&format!("warning: LAPSE_LOG={bad} is ignored"));
    }
}

#[test]
fn a_limit_on_threads_does_not_stop_a_plan() {
    // The limit counts all of a user's processes and does not bind root, so lapse runs as a user who has none.
    const UNUSED_UID: u32 = 61_873;
    if !is_root() {
        return skip("root");
    }
    if !has("prlimit") {
        return;
    }
    let world = world();
    world.sh(&format!("cp '{}' ../lapse; chown -R {UNUSED_UID} ..", env!("CARGO_BIN_EXE_lapse")));
    for limit in [1, 2, 4] {
        for (args, words) in [("plan", "1 to delete"), ("status --light", "folders.d"), ("init --policy d/x", "Wrote")]
        {
            let mut command = Command::new("prlimit");
            command.arg(format!("--nproc={limit}")).arg(world.top.join("lapse")).args(args.split(' '));
            command.current_dir(&world.root).uid(UNUSED_UID).gid(UNUSED_UID).env_clear();
            command.env("LAPSE_STATE", world.top.join("state")).env("RAYON_NUM_THREADS", "8");
            command.env("DOCKER_HOST", "unix:///nonexistent/docker.sock");
            Output::of(&mut command).exits(0).says(words);
        }
        world.sh("rm d/x");
    }
}
