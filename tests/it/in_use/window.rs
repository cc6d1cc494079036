//! What begins after the last look of the planner.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use rustix::fs::{Mode, OFlags, openat};

use crate::apply::{Background, GATE};
use crate::harness::{Running, World};
use crate::paths::{JOBS, old_files, old_jobs};

#[test]
fn whatever_happens_in_a_folder_during_a_quick_hook_keeps_it() {
    let stay = ["entered", "marked", "moved-in", "touched", "written"];
    for quarantine in ["", "quarantine = '7d'"] {
        let world = old_jobs(
            &[&stay[..], &["idle"]].concat(),
            &format!("before_delete = {GATE}\n{quarantine}"),
        );
        world.file("input", 30);
        let apply = Background::at_gate(&world, "apply --yes");
        world.sh("touch jobs/touched jobs/marked/sub/.lapse-keep; mv input jobs/moved-in/sub; echo >> jobs/written/sub/data");
        world.age("jobs/marked", 30);
        let _job = world.process("cd jobs/entered/sub; echo; exec sleep 600");
        apply.open_gate().exits(0).says("works in sub");
        assert_eq!(world.sh("ls jobs").lines().collect::<Vec<_>>(), stay);
        assert_eq!(world.sh("find jobs -name '.lapse-aside-*'"), "");
    }
}

#[test]
fn a_job_that_starts_above_a_folder_at_the_last_moment_keeps_it() {
    let policy =
        format!("[folders.r]\npaths = 'src/*/deps'\nretention = '7d'\nbefore_delete = {GATE}");
    let world = old_files(&["src/a/deps/x", "src/b/deps/x"], &policy);
    let apply = Background::at_gate(&world, "apply --yes");
    let _server = world.process("cd src/a; echo; exec sleep 600");
    apply.open_gate().exits(0);
    assert_eq!(world.sh("find src -name deps"), "src/a/deps");
}

#[test]
fn the_processes_are_read_after_all_else_for_a_file() {
    let probe = GATE.replace("done'", "done; false'");
    let policy =
        format!("[files.r]\npaths = 'd/*'\nretention = '7d'\nkeep_if = [{{ command = {probe} }}]");
    let world = old_files(&["d/opened", "d/idle"], &policy);
    let apply = Background::at_gate(&world, "apply --yes");
    let _reader = world.process("exec 3<d/opened; echo; exec sleep 600");
    apply.open_gate().exits(0).says("has it open");
    assert_eq!(world.left("d"), ["opened"]);
}

#[test]
fn a_hook_or_a_probe_that_writes_in_a_folder_does_not_keep_what_is_due_at_any_age() {
    for key in [
        "before_delete = ['touch', '{path}/note']",
        "keep_if = [{ command = ['sh', '-c', 'touch \"$0\"; false', '{path}/note'] }]",
    ] {
        let world = old_jobs(&["a"], "");
        world.policy(&format!(
            "[folders.r]\npaths = 'jobs/*'\nretention = 'immediate'\n{key}"
        ));
        world.apply(0);
        assert!(world.left("jobs").is_empty(), "{key}");
    }
}

#[test]
fn a_write_at_the_last_moment_keeps_a_folder_that_is_due_at_any_age() {
    let inner = format!(
        "[files.inner]\npaths = 'jobs/*/sub/data'\nretention = '7d'\nbefore_delete = {GATE}"
    );
    let world = old_files(
        &["jobs/a/sub/data"],
        &format!("[folders.r]\npaths = 'jobs/*'\nretention = 'immediate'\n{inner}"),
    );
    let apply = Background::at_gate(&world, "apply --yes");
    world.write("jobs/a/result", "");
    apply
        .open_gate()
        .exits(0)
        .says("it changed after lapse had checked it");
    assert_eq!(world.left("jobs/a"), ["result", "sub"]);
}

#[test]
fn a_folder_whose_name_is_too_long_to_set_aside_is_still_checked_and_removed() {
    let [idle, written] = ["i", "w"].map(|letter| letter.repeat(250));
    let world = old_jobs(&[&idle, &written], &format!("before_delete = {GATE}"));
    let apply = Background::at_gate(&world, "apply --yes");
    world.write(format!("jobs/{written}/sub/new"), "");
    apply.open_gate().exits(0);
    assert_eq!(world.left("jobs"), [written]);
}

/// Opens a folder, as a job that enters it does, and writes a file there. Returns whether it got in.
fn run_job(folder: &std::path::Path) -> bool {
    let Ok(inside) = fs::File::open(folder.join("sub")) else {
        return false;
    };
    std::thread::sleep(Duration::from_micros(300));
    let flags = OFlags::CREATE | OFlags::WRONLY | OFlags::CLOEXEC;
    openat(&inside, "result", flags, Mode::RUSR).expect("the folder has gone from under its job");
    true
}

#[test]
fn none_of_a_thousand_jobs_that_get_into_a_folder_during_an_apply_loses_a_file() {
    const FOLDERS: usize = 1500;
    let mut got_in = 0;
    while got_in < 1000 {
        let world = World::new();
        for number in 0..FOLDERS {
            world.write(format!("jobs/{number:04}/sub/data"), "");
        }
        world.age("jobs", 30);
        world.policy(JOBS);
        let mut command = world.command(["apply", "--yes"]);
        let mut apply = Running(
            command
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        // The jobs start once the plan is out, so that only the last look can save them.
        let mut output = apply.0.stdout.take().unwrap();
        std::io::Read::read_exact(&mut output, &mut [0]).unwrap();
        let jobs = world.path("jobs");
        let entered: Vec<usize> = std::thread::scope(|scope| {
            scope.spawn(move || std::io::copy(&mut output, &mut std::io::sink()));
            let enter = |start: usize| {
                let scattered = (start..FOLDERS)
                    .step_by(4)
                    .map(|number| number * 7 % FOLDERS);
                scattered
                    .filter(|number| run_job(&jobs.join(format!("{number:04}"))))
                    .collect::<Vec<_>>()
            };
            let threads = [0, 1, 2].map(|start| scope.spawn(move || enter(start)));
            threads
                .into_iter()
                .flat_map(|thread| thread.join().unwrap())
                .collect()
        });
        assert_eq!(apply.finish(), Some(0));
        for number in &entered {
            assert_eq!(
                world.left(&format!("jobs/{number:04}/sub")),
                ["data", "result"]
            );
        }
        assert_eq!(world.left("jobs").len(), entered.len());
        got_in += entered.len();
    }
}
