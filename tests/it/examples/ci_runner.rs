//! `examples/ci-runner`, on the real engine.

use super::with_policy_of;
use crate::budget::{MIB, free_space, scratch_disk, weighty};
use crate::harness::{State, World};

/// The build cache is the whole engine's, so its rule is never selected.
fn runner_flags(world: &World, free: &str) -> String {
    let rules = [
        "folders",
        "logs",
        "containers",
        "networks",
        "volumes",
        "images",
    ]
    .map(|kind| format!("--only {kind}"));
    format!(
        "--var root={} --var prefix={} --var free={free} {}",
        world.path("ci").display(),
        world.tag,
        rules.join(" ")
    )
}

#[test]
fn the_ci_runner_spares_a_job_until_the_longest_has_passed_and_then_stops_its_services() {
    let world = with_policy_of("ci-runner");
    let Some(docker) = world.docker() else { return };
    for (job, days) in [
        ("cancelled", 40),
        ("running", 39),
        ("x", 32),
        ("y", 31),
        ("z", 30),
    ] {
        world.folder(&format!("ci/jobs/{job}"), days);
    }
    world.sh("git init -q ci/jobs/cancelled; touch ci/jobs/cancelled/junit.xml");
    world.age("ci/jobs/cancelled", 40);
    world.file("ci/logs/runner.log", 40);
    world.file("ci/logs/runner.log.1.gz", 41);
    for (job, state) in [("cancelled", State::Exited), ("running", State::Running)] {
        let (image, name) = (
            docker.image(&format!("app:{job}")),
            format!("{}-{job}", world.tag),
        );
        let project = format!("com.docker.compose.project={name}");
        docker.run(&[
            "network",
            "create",
            "--internal",
            "--label",
            &docker.label(),
            "--label",
            &project,
            &name,
        ]);
        docker.run(&[
            "volume",
            "create",
            "--label",
            &docker.label(),
            "--label",
            &project,
            &name,
        ]);
        let (data, workspace) = (
            format!("{name}:/data"),
            format!("{}/{job}:/work", world.path("ci/jobs").display()),
        );
        docker.container(
            job,
            &image,
            state,
            &[
                "--label",
                &project,
                "--network",
                &name,
                "-v",
                &data,
                "-v",
                &workspace,
            ],
        );
    }
    docker.volume("not-from-compose");
    let flags = runner_flags(&world, "1kB");

    // Both jobs may still be under way.
    assert_eq!(
        world.plan(&flags, 0).deletions(),
        ["ci/logs/runner.log.1.gz"]
    );
    // The oldest image is the only one in use, and must not take the newest's place in the floor.
    let newest = docker.image("app:newest");
    world
        .plan(&format!("{flags} --at +8d"), 0)
        .says(&newest, "keep floor");
    let only_one = format!(
        "--where label.com.docker.compose.project={}-running",
        world.tag
    );
    world
        .lapse(&format!(
            "apply --yes {flags} --var longest_job=1ms {only_one}"
        ))
        .exits(0);
    assert_eq!(
        [docker.left("container"), docker.left("network")],
        [["cancelled"]; 2]
    );
    world
        .lapse(&format!("apply --yes {flags} --var longest_job=1ms"))
        .exits(0);
    assert_eq!(world.left("ci/jobs"), ["x", "y", "z"]);
    assert_eq!(world.left("ci/logs"), ["runner.log"]);
    assert_eq!(docker.left("volume"), ["not-from-compose"]);
}

#[test]
fn the_ci_runner_frees_space_from_the_oldest_of_any_kind() {
    let world = with_policy_of("ci-runner");
    let Some(_docker) = world.docker().filter(|_| scratch_disk(&world, "ci", 10)) else {
        return;
    };
    for days in [9, 7, 3, 2, 1] {
        weighty(&world, &format!("ci/jobs/{days}/data"), 1, days);
        world.age(format!("ci/jobs/{days}"), days);
    }
    for (name, days) in [("job.log", 1), ("job.log.1", 6), ("job.log.2", 8)] {
        weighty(&world, &format!("ci/logs/{name}"), 1, days);
    }
    world
        .lapse(&format!("apply --yes {}", runner_flags(&world, "40%")))
        .exits(0);
    assert_eq!(world.left("ci/jobs"), ["1", "2", "3", "7"]);
    assert_eq!(world.left("ci/logs"), ["job.log", "job.log.1"]);
    assert_eq!(free_space(&world, "ci"), 4 * MIB);
}
