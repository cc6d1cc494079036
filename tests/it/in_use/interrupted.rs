//! What a kill leaves, and what the next run makes of it.

use std::process::Stdio;

use rustix::process::Signal;

use crate::apply::{Background, GATE};
use crate::harness::{Running, World, days_ago};
use crate::paths::{JOBS, old_jobs};
use crate::records::{last_run, read_json};

/// The name that a run which has ended gave to a folder.
const ASIDE: &str = ".lapse-aside-1.ffffffffff-";
const STORE: &str = "[records.s]\nfiles = 's.json'\nselect = '{key}'\nsince = '{field.at}'\n";

fn start(world: &World, args: &str) -> Running {
    let mut command = world.command(args.split(' '));
    Running(
        command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    )
}

/// Kills lapse as soon as `is_time`. A sleep of any use would miss the moment.
fn kill_when(world: &World, args: &str, is_time: impl Fn() -> bool) {
    let mut lapse = start(world, args);
    while !is_time() && lapse.0.try_wait().unwrap().is_none() {}
}

#[test]
fn a_folder_that_was_set_aside_is_put_back_and_judged_in_the_same_run() {
    let world = old_jobs(&["due", "young"], "");
    world.age("jobs/young", 1);
    world.sh(&format!(
        "cd jobs; mv due {ASIDE}due; mv young {ASIDE}young"
    ));
    world.policy(&format!(
        "{JOBS}hidden = true\n[files.f]\npaths = 'jobs/**'\nhidden = true\nretention = '7d'"
    ));
    assert!(world.plan("", 0).deletions().is_empty());
    world.lapse("plan").exits(0).says("an apply puts it back");
    world.lapse("apply --dry-run").exits(0);
    assert_eq!(
        world
            .left("jobs")
            .iter()
            .filter(|name| name.starts_with(ASIDE))
            .count(),
        2
    );
    world.apply(0).says("has its name back");
    assert_eq!(world.left("jobs"), ["young"]);
}

#[test]
fn both_are_kept_if_the_name_has_been_taken() {
    let world = old_jobs(&[&format!("{ASIDE}a"), "a"], "");
    world.age("jobs/a", 1);
    world.apply(0).says("both are kept");
    assert_eq!(world.left("jobs"), [&format!("{ASIDE}a"), "a"]);
}

#[test]
fn an_owned_folder_that_is_set_aside_is_not_gone() {
    let world = old_jobs(&[&format!("{ASIDE}a")], "");
    world.write("s.json", format!(r#"{{"a": {{"at": "{}"}}}}"#, days_ago(5)));
    world.policy(&format!("{STORE}retention = '7d'\ngone_after = '1d'\nowns = [{{ folder = '{{id}}', within = 'jobs' }}]"));
    world.plan("", 3).says("a", "unknown unreadable");
    world.apply(0);
    assert_eq!(world.left("jobs"), ["a"]);
}

#[test]
fn a_leftover_goes_whatever_became_of_its_record_or_rule() {
    let owner = format!(
        "{STORE}retention = '7d'\nowns = [{{ folder = '{{id}}', within = 'jobs/{{id}}' }}]"
    );
    for later in [
        &owner,
        "[files.other]\npaths = 'other/*'\nretention = 'off'",
    ] {
        let world = World::new();
        world.sh("mkdir -p other jobs/a/a; cd jobs/a/a; seq 20000 | xargs touch");
        world.write("s.json", format!(r#"{{"a": {{"at": "{}"}}}}"#, days_ago(0)));
        world.policy(&owner);
        let is_half_removed = || {
            world
                .left("jobs/a")
                .iter()
                .any(|name| name.starts_with(".lapse-rm-"))
        };
        kill_when(&world, "destroy s a --yes", is_half_removed);
        assert!(is_half_removed());
        world.write("s.json", "{}");
        world.policy(later);
        world
            .lapse("apply --yes --lock-timeout 10s")
            .exits(0)
            .says("leftover");
        assert!(world.left("jobs/a").is_empty());
    }
}

#[test]
fn a_leftover_where_records_keep_their_folders_goes_with_no_state() {
    let world = old_jobs(&[".lapse-rm-1f"], "");
    world.policy(&format!(
        "{STORE}retention = '7d'\nowns = [{{ folder = '{{id}}', within = 'jobs' }}]"
    ));
    world.write("s.json", "{}");
    world.apply(0);
    assert!(world.left("jobs").is_empty());
}

#[test]
fn a_run_that_finishes_leaves_no_claim_on_its_folders() {
    let world = old_jobs(&["a"], "");
    world.apply(0);
    world.folder("jobs/.lapse-rm-1f", 30);
    world.policy("[files.other]\npaths = 'other/*'\nretention = '7d'");
    assert!(world.plan("", 0).deletions().is_empty());
}

#[test]
fn no_kill_loses_an_undo() {
    let entry = |number| {
        (
            format!("e{number}"),
            serde_json::json!({ "at": "2020-01-01", "n": number }),
        )
    };
    let entries = serde_json::Value::Object((0..500).map(entry).collect());
    for _ in 0..20 {
        let world = World::new();
        let store = world.write("s.json", format!("{entries:#}"));
        world.policy(&format!("{STORE}retention = '7d'"));
        kill_when(&world, "apply --yes", || {
            store.metadata().unwrap().len() < 100
        });
        world
            .lapse(&format!("restore --run {}", last_run(&world, "")))
            .exits(0);
        assert_eq!(read_json(&world, "s.json"), entries);
    }
}

#[test]
fn sighup_is_like_sigterm_even_twice() {
    let world = old_jobs(&["a"], &format!("before_delete = {GATE}"));
    let apply = Background::at_gate(&world, "apply --yes");
    apply.signal(Signal::HUP);
    world.sh("true");
    apply.signal(Signal::HUP);
    apply.open_gate().exits(3).says("interrupted");
    assert_eq!(world.left("jobs"), ["a"]);
}

#[test]
fn under_nohup_a_hangup_changes_nothing() {
    let world = old_jobs(&["a"], "before_delete = ['sh', '-c', 'kill -HUP $PPID']");
    crate::harness::Output::of(&mut world.command_under(&["nohup"], ["apply", "--yes"])).exits(0);
    assert!(world.left("jobs").is_empty());
}

#[test]
fn sigterm_ends_a_wait_for_the_reader_of_a_pipe() {
    let world = old_jobs(&["a"], "");
    world.sh("mkfifo pipe");
    let mut plan = start(&world, "plan --out pipe");
    let threads = format!("/proc/{}/task", plan.0.id());
    crate::harness::wait_for("the wait", || {
        let waits_in =
            |thread: std::fs::DirEntry| std::fs::read_to_string(thread.path().join("wchan"));
        let mut all = std::fs::read_dir(&threads)
            .unwrap()
            .flatten()
            .flat_map(waits_in);
        all.any(|it| it.contains("partner") || it.contains("fifo"))
    });
    plan.signal(Signal::TERM);
    assert_eq!(plan.finish(), Some(3));
}
