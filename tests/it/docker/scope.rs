//! What a Docker rule matches, what it captures, and where an age counts from.

use super::*;
use crate::harness::State::{Created, Exited, Running};

const DAY: i64 = 24 * 60 * 60;

/// Checks what a rule with each set of keys deletes: names without the tag, joined by spaces.
#[track_caller]
fn expect_deletions(world: &World, kind: &str, cases: &[(&str, &str)]) {
    for (keys, expected) in cases {
        world.policy(&format!("[{kind}.r]\nretention = 'immediate'\n{keys}"));
        let deletions = world.plan("", 0).deletions();
        let short = |name: &String| name.strip_prefix(&world.tag).map_or(name.clone(), |rest| rest[1..].into());
        assert_eq!(deletions.iter().map(short).collect::<Vec<_>>().join(" "), *expected, "{keys}");
    }
}

#[test]
fn the_keys_of_a_container_rule_combine_with_and_and_its_patterns_with_or() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let [app, db] = ["ci/app:1", "db"].map(|name| docker.image(name));
    docker.container("a1", &app, Created, &["--label", "team=red", "--label", "tier=web"]);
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
            ("names = 'TAG-*'\nexclude_labels = ['team=blue', 'tier=web']", "b1"),
            ("images = 'TAG/*app'", "a1 a2"),
            ("images = ['TAG/ci/app:2', 'TAG/db:latest']", "b1"),
            ("names = 'TAG-*1'\nexclude_images = 'TAG/db'", "a1"),
            ("names = 'TAG-a{n}'\nkeep_if = [{ value = '{n} {label.team}', is = ['2 blue'] }]", "a1"),
            ("labels = ['lapse-test=TAG', 'team={team}']\nkeep_if = [{ value = '{team}', is = ['red'] }]", "a2"),
            ("names = 'TAG-*'\nkeep_if = [{ value = '{image}', is = ['TAG/ci/app:1'] }]", "b1"),
        ],
    );
    world.policy("[containers.r]\nnames = 'TAG-{group:?}{n}'\nretention = 'immediate'");
    assert_eq!(world.plan("--where group=a --where n=2", 0).deletions(), [format!("{}-a2", world.tag)]);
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
                ("names = 'TAG-{x}'\nkeep_if = [{ value = '{x} {name}', is = ['b TAG-b'] }]", "a"),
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
            ("names = 'TAG/*'\nkeep_if = [{ value = '{repo} {tag}', is = ['TAG/ci/app 2'] }]", "ci/app:1 db:1"),
            ("names = 'TAG/{app}:{n}'\nkeep_if = [{ value = '{app}{n}', is = ['ci/app1'] }]", "ci/app:2 db:1"),
        ],
    );
}

#[test]
fn what_docker_or_an_orchestrator_owns_never_matches() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = docker.image("i");
    for (name, label) in [("pod", "io.kubernetes.pod.name=p"), ("task", "com.docker.swarm.task.id=t"), ("own", "x")] {
        docker.container(name, &image, Created, &["--label", label]);
    }
    expect_deletions(&world, "containers", &[("names = 'TAG-*'", "own")]);
    expect_deletions(&world, "networks", &[("names = ['bridge', 'host', 'none']", "")]);
}

#[test]
fn a_link_gives_a_container_no_second_name() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = docker.image("i");
    let db = docker.container("db", &image, Created, &["--network", "bridge"]);
    docker.container("app", &image, Created, &["--network", "bridge", "--link", &format!("{db}:alias")]);
    expect_deletions(&world, "containers", &[("names = 'TAG-*alias'", ""), ("names = 'TAG-*'", "app db")]);
}

#[test]
fn a_new_object_is_young_and_falls_due_with_time() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    stack(&world, &docker, "new", Created);
    world.policy(&KINDS.map(|kind| rule(kind, "")).concat().replace("immediate", "1d"));
    let plan = world.plan("", 0);
    let reasons: Vec<_> = plan.resources().iter().filter_map(|resource| resource["reason"].as_str()).collect();
    assert_eq!(reasons, ["young"; 4]);
    assert_eq!(world.plan("--at +2d", 0).deletions().len(), 4);
}

/// Checks that the age of `name`, by a rule with `keys`, counts from the time that the engine has in `field`.
#[track_caller]
fn expect_age_from(world: &World, docker: &Docker, kind: &str, keys: &str, name: &str, field: &str) {
    let time = docker.run(&[kind, "inspect", "--format", &format!("{{{{json .{field}}}}}"), name]);
    let time: jiff::Timestamp = time.trim_matches('"').parse().unwrap();
    world.policy(&rule(kind, keys).replace("immediate", "1d"));
    for (off_by, decision) in [(-1, "keep young"), (1, "delete expired")] {
        let at = time + jiff::SignedDuration::from_secs(DAY + off_by);
        world.plan(&format!("--at {at}"), 0).says(name, decision);
    }
}

/// Lets the clock get far enough for `expect_age_from` to tell what comes next from what came before.
fn let_time_pass() {
    std::thread::sleep(std::time::Duration::from_millis(2500));
}

#[test]
fn a_container_ages_from_its_last_stop_or_its_start_or_its_creation() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = docker.image("i");
    let [never, again, up] = [("never", Created), ("again", Exited), ("up", Running)]
        .map(|(name, state)| docker.container(name, &image, state, &[]));
    docker.run(&["kill", &up]);
    let_time_pass();
    docker.run(&["start", "--attach", &again]);
    docker.run(&["start", &up]);
    for (keys, name, field) in [
        ("", &never, "Created"),
        ("", &again, "State.FinishedAt"),
        ("since = 'created'", &again, "Created"),
        ("include_running = true", &up, "State.StartedAt"),
    ] {
        expect_age_from(&world, &docker, "container", keys, name, field);
    }
}

#[test]
fn an_image_ages_from_when_it_was_last_tagged_unless_the_rule_says_created() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let (first, second) = (docker.image("app:1"), format!("{}/app:2", world.tag));
    let_time_pass();
    docker.run(&["tag", &first, &second]);
    expect_age_from(&world, &docker, "image", "", &second, "Metadata.LastTagTime");
    expect_age_from(&world, &docker, "image", "since = 'created'", &second, "Created");
}

#[test]
fn an_age_can_come_from_a_label_and_a_missing_or_garbled_one_is_unknown() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = docker.image("i");
    let (old, new) = (format!("started={}", days_ago(9)), format!("started={}", days_ago(1)));
    for (name, label) in [("old", old.as_str()), ("new", &new), ("garbled", "started=soon"), ("missing", "other")] {
        docker.container(name, &image, Created, &["--label", label]);
    }
    world.policy(&rule("container", "since = '{label.started}'").replace("immediate", "7d"));
    assert_eq!(world.document("apply --yes", 3).json["summary"]["unknown"], 2);
    assert_eq!(docker.left("container"), ["garbled", "missing", "new"]);
}

#[test]
fn a_loaded_image_ages_from_its_arrival_and_not_from_its_build() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = docker.image("app:1");
    let built: jiff::Timestamp = docker.run(&["image", "inspect", "--format", "{{.Created}}", &image]).parse().unwrap();
    world.sh(&format!("docker save -o app.tar {image}; docker rmi {image}"));
    world.policy(&rule("image", "").replace("immediate", "1d"));
    world.apply(0);
    let_time_pass();
    world.sh("docker load -i app.tar");
    world.apply(0);
    let at = built + jiff::SignedDuration::from_secs(DAY + 1);
    world.plan(&format!("--at {at}"), 0).says(&image, "keep young");
    world.plan("--at +2d", 0).says(&image, "delete expired");
}

#[test]
fn an_image_ages_from_its_last_use_by_a_container() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = docker.image("app:1");
    let_time_pass();
    let container = docker.container("c", &image, Exited, &[]);
    let used: jiff::Timestamp = docker.run(&["inspect", "--format", "{{.Created}}", &container]).parse().unwrap();
    world.policy(&(rule("container", "") + &rule("image", "").replace("immediate", "1d")));
    let at = used + jiff::SignedDuration::from_secs(DAY - 1);
    world.plan(&format!("--at {at}"), 0).says(&image, "keep young");
}
