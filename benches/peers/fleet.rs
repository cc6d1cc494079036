//! The review of a fleet, from its snapshots.

use std::fs;

use crate::race::{Bench, Contender, output, race};

const RESOURCES: usize = 2000;

pub fn review(bench: &Bench) {
    (0..RESOURCES)
        .for_each(|number| fs::create_dir_all(bench.path(format!("jobs/{number}"))).unwrap());
    let rule =
        |retention| format!("[folders.jobs]\npaths = \"jobs/*\"\nretention = \"{retention}\"\n");
    output(&mut bench.lapse("snapshot --out host.json", "old", &rule("30d")));
    let fleet = |name, hosts: usize| {
        fs::create_dir(bench.path(hosts.to_string())).unwrap();
        for host in 0..hosts {
            fs::hard_link(
                bench.path("host.json"),
                bench.path(format!("{hosts}/{host}.json")),
            )
            .unwrap();
        }
        let args = format!("plan --snapshot {hosts} --against old.toml --format markdown");
        Contender(
            name,
            bench.lapse(&args, "new", &rule("immediate")),
            format!("{} newly deleted", hosts * RESOURCES),
        )
    };
    let mut contenders = vec![fleet("200 snapshots", 200), fleet("20 snapshots", 20)];
    let comment = output(&mut contenders[0].1);
    assert!(comment.len() < 65_536, "it is too long for one comment");
    let peak = bench.cost(&contenders[0].1).peak_megabytes;
    race(
        "review: snapshots of 2,000 folders",
        5,
        contenders,
        |_| {},
        |_| {},
    )
    .compare(&["20 snapshots"], 10.0);
    println!(
        "  200 snapshots: {peak:.0} MB, and a comment of {} bytes",
        comment.len()
    );
}
