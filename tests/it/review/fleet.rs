//! Many hosts: a folder of snapshots, a guard in each file, and a file of values for each host.

use super::{change, in_order, jobs, world};
use crate::harness::{World, is_root, skip};

const LAPSE: &str = env!("CARGO_BIN_EXE_lapse");

/// Snapshots in `fleet/` of hosts that all have the same jobs, and each one more than the last.
fn fleet(hosts: usize) -> Option<World> {
    if !is_root() {
        skip("root, to give each host a name");
        return None;
    }
    let world = world();
    world.policy(&format!(
        "[guard]\nprotect = './jobs/new'\nallow = 'hidden-processes'\n{}",
        jobs("30d")
    ));
    for number in 1..=hosts {
        world.folder(&format!("jobs/own-{number}"), 50);
        world.sh(&format!("mkdir -p fleet; unshare --uts sh -c 'hostname runner-{number} && {LAPSE} snapshot --out fleet/runner-{number}.json'"));
    }
    Some(world)
}

#[test]
fn a_fleet_opens_with_its_hosts_and_says_once_what_holds_on_many() {
    let Some(world) = fleet(11) else { return };
    for command in ["plan", "plan --format markdown", "status"] {
        let shown = world
            .lapse(&format!("{command} --snapshot fleet"))
            .exits(0)
            .stdout;
        in_order(
            &shown,
            &[
                "HOST",
                "FREE",
                "DUE",
                "HELD",
                "UNKNOWN",
                "SNAPSHOT",
                "runner-2 ",
                "runner-10 ",
                "folders.jobs",
            ],
        );
        assert!(shown.lines().count() < 45, "{shown}");
    }
    let shown = world
        .lapse("plan --snapshot fleet")
        .says("expired; on 11 hosts")
        .says("77 to delete")
        .stdout;
    assert_eq!(shown.matches("jobs/old").count(), 1);
    assert_eq!(
        world
            .lapse("plan --snapshot fleet -v")
            .stdout
            .matches("jobs/old")
            .count(),
        11
    );
    world
        .lapse("why jobs/own-9 --snapshot fleet")
        .exits(0)
        .says("On runner-9, runner-10, runner-11")
        .says("likewise on 7 more hosts");
    let plan = world.plan("--snapshot fleet", 0);
    assert_eq!(plan.json["hosts"][1]["summary"]["delete"], 3);
    assert!(plan.json["hosts"][1]["free_bytes"].is_u64());

    change(&world, &jobs("30d"));
    let review = world
        .lapse("plan --snapshot fleet --against before.toml")
        .exits(0);
    assert_eq!(
        review.stderr.matches("[newly-at-risk]").count(),
        1,
        "{}",
        review.stderr
    );
    assert_eq!(
        review.stdout.matches("no longer protected").count(),
        1,
        "{}",
        review.stdout
    );
    review
        .says("runner-1, and likewise 10 more hosts")
        .says("11 newly at risk");
}

#[test]
fn a_damaged_snapshot_is_named_and_its_host_is_unknown() {
    let Some(world) = fleet(2) else { return };
    world.write("fleet/torn.json", "{\"format\":");
    world.write("fleet/README.md", "not a snapshot");
    for command in [
        "plan",
        "plan -q",
        "plan --format markdown",
        "plan --against lapse.toml",
        "status",
        "why jobs/old",
    ] {
        world
            .lapse(&format!("{command} --snapshot fleet"))
            .exits(3)
            .says("torn.json")
            .says("truncated");
    }
    assert_eq!(
        world.plan("--snapshot fleet", 3).json["summary"]["delete"],
        5
    );
    world
        .lapse("plan --snapshot jobs")
        .exits(1)
        .says("no *.json file");
}

#[test]
fn no_file_of_a_policy_loosens_the_guard_of_another() {
    let world = world();
    let rule = jobs("1d").replace("jobs/", "../jobs/");
    world.write(
        "policy/a.toml",
        format!("version = 1\n[guard]\nprotect = '../jobs/old'\nmax_deletes = 0\n{rule}"),
    );
    world.write("policy/b.toml", "[guard]\nprotect = { folders = '../jobs/new' }\nmax_deletes = 9\nover_limit = 'oldest-first'");
    world
        .lapse("plan --policy policy")
        .exits(1)
        .says("max_deletes");
    assert_eq!(
        world.plan("--policy policy --ignore-limits", 0).deletions(),
        ["jobs/middle"]
    );
}

#[test]
fn a_file_gives_a_host_its_values_and_its_snapshot_remembers_them() {
    let world = world();
    world.policy(&format!(
        "[vars]\nage = {{ required = true }}\nlast = '1'\n{}keep_last = '${{var.last}}'",
        jobs("${var.age}")
    ));
    world.write("host.vars", "\u{feff}[vars]\r\nage = '1d'\r\nlast = 2\r\n");
    assert_eq!(
        world.plan("--var-file host.vars", 0).deletions(),
        ["jobs/old"]
    );
    assert_eq!(
        world
            .plan("--var last=1 --var-file host.vars", 0)
            .deletions(),
        ["jobs/middle", "jobs/old"]
    );
    world
        .lapse("snapshot --var-file host.vars --out host.json")
        .exits(0);
    assert_eq!(
        world.plan("--snapshot host.json", 0).deletions(),
        ["jobs/old"]
    );
    for (text, cause) in [
        ("age = '1d'\nlast=two", "line 2"),
        ("age = ['1d']", "`age`"),
        ("age = '1d'\nlsat = 1", "`lsat`"),
    ] {
        world.write("host.vars", text);
        world
            .lapse("plan --var-file host.vars")
            .exits(1)
            .says(cause);
    }
    world
        .lapse("plan --var-file missing")
        .exits(1)
        .says("missing");
}
