//! What a Docker rule matches, and what it captures.

use super::*;
use crate::harness::State::Created;

/// Checks what a rule with each set of keys deletes: names without the tag, joined by spaces.
#[track_caller]
fn expect_deletions(world: &World, kind: &str, cases: &[(&str, &str)]) {
    for (keys, expected) in cases {
        world.policy(&format!("[{kind}.r]\nretention = 'immediate'\n{keys}"));
        let deletions = world.plan("", 0).deletions();
        let short = |name: &String| {
            name.strip_prefix(&world.tag)
                .map_or(name.clone(), |rest| rest[1..].into())
        };
        assert_eq!(
            deletions.iter().map(short).collect::<Vec<_>>().join(" "),
            *expected,
            "{keys}"
        );
    }
}

#[test]
fn the_keys_of_a_container_rule_combine_with_and_and_its_patterns_with_or() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let [app, db] = ["ci/app:1", "db"].map(|name| docker.image(name));
    docker.container(
        "a1",
        &app,
        Created,
        &["--label", "team=red", "--label", "tier=web"],
    );
    docker.container("a2", &app, Created, &["--label", "team=blue"]);
    docker.container("b1", &db, Created, &["--label", "tier="]);
    expect_deletions(
        &world,
        "containers",
        &[
            ("names = 'TAG-a'", ""),
            ("names = ['TAG-a1', 'TAG-b?']", "a1 b1"),
            ("names = 'TAG-*'\nexclude = 'TAG-{a,b}1'", "a2"),
            ("labels = ['lapse-test=TAG', 'tier']", "a1 b1"),
            ("labels = ['lapse-test=TAG', 'team=r*', 'tier']", "a1"),
            (
                "names = 'TAG-*'\nexclude_labels = ['team=blue', 'tier=web']",
                "b1",
            ),
            ("images = 'TAG/*app'", "a1 a2"),
            ("images = ['TAG/ci/app:2', 'TAG/db:latest']", "b1"),
            ("names = 'TAG-*1'\nexclude_images = 'TAG/db'", "a1"),
            (
                "names = 'TAG-a{n}'\nkeep_if = [{ value = '{n} {label.team}', is = ['2 blue'] }]",
                "a1",
            ),
            (
                "labels = ['lapse-test=TAG', 'team={team}']\nkeep_if = [{ value = '{team}', is = ['red'] }]",
                "a2",
            ),
            (
                "names = 'TAG-*'\nkeep_if = [{ value = '{image}', is = ['TAG/ci/app:1'] }]",
                "b1",
            ),
        ],
    );
    world.policy("[containers.r]\nnames = 'TAG-{group:?}{n}'\nretention = 'immediate'");
    assert_eq!(
        world.plan("--where group=a --where n=2", 0).deletions(),
        [format!("{}-a2", world.tag)]
    );
}

#[test]
fn networks_and_volumes_are_matched_by_name_and_label() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    for kind in ["network", "volume"] {
        for (name, label) in [("a", "team=red"), ("b", "other")] {
            docker.run(&[
                kind,
                "create",
                "--label",
                &docker.label(),
                "--label",
                label,
                &format!("{}-{name}", world.tag),
            ]);
        }
        expect_deletions(
            &world,
            &format!("{kind}s"),
            &[
                ("names = 'TAG-*'\nexclude = '*-a'", "b"),
                ("labels = ['lapse-test=TAG', 'team=red']", "a"),
                ("names = 'TAG-*'\nexclude_labels = 'team'", "b"),
                (
                    "names = 'TAG-{x}'\nkeep_if = [{ value = '{x} {name}', is = ['b TAG-b'] }]",
                    "a",
                ),
            ],
        );
    }
}

#[test]
fn each_tag_is_a_resource_and_a_pattern_without_one_covers_them_all() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let dangling = image_id(&docker, &docker.image("ci/app:1"));
    for name in ["ci/app:1", "ci/app:2", "db:1"] {
        docker.image(name);
    }
    expect_deletions(
        &world,
        "images",
        &[
            ("names = 'TAG/ci/app'", "ci/app:1 ci/app:2"),
            ("names = 'TAG/*:1'", "ci/app:1 db:1"),
            ("names = 'TAG/*'\nexclude = 'TAG/ci/*'", "db:1"),
            ("labels = 'lapse-test=TAG'\ndangling = true", &dangling),
            ("names = 'TAG/*'\nexclude_labels = 'lapse-test'", ""),
            (
                "names = 'TAG/*'\nkeep_if = [{ value = '{repo} {tag}', is = ['TAG/ci/app 2'] }]",
                "ci/app:1 db:1",
            ),
            (
                "names = 'TAG/{app}:{n}'\nkeep_if = [{ value = '{app}{n}', is = ['ci/app1'] }]",
                "ci/app:2 db:1",
            ),
        ],
    );
}

#[test]
fn what_docker_or_an_orchestrator_owns_never_matches() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = docker.image("i");
    for (name, label) in [
        ("pod", "io.kubernetes.pod.name=p"),
        ("task", "com.docker.swarm.task.id=t"),
        ("own", "x"),
    ] {
        docker.container(name, &image, Created, &["--label", label]);
    }
    expect_deletions(&world, "containers", &[("names = 'TAG-*'", "own")]);
    expect_deletions(
        &world,
        "networks",
        &[("names = ['bridge', 'host', 'none']", "")],
    );
}

#[test]
fn a_link_gives_a_container_no_second_name() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = docker.image("i");
    let db = docker.container("db", &image, Created, &["--network", "bridge"]);
    docker.container(
        "app",
        &image,
        Created,
        &["--network", "bridge", "--link", &format!("{db}:alias")],
    );
    expect_deletions(
        &world,
        "containers",
        &[("names = 'TAG-*alias'", ""), ("names = 'TAG-*'", "app db")],
    );
}
