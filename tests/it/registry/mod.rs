//! A registry's tags, on real Distribution and Gitea servers. Only `front` is a fake, which injects faults.

mod ages;
mod common;
mod deleting;
mod faults;
mod front;
mod graph;
#[cfg(feature = "kubernetes")]
mod holds;
mod reaching;
pub mod recipes;

use crate::harness::{Registry, World};

/// The rest of a rule for `pr-*` tags that were built over 14 days ago.
const OLD: &str = "names = 'pr-*'\nsince = 'created'\nretention = '14d'\n";

fn rule(rest: &str) -> String {
    format!("[tags.previews]\nregistry = 'main'\nrepos = 'lapse/*'\n{rest}\n")
}

/// A Distribution that nothing uses, and a policy with one rule for it.
fn with_rule(rest: &str) -> Option<(World, Registry)> {
    let world = World::new();
    let registry = world.registry(&[])?;
    world.policy(&(registry.table("") + &rule(rest)));
    Some((world, registry))
}

/// Moves all that lapse remembers of tags so many days into the past.
fn let_days_pass(world: &World, days: i64) {
    let mut files = std::fs::read_dir(world.top.join("state"))
        .unwrap()
        .map(|it| it.unwrap().path());
    let state = rusqlite::Connection::open(
        files
            .find(|it| it.extension().is_some_and(|it| it == "db"))
            .unwrap(),
    )
    .unwrap();
    let query = "SELECT sightings FROM parts WHERE part = 'lapse/app'";
    let text: String = state.query_row(query, [], |row| row.get(0)).unwrap();
    let mut sightings: serde_json::Value = serde_json::from_str(&text).unwrap();
    let seen = sightings["seen"].as_object_mut().unwrap().values_mut();
    for time in seen.flat_map(|it| it.as_object_mut().unwrap().values_mut()) {
        *time = (time.as_i64().unwrap() - days * 86_400_000_000_000).into();
    }
    let update = "UPDATE parts SET sightings = ? WHERE part = 'lapse/app'";
    state.execute(update, [sightings.to_string()]).unwrap();
}
