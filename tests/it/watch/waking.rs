//! What starts a sweep before its time, and sweeps that only plan.

use rustix::process::Signal;

use super::*;
use crate::budget::{scratch_disk, series, weighty};

#[test]
fn a_signal_starts_a_sweep_at_once() {
    let world = world();
    let mut watch = Watch::start(&world, "--every 1h");
    watch.next("sweep");
    let due = add_due(&world, "later");
    watch.process.signal(Signal::USR1);
    assert_eq!(watch.next("deleted")["name"], due);
    watch.next("sweep");
    assert_eq!(watch.stop(Signal::TERM), Some(0));
}

#[test]
fn low_space_starts_a_sweep_each_time() {
    let world = World::new();
    if !scratch_disk(&world, "disk", 10) {
        return;
    }
    series(&world, "disk/d", 6);
    world.policy("[files.d]\npaths = 'disk/d/*'\nmin_free = '30%'");
    let mut watch = Watch::start(&world, "--every 1h --on-low-space");
    assert_eq!(watch.next("sweep")["deleted"], 0);
    for (burst, left) in [("a", 5), ("b", 3)] {
        weighty(&world, &format!("disk/{burst}"), 2, 0);
        watch.until("sweep", |_| world.left("disk/d").len() == left);
    }
    world.policy(JOBS);
    world
        .lapse("watch --yes --on-low-space")
        .exits(1)
        .says("nothing to watch");
}

#[test]
fn a_dry_run_changes_nothing_and_says_a_lasting_warning_once() {
    let world = world();
    world.policy(&format!(
        "{JOBS}[files.f]\npaths = 'missing/*'\nretention = '1d'"
    ));
    let mut command = world.command("watch --dry-run --every 10ms --metrics m.prom".split(' '));
    let log = fs::File::create(world.path("stderr")).unwrap();
    let mut watch = Running(command.stdout(Stdio::null()).stderr(log).spawn().unwrap());
    let runs = || {
        let text = fs::read_to_string(world.path("m.prom")).ok()?;
        let line = text
            .lines()
            .find(|line| line.starts_with("lapse_runs_total"))?;
        line.rsplit(' ').next()?.parse::<u32>().ok()
    };
    crate::harness::wait_for("three sweeps", || runs() >= Some(3));
    watch.signal(Signal::TERM);
    watch.finish();
    assert_eq!(world.left("jobs"), ["new", "old"]);
    assert_eq!(world.read("stderr").matches("[matches-nothing]").count(), 1);
}
