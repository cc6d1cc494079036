//! Protections, overlapping rules and mounts.

use super::{old_files, old_jobs};
use crate::harness::World;

#[test]
fn a_keep_marker_holds_the_folders_above_it_and_all_below_its_folder() {
    let world = old_jobs(
        &["marked", "plain"],
        "[files.r]\npaths = 'd/**/*.log'\nretention = '7d'",
    );
    for path in [
        "jobs/marked/sub/.lapse-keep",
        "d/kept/.lapse-keep",
        "d/kept/deep/a.log",
        "d/b.log",
    ] {
        world.write(path, "");
    }
    world.age("", 30);
    let plan = world.plan("", 0);
    plan.says("jobs/marked", "keep protected")
        .says("d/kept/deep/a.log", "keep protected");
    assert_eq!(plan.deletions(), ["d/b.log", "jobs/plain"]);
    world.write(".lapse-keep", "");
    assert!(world.plan("", 0).deletions().is_empty());
}

#[test]
fn protect_and_off_keep_upwards_and_downwards() {
    for (path, kind) in [
        ("jobs/a/sub/data", "files"),
        ("jobs/a/sub", "folders"),
        ("jobs/a", "folders"),
        ("job[s]/a", "folders"),
    ] {
        for keeper in [
            format!("[guard]\nprotect = '{path}'"),
            format!("[{kind}.off]\npaths = '{path}'\nretention = 'off'"),
        ] {
            let world = old_jobs(
                &["a", "b"],
                &format!("[files.data]\npaths = 'jobs/**/data'\nretention = '7d'\n{keeper}"),
            );
            world.apply(0);
            assert!(world.path("jobs/a/sub/data").exists(), "{keeper}");
            assert_eq!(world.left("jobs"), ["a"], "{keeper}");
        }
    }
}

#[test]
fn where_rules_overlap_keeping_wins_with_a_warning() {
    let world = old_jobs(
        &["a", "b"],
        "[folders.longer]\npaths = 'jobs/a'\nretention = '1y'",
    );
    let plan = world.plan("", 0);
    assert_eq!(plan.deletions(), ["jobs/b"]);
    assert_eq!(
        plan.get("jobs/a")["rules"].to_string(),
        r#"["folders.jobs","folders.longer"]"#
    );
    assert!(
        plan.json["warnings"].to_string().contains("folders.jobs"),
        "{:#}",
        plan.json
    );
}

#[test]
fn a_file_that_another_rule_keeps_holds_its_folder() {
    let world = old_jobs(
        &["a", "b"],
        "[files.audit]\npaths = 'jobs/a/**/data'\nretention = '1y'",
    );
    let plan = world.plan("", 0);
    assert_eq!(plan.deletions(), ["jobs/b"]);
    assert_eq!(
        plan.get("jobs/a")["held_by"][0],
        plan.get("jobs/a/sub/data")["name"]
    );
}

#[test]
fn home_the_policy_the_state_and_lost_and_found_are_protected() {
    let policy = "[folders.all]\npaths = ['../*', 'd/*']\nretention = 'immediate'\n[files.all]\npaths = ['*', '../state/**/*']\nretention = 'immediate'";
    let world = old_files(&["d/lost+found/a", "d/junk/a"], policy);
    world.apply(0);
    assert_eq!(
        [world.left(""), world.left("d")],
        [&["d", "lapse.toml"][..], &["lost+found"]]
    );
    let plan = world.plan("", 0);
    assert!(plan.deletions().is_empty());
    for name in ["home", "state", "w"] {
        plan.says(world.top.join(name).to_str().unwrap(), "keep protected");
    }
}

#[test]
fn a_mount_point_holds_its_folder_and_is_never_crossed() {
    let world = old_jobs(
        &["bind", "tmpfs", "plain"],
        "[files.r]\npaths = 'd/**/*.log'\nretention = 'immediate'",
    );
    world.file("outside/a.log", 30);
    let bind = ["--bind", "outside"];
    let mounts = [
        (&bind[..], "jobs/bind/sub/m"),
        (&bind, "jobs/itself"),
        (&bind, "d/m"),
        (&["-t", "tmpfs", "none"], "jobs/tmpfs/m"),
    ];
    if !mounts
        .iter()
        .all(|(args, target)| world.mount(args, target))
    {
        return;
    }
    world.age("", 30);
    let plan = world.document("apply --yes", 0);
    plan.says("jobs/bind", "keep in-use")
        .says("jobs/tmpfs", "keep in-use")
        .says("jobs/itself", "keep in-use");
    assert_eq!(plan.deletions(), ["jobs/plain"]);
    assert_eq!(world.left("outside"), ["a.log"]);
}

#[test]
fn a_fixed_folder_may_be_a_mount() {
    let world = World::new();
    if world.mount(&["-t", "tmpfs", "none"], "jobs") {
        world.folder("jobs/a", 30);
        world.policy(super::JOBS);
        world.apply(0);
        assert!(world.left("jobs").is_empty());
    }
}
