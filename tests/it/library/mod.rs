//! lapse as a library: its two examples, a provider, and instances side by side.

mod host_program;
mod instances;
mod providers;

use serde_json::json;

use crate::harness::{World, days_ago, example};

/// A host whose `lapse` is `examples/provider.rs`.
pub fn queue(keys: &str) -> World {
    let world = World::new();
    world.use_program(example("provider"));
    world.policy(&format!("[jobs.old]\nqueue = 'queue'\nall = true\n{keys}"));
    for (name, days, is_running, needs) in [
        ("a", 50, false, json!([])),
        ("b", 40, false, json!([])),
        ("c", 30, false, json!(["a"])),
        ("input", 60, false, json!([])),
        ("running", 70, true, json!(["input"])),
        ("young", 1, false, json!([])),
    ] {
        let job = json!({ "is_running": is_running, "updated": days_ago(days), "team": format!("team-{name}"), "needs": needs });
        world.write(format!("queue/{name}"), job.to_string());
    }
    world
}

#[test]
fn the_daemon_sweeps_the_sessions_that_it_has_closed() {
    let world = World::new();
    world.use_program(example("embed"));
    world
        .lapse_with_input("home", "open a\nopen b\nopen c\nclose a\nclose c\n")
        .exits(0)
        .says("deleted folder");
    assert_eq!(world.left("home/work"), ["b"]);
}
