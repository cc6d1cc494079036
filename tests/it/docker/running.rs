//! Containers that run: stopping them, and probing inside them.

use super::*;
use crate::harness::State::{Exited, Running};

#[test]
fn running_paused_and_restarting_containers_stay_unless_the_rule_includes_them() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = docker.image("i");
    let containers = [
        docker.container("paused", &image, Running, &[]),
        docker.container("running", &image, Running, &[]),
        docker.container("self-removing", &image, Running, &["--rm"]),
        docker.container_running("restarting", &image, Running, &["--restart", "always"], "false"),
    ];
    docker.run(&["pause", &containers[0]]);
    wait_for("a restart", || status(&docker, &containers[3]) == "restarting");
    world.policy(&rule("container", ""));
    let plan = world.document("apply --yes", 0);
    for container in &containers {
        plan.says(container, "keep live");
    }

    // A container that keeps restarting is never as the plan saw it, yet has to go.
    world.policy(&(rule("container", "include_running = true") + &rule("image", "")));
    world.apply(0);
    assert_eq!([docker.left("container"), docker.left("image")], [NOTHING; 2]);
}

#[test]
fn a_paused_container_is_woken_to_be_stopped() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    docker.run(&["pause", &docker.container("paused", &docker.image("i"), Running, &[])]);
    world.policy(&rule("container", "include_running = true"));
    world.apply(0);
    assert_eq!(docker.left("container"), NOTHING);
}

#[test]
fn a_container_is_given_its_drain_to_flush_and_is_killed_after_it() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let (image, out) = (docker.image("i"), bind(&world, "out"));
    for (name, trap) in [("polite", "sleep 1; touch /mnt/flushed; exit"), ("deaf", "")] {
        let script = format!("trap '{trap}' TERM; touch /mnt/{name}; sleep 600 & wait");
        docker.container_running(name, &image, Running, &["-v", &out], &script);
        wait_for("the trap", || world.path("out").join(name).exists());
    }
    let drained = |name: &str, drain: &str| {
        format!(
            "[containers.{name}]\nnames = 'TAG-{name}'\nretention = 'immediate'\ninclude_running = true\ndrain = '{drain}'\n"
        )
    };
    world.policy(&(drained("polite", "50s") + &drained("deaf", "1s")));
    world.apply(0);
    assert!(world.path("out/flushed").exists());
    assert_eq!(docker.left("container"), NOTHING);
}

#[test]
fn a_running_container_that_goes_takes_its_whole_stack_though_it_works_in_the_folder() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let container = stack(&world, &docker, "job", Running);
    docker.run(&["exec", "-d", "-w", "/mnt", &container, "sh", "-c", "exec sleep 600 > open"]);
    wait_for("the open file", || world.path("work/job/open").exists());
    world.policy(&everything("include_running = true"));
    world.apply(0);
    assert_eq!(parts(&world, &docker, "job"), NOTHING);
}

fn probe(world: &World, keys: &str) {
    world.policy(&rule("container", &format!("include_running = true\nkeep_if = [{{ {keys} }}]")));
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
        ("exec = ['sh', '-c', 'test $LAPSE_NAME = TAG-c']", "keep live"),
        ("exec = ['test', '-w', '/bin']", "keep live"),
        ("exec = ['sh', '-c', 'touch /bin/x 2>&1'], user = '1000'", "delete gone"),
        ("exec = ['true'], user = 'no-such-user'", "unknown probe-failed"),
        ("exec = ['no-such-program']", "unknown probe-failed"),
        ("exec = ['no-such-program'], not = true", "unknown probe-failed"),
        ("exec = ['cat', '/missing']", "unknown probe-failed"),
        ("exec = ['cat', '/missing'], no_says = 'No such file'", "delete gone"),
        ("exec = ['sh', '-c', 'kill -9 $$']", "unknown probe-failed"),
        ("exec = ['sh', '-c', 'sleep 600 & exit 0']", "keep live"),
        ("exec = ['sh', '-c', 'test -e /up || ! touch /up'], tries = 2, interval = '10ms'", "keep live"),
    ] {
        probe(&world, &format!("{keys}, timeout = '50s'"));
        println!("{keys}");
        world.plan("", if decision.starts_with("unknown") { 3 } else { 0 }).says(&container, decision);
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
    world.document("apply --yes", 3).says(&paused, "unknown probe-failed");
    assert_eq!(docker.left("container"), ["paused"]);
    assert_eq!(status(&docker, &paused), "paused");
}

/// A volume's creation time moves on writes, and the stop is this run's own doing.
#[test]
fn a_volume_goes_although_its_container_writes_to_it_while_it_drains() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let flags = ["-v", &format!("{}:/data", docker.volume("job")), "-v", &bind(&world, "work/job")];
    let script = "trap 'sleep 1; touch /data/flushed /mnt/flushed; exit' TERM; touch /mnt/ready; sleep 600 & wait";
    docker.container_running("job", &docker.image("job"), Running, &flags, script);
    wait_for("the trap", || world.path("work/job/ready").exists());
    world.policy(&everything("include_running = true\ndrain = '50s'"));
    let output = world.apply(0);
    assert_eq!(parts(&world, &docker, "job"), NOTHING, "{}", output.stdout);
}
