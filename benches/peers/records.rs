//! Probes, a large JSON store, and the ledger.

use std::cell::Cell;
use std::fs;

use serde_json::{Map, json};

use crate::race::{Bench, Contender, race, verdict};

pub fn probes(bench: &Bench) {
    (0..200).for_each(|number| fs::create_dir_all(bench.path(format!("jobs/{number}"))).unwrap());
    let policy = "[folders.f]\npaths = [\"jobs/*\"]\nretention = \"immediate\"\nkeep_if = [{ command = [\"sleep\", \"0.1\"] }]\n";
    let times = race(
        "plan: 200 probes of 100 ms",
        5,
        vec![Contender(
            "lapse plan",
            bench.lapse("plan", "a", policy),
            "200 held".into(),
        )],
        |_| {},
        |_| {},
    );
    verdict(
        "lapse plan / their serial time",
        times.of("lapse plan") / 20.0,
        0.2,
    );
}

pub fn store(bench: &Bench) {
    let policy = "[records.r]\nfiles = \"store.json\"\nselect = \"sessions.{session}\"\nsince = \"{field.at}\"\nretention = \"14d\"\n";
    let size = |name: &str| {
        if name == "100,000 entries" {
            100_000
        } else {
            10_000
        }
    };
    let write = |name: &str| {
        let now = jiff::Timestamp::now().as_second();
        let entry = |number: i64| {
            (
                format!("s{number}"),
                json!({ "name": format!("session {number}"), "at": now - number % 2 * 40 * 86_400 }),
            )
        };
        fs::write(
            bench.path("store.json"),
            format!(
                "{:#}",
                json!({ "sessions": (0..size(name)).map(entry).collect::<Map<_, _>>() })
            ),
        )
        .unwrap();
        let _ = fs::remove_dir_all(bench.path("state"));
    };
    let half_is_left = |name: &str| {
        assert_eq!(
            fs::read_to_string(bench.path("store.json"))
                .unwrap()
                .matches("\"at\"")
                .count() as i64,
            size(name) / 2
        )
    };
    let contenders = ["100,000 entries", "10,000 entries"]
        .map(|name| Contender(name, bench.lapse("apply --yes", "a", policy), String::new()));
    race(
        "apply: half of a JSON store",
        5,
        contenders.into(),
        write,
        half_is_left,
    )
    .compare(&["10,000 entries"], 12.0);
}

pub fn ledger(bench: &Bench) {
    let policy = "[records.jobs]\nretention = \"14d\"\n";
    let contenders = vec![
        Contender(
            "lapse record add",
            bench.lapse("record add jobs a dir=a", "a", policy),
            String::new(),
        ),
        Contender(
            "lapse --version",
            bench.lapse("--version", "a", policy),
            "lapse".into(),
        ),
    ];
    // Each turn adds a new entry, and is seen to have.
    let added = Cell::new(0);
    let forget = |name: &str| {
        if name == "lapse record add" {
            let forgotten = bench
                .lapse("record forget jobs a", "a", policy)
                .output()
                .unwrap();
            added.set(added.get() + usize::from(forgotten.stderr.is_empty()));
        }
    };
    race("record add", 101, contenders, |_| {}, forget).compare(&["lapse --version"], 10.0);
    assert_eq!(added.get(), 101);
}
