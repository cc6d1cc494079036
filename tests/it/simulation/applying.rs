//! Faults during an apply: each read fails in turn, and lapse is killed before each change.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::json;

use super::calls::{Call, Depth, KILL, record};
use super::{Seen, Trial};
use crate::harness::{Output, World, days_ago};

const APPLY: &str = "apply --yes --format json";

/// A host with each way of removing, which can be put back as it was.
fn host(more: &str) -> World {
    let world = World::new();
    let hook = r#"after_delete = ['sh', '-c', 'echo "$0" >> ../hooks', '{name}']"#;
    world.policy(&format!(
        "[folders.jobs]\npaths = 'jobs/*'\nretention = '7d'\n{hook}\n{more}
         [folders.parked]\npaths = 'parked/*'\nretention = '7d'\nquarantine = '7d'
         [files.cache]\npaths = 'cache/**/*.bin'\nretention = '7d'\nprune_empty = true
         [records.sessions]\nfiles = 'sessions/store.json'\nselect = '{{session}}'\nsince = '{{field.at}}'\nretention = '7d'
         owns = [{{ folder = '{{field.dir}}', within = 'sessions' }}]\n{hook}"
    ));
    for file in [
        "jobs/done/data",
        "parked/old/data",
        "cache/a/old.bin",
        "sessions/old/data",
        "sessions/new/data",
    ] {
        world.write(file, "x");
    }
    let session = |days, dir| json!({ "at": days_ago(days), "dir": dir });
    world.write(
        "sessions/store.json",
        json!({ "old": session(30, "old"), "new": session(1, "new") }).to_string(),
    );
    world
}

fn save(world: &World) {
    world.age(".", 30);
    world.sh("cp -a . ../saved");
}

fn put_back(world: &World) {
    world.sh("rm -rf ./* ../state ../hooks; cp -a ../saved/. .");
}

/// Each path and each record. A folder in the trash has another name in each run.
fn contents(world: &World) -> BTreeSet<String> {
    fn walk(path: &Path, name: String, into: &mut BTreeSet<String>) {
        for entry in path.read_dir().into_iter().flatten() {
            let entry = entry.unwrap();
            let mut own = entry.file_name().into_string().unwrap();
            if name.ends_with(".lapse-trash") && entry.path().is_dir() {
                own = "*".repeat(1 + usize::from(into.contains(&format!("{name}/*"))));
            }
            walk(&entry.path(), format!("{name}/{own}"), into);
        }
        into.insert(name);
    }
    let store: serde_json::Map<_, _> =
        serde_json::from_str(&world.read("sessions/store.json")).unwrap();
    let mut all = store.keys().map(|id| format!("record {id}")).collect();
    walk(&world.root, String::new(), &mut all);
    all
}

#[test]
fn no_failed_read_makes_an_apply_delete_more() {
    // Only the last look can save these.
    let revive = "case $0 in written) touch jobs/$0/data;; marked) touch jobs/$0/.lapse-keep; touch -d 2020-01-01 jobs/$0 jobs/$0/.l*;; esac";
    let world = host(&format!(
        "before_delete = ['sh', '-c', '{revive}', '{{name}}']"
    ));
    world.write("jobs/written/data", "x");
    world.write("jobs/marked/data", "x");
    save(&world);
    let before = contents(&world);
    // A folder that could not have its name back is not lost.
    let by_own_name = |path: String| match path.split_once(".lapse-aside-") {
        Some((folder, aside)) => format!("{folder}{}", aside.split_once('-').unwrap().1),
        None => path,
    };
    let seen = |output: Output| Seen {
        deleted: &before - &contents(&world).into_iter().map(by_own_name).collect(),
        ..Seen::of_plan(&output)
    };

    let args = format!("{APPLY} --only folders.jobs");
    let (output, calls) = record(&world, &args);
    let mut trial = Trial::new(seen(output));
    assert_eq!(world.left("jobs"), ["marked", "written"]);
    // Up to the first hook, an apply reads as a plan does.
    for call in calls
        .iter()
        .skip_while(|call| !call.path.ends_with("sh"))
        .filter(|call| !call.path.contains("/state"))
    {
        for fault in call.faults(&world, &[], Depth::OwnToTheHost) {
            put_back(&world);
            trial.check(
                format!("{fault} on {call}"),
                &seen(call.suffers(fault, &world, &args)),
            );
        }
    }
    trial.finish();
}

#[test]
fn after_a_kill_at_any_step_the_next_apply_ends_as_an_unbroken_one() {
    let world = host("");
    save(&world);
    let ending = || {
        let history = world.lapse("history --format json").exits(0).json();
        // The killed run may have begun a row, and the next has one for each leftover.
        let is_done =
            |row: &&serde_json::Value| row["outcome"] != "started" && row["reason"] != "leftover";
        let rows = history
            .as_array()
            .unwrap()
            .iter()
            .filter(is_done)
            .map(|row| format!("history: {}", row["name"]));
        let hooks = std::fs::read_to_string(world.top.join("hooks")).unwrap_or_default();
        // A hook may run twice.
        let hooks: BTreeSet<_> = hooks.lines().map(|name| format!("hook: {name}")).collect();
        let mut all: Vec<String> = contents(&world)
            .into_iter()
            .chain(rows)
            .chain(hooks)
            .collect();
        all.sort();
        all
    };
    let (output, calls) = record(&world, APPLY);
    let mut trial = Trial::new(Seen::of_plan(&output));
    let unbroken = ending();
    assert!(
        ["hook: done", "hook: old", "record new"]
            .iter()
            .all(|it| unbroken.contains(&it.to_string())),
        "{unbroken:?}"
    );

    let changes = calls.iter().filter(|call| call.name == "change");
    for (nth, change) in (1..).zip(changes) {
        // SQLite makes hundreds of writes, and answers for each transaction as a whole.
        if !Path::new(&change.path).starts_with(&world.top)
            || (change.is_of_the_database() && change.nth % 8 != 1)
        {
            continue;
        }
        put_back(&world);
        Call {
            name: "change".into(),
            path: String::new(),
            nth,
        }
        .suffers(KILL, &world, APPLY);
        let next = world.lapse("apply --yes --lock-timeout 10s");
        trial.runs += 1;
        let ended = ending();
        if next.code != Some(0) || ended != unbroken {
            let lacks = |all: &[String], other: &[String]| {
                Vec::from_iter(
                    other
                        .iter()
                        .filter(|it| {
                            all.iter().filter(|own| own == it).count()
                                < other.iter().filter(|own| own == it).count()
                        })
                        .cloned(),
                )
            };
            let (lost, extra) = (lacks(&ended, &unbroken), lacks(&unbroken, &ended));
            println!(
                "killed before {change}: lacks {lost:?}, has {extra:?}, and exits {:?}\n{}",
                next.code, next.stderr
            );
            trial.findings += 1;
        }
    }
    trial.finish();
}
