//! `exec`: probes inside a container.

use super::*;
use crate::harness::State::{Exited, Running};

fn probe(world: &World, keys: &str) {
    world.policy(&rule(
        "container",
        &format!("include_running = true\nkeep_if = [{{ {keys} }}]"),
    ));
}

#[test]
fn a_probe_in_a_container_is_no_only_if_it_clearly_says_so() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let container = docker.container("c", &docker.image("i"), Running, &[]);
    for (keys, decision) in [
        ("exec = ['true']", "keep live"),
        ("exec = ['false']", "delete gone"),
        ("exec = ['false'], not = true", "keep live"),
        (
            "exec = ['sh', '-c', 'test $LAPSE_NAME = TAG-c']",
            "keep live",
        ),
        ("exec = ['test', '-w', '/bin']", "keep live"),
        (
            "exec = ['sh', '-c', 'touch /bin/x 2>&1'], user = '1000'",
            "delete gone",
        ),
        (
            "exec = ['true'], user = 'no-such-user'",
            "unknown probe-failed",
        ),
        ("exec = ['no-such-program']", "unknown probe-failed"),
        (
            "exec = ['no-such-program'], not = true",
            "unknown probe-failed",
        ),
        ("exec = ['cat', '/missing']", "unknown probe-failed"),
        (
            "exec = ['cat', '/missing'], no_says = 'No such file'",
            "delete gone",
        ),
        ("exec = ['sh', '-c', 'kill -9 $$']", "unknown probe-failed"),
        ("exec = ['sh', '-c', 'sleep 600 & exit 0']", "keep live"),
        (
            "exec = ['sh', '-c', 'test -e /up || ! touch /up'], tries = 2, interval = '10ms'",
            "keep live",
        ),
    ] {
        probe(&world, &format!("{keys}, timeout = '50s'"));
        println!("{keys}");
        world
            .plan(
                "",
                if decision.starts_with("unknown") {
                    3
                } else {
                    0
                },
            )
            .says(&container, decision);
    }
}

#[test]
fn a_probe_that_hangs_or_floods_is_unknown() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    docker.container("c", &docker.image("i"), Running, &[]);
    for command in ["['sleep', '600']", "['cat', '/dev/zero']"] {
        probe(&world, &format!("exec = {command}, timeout = '1s'"));
        world.apply(3).says("timed out");
    }
    assert_eq!(docker.left("container"), ["c"]);
}

#[test]
fn a_probe_is_no_in_a_stopped_container_and_unknown_in_a_paused_one() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = docker.image("i");
    docker.container("stopped", &image, Exited, &[]);
    let paused = docker.container("paused", &image, Running, &[]);
    docker.run(&["pause", &paused]);
    probe(&world, "exec = ['true']");
    world
        .document("apply --yes", 3)
        .says(&paused, "unknown probe-failed");
    assert_eq!(docker.left("container"), ["paused"]);
    assert_eq!(status(&docker, &paused), "paused");
}
