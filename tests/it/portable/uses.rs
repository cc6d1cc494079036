//! Uses whose names `lsof` and `ps` do not give plainly, and what this back end cannot do.

use crate::harness::{World, has};
use crate::paths::{old_files, old_jobs};

#[test]
fn a_folder_is_held_whatever_is_in_its_name() {
    let names = ["a b", "café", "line\nbreak", "back\\n", "^A\u{1}"];
    let world = old_jobs(&[&names[..], &["idle"]].concat(), "");
    let _shells =
        names.map(|name| world.process(&format!("cd 'jobs/{name}/sub'; echo; exec sleep 600")));
    assert_eq!(world.plan("", 0).deletions(), ["jobs/idle"]);
}

#[test]
fn a_script_is_found_although_ps_does_not_say_where_its_name_ends() {
    if !has("python3") {
        return;
    }
    let world = old_jobs(&["My Café 2", "My"], "");
    world.write(
        "jobs/My Café 2/a b.py",
        "import time\nprint(flush=True)\ntime.sleep(600)",
    );
    world.age("jobs", 30);
    let _server =
        world.process("w=$PWD; cd /; exec python3 \"$w/jobs/My Café 2/a b.py\" more words");
    assert_eq!(world.plan("", 0).deletions(), ["jobs/My"]);
}

#[test]
fn a_lock_and_a_relative_socket_hold_what_is_around_them() {
    if !has("python3") {
        return;
    }
    let policy = "[files.f]\npaths = 'd/*/x'\nretention = '7d'\n[folders.j]\npaths = 'jobs/*'\nretention = '7d'";
    let world = old_files(
        &["d/locked/x", "d/open/x", "jobs/served/x", "jobs/idle/x"],
        policy,
    );
    let code = "import fcntl, os, socket, time; os.open('d/open', 0); \
                fcntl.flock(os.open('d/locked', 0), fcntl.LOCK_SH); \
                s = socket.socket(socket.AF_UNIX); s.bind('jobs/served/s'); s.listen(); \
                print(flush=True); time.sleep(600)";
    let _server = world.process(&format!("exec python3 -c \"{code}\""));
    world.age("jobs", 30);
    assert_eq!(world.plan("", 0).deletions(), ["d/open/x", "jobs/idle"]);
}

#[test]
fn a_log_that_needs_trimming_is_unknown_and_whole() {
    let world = World::new();
    let lines = "a line of the log\n".repeat(20_000);
    world.write("logs/app.log", &lines);
    world.policy("[logs.l]\npaths = 'logs/*.log'\ntrim_to = '100kB'");
    world.apply(3).says("trim_to needs Linux");
    assert_eq!(world.read("logs/app.log"), lines);
}
