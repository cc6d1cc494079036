//! The examples about records, run as their READMEs describe.

use std::process::Command;

use crate::harness::*;

/// A world that holds a copy of the example and of its fixtures, whose `bin` leads the `PATH`.
fn example(name: &str) -> World {
    let world = World::new();
    for folder in ["examples", "tests/fixtures"] {
        run(Command::new("cp").arg("-r").arg(format!("{REPOSITORY}/{folder}/{name}/.")).arg(&world.root));
    }
    world.env("PATH", format!("{}:{}", world.path("bin").display(), std::env::var("PATH").unwrap()).as_str());
    world
}

mod orphaned_handles;
mod session_folders;
mod session_registry;
