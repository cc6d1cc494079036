//! Whatever a mount needs, with no engine to ask.

use super::{GOES, IN_USE, in_namespace};
use crate::harness::{World, days_ago, has, is_root, skip};
use crate::paths::{old_files, old_jobs};

const DEPENDENCIES: &str = "[folders.r]\npaths = 'src/**/deps'\nretention = '7d'\n\
                            [files.r]\npaths = 'src/*/*.log'\nretention = '7d'";

fn projects() -> World {
    old_files(
        &["src/a/deps/x", "src/a/old.log", "src/b/deps/x", "view/x"],
        DEPENDENCIES,
    )
}

#[test]
fn a_mount_in_another_namespace_holds_its_source_and_its_mount_point() {
    let world = old_jobs(&["a b", "covered", "idle"], "");
    let Some(service) = in_namespace(&world, r#"mount --bind "jobs/a b/sub" jobs/covered/sub"#)
    else {
        return;
    };
    let plan = world.plan("", 0);
    plan.says("jobs/a b", IN_USE)
        .says("jobs/covered", IN_USE)
        .says("jobs/idle", GOES);
    let holder = format!("sub for process {}", service.0.id());
    world
        .lapse("why jobs/covered")
        .exits(0)
        .says("sub is the mount point")
        .says(&holder);
    drop(service);
    assert_eq!(world.plan("", 0).deletions().len(), 3);
}

#[test]
fn an_ordinary_user_sees_the_mounts_of_roots_processes() {
    let world = old_jobs(&["a", "idle"], "");
    let Some(_service) = in_namespace(&world, "mkdir view; mount --bind jobs/a/sub view") else {
        return;
    };
    world.as_ordinary_user();
    assert_eq!(world.plan("", 0).deletions(), ["jobs/idle"]);
}

#[test]
fn a_mount_holds_folders_below_it_but_no_single_file() {
    let world = projects();
    if world.mount(&["--bind", "src/a"], "view") {
        assert_eq!(
            world.plan("", 0).deletions(),
            ["src/a/old.log", "src/b/deps"]
        );
    }
}

#[test]
fn a_mount_of_the_fixed_folder_or_onto_itself_holds_nothing_below_it() {
    // The last is what flatpak does: the same path, in a root of its own.
    let mirrored = "mount --bind src/a view; mount -t tmpfs none src; mkdir src/a; mount --bind view src/a; umount view";
    for script in [
        "mount --bind src view",
        "mount --bind . view",
        "mount --bind src/a src/a",
        mirrored,
    ] {
        let world = projects();
        let Some(_service) = in_namespace(&world, script) else {
            return;
        };
        assert_eq!(world.plan("", 0).deletions().len(), 3, "{script}");
    }
}

#[test]
fn a_mount_onto_itself_still_holds_its_source() {
    let world = projects();
    if let Some(_service) = in_namespace(&world, "mount --bind src/a/deps src/a/deps") {
        world.plan("", 0).says("src/a/deps", IN_USE);
    }
}

#[test]
fn a_subvolumes_mount_holds_only_the_subvolume_and_btrfs_hides_no_use() {
    let world = World::new();
    if !has("mkfs.btrfs") {
        return;
    }
    world.sh("truncate -s 120M image; mkfs.btrfs -q image 2>&1");
    if !world.mount(&["-o", "loop", "image"], "src") {
        return;
    }
    world.sh("btrfs subvolume create src/a; btrfs subvolume create src/a/whole; mkdir -p src/a/deps src/b/deps src/c/deps; touch src/b/deps/x");
    world.age("src", 30);
    let device = world.sh("findmnt -no SOURCE src");
    assert!(world.mount(&["-o", "subvol=a", &device], "home"));
    assert!(world.mount(&["-o", "subvol=a/whole", &device], "whole"));
    assert!(world.mount(&["--bind", "src/b"], "view"));
    let Some(_watcher) = super::processes::watching(&world, "src/c/deps") else {
        return;
    };
    world.policy("[folders.r]\npaths = 'src/*/{deps,whole}'\nretention = '7d'");
    assert_eq!(world.plan("", 0).deletions(), ["src/a/deps"]);
}

#[test]
fn subvolumes_go_side_by_side_and_a_read_only_one_is_unknown() {
    let world = World::new();
    if !has("mkfs.btrfs") {
        return;
    }
    world.sh("truncate -s 120M image; mkfs.btrfs -q image 2>&1");
    if world.mount(&["-o", "loop", "image"], "d") {
        world.sh("for n in 1 2 3 4 5 6; do btrfs subvolume create d/$n; touch d/$n/x; done; btrfs subvolume snapshot -r d/1 d/frozen");
        world.policy("[folders.r]\npaths = 'd/*'\nretention = 'immediate'");
        world.apply(3).says("read-only");
        assert_eq!(world.left("d"), ["frozen"]);
    }
}

#[test]
fn an_overlay_holds_its_layers_however_they_were_written() {
    let layers = ["a:b", "linked", "relative", "upper", "work"];
    let world = old_jobs(&[&layers[..], &["idle"]].concat(), "");
    world.sh("ln -s jobs/linked link");
    let root = world.root.display();
    let options = format!(
        "lowerdir={root}/jobs/a\\:b:{root}/link:jobs/relative/sub,upperdir={root}/jobs/upper,workdir={root}/jobs/work"
    );
    if world.mount(&["-t", "overlay", "overlay", "-o", &options], "view") {
        world.policy("[folders.r]\npaths = 'jobs/*'\nretention = 'immediate'");
        assert_eq!(world.plan("", 0).deletions(), ["jobs/idle"]);
    }
}

#[test]
fn the_image_of_a_loop_mount_stays() {
    let world = World::new();
    world.sh("mkdir d; truncate -s 2M d/mounted d/idle; mkfs.ext2 -q d/mounted");
    if world.mount(&["-o", "loop,ro", "d/mounted"], "view") {
        world.policy("[files.r]\npaths = 'd/*'\nretention = 'immediate'");
        assert_eq!(world.plan("", 0).deletions(), ["d/idle"]);
    }
}

#[test]
fn a_mount_holds_nothing_if_the_plan_stops_every_process_in_its_namespace() {
    let world = old_jobs(&["a"], "");
    let Some(service) = in_namespace(&world, "mkdir view; mount --bind jobs/a/sub view") else {
        return;
    };
    let pid = service.0.id();
    let guest = world.process(&format!(
        "exec nsenter -m -t {pid} sh -c 'echo; exec sleep 600'"
    ));
    world.write(
        "s.json",
        format!(r#"{{"a": {{"pid": {pid}, "at": "{}"}}}}"#, days_ago(0)),
    );
    world.policy(
        "guard.local_pids = true\n[records.s]\nfiles = 's.json'\nselect = '{key}'\nsince = '{field.at}'\nretention = '7d'\n\
         owns = [{ process = '{field.pid}' }, { folder = '{id}', within = 'jobs' }]",
    );
    world
        .lapse("destroy s a --yes")
        .exits(3)
        .says(&format!("process {}", guest.0.id()));
    drop(guest);
    world.lapse("destroy s a --yes").exits(0);
    assert!(world.left("jobs").is_empty());
}

#[test]
fn a_mount_of_lapses_own_container_holds_only_its_source() {
    if !is_root() {
        return skip("root");
    }
    let world = projects();
    // An engine mounts `/etc/hosts` from a folder that is named after the container.
    let hosts = format!("{}/hosts", "a".repeat(64));
    world.write(&hosts, "");
    let script = format!(
        "mount --bind {hosts} /etc/hosts; mount --bind src/a view; mount --bind src/b/deps /mnt; exec \"$@\""
    );
    let mut lapse = world.command_under(
        &["unshare", "--mount", "sh", "-ec", &script, "-"],
        ["apply", "--yes"],
    );
    crate::harness::Output::of(&mut lapse).exits(0);
    assert!(world.left("src/a").is_empty());
    assert_eq!(world.left("src/b"), ["deps"]);
}
