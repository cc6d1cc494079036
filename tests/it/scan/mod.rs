//! The first minute: `scan`, and finding a policy.

mod findings;
mod location;

use serde_json::Value;

use crate::budget::{MIB, weighty};
use crate::harness::World;

/// Three projects, some photos and some logs, all 60 days old.
fn home() -> World {
    let world = World::new();
    for (project, marker, made, size) in [
        ("web", "package.json", "node_modules", 4),
        ("busy", "package.json", "node_modules", 3),
        ("tool", "Cargo.toml", "target", 2),
    ] {
        world.write(format!("code/{project}/{marker}"), "");
        weighty(&world, &format!("code/{project}/{made}/data"), size, 60);
    }
    weighty(&world, "photos/target/raw", 9, 60);
    weighty(&world, "logs/app.log.1", 1, 60);
    world.age(".", 60);
    world
}

fn scan(world: &World, args: &str, code: i32) -> Value {
    world
        .lapse(&format!("scan --format json {args}"))
        .exits(code)
        .json()
}

/// Each finding as what it is and its name, sorted.
fn found(world: &World, scan: &Value) -> Vec<String> {
    let root = format!("{}/", world.root.display());
    let line = |it: &Value| {
        format!(
            "{}: {}",
            it["what"].as_str().unwrap(),
            it["name"].as_str().unwrap().replace(&root, "")
        )
    };
    let mut lines: Vec<String> = scan["found"].as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

#[track_caller]
fn finding<'s>(scan: &'s Value, ending: &str) -> &'s Value {
    let mut all = scan["found"].as_array().unwrap().iter();
    all.find(|it| it["name"].as_str().unwrap().ends_with(ending))
        .unwrap_or_else(|| panic!("no {ending} in {scan:#}"))
}
