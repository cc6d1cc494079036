//! A mount whose server has stopped. bindfs stands in for NFS and sshfs.

use std::process::Stdio;
use std::time::Duration;

use rustix::process::Signal;

use super::python;
use crate::apply::{Background, GATE};
use crate::harness::{Running, World, has, is_root, skip, wait_for};
use crate::paths::{JOBS, old_jobs};

const QUICKLY: &str = "guard.mount_timeout = '2s'\n";
const ON_SHARE: &str = "[folders.shared]\npaths = 'share/*'\nretention = '7d'\n";

/// Shows one folder at another, until it is dropped.
struct Share<'w> {
    world: &'w World,
    point: &'static str,
    server: Running,
}

impl<'w> Share<'w> {
    fn mount(world: &'w World, source: &str, point: &'static str) -> Option<Self> {
        if !is_root() {
            skip("root");
        }
        if !is_root() || !has("bindfs") {
            return None;
        }
        world.sh(&format!("mkdir -p {point}"));
        let options = "attr_timeout=0,entry_timeout=0";
        let server = world.process(&format!(
            "echo; exec bindfs -f -o {options} {source} {point}"
        ));
        let listed = format!(" {} ", world.path(point).display());
        wait_for("the mount", || {
            std::fs::read_to_string("/proc/self/mountinfo")
                .unwrap()
                .contains(&listed)
        });
        world.sh(&format!("ls {point}"));
        Some(Self {
            world,
            point,
            server,
        })
    }

    fn hang(&self) {
        self.server.signal(Signal::STOP);
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.server.signal(Signal::CONT);
        self.world.sh(&format!("umount -l {}", self.point));
    }
}

fn world() -> World {
    let world = old_jobs(&["a"], "");
    world.folder("source/old", 30);
    world
}

#[test]
fn a_hung_mount_that_no_rule_names_costs_nothing() {
    let world = world();
    world.folder("jobs/around", 30);
    world.write("source/script.sh", "echo; sleep 600");
    let Some(share) = Share::mount(&world, "source", "jobs/around/share") else {
        return;
    };
    let uses = "import mmap; os.chdir('jobs/around/share'); f = open('script.sh'); m = mmap.mmap(f.fileno(), 0, prot=1); \
                s = socket.socket(socket.AF_UNIX); s.bind(os.getcwd() + '/socket')";
    let users = (
        python(&world, uses),
        world.process("exec sh jobs/around/share/script.sh"),
    );
    world.age("jobs", 30);
    share.hang();
    world.policy(&format!("guard.mount_timeout = '1h'\n{JOBS}[files.f]\npaths = 'jobs/**'\nexclude = 'sub'\nretention = '7d'"));
    world.apply(0).says("share is a mount point");
    assert_eq!(world.left("jobs"), ["around"]);
    // They may have to close files there.
    drop(share);
    drop(users);
}

#[test]
fn all_that_depends_on_a_hung_mount_is_unknown_and_the_rest_goes_on() {
    let world = world();
    let Some(share) = Share::mount(&world, "source", "share") else {
        return;
    };
    world.sh("ln -s share link");
    let conditions = [
        "path = 'link/x'",
        "path = 'link/*/x'",
        "lock = 'share/x'",
        "pid_file = 'share/x'",
        "listed_in = 'l', key = '{name}'",
    ];
    let mut policy = format!(
        "{QUICKLY}lists.l.files = 'link/x'\n{JOBS}{ON_SHARE}[files.linked]\npaths = 'link/old/**'\nretention = '7d'\n"
    );
    policy += "[records.s]\nfiles = 'share/s.json'\nselect = '{key}'\nsince = '{field.at}'\nretention = '7d'\n";
    let keys = conditions.map(|condition| format!("keep_if = [{{ {condition} }}]"));
    for (number, key) in keys
        .iter()
        .map(String::as_str)
        .chain(["age_of = 'link/old'"])
        .enumerate()
    {
        world.folder(&format!("d/{number}"), 30);
        policy += &format!("[folders.f{number}]\npaths = 'd/{number}*'\nretention = '7d'\n{key}\n");
    }
    world.policy(&policy);
    share.hang();
    let plan = world.document("apply --yes", 3);
    assert_eq!(plan.deletions(), ["jobs/a"]);
    let named = format!("the mount {} gave no answer", world.path("share").display());
    let unknown = plan
        .resources()
        .iter()
        .filter(|it| it["detail"].as_str().is_some_and(|it| it.contains(&named)));
    assert_eq!(unknown.count(), 9, "{:#}", plan.json);
}

#[test]
fn a_server_that_takes_a_request_and_never_answers_does_not_keep_lapse_from_ending() {
    let world = world();
    let Some(behind) = Share::mount(&world, "source", "behind") else {
        return;
    };
    let _share = Share::mount(&world, "behind", "share");
    behind.hang();
    world.policy(&format!("{QUICKLY}{JOBS}{ON_SHARE}"));
    world.apply(3).says("gave no answer");
    assert!(world.left("jobs").is_empty());
    behind.server.signal(Signal::CONT);
}

#[test]
fn a_mount_that_hangs_in_the_middle_of_an_apply_costs_only_what_is_on_it() {
    for seconds in [0, 6] {
        let world = world();
        let Some(share) = Share::mount(&world, "source", "share") else {
            return;
        };
        world.policy(&format!(
            "{QUICKLY}{JOBS}before_delete = {GATE}\n{ON_SHARE}before_delete = {GATE}"
        ));
        let apply = Background::at_gate(&world, "apply --yes");
        share.hang();
        world.let_seconds_pass(seconds);
        apply.open_gate().exits(3).says("gave no answer");
        assert!(world.left("jobs").is_empty());
        assert_eq!(world.left("source"), ["old"]);
    }
}

#[test]
fn a_state_on_a_hung_mount_ends_the_run_and_is_not_taken_for_an_empty_one() {
    let world = world();
    let Some(share) = Share::mount(&world, "source", "share") else {
        return;
    };
    world.env("LAPSE_STATE", world.path("share/state").to_str());
    world.policy(&format!("{QUICKLY}{JOBS}"));
    share.hang();
    world.apply(3).says("gave no answer");
    assert_eq!(world.left("jobs"), ["a"]);
}

#[test]
fn a_probe_a_path_or_metrics_on_a_hung_mount_stall_nothing_else() {
    let world = world();
    world.sh("printf '#!/bin/sh\\nexit 1' > source/probe; chmod +x source/probe");
    world.file("logs/old", 30);
    let Some(share) = Share::mount(&world, "source", "share") else {
        return;
    };

    world.policy(&format!(
        "{QUICKLY}{JOBS}keep_if = [{{ command = ['share/probe'] }}, {{ command = ['probe'] }}]
[files.logs]\npaths = 'logs/*'\nretention = '7d'"
    ));
    share.hang();
    let mut apply = world.command(["apply", "--yes", "--metrics", "share/lapse.prom"]);
    crate::harness::Output::of(apply.env("PATH", world.path("share")))
        .exits(3)
        .says("metrics-not-saved");
    assert_eq!((world.left("jobs").len(), world.left("logs").len()), (1, 0));
}

#[test]
fn sigterm_ends_the_wait_for_a_mount() {
    let world = world();
    let Some(share) = Share::mount(&world, "source", "share") else {
        return;
    };
    world.policy(&format!("guard.mount_timeout = '1h'\n{ON_SHARE}"));
    share.hang();
    let mut plan = Running(
        world
            .command(["plan"])
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    let children = format!("cat /proc/{}/task/*/children || true", plan.0.id());
    wait_for("the first request", || !world.sh(&children).is_empty());
    plan.signal(Signal::TERM);
    assert!(plan.finish().is_some_and(|code| code != 0));
}

#[test]
fn a_slow_mount_that_makes_progress_is_no_hang() {
    let world = world();
    world.sh("cd source/old; seq 1500 | xargs touch");
    world.age("source", 30);
    let Some(share) = Share::mount(&world, "source", "share") else {
        return;
    };
    world.policy(&format!("{QUICKLY}{ON_SHARE}"));
    let mut command = world.command(["apply", "--yes"]);
    let mut apply = Running(
        command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    // The server stands still for most of the time, which makes each walk outlast the timeout.
    for _ in 0..25 {
        share.hang();
        std::thread::sleep(Duration::from_millis(200));
        share.server.signal(Signal::CONT);
        std::thread::sleep(Duration::from_millis(5));
    }
    assert_eq!(apply.finish(), Some(0));
    assert!(world.left("source").is_empty());
}
