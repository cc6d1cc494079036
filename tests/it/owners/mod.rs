//! A program hands lapse its cleanup: leases, revived entries, `lapse serve`, and lists that shrink suddenly.

mod clients;
mod crashes;
mod leases;
mod lockless;
mod revival;
mod serve;
mod sudden_drops;
mod syncs;

use std::process::Stdio;

use serde_json::{Map, Value, json};

use crate::harness::*;
use crate::records::write_json;

const JOBS: &str = "name = 't'\n[folders.jobs]\npaths = ['jobs/*']\nretention = '14d'\n";
const OWNS: &str = "owns = [{ folder = '{id}', within = 'work' }]\n";
const STORE: &str = "name = 't'\n[records.s]\nfiles = ['s.json']\nselect = 'sessions.{key}'\nsince = '{field.at}'\nretention = '30d'\n";
const LEDGER: &str = "name = 't'\n[records.s]\nretention = 'immediate'\n";
/// A command that waits until the file `go` exists.
const PAUSE: &str = "['sh', '-c', 'touch paused; until [ -e go ]; do sleep 0.02; done']";

fn entries(ids: &[&str]) -> Value {
    json!({ "sessions": ids.iter().map(|id| (id.to_string(), json!({ "at": days_ago(40) }))).collect::<Map<_, _>>() })
}

/// Old entries in `s.json`, each with a folder in `work`.
fn sessions(ids: &[&str], policy: &str) -> World {
    let world = World::new();
    ids.iter()
        .for_each(|id| drop(world.folder(&format!("work/{id}"), 40)));
    write_json(&world, "s.json", &entries(ids));
    world.policy(policy);
    world
}

fn start(world: &World, args: &str) -> Running {
    Running(
        world
            .command(args.split(' '))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    )
}

/// Applies, and calls `meanwhile` while a [`PAUSE`] waits. Returns the apply's exit code.
fn during_pause(world: &World, meanwhile: impl FnOnce()) -> Option<i32> {
    let mut apply = start(world, "apply --yes");
    wait_for("the pause", || world.path("paused").exists());
    meanwhile();
    world.write("go", "");
    apply.finish()
}

/// The first word of a lease's answer.
#[track_caller]
fn lease(world: &World, name: &str) -> String {
    world
        .lapse(&format!("lease {name} --for 1h --quiet"))
        .stdout
        .trim()
        .into()
}

fn sync(world: &World, flags: &str, ids: impl IntoIterator<Item = impl ToString>) -> Output {
    let lines: String = ids
        .into_iter()
        .map(|id| format!("{}\n", json!({ "id": id.to_string() })))
        .collect();
    world.lapse_with_input(&format!("record sync s {flags}"), lines)
}
