//! Containers that run, and how they are stopped.

use super::*;
use crate::harness::State::Running;

#[test]
fn running_paused_and_restarting_containers_stay_unless_the_rule_includes_them() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = docker.image("i");
    let containers = [
        docker.container("paused", &image, Running, &[]),
        docker.container("running", &image, Running, &[]),
        docker.container("self-removing", &image, Running, &["--rm"]),
        docker.container_running(
            "restarting",
            &image,
            Running,
            &["--restart", "always"],
            "false",
        ),
    ];
    docker.run(&["pause", &containers[0]]);
    wait_for("a restart", || {
        status(&docker, &containers[3]) == "restarting"
    });
    world.policy(&rule("container", ""));
    let plan = world.document("apply --yes", 0);
    for container in &containers {
        plan.says(container, "keep live");
    }

    // A paused container has to be woken to be stopped.
    // A container that keeps restarting is never as the plan saw it, yet has to go.
    world.policy(&(rule("container", "include_running = true") + &rule("image", "")));
    world.apply(0);
    assert_eq!(
        [docker.left("container"), docker.left("image")],
        [NOTHING; 2]
    );
}

#[test]
fn a_container_is_given_its_drain_to_flush_and_is_killed_after_it() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let (image, out) = (docker.image("i"), bind(&world, "out"));
    for (name, trap) in [
        ("polite", "sleep 1; touch /mnt/flushed; exit"),
        ("deaf", ""),
    ] {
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
    docker.run(&[
        "exec",
        "-d",
        "-w",
        "/mnt",
        &container,
        "sh",
        "-c",
        "exec sleep 600 > open",
    ]);
    wait_for("the open file", || world.path("work/job/open").exists());
    world.policy(&everything("include_running = true"));
    world.apply(0);
    assert_eq!(parts(&world, &docker, "job"), NOTHING);
}

/// A volume's creation time moves on writes, and the stop is this run's own doing.
#[test]
fn a_volume_goes_although_its_container_writes_to_it_while_it_drains() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let flags = [
        "-v",
        &format!("{}:/data", docker.volume("job")),
        "-v",
        &bind(&world, "work/job"),
    ];
    let script = "trap 'sleep 1; touch /data/flushed /mnt/flushed; exit' TERM; touch /mnt/ready; sleep 600 & wait";
    docker.container_running("job", &docker.image("job"), Running, &flags, script);
    wait_for("the trap", || world.path("work/job/ready").exists());
    world.policy(&everything("include_running = true\ndrain = '50s'"));
    let output = world.apply(0);
    assert_eq!(parts(&world, &docker, "job"), NOTHING, "{}", output.stdout);
}
