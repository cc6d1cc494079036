//! The conditions of `keep_if` that read files, processes and values.

use std::fs::{self, File};
use std::process::Command;

use rustix::fs::{FlockOperation, fcntl_lock};

use super::{FAILED, GOES, LIVE, expect, keep_if};
use crate::harness::{Output, Plan, World, skip, wait_for};
use crate::paths::old_jobs;

const LOCAL_PIDS: &str = "[guard]\nlocal_pids = true";
/// Above every pid that Linux hands out.
const DEAD: &str = "4194305";

#[test]
fn a_path_keeps_while_it_exists_and_is_unknown_without_its_fixed_folder() {
    let world = old_jobs(&["a", "b", "*"], "");
    keep_if(&world, "{ path = 'share/{job}*' }", "");
    expect(&world, &[("a", "unknown unreadable")]);
    world.write("share/a.pin", "");
    expect(&world, &[("a", LIVE), ("b", GOES), ("*", GOES)]);
}

#[test]
fn a_marker_inside_the_folder_keeps_it() {
    let world = old_jobs(&["a", "b"], "");
    world.write("jobs/a/.running", "");
    world.age("jobs", 30);
    keep_if(&world, "{ path = '{path}/*running' }", "");
    expect(&world, &[("a", LIVE), ("b", GOES)]);
}

#[test]
fn a_path_that_this_plan_deletes_goes_first_and_keeps_if_it_stays() {
    let world = old_jobs(&["a", "b"], "");
    world.file("pins/a", 30);
    world.file("pins/b", 30);
    let pins = "[files.pins]\npaths = 'pins/*'\nretention = '7d'\nbefore_delete = ['test', '{name}', '=', 'a']";
    keep_if(&world, "{ path = 'pins/{job}' }", pins);
    assert!(world.plan("--only jobs", 0).deletions().is_empty());
    let plan = world.document("apply --yes", 3);
    assert!(plan.get("pins/a")["step"].as_u64() < plan.get("jobs/a")["step"].as_u64());
    assert_eq!(plan.get("jobs/b")["outcome"], "skipped");
    assert_eq!([world.left("jobs"), world.left("pins")], [["b"], ["b"]]);
}

#[test]
fn a_link_keeps_what_it_points_at_or_into() {
    let world = old_jobs(&["a", "ab", "c"], "");
    keep_if(&world, "{ linked_from = 'current*' }", "");
    expect(&world, &[("a", "unknown empty-reading")]);
    world.sh("ln -s jobs/ab current; ln -s jobs/c/sub hop; ln -s \"$PWD/hop\" current-2");
    expect(&world, &[("a", GOES), ("ab", LIVE), ("c", LIVE)]);
}

#[test]
fn a_link_keeps_every_folder_on_its_way() {
    let world = old_jobs(&["first", "last", "other"], "");
    world.sh("ln -s ../last jobs/first/next; ln -s jobs/first/next current");
    world.age("jobs", 30);
    keep_if(&world, "{ linked_from = 'current' }", "");
    expect(&world, &[("first", LIVE), ("last", LIVE), ("other", GOES)]);
}

#[test]
fn a_pid_keeps_while_it_lives_and_a_zombie_does_not() {
    let world = World::new();
    let (live, zombie) = (world.process("echo; exec sleep 600"), world.process("echo"));
    let [live_pid, zombie_pid] = [&live, &zombie].map(|process| process.0.id().to_string());
    wait_for("a zombie", || {
        fs::read_to_string(format!("/proc/{zombie_pid}/stat"))
            .unwrap()
            .contains(") Z")
    });
    let invalid = "unknown invalid";
    let cases = [
        (&*live_pid, LIVE),
        (&zombie_pid, GOES),
        (DEAD, GOES),
        ("0", invalid),
        ("-1", invalid),
        ("x", invalid),
    ];
    for (pid, _) in cases {
        world.folder(&format!("jobs/{pid}"), 30);
        world.write(format!("run/{pid}.pid"), format!(" {pid}\r\n"));
    }
    for condition in ["{ pid = '{job}' }", "{ pid_file = 'run/{job}.pid' }"] {
        keep_if(&world, condition, LOCAL_PIDS);
        expect(&world, &cases);
    }
}

#[test]
fn no_pid_file_is_no_and_an_empty_one_is_unknown() {
    let world = old_jobs(&["none", "empty"], "");
    world.write("run/empty", "");
    keep_if(&world, "{ pid_file = 'run/{job}' }", "");
    expect(&world, &[("none", GOES), ("empty", "unknown invalid")]);
}

#[test]
fn a_pid_file_that_is_a_pipe_does_not_hang() {
    let world = old_jobs(&["a"], "");
    world.sh("mkfifo pipe");
    for (condition, list) in [
        ("{ pid_file = 'pipe' }", ""),
        (
            "{ listed_in = 'l', key = '{job}' }",
            "[lists.l]\nfiles = 'pipe'",
        ),
    ] {
        keep_if(&world, condition, list);
        assert_eq!(world.plan("", 3).get("jobs/a")["action"], "unknown");
    }
}

/// Plans in a pid namespace of its own, if this machine allows one.
fn plan_unshared(world: &World, code: i32) -> Option<Plan> {
    let unshare = ["unshare", "--pid", "--fork", "--mount-proc"];
    if !Command::new(unshare[0])
        .args(&unshare[1..])
        .arg("true")
        .output()
        .is_ok_and(|output| output.status.success())
    {
        skip("the right to make a pid namespace");
        return None;
    }
    let mut command = world.command_under(&unshare, ["plan", "--format", "json"]);
    Some(Plan {
        json: Output::of(&mut command).exits(code).json(),
        root: world.root.clone(),
    })
}

#[test]
#[cfg_attr(feature = "portable", ignore = "it needs pid namespaces")]
fn in_a_pid_namespace_a_missing_process_is_unknown_unless_pids_are_local() {
    let world = old_jobs(&[DEAD], "");
    for (guard, code, decision) in [("", 3, FAILED), (LOCAL_PIDS, 0, GOES)] {
        keep_if(&world, "{ pid = '{job}' }", guard);
        let Some(plan) = plan_unshared(&world, code) else {
            return;
        };
        plan.says(&format!("jobs/{DEAD}"), decision);
    }
}

#[test]
fn a_lock_of_either_kind_keeps_even_from_another_pid_namespace() {
    let world = old_jobs(&["flock", "shared", "fcntl", "free", "none"], "");
    let open = |job| {
        File::options()
            .append(true)
            .open(world.write(format!("locks/{job}"), ""))
            .unwrap()
    };
    let [flock, shared, fcntl, _free] = ["flock", "shared", "fcntl", "free"].map(open);
    flock.lock().unwrap();
    shared.lock_shared().unwrap();
    fcntl_lock(&fcntl, FlockOperation::LockExclusive).unwrap();
    keep_if(&world, "{ lock = 'locks/{job}' }", "");
    expect(
        &world,
        &[
            ("flock", LIVE),
            ("shared", LIVE),
            ("fcntl", LIVE),
            ("free", GOES),
            ("none", GOES),
        ],
    );
    assert!(!world.path("locks/none").exists());
    if let Some(plan) = plan_unshared(&world, 0) {
        assert_eq!(plan.deletions(), ["jobs/free", "jobs/none"]);
    }
}

#[test]
fn a_value_is_compared_as_text_and_not_swaps_the_answer() {
    let world = old_jobs(&["a", "ab"], "");
    keep_if(&world, "{ value = '{job}', is = ['a', 'a*'] }", "");
    expect(&world, &[("a", LIVE), ("ab", GOES)]);
    keep_if(&world, "{ value = '{job}', is = 'a', not = true }", "");
    expect(&world, &[("a", GOES), ("ab", LIVE)]);
    keep_if(&world, "{ value = ' {job}', is = 'a ' }", "");
    expect(&world, &[("a", LIVE), ("ab", GOES)]);
}

#[test]
fn one_yes_beats_an_unknown_and_one_unknown_beats_a_no() {
    let world = old_jobs(&["yes", "no"], "");
    keep_if(
        &world,
        "{ path = 'share/x' }, { command = ['test', '{job}', '=', 'yes'] }",
        "",
    );
    expect(&world, &[("yes", LIVE), ("no", "unknown unreadable")]);
}

#[test]
fn an_immediate_rule_whose_conditions_all_say_no_gives_gone() {
    let world = old_jobs(&["a"], "");
    world.policy("[folders.r]\npaths = 'jobs/*'\nretention = 'immediate'\nkeep_if = [{ command = ['false'] }]");
    expect(&world, &[("a", "delete gone")]);
}

#[test]
fn a_wildcard_in_a_path_does_not_match_the_resource_itself() {
    let world = World::new();
    for (name, days) in [
        ("1F", 20),
        ("1F_2I", 19),
        ("4F", 10),
        ("4F_5I", 9),
        ("4F_6I", 2),
    ] {
        world.folder(&format!("b/{name}"), days);
    }
    world.policy(
        "[folders.b]\npaths = 'b/{full}F*'\nretention = '7d'\nkeep_if = [{ path = 'b/{full}F_*' }]",
    );
    world.apply(0);
    assert_eq!(world.left("b"), ["4F", "4F_5I", "4F_6I"]);
}
