//! With default settings, doubt keeps just what it could concern, and the plan says what to mend.

mod blind_spots;
mod finishing;
mod last_moment;
mod meaning;
mod secrets;
mod stores;
mod time;

use serde_json::{Value, json};

use crate::harness::World;
use crate::paths::old_jobs;

/// Continues [`crate::paths::JOBS`] with a store whose records own jobs.
const OWNERS: &str =
    "[records.owners]\nfiles = 'store.json'\nrequire = { version = 1 }\nselect = 'owners.{owner}'
since = '{field.at}'\nretention = '7d'\nowns = [{ folder = '{field.job}', within = 'jobs' }]\n";

fn store(world: &World, owners: Value) {
    world.write(
        "store.json",
        json!({ "version": 1, "owners": owners }).to_string(),
    );
}

/// Old jobs under [`OWNERS`] and `more`, and an old file that nothing could own.
fn owned_jobs(names: &[&str], more: &str) -> World {
    let world = old_jobs(
        names,
        &format!("[files.elsewhere]\npaths = 'elsewhere/*'\nretention = '7d'\n{OWNERS}{more}"),
    );
    world.file("elsewhere/old", 30);
    world
}
