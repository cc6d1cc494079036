//! `init`: a starter policy.

use super::{as_json, schema_errors};
use crate::harness::{State, World};

#[test]
fn init_writes_a_valid_policy_where_it_finds_nothing() {
    let world = World::new();
    world.lapse("init").exits(0);
    let policy = world.read("lapse.toml");
    assert!(policy.starts_with("#:schema "), "{policy}");
    assert_eq!(schema_errors(&policy), [""; 0]);
    assert_eq!(world.plan("", 0).resources().len(), 0);
}

#[test]
fn init_suggests_rules_that_delete_nothing_until_a_person_edits_them() {
    let world = World::new();
    let clutter = [
        "api/.venv",
        "api/__pycache__",
        "cli/target",
        "logs/app.log.2",
        "web/node_modules",
    ];
    let files = "api/.venv/pyvenv.cfg api/__pycache__/a.pyc cli/Cargo.toml cli/target/a web/package.json web/node_modules/a photos/target/a";
    files
        .split(' ')
        .for_each(|file| drop(world.write(file, "x")));
    world.age(".", 90);
    for (name, days) in [("app.log", 60), ("app.log.1", 70), ("app.log.2", 80)] {
        world.file(&format!("logs/{name}"), days);
    }
    world.lapse("init").exits(0).says("5 suggested rules");
    let policy = world.read("lapse.toml");
    assert_eq!(schema_errors(&policy), [""; 0]);
    assert_eq!(world.plan("--older-than 0", 0).deletions(), [""; 0]);

    world.write(
        "lapse.toml",
        policy.replace("retention = \"off\"", "retention = \"30d\""),
    );
    assert_eq!(world.plan("", 0).deletions(), clutter);
}

#[test]
fn init_suggests_a_rule_for_stopped_containers() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    docker.container("done", &docker.image("base"), State::Created, &[]);
    world.lapse("init").exits(0);
    world.lapse("validate").exits(0);
    assert_eq!(
        as_json(&world.read("lapse.toml"))["containers"]["stopped"]["retention"],
        "off"
    );
}

#[test]
fn init_never_overwrites_or_writes_through_a_link() {
    let world = World::new();
    world.write("lapse.toml", "mine");
    world.lapse("init").exits(1).says("lapse.toml");
    world.sh("ln -s elsewhere link.toml");
    world.lapse("init --policy link.toml").exits(1);
    assert_eq!(world.read("lapse.toml"), "mine");
    assert_eq!(world.left("."), ["lapse.toml", "link.toml"]);
}
