//! Records in JSON stores, behind commands and in the ledger: what they own, edits, `destroy` and
//! `restore`.

mod bad_entries;
mod commands;
mod destroy;
mod json_editing;
mod json_reading;
mod ledger;
mod other_rules;
mod owns;
mod restore;

use serde_json::{Value, json};

use crate::harness::*;

const STORE: &str = "store.json";
const FOLDER: &str = r#"{ folder = "{field.dir}", within = "data" }"#;
const PROCESS: &str = r#"{ process = "{field.pid}", optional = true }"#;

pub fn read_json(world: &World, path: &str) -> Value {
    serde_json::from_str(&world.read(path)).unwrap()
}

pub fn write_json(world: &World, path: &str, value: &Value) {
    world.write(path, format!("{value:#}\n"));
}

/// The keys under `sessions`, in the file's order.
pub fn keys(world: &World, path: &str) -> Vec<String> {
    read_json(world, path)["sessions"]
        .as_object()
        .unwrap()
        .keys()
        .cloned()
        .collect()
}

pub fn last_run(world: &World, flags: &str) -> String {
    let history = world
        .lapse(&format!("history --format json {flags}"))
        .exits(0)
        .json();
    history.as_array().unwrap().last().unwrap()["run"]
        .as_str()
        .unwrap()
        .into()
}

#[track_caller]
pub fn steps_rise(plan: &Plan, names: &[&str]) {
    let steps: Vec<_> = names
        .iter()
        .map(|name| plan.get(name)["step"].as_u64().unwrap())
        .collect();
    assert!(
        steps.is_sorted_by(|a, b| a < b),
        "{names:?} have the steps {steps:?}"
    );
}

/// A policy whose one rule expires the sessions of `store.json` after 30 days. `more` continues
/// that rule.
fn policy(world: &World, owns: &[&str], more: &str) {
    let owns = if owns.is_empty() {
        String::new()
    } else {
        format!("owns = [{}]", owns.join(", "))
    };
    world.policy(&format!(
        r#"guard.local_pids = true
        [records.sessions]
        files = ["store*.json"]
        select = "sessions.{{session}}"
        since = "{{field.at}}"
        retention = "30d"
        {owns}
        {more}"#
    ));
}

fn store(world: &World, sessions: Value) {
    write_json(world, STORE, &json!({ "version": 1, "sessions": sessions }));
}

/// Sessions of these ages in days, each with a folder of its name in `data`, which the policy says
/// it owns.
fn sessions(ages: &[(&str, i64)], more: &str) -> World {
    let world = World::new();
    let entry = |(name, days): &(&str, i64)| {
        world.write(format!("data/{name}/sub/data"), "x");
        (
            name.to_string(),
            json!({ "dir": name, "at": days_ago(*days) }),
        )
    };
    store(&world, ages.iter().map(entry).collect());
    policy(&world, &[FOLDER, PROCESS], more);
    world
}

/// Changes one field of one session, as the store's owner would.
fn set(world: &World, session: &str, field: &str, value: impl Into<Value>) {
    let mut document = read_json(world, STORE);
    document["sessions"][session][field] = value.into();
    write_json(world, STORE, &document);
}

/// Both the entries and the folders that are left.
#[track_caller]
fn assert_left(world: &World, names: &[&str]) {
    let mut entries = keys(world, STORE);
    entries.sort();
    assert_eq!(entries, names, "entries");
    assert_eq!(world.left("data"), names, "folders");
}

fn lives(process: &mut Running) -> bool {
    process.0.try_wait().unwrap().is_none()
}
