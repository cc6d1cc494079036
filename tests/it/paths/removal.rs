//! Removing awkward trees.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags, mkdirat, open, openat};

use super::{JOBS, old_files, old_jobs};
use crate::harness::{Output, World, is_root, skip};

/// Makes folders `levels` deep, by descriptor, since their path is longer than the kernel takes.
fn nest(top: &Path, levels: usize) {
    let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
    let mut folder = open(top, flags, Mode::empty()).unwrap();
    for _ in 0..levels {
        mkdirat(&folder, "deep", Mode::RWXU).unwrap();
        folder = openat(&folder, "deep", flags, Mode::empty()).unwrap();
    }
    openat(
        &folder,
        "end.log",
        OFlags::CREATE | OFlags::CLOEXEC,
        Mode::RUSR,
    )
    .unwrap();
}

/// `apply --yes` with few descriptors.
fn apply_tightly(world: &World) {
    world.sh(&format!(
        "ulimit -n 128; '{}' apply --yes >&2",
        env!("CARGO_BIN_EXE_lapse")
    ));
}

#[test]
fn a_tree_thousands_of_levels_deep_goes() {
    let world = old_jobs(&["a"], "");
    nest(&world.path("jobs/a"), 3000);
    world.policy(&JOBS.replace("7d", "immediate"));
    apply_tightly(&world);
    assert!(world.left("jobs").is_empty());
}

#[test]
fn a_file_past_the_longest_path_is_found_and_removed() {
    let world = old_files(
        &["d/kept"],
        "[files.r]\npaths = 'd/**/*.log'\nretention = 'immediate'",
    );
    nest(&world.path("d"), 1000);
    apply_tightly(&world);
    assert_eq!(world.sh("find d -type f"), "d/kept");
}

#[test]
fn a_name_may_hold_any_bytes() {
    let world = World::new();
    let names = [
        &b"\xff\xfe"[..],
        b"a\nb",
        b"-rf",
        b"\x1b[2J",
        b" ",
        b"*",
        b"a\\b",
        b"{job}",
        &[b'x'; 255],
    ];
    for name in names.map(|name| Path::new(OsStr::from_bytes(name))) {
        world.write(Path::new("jobs").join(name).join(name), "x");
        world.write(Path::new("d").join(name), "x");
    }

    world.age("", 30);
    // It differs from an old one only in bytes that are not UTF-8.
    let young = world.write(OsStr::from_bytes(b"d/\xff\xfd"), "x");
    world.policy(&format!("{JOBS}[files.r]\npaths = 'd/*'\nretention = '7d'"));
    assert_eq!(world.plan("", 0).deletions().len(), 2 * names.len());
    let Output { stdout, .. } = world.apply(0);
    assert!(
        !stdout.contains('\x1b') && !stdout.contains("a\nb"),
        "{stdout}"
    );
    assert!(world.left("jobs").is_empty() && world.left("d").len() == 1 && young.exists());
}

#[test]
fn read_only_folders_go_and_a_hard_link_keeps_its_mode() {
    let world = old_jobs(&["a"], "");
    world.sh("ln jobs/a/sub/data link; chmod -R a-w jobs/a");
    world.age("jobs", 30);
    world.as_ordinary_user();
    let mode = || world.sh("stat -c %a link");
    let before = mode();
    world.apply(0);
    assert!(world.left("jobs").is_empty());
    assert_eq!(mode(), before);
}

#[test]
fn a_folder_that_cannot_be_read_is_unknown_and_the_rest_goes() {
    let world = old_jobs(&["closed", "plain"], "");
    world.as_ordinary_user();
    world.sh("chmod 0 jobs/closed/sub");
    world.plan("", 3).says("jobs/closed", "unknown unreadable");
    world.apply(3).says("permission denied");
    assert_eq!(world.left("jobs"), ["closed"]);
    world.sh("chmod 0 jobs");
    assert_eq!(world.plan("", 3).resources()[0]["kind"], "source");
}

#[test]
fn a_folder_that_cannot_be_emptied_stays_whole() {
    if !is_root() {
        return skip("root");
    }
    let world = old_jobs(&["foreign", "sticky"], "");
    world.as_ordinary_user();
    world.sh("chown -R 0 jobs/*/sub; chmod 1777 jobs/sticky/sub");
    world
        .document("apply --yes", 3)
        .says("jobs/foreign", "unknown unreadable")
        .says("jobs/sticky", "unknown unreadable");
    assert!(
        world.path("jobs/foreign/sub/data").exists() && world.path("jobs/sticky/sub/data").exists()
    );
}

#[test]
fn a_folder_whose_parent_is_read_only_stays_whole() {
    let world = old_jobs(&["a"], "");
    world.as_ordinary_user();
    world.sh("chmod 555 jobs");
    world.apply(3).says("permission denied");
    assert!(world.path("jobs/a/sub/data").exists());
}

#[test]
fn a_folder_of_a_lower_overlay_layer_is_removed_in_place() {
    let world = World::new();
    if !world.mount(&["-t", "tmpfs", "none"], "layers") {
        return;
    }
    world.folder("layers/lower/old", 30);
    nest(&world.folder("layers/lower/deep", 30), 40);
    world.age("layers", 30);
    world.folder("layers/lower/young", 1);
    world.sh("mkdir layers/upper layers/work");
    let options =
        "lowerdir=layers/lower,upperdir=layers/upper,workdir=layers/work,redirect_dir=off";
    if world.mount(&["-t", "overlay", "none", "-o", options], "jobs") {
        world.policy(JOBS);
        world.apply(0);
        assert_eq!(world.left("jobs"), ["young"]);
    }
}

#[test]
fn prune_empty_takes_only_the_folders_that_this_plan_empties() {
    let policy = "[files.r]\npaths = 'd/**/*.log'\nretention = '7d'\nprune_empty = true";
    let world = old_files(
        &["d/a/b/1.log", "d/mixed/x/2.log", "d/mixed/.hidden"],
        policy,
    );
    world.sh("mkdir d/empty");
    world
        .document("apply --yes", 0)
        .says("d/a/b", "delete emptied")
        .says("d/a", "delete emptied");
    assert_eq!(
        [world.left("d"), world.left("d/mixed")],
        [&["empty", "mixed"][..], &[".hidden"]]
    );

    let world = old_files(&["d/a/1.log"], policy);
    world.apply(0);
    assert!(world.left("d").is_empty());
}

#[test]
fn cleaning_does_not_make_the_parent_young() {
    let world = old_jobs(
        &["a", "b", "c"],
        "[files.r]\npaths = 'd/*'\nretention = 'immediate'",
    );
    world.file("d/1", 30);
    world.age("d", 30);
    let mtimes = || {
        ["jobs", "d"].map(|folder| {
            fs::metadata(world.path(folder))
                .unwrap()
                .modified()
                .unwrap()
        })
    };
    let before = mtimes();
    assert_eq!(world.document("apply --yes", 0).deletions().len(), 4);
    assert_eq!(mtimes(), before);
    assert!(world.plan("", 0).deletions().is_empty());
}
