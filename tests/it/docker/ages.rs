//! Where a Docker object's age counts from.

use super::*;
use crate::harness::State::{Created, Exited, Running};

const DAY: i64 = 24 * 60 * 60;

#[test]
fn a_new_object_is_young_and_falls_due_with_time() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    stack(&world, &docker, "new", Created);
    world.policy(
        &KINDS
            .map(|kind| rule(kind, ""))
            .concat()
            .replace("immediate", "1d"),
    );
    let plan = world.plan("", 0);
    let reasons: Vec<_> = plan
        .resources()
        .iter()
        .filter_map(|resource| resource["reason"].as_str())
        .collect();
    assert_eq!(reasons, ["young"; 4]);
    assert_eq!(world.plan("--at +2d", 0).deletions().len(), 4);
}

/// Checks that the age of `name`, by a rule with `keys`, counts from the time that the engine has
/// in `field`.
#[track_caller]
fn expect_age_from(
    world: &World,
    docker: &Docker,
    kind: &str,
    keys: &str,
    name: &str,
    field: &str,
) {
    let time = docker.run(&[
        kind,
        "inspect",
        "--format",
        &format!("{{{{json .{field}}}}}"),
        name,
    ]);
    let time: jiff::Timestamp = time.trim_matches('"').parse().unwrap();
    world.policy(&rule(kind, keys).replace("immediate", "1d"));
    for (off_by, decision) in [(-1, "keep young"), (1, "delete expired")] {
        let at = time + jiff::SignedDuration::from_secs(DAY + off_by);
        world.plan(&format!("--at {at}"), 0).says(name, decision);
    }
}

/// Lets the clock get far enough for `expect_age_from` to tell what comes next from what came
/// before.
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
    expect_age_from(
        &world,
        &docker,
        "image",
        "",
        &second,
        "Metadata.LastTagTime",
    );
    expect_age_from(
        &world,
        &docker,
        "image",
        "since = 'created'",
        &second,
        "Created",
    );
}

#[test]
fn an_age_can_come_from_a_label_and_a_missing_or_garbled_one_is_unknown() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = docker.image("i");
    let (old, new) = (
        format!("started={}", days_ago(9)),
        format!("started={}", days_ago(1)),
    );
    for (name, label) in [
        ("old", old.as_str()),
        ("new", &new),
        ("garbled", "started=soon"),
        ("missing", "other"),
    ] {
        docker.container(name, &image, Created, &["--label", label]);
    }
    world.policy(&rule("container", "since = '{label.started}'").replace("immediate", "7d"));
    assert_eq!(
        world.document("apply --yes", 3).json["summary"]["unknown"],
        2
    );
    assert_eq!(docker.left("container"), ["garbled", "missing", "new"]);
}

#[test]
fn a_loaded_image_ages_from_its_arrival_and_not_from_its_build() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = docker.image("app:1");
    let built: jiff::Timestamp = docker
        .run(&["image", "inspect", "--format", "{{.Created}}", &image])
        .parse()
        .unwrap();
    world.sh(&format!(
        "docker save -o app.tar {image}; docker rmi {image}"
    ));
    world.policy(&rule("image", "").replace("immediate", "1d"));
    world.apply(0);
    let_time_pass();
    world.sh("docker load -i app.tar");
    world.apply(0);
    let at = built + jiff::SignedDuration::from_secs(DAY + 1);
    world
        .plan(&format!("--at {at}"), 0)
        .says(&image, "keep young");
    world.plan("--at +2d", 0).says(&image, "delete expired");
}

#[test]
fn an_image_ages_from_its_last_use_by_a_container() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = docker.image("app:1");
    let_time_pass();
    let container = docker.container("c", &image, Exited, &[]);
    let used: jiff::Timestamp = docker
        .run(&["inspect", "--format", "{{.Created}}", &container])
        .parse()
        .unwrap();
    world.policy(&(rule("container", "") + &rule("image", "").replace("immediate", "1d")));
    let at = used + jiff::SignedDuration::from_secs(DAY - 1);
    world
        .plan(&format!("--at {at}"), 0)
        .says(&image, "keep young");
}

#[test]
fn a_volume_ages_from_when_it_was_last_seen_in_use() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let [database, orphan] = ["db", "orphan"].map(|name| docker.volume(name));
    let mount = format!("{database}:/data");
    let container = docker.container("db", &docker.image("i"), Running, &["-v", &mount]);
    let_time_pass();
    world.policy(&rule("volume", "").replace("immediate", "1d"));
    let before_the_look = jiff::Timestamp::now();
    world.apply(0);
    docker.run(&["rm", "-f", &container]);
    let at = before_the_look + jiff::SignedDuration::from_secs(DAY - 1);
    world
        .plan(&format!("--at {at}"), 0)
        .says(&database, "keep young")
        .says(&orphan, "delete expired");
}

#[test]
fn a_due_volume_that_a_stopped_container_holds_counts_as_used() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let volume = docker.volume("db");
    let mount = format!("{volume}:/data");
    let container = docker.container("db", &docker.image("i"), Exited, &["-v", &mount]);
    let_time_pass();
    world.policy(&rule("volume", ""));
    let before_the_look = jiff::Timestamp::now();
    world.apply(0);
    docker.run(&["rm", &container]);
    world.policy(&rule("volume", "").replace("immediate", "1d"));
    let at = before_the_look + jiff::SignedDuration::from_secs(DAY - 1);
    world
        .plan(&format!("--at {at}"), 0)
        .says(&volume, "keep young");
}
