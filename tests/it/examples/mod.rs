//! Each example in `examples/`, run as its README describes.

mod backups;
mod ci_runner;
mod demo;
mod laptop;
mod moving;
mod orphaned_handles;
mod runners;
mod sandbox_gc;
mod session_folders;
mod session_registry;
mod turmoil;

use std::process::Command;

use crate::harness::{REPOSITORY, World, run};

/// A world that holds a copy of the example and of its fixtures, whose `bin` leads the `PATH`.
pub fn with_fixtures_of(name: &str) -> World {
    let world = World::new();
    for folder in ["examples", "tests/fixtures"] {
        run(Command::new("cp")
            .arg("-r")
            .arg(format!("{REPOSITORY}/{folder}/{name}/."))
            .arg(&world.root));
    }
    lead_path_with_bin(&world);
    world
}

pub fn lead_path_with_bin(world: &World) {
    let path = format!(
        "{}:{}",
        world.path("bin").display(),
        std::env::var("PATH").unwrap()
    );
    world.env("PATH", path.as_str());
}

/// Puts a script first on the `PATH`.
pub fn stand_in(world: &World, program: &str, script: &str) {
    world.write(format!("bin/{program}"), format!("#!/bin/sh\n{script}\n"));
    world.sh(&format!("chmod +x bin/{program}"));
    lead_path_with_bin(world);
}

/// A world whose policy is the example's, to the letter.
pub fn with_policy_of(name: &str) -> World {
    let world = World::new();
    std::fs::copy(
        format!("{REPOSITORY}/examples/{name}/lapse.toml"),
        world.path("lapse.toml"),
    )
    .unwrap();
    world
}
