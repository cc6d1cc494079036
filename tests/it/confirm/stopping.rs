//! The apply lock, signals, and a machine in trouble.

use std::process::Stdio;

use rustix::process::Signal;

use super::{Background, GATE};
use crate::harness::{Output, Running, wait_for};
use crate::paths::{JOBS, old_jobs};

#[test]
fn a_second_apply_names_the_first_or_waits_for_it() {
    let world = old_jobs(&["a"], &format!("before_delete = {GATE}"));
    let first = Background::at_gate(&world, "apply --yes");
    let pid = first.process.0.id().to_string();
    world.apply(1).says(&pid);
    world.lapse("apply --yes --lock-timeout 100ms --policy ../w/lapse.toml").exits(1).says(&pid);
    world.plan("", 0);
    world.write("other.toml", "version = 1\n[files.r]\npaths = 'none*'\nretention = '1d'");
    world.lapse("apply --yes --policy other.toml").exits(0);

    let mut patient = world.command(["apply", "--yes", "--lock-timeout", "5m"]);
    let mut patient = Running(patient.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    first.open_gate().exits(0);
    assert_eq!(patient.finish(), Some(0));
}

#[test]
fn the_lock_dies_with_its_holder_although_a_hook_lives_on() {
    let world = old_jobs(&["a"], &format!("before_delete = {GATE}"));
    drop(Background::at_gate(&world, "apply --yes"));
    world.policy(JOBS);
    world.lapse("apply --yes --lock-timeout 10s").exits(0);
    assert!(world.left("jobs").is_empty());
}

#[test]
fn a_signal_starts_nothing_new_and_reports_what_was_done() {
    for signal in [Signal::INT, Signal::TERM] {
        let world =
            old_jobs(&["a"], &format!("before_delete = {GATE}\n[files.r]\npaths = 'jobs/*/sub/*'\nretention = '7d'"));
        let apply = Background::at_gate(&world, "apply --yes --format json");
        apply.process.signal(signal);
        let status = format!("/proc/{}/status", apply.process.0.id());
        wait_for("the signal to arrive", || {
            std::fs::read_to_string(&status).unwrap().contains("ShdPnd:\t0000000000000000")
        });
        let report = crate::harness::Plan { json: apply.open_gate().exits(3).json(), root: world.root.clone() };
        assert_eq!(
            [&report.get("jobs/a/sub/data")["outcome"], &report.get("jobs/a")["outcome"]],
            ["deleted", "skipped"]
        );
        assert_eq!(world.left("jobs"), ["a"]);
    }
}

#[test]
fn a_signal_does_not_wait_for_a_probe() {
    let world = old_jobs(&["a"], &format!("keep_if = [{{ command = {GATE}, timeout = '10min', not = true }}]"));
    let mut apply = Background::at_gate(&world, "apply --yes");
    apply.process.signal(Signal::TERM);
    assert_eq!(apply.process.finish(), Some(3));
    assert_eq!(world.left("jobs"), ["a"]);
}

#[test]
fn apply_works_on_a_full_disk() {
    // Out of blocks, then out of inodes too; with no state yet, and with one.
    for fill in ["", "n=0; while touch disk/$n; do n=$((n + 1)); done"] {
        for has_state in [false, true] {
            let world = old_jobs(&["a"], "");
            if !world.mount(&["-t", "tmpfs", "none", "-o", "size=1m,nr_inodes=32"], "disk") {
                return;
            }
            world.env("LAPSE_STATE", world.path("disk/state").to_str());
            world.policy(&JOBS.replace("jobs/", "disk/jobs/"));
            if has_state {
                world.folder("disk/jobs/earlier", 30);
                world.apply(0);
            }
            world.folder("disk/jobs/a", 30);
            world.sh(&format!("cat /dev/zero > disk/filler || true; {fill}"));
            world.apply(0).says("warning");
            assert!(world.left("disk/jobs").is_empty());
        }
    }
}

#[test]
fn a_closed_pipe_stops_no_apply_midway() {
    let world = old_jobs(&["a", "b"], "");
    for args in ["plan", "apply --yes"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        Output::of(world.command(args.split(' ')).stdout(writer)).exits(0);
    }
    assert!(world.left("jobs").is_empty());
}

#[test]
fn a_plan_that_cannot_be_written_is_a_failure() {
    let world = old_jobs(&["a"], "");
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    Output::of(world.command(["plan", "--format", "json"]).stdout(full)).exits(1);
}
