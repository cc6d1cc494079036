//! The holds that a process has with no configuration.

use super::{GOES, expect};
use crate::harness::{World, is_root, skip, wait_for};
use crate::paths::old_jobs;

const IN_USE: &str = "keep in-use";

#[test]
fn an_open_mapped_or_working_path_is_held_until_its_process_ends() {
    let world = old_jobs(&["open", "mapped", "working", "idle"], "");
    world.sh("cp \"$(command -v sleep)\" jobs/mapped/sleep");
    world.age("jobs", 30);
    let scripts = [
        "exec 3<jobs/open/sub/data; echo; exec sleep 600",
        "cd jobs/working/sub; echo; exec sleep 600",
        "echo; exec jobs/mapped/sleep 600",
    ];
    let processes = scripts.map(|script| world.process(script));
    let program = format!("/proc/{}/exe", processes[2].0.id());
    wait_for("the program to start", || {
        std::fs::read_link(&program)
            .unwrap()
            .starts_with(&world.root)
    });
    expect(
        &world,
        &[
            ("open", IN_USE),
            ("mapped", IN_USE),
            ("working", IN_USE),
            ("idle", GOES),
        ],
    );
    world
        .lapse("why jobs/open")
        .exits(0)
        .says(&format!("process {}", processes[0].0.id()));
    drop(processes);
    world.apply(0);
    assert!(world.left("jobs").is_empty());
}

#[test]
fn an_open_file_is_known_by_its_inode() {
    let world = World::new();
    world.file("d/app.log", 30);
    world.file("d/idle.log", 30);
    world.sh("ln d/app.log elsewhere");
    world.policy("[logs.r]\npaths = 'd/*'\nretention = '7d'");
    let _reader = world.process("exec 3<elsewhere; rm elsewhere; echo; exec sleep 600");
    world
        .plan("", 0)
        .says("d/app.log", IN_USE)
        .says("d/idle.log", GOES);
}

#[test]
fn a_socket_that_is_listened_on_holds_its_folder() {
    let world = old_jobs(&["listening", "stale"], "");
    let bind = |job| {
        std::os::unix::net::UnixListener::bind(world.path(format!("jobs/{job}/socket"))).unwrap()
    };
    let _listener = bind("listening");
    drop(bind("stale"));
    world.age("jobs", 30);
    expect(&world, &[("listening", IN_USE), ("stale", GOES)]);
}

#[test]
fn a_working_folder_keeps_matched_folders_below_it_only_inside_the_fixed_folder() {
    let world = World::new();
    for project in ["served", "idle"] {
        world.folder(&format!("src/{project}/node_modules"), 30);
    }
    world.file("src/served/old.log", 30);
    world.policy(
        "[folders.r]\npaths = 'src/**/node_modules'\nretention = '7d'\n[files.r]\npaths = 'src/*/*.log'\nretention = '7d'",
    );
    let _processes = ["src/served", "src", "."]
        .map(|folder| world.process(&format!("cd {folder}; echo; exec sleep 600")));
    let plan = world.plan("", 0);
    plan.says("src/served/node_modules", IN_USE);
    assert_eq!(
        plan.deletions(),
        ["src/idle/node_modules", "src/served/old.log"]
    );
}

#[test]
fn what_belongs_to_an_ordinary_user_alone_goes_with_no_warning() {
    if !is_root() {
        return skip("root");
    }
    let world = old_jobs(&["a", "b"], "");
    world.as_ordinary_user();
    let plan = world.plan("", 0);
    assert_eq!(plan.deletions().len(), 2);
    assert_eq!(
        plan.json["warnings"].as_array().unwrap().len(),
        0,
        "{:#}",
        plan.json
    );
}

#[test]
fn a_process_in_another_mount_namespace_holds_what_it_uses() {
    let world = old_jobs(&["used", "idle"], "");
    if !world.mount(&["-t", "tmpfs", "none"], "view") {
        return;
    }
    let script = "mount --bind jobs/used/sub view && cd view && echo && exec sleep 600";
    let _process = world.process(&format!("exec unshare --mount sh -c '{script}'"));
    expect(&world, &[("used", IN_USE), ("idle", GOES)]);
}

#[test]
#[cfg_attr(
    feature = "portable",
    ignore = "Linux's lsof cuts a socket's name at a space"
)]
fn a_socket_that_was_bound_by_a_relative_path_holds_its_folder() {
    if !crate::harness::has("python3") {
        return;
    }
    let world = old_jobs(&["a b", "idle"], "");
    let listen = "import socket, time; s = socket.socket(socket.AF_UNIX); s.bind('jobs/a b/s'); s.listen(); print(flush=True); time.sleep(600)";
    let _server = world.process(&format!("exec python3 -c \"{listen}\""));
    world.age("jobs", 30);
    expect(&world, &[("a b", IN_USE), ("idle", GOES)]);
}
