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

/// Applies to a store of `count` entries, and to one of a tenth of that. `entry` makes one, and says whether it is due.
fn tenfold(
    bench: &Bench,
    count: usize,
    owns: &str,
    megabytes: f64,
    entry: impl Fn(usize) -> (serde_json::Value, bool),
) {
    let policy = format!(
        "[records.r]\nfiles = 'store.json'\nselect = 'sessions.{{session}}'\nsince = '{{field.at}}'\nretention = '14d'\n{owns}"
    );
    let cost_of = |count: usize| {
        let _ = fs::remove_dir_all(bench.path("state"));
        let (mut sessions, mut staying) = (Map::new(), 0);
        for number in 0..count {
            let (mut value, is_due) = entry(number);
            value["at"] =
                json!(jiff::Timestamp::now().as_second() - i64::from(is_due) * 40 * 86_400);
            staying += usize::from(!is_due);
            sessions.insert(format!("s{number}"), value);
        }
        let text = format!("{:#}", json!({ "sessions": sessions }));
        fs::write(bench.path("store.json"), &text).unwrap();
        rustix::fs::sync();
        let cost = bench.cost(&bench.lapse("apply --yes", "a", &policy));
        assert_eq!(
            fs::read_to_string(bench.path("store.json"))
                .unwrap()
                .matches("\"at\"")
                .count(),
            staying
        );
        println!(
            "  {count} entries, {:.1} MB: {:.2} s of CPU, {:.0} MB",
            text.len() as f64 / 1e6,
            cost.cpu_seconds,
            cost.peak_megabytes
        );
        cost
    };
    let mut small = [count / 10; 3].map(|count| cost_of(count).cpu_seconds);
    small.sort_by(f64::total_cmp);
    let large = cost_of(count);
    verdict(
        "CPU for ten times the entries",
        large.cpu_seconds / small[1],
        11.0,
    );
    verdict("peak memory in MB", large.peak_megabytes, megabytes);
}

pub fn owners(bench: &Bench) {
    println!("\napply: records that each own a folder with one file");
    tenfold(
        bench,
        50_000,
        "owns = [{ folder = '{field.dir}', within = 'work' }]",
        250.0,
        |number| {
            fs::create_dir_all(bench.path(format!("work/s{number}"))).unwrap();
            fs::write(bench.path(format!("work/s{number}/file")), "").unwrap();
            (
                json!({ "name": format!("session {number}"), "dir": format!("s{number}") }),
                true,
            )
        },
    );
    assert!(bench.path("work").read_dir().unwrap().next().is_none());
}

pub fn large_store(bench: &Bench) {
    println!("\napply: half of a store of 100 MB");
    tenfold(bench, 344_000, "", 500.0, |number| {
        let entry = json!({
            "name": format!("session {number}"), "dir": format!("s{number}"), "owner": format!("user-{}", number % 97),
            "state": "closed", "tags": ["ci", "linux"], "env": { "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8" },
        });
        (entry, number % 2 == 1)
    });
}
