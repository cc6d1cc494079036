//! SIGINT and SIGTERM during an apply.

use rustix::process::Signal;

use super::{Background, GATE};
use crate::harness::wait_for;
use crate::paths::old_jobs;

#[test]
fn a_signal_starts_nothing_new_and_reports_what_was_done() {
    for signal in [Signal::INT, Signal::TERM] {
        let world = old_jobs(
            &["a"],
            &format!("before_delete = {GATE}\n[files.r]\npaths = 'jobs/*/sub/*'\nretention = '7d'"),
        );
        let apply = Background::at_gate(&world, "apply --yes --format json");
        apply.process.signal(signal);
        let status = format!("/proc/{}/status", apply.process.0.id());
        wait_for("the signal to arrive", || {
            std::fs::read_to_string(&status)
                .unwrap()
                .contains("ShdPnd:\t0000000000000000")
        });
        let report = crate::harness::Plan {
            json: apply.open_gate().exits(3).json(),
            root: world.root.clone(),
        };
        assert_eq!(
            [
                &report.get("jobs/a/sub/data")["outcome"],
                &report.get("jobs/a")["outcome"]
            ],
            ["deleted", "skipped"]
        );
        assert_eq!(world.left("jobs"), ["a"]);
    }
}

#[test]
fn a_signal_does_not_wait_for_a_probe() {
    let world = old_jobs(
        &["a"],
        &format!("keep_if = [{{ command = {GATE}, timeout = '10min', not = true }}]"),
    );
    let mut apply = Background::at_gate(&world, "apply --yes");
    apply.process.signal(Signal::TERM);
    assert_eq!(apply.process.finish(), Some(3));
    assert_eq!(world.left("jobs"), ["a"]);
}
