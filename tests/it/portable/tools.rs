//! `lsof`, `ps` and `mount` may fail in any way, and nothing is deleted for it.

use std::os::unix::fs::PermissionsExt;

use crate::harness::World;
use crate::paths::old_jobs;

fn replace(world: &World, program: &str, script: &str) {
    let path = world.write(format!("bin/{program}"), format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    let folders = format!(
        "{}:{}",
        world.path("bin").display(),
        std::env::var("PATH").unwrap()
    );
    world.env("PATH", folders.as_str());
}

#[test]
fn a_tool_that_fails_or_prints_something_else_makes_every_path_unknown() {
    for (program, script, words) in [
        (
            "lsof",
            "echo 'no way' >&2; exit 1",
            "`lsof` exited 1: no way",
        ),
        ("lsof", "exit 0", "does not list lapse itself"),
        ("lsof", "echo COMMAND PID USER", "cannot read"),
        ("lsof", "kill -KILL $$", "killed by signal 9"),
        ("ps", "exit 0", "does not list lapse itself"),
        ("ps", "echo 1 0 S yesterday init", "cannot read"),
        ("mount", "exit 2", "`mount` exited 2"),
    ] {
        let world = old_jobs(&["a"], "");
        replace(&world, program, script);
        world.apply(3).says("1 unknown").says(words);
        assert_eq!(world.left("jobs"), ["a"]);
    }
}

#[test]
fn a_folder_is_put_back_if_lsof_fails_at_the_last_look() {
    let world = old_jobs(&["a"], "");
    let real = world.sh("PATH=$PATH:/usr/sbin; command -v lsof");
    let aside = world.path("jobs/.lapse-aside-").display().to_string();
    let script = format!("ls -d {aside}* >/dev/null 2>&1 && exit 1; exec {real} \"$@\"");
    replace(&world, "lsof", &script);
    world.apply(3).says("`lsof` exited 1");
    assert_eq!(world.left("jobs"), ["a"]);
}

#[test]
fn a_pid_is_unknown_and_not_dead_while_ps_fails() {
    let world = World::new();
    let pid = std::process::id();
    world.write(
        "store.json",
        format!(r#"{{"s": {{"a": {{"pid": {pid}}}}}}}"#),
    );
    world.policy(
        "[records.r]\nfiles = 'store.json'\nselect = 's.*'\nid = 'a'\nretention = 'immediate'\n\
         keep_if = [{ pid = '{field.pid}' }]",
    );
    world.plan("", 0).says("a", "keep live");
    replace(&world, "ps", "exit 1");
    assert_eq!(world.plan("", 3).get("a")["action"], "unknown");
}

#[test]
fn the_tools_are_found_with_no_path() {
    let world = old_jobs(&["a"], "");
    world.env("PATH", None);
    assert_eq!(world.plan("", 0).deletions(), ["jobs/a"]);
}
