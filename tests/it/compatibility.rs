//! What any release stored must stay readable. The fixtures never change, and no test here depends
//! on today's date.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Plan, REPOSITORY, World, skip};

/// The same host in each version of the formats, with its state in use.
fn each_version() -> [World; 3] {
    ["v1", "v2", "v3"].map(|version| {
        let world = World::new();
        let fixtures = format!("{REPOSITORY}/tests/fixtures");
        world.sh(&format!(
            "cp -r '{fixtures}/v1/.' .; rm -r dumps state; cp -r '{fixtures}/{version}/.' .; mv state ..; mkdir -p sessions/a sessions/b"
        ));
        world
    })
}

/// `--at` for this many days after the fixtures were made.
fn days_later(world: &World, days: i64) -> String {
    let plan: Value = serde_json::from_str(&world.read("plan.json")).unwrap();
    let made =
        jiff::Timestamp::from_nanosecond(plan["body"]["at"].as_i64().unwrap().into()).unwrap();
    format!(
        "--at {:.0}",
        made + jiff::SignedDuration::from_hours(24 * days)
    )
}

/// These fields of each row.
fn columns(rows: &Value, fields: &[&str]) -> Value {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| {
            fields
                .iter()
                .map(|field| row[field].clone())
                .collect::<Value>()
        })
        .collect()
}

/// Runs a script that prints JSON in `/srv/ci` of a stand-in for the host that the fixtures were
/// made on.
fn on_its_host(world: &World, script: &str) -> Option<Value> {
    let check = Command::new("unshare")
        .args(["--uts", "--mount", "ls", "/srv", "/etc/machine-id"])
        .output();
    if !check.is_ok_and(|output| output.status.success()) {
        skip("/srv, /etc/machine-id and the right to make namespaces");
        return None;
    }
    world.env("LAPSE", env!("CARGO_BIN_EXE_lapse"));
    let enter = ". ./host.sh; cp lapse.toml *.json /srv/ci; cd /srv/ci";
    Some(
        serde_json::from_str(
            &world.sh(&format!("unshare --uts --mount sh -ec '{enter}; {script}'")),
        )
        .unwrap(),
    )
}

const DELETIONS: [&str; 8] = [
    "/srv/ci/jobs/old",
    "/srv/ci/logs/app.log.2",
    "/srv/ci/scratch/a",
    "/srv/ci/scratch/a/file",
    "job-1",
    "job-data",
    "job-net",
    "lease",
];

#[test]
fn a_saved_plan_is_still_read_and_refused_on_another_host() {
    for world in each_version() {
        world
            .lapse("apply plan.json --yes")
            .exits(1)
            .says("another host (ci-1)");
    }
}

#[test]
fn a_saved_plan_is_still_accepted_on_its_own_host() {
    for world in each_version() {
        // There is no engine, so the exit code is 3.
        let Some(json) = on_its_host(
            &world,
            r#""$LAPSE" apply plan.json --yes --format json || test $? = 3"#,
        ) else {
            return;
        };
        let applied = Plan {
            json,
            root: world.root.clone(),
        };
        for name in DELETIONS {
            // Only the command store is as it was. Its `delete` runs, and removes nothing.
            assert_eq!(
                applied.get(name)["outcome"],
                if name == "lease" { "failed" } else { "skipped" },
                "{name}"
            );
        }
    }
}

#[test]
fn a_snapshot_still_gives_the_same_plan() {
    for world in each_version() {
        // From version 3 on, a snapshot shows that a pid file is older than its process.
        let is_dated = crate::records::read_json(&world, "snapshot.json")["format_version"] == 3;
        let (code, running) = if is_dated {
            (3, "unknown invalid")
        } else {
            (0, "keep live")
        };
        let plan = world.plan("--snapshot snapshot.json", code);
        assert_eq!(plan.deletions(), DELETIONS);
        plan.says("/srv/ci/jobs/running", running);
        for job in ["live", "dirty", "pinned", "linked"] {
            plan.says(&format!("/srv/ci/jobs/{job}"), "keep live");
        }
        plan.says("a", "keep live")
            .says("daemon", "keep live")
            .says("ci/app:1", "keep young");
        assert!(
            plan.resources()
                .iter()
                .any(|resource| resource["kind"] == "build_cache")
        );
        world
            .plan("--snapshot snapshot.json --var age=1d", code)
            .says("/srv/ci/jobs/young", "delete expired");
        let later = world.plan(
            &format!("--snapshot snapshot.json {}", days_later(&world, 31)),
            code,
        );
        later
            .says("b", "delete expired")
            .says("/srv/ci/sessions/b", "delete owned")
            .says("ci/built:latest", "delete expired");
    }
}

#[test]
fn a_ledger_keeps_its_entries_and_closed_groups_and_takes_more() {
    for world in each_version() {
        world
            .lapse("record add sessions late --group closed")
            .exits(1)
            .says("closed");
        world
            .lapse("record add sessions new dir=new --group open")
            .exits(0);
        assert_eq!(
            columns(
                &world
                    .lapse("record list sessions --format json")
                    .exits(0)
                    .json(),
                &["id", "group", "fields", "live"]
            ),
            json!([
                ["a", "open", { "dir": "a" }, true],
                ["b", "open", { "dir": "b" }, false],
                ["new", "open", { "dir": "new" }, false],
            ])
        );
    }
}

#[test]
fn history_is_still_listed_and_a_removed_entry_still_comes_back() {
    for world in each_version() {
        let history = columns(
            &world.lapse("history --format json").exits(0).json(),
            &["name", "reason", "outcome"],
        );
        for row in [
            ["c", "requested", "deleted"],
            ["/srv/ci/dumps/shop/monday.sql", "expired", "quarantined"],
            ["/srv/ci/jobs/first", "expired", "deleted"],
            ["old", "expired", "deleted"],
        ] {
            assert!(
                history.as_array().unwrap().contains(&json!(row)),
                "{row:?} is not in {history}"
            );
        }
        if let Some(store) = on_its_host(&world, r#""$LAPSE" restore old >&2; cat registry.json"#) {
            assert_eq!(
                store,
                json!({ "boxes": { "old": { "created": "2020-01-01" } } })
            );
        }
    }
}

#[test]
fn a_quarantine_is_still_purged_on_time_and_restored() {
    for world in each_version() {
        world.policy(
            "[files.dumps]\npaths = 'dumps/**/*.sql'\nretention = '14d'\nquarantine = '7d'",
        );
        for (days, reason) in [(6, "young"), (8, "purged")] {
            assert_eq!(
                world.plan(&days_later(&world, days), 0).resources()[0]["reason"],
                reason
            );
        }
        world.lapse("restore dumps/shop/monday.sql").exits(0);
        assert_eq!(world.read("dumps/shop/monday.sql"), "precious\n");
    }
}

#[cfg(feature = "kubernetes")]
#[test]
fn a_clusters_snapshot_of_version_2_keeps_its_references_and_marks() {
    let world = World::new();
    world.sh(&format!("cp '{REPOSITORY}'/tests/fixtures/v2-cluster/* ."));
    let plan = world.plan("--snapshot snapshot.json --at 2099-01-01", 0);
    assert_eq!(
        plan.deletions(),
        [
            "ConfigMap/ci/job-junk",
            "Namespace/pr-1",
            "PersistentVolumeClaim/ci/junk",
            "Secret/ci/job-junk"
        ]
    );
    for held in ["ConfigMap/ci/job-used", "Secret/ci/job-token"] {
        plan.says(held, "keep in-use");
    }
}

#[cfg(all(feature = "kubernetes", feature = "registry"))]
#[test]
fn a_cluster_and_a_registry_of_version_3_keep_their_uses_and_leases() {
    let world = World::new();
    world.sh(&format!(
        "cp -r '{REPOSITORY}'/tests/fixtures/v3-cluster/* .; mv state .."
    ));
    let plan = world.plan("--snapshot snapshot.json --at 2099-01-01", 0);
    assert_eq!(
        plan.deletions(),
        [
            "ConfigMap/ci/job-junk",
            "Namespace/pr-1",
            "PersistentVolumeClaim/ci/junk",
            "Secret/ci/job-junk",
            "team/app:pr-1"
        ]
    );
    for held in ["ConfigMap/ci/job-used", "team/app:pr-2", "team/app:pr-3"] {
        plan.says(held, "keep in-use");
    }
    // Neither the cluster nor the registry is there.
    world
        .lapse("why team/app:pr-3")
        .exits(3)
        .says("leased by reviewer");
    world.lapse("history").exits(0);
}
