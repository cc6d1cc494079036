//! A lease and a check, as a program that runs `lapse serve` sees them.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};

use crate::race::{Bench, Contender, race, verdict};

const ROUNDS: usize = 1001;
const POLICY: &str = "[folders.jobs]\npaths = ['jobs/*']\nretention = '14d'\n[records.s]\nretention = 'immediate'\nowns = [{ folder = '{id}', within = 'jobs' }]\n";

/// What is timed: its name, the method, what comes before the number in the name, and the answer.
const CALLS: [(&str, &str, &str, &str); 5] = [
    ("lease of a path", "lease", "jobs/s", "whole"),
    ("check of a path", "check", "jobs/s", "live"),
    ("check of a missing path", "check", "./jobs/none", "gone"),
    ("lease of an id", "lease", "s", "whole"),
    ("check of an id", "check", "s", "live"),
];

/// The median seconds of each of [`CALLS`], with this many live entries that each own a folder.
fn with_entries(bench: &Bench, count: usize) -> [f64; CALLS.len()] {
    let _ = fs::remove_dir_all(bench.path("state"));
    (0..count)
        .for_each(|number| fs::create_dir_all(bench.path(format!("jobs/s{number}"))).unwrap());
    let mut server = bench
        .lapse("serve", "a", POLICY)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut requests, mut replies) = (
        server.stdin.take().unwrap(),
        BufReader::new(server.stdout.take().unwrap()),
    );
    let mut call = |method: &str, params: Value| {
        let (line, mut reply) = (
            format!(
                "{}\n",
                json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
            ),
            String::new(),
        );
        let start = Instant::now();
        requests.write_all(line.as_bytes()).unwrap();
        replies.read_line(&mut reply).unwrap();
        (
            start.elapsed().as_secs_f64(),
            serde_json::from_str::<Value>(&reply).unwrap()["result"].take(),
        )
    };
    let alive = Vec::from_iter((0..count).map(|number| json!({ "id": format!("s{number}") })));
    assert_eq!(
        call("sync", json!({ "rule": "s", "alive": alive })).1["believed"],
        true
    );
    rustix::fs::sync();
    let medians = CALLS.map(|(_, method, start, expected)| {
        let one = |round: usize| {
            let mut params = json!({ "name": format!("{start}{}", round % 100 * (count / 100)) });
            if method == "lease" {
                params["for"] = "1h".into();
            }
            let (seconds, result) = call(method, params);
            assert_eq!(result["found"], expected);
            seconds
        };
        let mut samples = Vec::from_iter((0..ROUNDS).map(one));
        samples.sort_by(f64::total_cmp);
        samples[ROUNDS / 2]
    });
    drop(requests);
    assert!(server.wait().unwrap().success());
    medians
}

pub fn leases(bench: &Bench) {
    let version = vec![Contender(
        "lapse --version",
        bench.lapse_alone("--version"),
        "lapse".into(),
    )];
    let start = race(
        "leases and checks through `serve`",
        101,
        version,
        |_| {},
        |_| {},
    )
    .of("lapse --version");
    let [few, many] = [1_000, 100_000].map(|count| with_entries(bench, count));
    for (((name, ..), few), many) in CALLS.iter().zip(few).zip(many) {
        println!(
            "  {name}: {:.3} ms with 1,000 entries, {:.3} ms with 100,000",
            few * 1e3,
            many * 1e3
        );
        if name.ends_with("path") {
            verdict("  over lapse --version", few.max(many) / start, 0.2);
        }
        verdict("  100,000 over 1,000", many / few, 2.0);
    }
}
