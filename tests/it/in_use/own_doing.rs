//! Races that lapse itself starts.

use std::process::Stdio;

use crate::apply::{Background, GATE};
use crate::harness::{Running, World, days_ago, wait_for};
use crate::paths::{JOBS, old_files, old_jobs};

fn is_young(world: &World, path: &str) -> bool {
    world
        .path(path)
        .metadata()
        .unwrap()
        .modified()
        .unwrap()
        .elapsed()
        .unwrap()
        .as_secs()
        < 86_400
}

#[test]
fn a_touch_or_a_move_counts_after_lapse_has_deleted_in_that_folder() {
    for change in ["touch jobs/a", "mv input jobs/a"] {
        let logs = "[logs.first]\npaths = 'jobs/*/first'\nretention = '7d'\nafter_delete = ['touch', 'done']";
        let gated = format!(
            "[logs.second]\npaths = 'jobs/*/second'\nretention = '7d'\nbefore_delete = {GATE}"
        );
        let world = old_files(
            &["jobs/a/first", "jobs/a/second", "input"],
            &format!("{logs}\n{gated}\n{JOBS}"),
        );
        let apply = Background::at_gate(&world, "apply --yes");
        wait_for("the first deletion", || world.path("done").exists());
        world.sh(change);
        apply.open_gate().exits(0);
        assert!(is_young(&world, "jobs/a"), "{change}");
    }
}

#[test]
fn a_touch_or_a_move_while_lapse_deletes_in_that_folder_is_not_undone() {
    for change in ["touch d/a", "mv input d/a"] {
        let world = World::new();
        world.sh("mkdir -p d/a; touch input; cd d/a; seq 1000 6000 | xargs touch");
        world.age("", 30);
        world.policy("[files.r]\npaths = 'd/*/[1-6]*'\nretention = '7d'");
        let _changer = world.process(&format!(
            "echo; while [ -e d/a/1100 ]; do :; done; {change}; touch done"
        ));
        world.apply(0);
        wait_for("the change", || world.path("done").exists());
        assert!(is_young(&world, "d/a"), "{change}");
    }
}

#[test]
fn a_floor_picks_anew_when_what_it_kept_has_gone() {
    for kind in ["folders", "files"] {
        // One that the floor picks is young, and one is old.
        let world = World::new();
        for days in [1, 20, 30, 40, 50] {
            let path = format!("d/{days}");
            if kind == "files" {
                world.file(&path, days)
            } else {
                world.folder(&path, days)
            };
        }
        world.policy(&format!(
            "[{kind}.r]\npaths = 'd/*'\nretention = '7d'\nkeep_last = 2\nbefore_delete = {GATE}"
        ));
        let apply = Background::at_gate(&world, "apply --yes");
        world.sh("rm -r d/1 d/20");
        world.let_seconds_pass(6);
        apply.open_gate().exits(0).says("keep_last");
        assert_eq!(world.left("d"), ["30", "40"], "{kind}");
    }
}

fn two_policies(world: &World, spans: [&str; 2]) {
    for (name, span) in ["a", "b"].into_iter().zip(spans) {
        let rule =
            format!("[folders.f]\npaths = 'jobs/{name}*'\nretention = '7d'\nquarantine = '{span}'");
        world.write(
            format!("{name}.toml"),
            format!("version = 1\nname = '{name}'\n{rule}"),
        );
    }
}

#[test]
fn no_quarantined_path_is_lost_to_a_second_policy() {
    const FOLDERS: usize = 1800;
    let world = World::new();
    world.sh(&format!(
        "mkdir jobs; cd jobs; seq -f a%g {FOLDERS} | xargs mkdir"
    ));
    world.age("jobs", 30);
    two_policies(&world, ["7d", "7d"]);
    let mut command = world.command(["apply", "--yes", "--policy", "a.toml"]);
    let mut first = Running(
        command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    while first.0.try_wait().unwrap().is_none() {
        world.lapse("apply --yes --policy b.toml").exits(0);
    }
    assert_eq!(first.finish(), Some(0));
    assert_eq!(
        world
            .sh("find jobs/.lapse-trash -name item")
            .lines()
            .count(),
        FOLDERS
    );
    assert_eq!(
        world
            .sh("find jobs/.lapse-trash -name label.json")
            .lines()
            .count(),
        FOLDERS
    );
}

#[test]
fn a_bare_slot_goes_only_if_it_is_still_bare_and_nobody_is_filling_it() {
    let world = old_jobs(
        &["a"],
        &format!("quarantine = '7d'\nkeep_if = [{{ command = {GATE} }}]"),
    );
    world.sh("cd jobs; mkdir -p .lapse-trash/bare .lapse-trash/filled .lapse-trash/locked");
    let _filler = world.process("exec 9<jobs/.lapse-trash/locked; flock 9; echo; exec sleep 600");
    let apply = Background::at_gate(&world, "apply --yes");
    world.write("jobs/.lapse-trash/filled/item", "precious");
    apply.open_gate().exits(0);
    assert_eq!(world.left("jobs/.lapse-trash"), ["filled", "locked"]);
}

#[test]
fn a_second_policy_purges_nothing_sooner_than_the_first_has_promised() {
    let world = World::new();
    world.folder("jobs/a1", 30);
    two_policies(&world, ["7d", "1d"]);
    world.lapse("apply --yes --policy a.toml").exits(0);
    let purges = |policy: &str, days| {
        world
            .plan(
                &format!("--policy {policy}.toml --at {}", days_ago(days)),
                0,
            )
            .deletions()
            .len()
    };
    assert_eq!([purges("b", -2), purges("b", -8)], [0, 1]);
    // Its own policy may change its mind.
    two_policies(&world, ["1d", "1d"]);
    assert_eq!(purges("a", -2), 1);
}

#[test]
fn one_policy_has_one_lock_by_whichever_path_it_is_reached() {
    let world = old_jobs(&["a"], "");
    let rule = JOBS.replace("jobs/", &format!("{}/jobs/", world.root.display()));
    let gate = GATE.replace(
        "touch waiting",
        &format!("cd {}; touch waiting", world.root.display()),
    );
    world.write(
        "p/one.toml",
        format!("version = 1\n{rule}before_delete = {gate}"),
    );
    world.sh("ln -s p/one.toml link.toml");
    let apply = Background::at_gate(&world, "apply --yes --policy link.toml");
    for other in ["p", "p/one.toml"] {
        world
            .lapse(&format!("apply --yes --policy {other}"))
            .exits(1)
            .says("another");
    }
    apply.open_gate().exits(0);
    world
        .lapse("history --policy link.toml")
        .exits(0)
        .says("jobs/a");
}

#[test]
fn a_process_that_started_too_late_is_never_signalled_but_keeps_its_record_from_apply() {
    let world = World::new();
    let [mut bystander, mut owner] = [(); 2].map(|()| world.process("cd /; echo; exec sleep 600"));
    let entry = |process: &Running, days| serde_json::json!({ "pid": process.0.id(), "at": days_ago(days) });
    let entries = serde_json::json!({ "old": entry(&bystander, 85), "new": entry(&owner, 0) });
    world.write("s.json", entries.to_string());
    world.policy(
        "guard.local_pids = true\n[records.s]\nfiles = 's.json'\nselect = '{key}'\nsince = '{field.at}'\nretention = '7d'\n\
         owns = [{ process = '{field.pid}', started_by = '{field.at}' }]",
    );
    world.plan("", 0).says("old", "keep live");
    world
        .lapse("destroy s --all --yes")
        .exits(0)
        .says("running sleep 600: will be stopped");
    assert_eq!(world.read("s.json"), "{}");
    assert_eq!(owner.finish(), None);
    assert!(bystander.0.try_wait().unwrap().is_none());
}

#[test]
fn started_by_is_only_for_a_process_and_needs_a_placeholder() {
    for (owns, mistake) in [
        (
            "folder = '{id}', within = 'd', started_by = '{field.at}'",
            "except on a process",
        ),
        (
            "process = '{field.pid}', started_by = 'created'",
            "needs a placeholder",
        ),
    ] {
        let world = World::new();
        world.policy(&format!(
            "name = 'n'\n[records.s]\nretention = '7d'\nowns = [{{ {owns} }}]"
        ));
        world.lapse("validate").exits(1).says(mistake);
    }
}
