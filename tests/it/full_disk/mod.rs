//! A disk that is full: measured space, live logs, the incident's flags, limits and warnings.

mod doubts;
mod engine;
mod incident;
mod limits;
mod measuring;
mod trimming;
mod warnings;

use crate::budget::{MIB, scratch_disk, weighty};
use crate::harness::{Plan, World};

/// A world with a disk of this size, and on it `disk/jobs/1` to `disk/jobs/count`: folders of 1 MiB,
/// each as many days old as its name says.
fn jobs_on_a_disk(mebibytes: u64, count: i64) -> Option<World> {
    let world = World::new();
    scratch_disk(&world, "disk", mebibytes).then(|| add_jobs(&world, count))?;
    Some(world)
}

fn add_jobs(world: &World, count: i64) {
    for days in 1..=count {
        weighty(world, &format!("disk/jobs/{days}/data"), 1, days);
        world.age(format!("disk/jobs/{days}"), days);
    }
}

fn jobs(terms: &str) -> String {
    format!("[folders.jobs]\npaths = 'disk/jobs/*'\n{terms}\n")
}

/// How many jobs are left, once it is checked that they are the youngest.
#[track_caller]
fn jobs_left(world: &World) -> usize {
    let mut left: Vec<usize> = world
        .left("disk/jobs")
        .iter()
        .map(|name| name.parse().unwrap())
        .collect();
    left.sort();
    assert_eq!(left, Vec::from_iter(1..=left.len()));
    left.len()
}

/// Fills the filesystem of `file` to its last block.
fn fill(world: &World, file: &str) {
    world.sh(&format!(
        "cat /dev/zero > {file} 2> /dev/null || test -s {file}"
    ));
}

/// Mounts a new filesystem of this many MiB on `disk`. `make` is its `mkfs` command.
fn real_disk(world: &World, make: &str, mebibytes: u64) -> bool {
    if !crate::harness::has(make.split(' ').next().unwrap()) {
        return false;
    }
    world.sh(&format!(
        "truncate -s {} image; {make} -q image",
        mebibytes * MIB
    ));
    world.mount(&["-o", "loop", "image"], "disk")
}

/// The plan's warnings with this code, each as its message and its help.
fn warned(plan: &Plan, code: &str) -> Vec<String> {
    let all = plan.json["warnings"].as_array().unwrap().iter();
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    all.filter(|it| it["code"] == code)
        .map(|it| format!("{}; {}", text(&it["message"]), text(&it["help"])))
        .collect()
}
