//! `status` and `status --light`.

use serde_json::{Value, json};

use crate::budget::{MIB, series};
use crate::harness::{Proxy, State, World};

fn status(world: &World, flags: &str, code: i32) -> Value {
    world
        .lapse(&format!("status --format json {flags}"))
        .exits(code)
        .json()
}

#[test]
fn status_counts_and_weighs_each_rule_and_changes_nothing() {
    let world = World::new();
    series(&world, "d", 4);
    world.policy(
        "[files.d]\npaths = 'd/*'\nretention = '36h'\nkeep_last = 2\n[files.none]\npaths = 'd/*.x'\nretention = '1d'",
    );
    assert_eq!(
        status(&world, "", 0),
        json!([
            { "rule": "files.d", "matched": 4, "due": 2, "bytes": 4 * MIB, "trashed": 0, "trashed_bytes": 0 },
            { "rule": "files.none", "matched": 0, "due": 0, "bytes": 0, "trashed": 0, "trashed_bytes": 0 },
        ])
    );
    let text = world.lapse("status").exits(0).stdout;
    assert_eq!(
        text.lines()
            .nth(1)
            .unwrap()
            .split_whitespace()
            .collect::<Vec<_>>()[..5],
        ["files.d", "4", "2", "4.2", "MB"]
    );
    assert_eq!(world.left("d").len(), 4);
    assert!(!world.top.join("state").exists());
}

#[test]
fn status_reports_null_for_an_engine_that_it_cannot_reach() {
    let world = World::new();
    world.policy("[containers.c]\nnames = 'TAG-*'\nretention = '1d'");
    assert_eq!(
        status(&world, "", 3),
        json!([{ "rule": "containers.c", "matched": null, "due": null, "bytes": null, "trashed": 0, "trashed_bytes": 0 }])
    );
}

#[test]
fn status_runs_a_probe_only_if_a_ceiling_depends_on_it() {
    let world = World::new();
    series(&world, "aged", 3);
    series(&world, "capped", 3);
    world.policy(
        "[files.aged]\npaths = 'aged/*'\nretention = '1h'\nkeep_if = [{ command = ['touch', 'asked-aged'] }]
         [files.capped]\npaths = 'capped/*'\nmax_count = 2\nkeep_if = [{ command = ['touch', 'asked-capped'] }]",
    );
    let rules = status(&world, "", 0);
    assert_eq!([&rules[0]["matched"], &rules[1]["matched"]], [3, 3]);
    assert_eq!(
        world.left("."),
        ["aged", "asked-capped", "capped", "lapse.toml"]
    );
}

#[test]
fn light_status_runs_no_command_and_measures_no_tree() {
    let world = World::new();
    world.folder("d/a", 9);
    world.policy(
        "[folders.d]\npaths = 'd/*'\nretention = '1d'\nkeep_if = [{ command = ['touch', 'ran'] }]",
    );
    assert_eq!(
        status(&world, "--light", 0),
        json!([{ "rule": "folders.d", "matched": 1, "due": null, "bytes": null, "trashed": 0, "trashed_bytes": 0 }])
    );
    assert!(!world.path("ran").exists());
}

#[test]
fn light_status_gives_the_full_figure_or_none() {
    let world = World::new();
    series(&world, "d", 4);
    for terms in [
        "retention = '60h'",
        "max_size = '2MiB'",
        "max_count = 3\nmax_size = '2MiB'",
    ] {
        world.policy(&format!("[files.d]\npaths = 'd/*'\n{terms}"));
        assert_eq!(status(&world, "", 0)[0]["due"], 2, "{terms}");
        let light = &status(&world, "--light", 0)[0]["due"];
        assert!(
            light.is_null() || light == 2,
            "{light} are due under {terms}"
        );
    }
}

#[test]
fn light_status_makes_no_docker_call() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    docker.container("job", &docker.image("base"), State::Created, &[]);
    let proxy = Proxy::start(&world, &docker);
    world.file("d/a", 9);
    world
        .policy("[containers.c]\nnames = 'TAG-*'\nretention = 'immediate'\n[files.d]\npaths = 'd/*'\nretention = '1d'");
    assert!(status(&world, "--light", 0)[0]["matched"].is_null());
    assert_eq!(proxy.requests(), [""; 0]);
    assert_eq!(status(&world, "", 0)[0]["due"], 1);
}
