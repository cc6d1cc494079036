//! Sweeps, their events, signals and the lock.

use super::*;

#[test]
fn watch_does_not_start_without_consent_a_pause_and_a_valid_policy() {
    let world = world();
    world.lapse("watch").exits(1).says("--yes");
    world.lapse("watch --yes --every 0").exits(1).says("zero");
    world
        .lapse("watch --yes --only nothing")
        .exits(1)
        .says("nothing");
    world.policy(BROKEN);
    world.lapse("watch --yes").exits(1).says("retension");
    assert_eq!(world.left("jobs"), ["new", "old"]);
}

#[test]
fn watch_applies_at_the_start_and_a_signal_between_sweeps_is_exit_0() {
    for signal in [Signal::TERM, Signal::INT] {
        let world = world();
        let mut watch = Watch::start(&world, "");
        assert_eq!(watch.next("sweep")["deleted"], 1);
        assert_eq!(world.left("jobs"), ["new"]);
        assert_eq!(watch.stop(signal), Some(0));
        world.lapse("history").exits(0).says("jobs/old");
    }
}

#[test]
fn events_carry_the_fields_of_the_plan() {
    let world = world();
    world.folder("jobs/stuck", 40);
    world.folder("caches/unclear", 40);
    world.policy(&format!(
        "{JOBS}before_delete = ['test', '{{job}}', '!=', 'stuck']
         [folders.caches]\npaths = 'caches/*'\nretention = '1d'\nkeep_if = [{{ command = ['no-such-program'] }}]"
    ));
    let plan = world.plan("", 3);
    let mut watch = Watch::start(&world, "");
    let events: Vec<Value> = (0..4)
        .map(|_| {
            serde_json::from_str(&watch.lines.recv_timeout(Duration::from_secs(60)).unwrap())
                .unwrap()
        })
        .collect();
    for (kind, name) in [
        ("deleted", "jobs/old"),
        ("failed", "jobs/stuck"),
        ("unknown", "caches/unclear"),
    ] {
        let event = events
            .iter()
            .find(|event| event["event"] == kind)
            .unwrap_or_else(|| panic!("{events:#?}"));
        for field in ["kind", "id", "name", "rules", "action", "reason", "bytes"] {
            assert_eq!(event[field], plan.get(name)[field], "{field} of {event}");
        }
    }
    assert_eq!(events[3]["event"], "sweep");
    assert_eq!(
        ["exit_code", "deleted", "failed"].map(|field| &events[3][field]),
        [3, 1, 1]
    );
    assert_eq!(watch.stop(Signal::TERM), Some(0));
}

#[test]
fn sweeps_are_skipped_while_the_policy_is_broken_and_follow_it_once_mended() {
    let world = world();
    let mut watch = Watch::start(&world, "--every 10ms");
    watch.next("sweep");
    swap_policy(&world, BROKEN);
    assert!(
        watch.next("refused")["detail"]
            .as_str()
            .unwrap()
            .contains("retension")
    );
    add_due(&world, "later");
    fs::remove_file(world.path("lapse.toml")).unwrap();
    watch.until("refused", |event| {
        !event["detail"].as_str().unwrap().contains("retension")
    });
    assert_eq!(world.left("jobs"), ["later", "new"]);

    swap_policy(&world, &JOBS.replace("30d", "1d"));
    assert_eq!(watch.next("sweep")["deleted"], 2);
    assert_eq!(world.left("jobs"), [""; 0]);
}

#[test]
fn a_guard_refuses_each_sweep_without_ending_the_watch() {
    let world = world();
    add_due(&world, "second");
    world.policy(&format!("[guard]\nmax_deletes = 1\n{JOBS}"));
    let mut watch = Watch::start(&world, "--every 10ms");
    for _ in 0..2 {
        assert!(
            watch.next("refused")["detail"]
                .as_str()
                .unwrap()
                .contains("max_deletes")
        );
    }
    assert_eq!(world.left("jobs"), ["new", "old", "second"]);
}

/// Makes each deletion wait, once it has made the file `started`, until the file `go` exists.
fn gate(world: &World) {
    world.policy(&format!(
        "{JOBS}before_delete = ['sh', '-c', 'touch started; until [ -e go ]; do sleep 0.1; done']"
    ));
}

#[test]
fn watch_holds_the_lock_only_while_it_sweeps() {
    let world = world();
    gate(&world);
    let mut watch = Watch::start(&world, "");
    wait_for("the sweep to start", || world.path("started").exists());
    world.apply(1).says(&watch.process.0.id().to_string());

    world.write("go", "");
    watch.next("sweep");
    add_due(&world, "later");
    world.lapse("apply --yes --lock-timeout 30s").exits(0);
    assert_eq!(world.left("jobs"), ["new"]);
    assert_eq!(watch.stop(Signal::TERM), Some(0));
}

#[test]
fn a_sweep_that_finds_the_lock_taken_is_tried_again() {
    let world = world();
    gate(&world);
    let mut apply = Running(
        world
            .command(["apply", "--yes"])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    wait_for("the apply to start", || world.path("started").exists());
    let mut watch = Watch::start(&world, "--every 10ms");
    assert!(
        watch.next("refused")["detail"]
            .as_str()
            .unwrap()
            .contains(&apply.0.id().to_string())
    );
    world.write("go", "");
    assert_eq!(apply.finish(), Some(0));
    assert_eq!(watch.next("sweep")["exit_code"], 0);
}

#[test]
fn a_signal_during_a_sweep_starts_nothing_new_and_is_exit_3() {
    let world = world();
    (0..200).for_each(|job| drop(world.write(format!("jobs/{job}/data"), "")));
    world.age("jobs", 40);
    gate(&world);
    let mut watch = Watch::start(&world, "");
    wait_for("the sweep to start", || world.path("started").exists());
    watch.process.signal(Signal::TERM);
    world.write("go", "");
    assert_eq!(watch.process.finish(), Some(3));
    let (deleted, left) = (
        watch.next("sweep")["deleted"].as_u64().unwrap(),
        world.left("jobs").len() as u64,
    );
    assert!(
        left > 100 && deleted + left == 202,
        "{deleted} deleted, {left} left"
    );
}
