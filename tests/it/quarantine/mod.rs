//! `quarantine`: the move to the trash, the purge, and `restore`.

mod restore;
mod trash;

use crate::harness::World;

const TRASH: &str = ".lapse-trash";

/// A world with a rule of this kind and pattern, which quarantines for a week what is five days
/// old.
fn quarantining(kind: &str, pattern: &str, more: &str) -> World {
    let world = World::new();
    // The tests back-date what they add between applies.
    let since = if more.contains("since") {
        ""
    } else {
        "since = 'modified'"
    };
    world.policy(&format!(
        "[{kind}.d]\npaths = '{pattern}'\n{since}\nretention = '5d'\nquarantine = '7d'\n{more}"
    ));
    world
}

/// The id of the run.
fn sweep(world: &World) -> String {
    world.document("apply --yes", 0).json["run"]
        .as_str()
        .unwrap()
        .into()
}

fn trashed(world: &World) -> usize {
    world.left(&format!("d/{TRASH}")).len()
}

/// Makes the quarantine so short that it is over for whatever is in the trash.
fn end_quarantine(world: &World) {
    world.write(
        "lapse.toml",
        world.read("lapse.toml").replace("'7d'", "'1ms'"),
    );
}
