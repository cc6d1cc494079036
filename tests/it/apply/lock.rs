//! One apply at a time for each policy.

use std::process::Stdio;

use super::{Background, GATE};
use crate::harness::Running;
use crate::paths::{JOBS, old_jobs};

#[test]
fn a_second_apply_names_the_first_or_waits_for_it() {
    let world = old_jobs(&["a"], &format!("before_delete = {GATE}"));
    let first = Background::at_gate(&world, "apply --yes");
    let pid = first.process.0.id().to_string();
    world.apply(1).says(&pid);
    world
        .lapse("apply --yes --lock-timeout 100ms --policy ../w/lapse.toml")
        .exits(1)
        .says(&pid);
    world.plan("", 0);
    world.write(
        "other.toml",
        "version = 1\n[files.r]\npaths = 'none*'\nretention = '1d'",
    );
    world.lapse("apply --yes --policy other.toml").exits(0);

    let mut patient = world.command(["apply", "--yes", "--lock-timeout", "5m"]);
    let mut patient = Running(
        patient
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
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
