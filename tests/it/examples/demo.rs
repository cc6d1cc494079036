//! `cargo run --example demo`, with an engine and without.

use crate::harness::*;

/// Runs the demo, checks that no file of it remains, and returns its unique name and what it says
/// lapse left.
#[track_caller]
fn survivors(world: &World, says: &str) -> (String, Vec<String>) {
    let printed = world.sh(&format!(
        "TMPDIR=$PWD '{}' 2>&1",
        crate::harness::example("demo")
    ));
    assert_eq!(
        (world.left("."), world.left("../home")),
        (vec![], vec![]),
        "{printed}"
    );
    assert!(!world.top.join("state").exists());
    assert!(printed.contains(says), "{printed}");
    assert!(!printed.contains("warning"), "{printed}");
    let folder = printed
        .lines()
        .find(|line| line.starts_with("$ cd "))
        .unwrap();
    let name = folder.rsplit('/').next().unwrap().to_lowercase();
    let left = printed.split_once("Still there").unwrap().1.lines().skip(1);
    (
        name.clone(),
        left.map(|line| line.trim().replace(&format!("{name}-"), ""))
            .collect(),
    )
}

#[track_caller]
fn expect_one_stack_to_stay(world: &World, docker: &Docker, says: &str) {
    let (name, left) = survivors(world, says);
    let paths = [
        "jobs/1038/.lapse-keep",
        "jobs/1040/build.out",
        "jobs/1042/build.out",
        "logs/app.log",
        "logs/app.log.1",
    ];
    let objects = [
        "container job-1040",
        "network job-1040",
        "volume job-1040",
        "image job-1040:latest",
    ];
    assert_eq!(left, [&paths[..], &objects].concat());
    for (kind, flags) in [
        ("container", "-aq"),
        ("network", "-q"),
        ("volume", "-q"),
        ("image", "-aq"),
    ] {
        assert_eq!(
            docker.run(&[
                kind,
                "ls",
                flags,
                "--filter",
                &format!("label=lapse-demo={name}")
            ]),
            ""
        );
    }
}

#[test]
fn without_an_engine_the_demo_cleans_its_tree_and_leaves_nothing() {
    let (_, left) = survivors(&World::new(), "No local Docker engine");
    assert_eq!(
        left,
        [
            "jobs/1038/.lapse-keep",
            "jobs/1042/build.out",
            "logs/app.log",
            "logs/app.log.1"
        ]
    );
}

#[test]
fn with_an_engine_the_demo_takes_the_stopped_stack_and_leaves_nothing() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    expect_one_stack_to_stay(&world, &docker, "live: running");
}

#[test]
fn the_demo_does_without_a_busybox_that_runs_in_a_container() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    world.sh("mkdir ../bin; cp /bin/sh ../bin/busybox");
    world.env(
        "PATH",
        format!(
            "{}/bin:{}",
            world.top.display(),
            std::env::var("PATH").unwrap()
        )
        .as_str(),
    );
    expect_one_stack_to_stay(&world, &docker, "without a static busybox");
}
