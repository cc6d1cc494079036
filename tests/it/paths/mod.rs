//! Rules for folders, files and logs, on real trees.

mod ages;
mod case;
mod keeping;
mod removal;
mod scope;

use crate::harness::World;

/// The rule that most tests start from. More keys may follow it.
pub const JOBS: &str = "[folders.jobs]\npaths = 'jobs/{job}'\nretention = '7d'\n";

/// A world in which these folders of `jobs` are 30 days old, under [`JOBS`] and `more`.
pub fn old_jobs(names: &[&str], more: &str) -> World {
    let world = World::new();
    for name in names {
        world.write(format!("jobs/{name}/sub/data"), "x");
    }
    world.age("jobs", 30);
    world.policy(&format!("{JOBS}{more}"));
    world
}

/// A world of these files, in which everything is 30 days old.
pub fn old_files(paths: &[&str], policy: &str) -> World {
    let world = World::new();
    for path in paths {
        world.write(path, "x");
    }
    world.age("", 30);
    world.policy(policy);
    world
}
