//! `kill -9` in the middle of an apply.

use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::harness::{Running, World};
use crate::paths::{JOBS, old_jobs};

const FOLDERS: usize = 24;
const FILES: usize = 60;

fn fill(world: &World, job: &str) {
    for file in 0..FILES {
        world.write(format!("jobs/{job}/{}/{file}", file % 3), "");
    }
}

/// How many files a job has, if it is there under its own name.
fn files_in(world: &World, job: &str) -> Option<usize> {
    let parts = fs::read_dir(world.path("jobs").join(job)).ok()?;
    Some(
        parts
            .map(|part| fs::read_dir(part.unwrap().path()).unwrap().count())
            .sum(),
    )
}

/// Starts an apply, and kills it as soon as the job has lost its name.
fn kill_after(world: &World, job: usize) {
    let mut command = world.command(["apply", "--yes"]);
    let mut apply = Running(
        command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    let (path, start) = (world.path(format!("jobs/{job:02}")), Instant::now());
    // A sleep of any use would miss the moment.
    while path.exists() && apply.0.try_wait().unwrap().is_none() {
        assert!(start.elapsed() < Duration::from_secs(60), "apply hangs");
        std::thread::sleep(Duration::from_micros(50));
    }
}

#[test]
fn a_crash_at_any_point_harms_nothing_and_the_next_apply_finishes() {
    let world = World::new();
    world.policy(&format!(
        "{JOBS}since = 'modified'\nexclude = 'excluded'\nkeep_if = [{{ path = '{{job}}.pin' }}]"
    ));
    world.write("live.pin", "");
    let kept = ["excluded", "live", "young"];
    kept.iter().for_each(|job| fill(&world, job));
    let jobs: Vec<_> = (0..FOLDERS).map(|job| format!("{job:02}")).collect();
    let mut caught_midway = 0;
    for point in (0..FOLDERS).step_by(2) {
        jobs.iter().for_each(|job| fill(&world, job));
        world.age("jobs", 30);
        world.age("jobs/young", 1);
        kill_after(&world, point);
        caught_midway += usize::from(world.left("jobs") != kept);
        for job in &jobs {
            assert!(
                matches!(files_in(&world, job), None | Some(FILES)),
                "half of {job} has its name"
            );
        }
        world.lapse("apply --yes --lock-timeout 10s").exits(0);
        assert_eq!(world.left("jobs"), kept);
        assert_eq!(kept.map(|job| files_in(&world, job)), [Some(FILES); 3]);
    }
    assert!(caught_midway > 0, "every apply ended before it was killed");
    world.lapse("history").exits(0);
}

#[test]
fn a_leftover_is_listed_and_goes_at_any_age() {
    let world = World::new();
    world.policy("[folders.r]\npaths = 'src/**/target'\nbeside = 'Cargo.toml'\ncontains = 'mark'\nretention = '7d'");
    world.folder("src/a/b/.lapse-rm-1f", 0);
    world
        .document("apply --yes", 0)
        .says("src/a/b/.lapse-rm-1f", "delete leftover");
    assert!(world.left("src/a/b").is_empty());
}

#[test]
fn a_leftover_is_not_asked_about_but_is_still_held() {
    let world = old_jobs(
        &[".lapse-rm-1", ".lapse-rm-2"],
        "keep_if = [{ git = 'unsaved' }, { command = ['true'] }]",
    );
    world.write("jobs/.lapse-rm-1/.git/HEAD", "half a repository");
    let _shell = world.process("cd jobs/.lapse-rm-2; echo; exec sleep 600");
    world
        .plan("", 0)
        .says("jobs/.lapse-rm-1", "delete leftover")
        .says("jobs/.lapse-rm-2", "keep in-use");
}
