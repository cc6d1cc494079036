//! What changes on the engine between the plan and a deletion.

use super::*;
use crate::harness::State::{Created, Exited, Running};

/// Applies `everything` with a hook that runs `script`, and then makes every reading stale. Only
/// the container `gate` has the hook, and what it holds waits for it.
fn apply_while(world: &World, script: &str) -> Plan {
    let prelude = r#"test "$LAPSE_NAME" = TAG-gate || exit 0; label=--label=lapse-test=TAG"#;
    world.write(
        "hook",
        format!("{prelude}\n{script}\n{MAKE_READINGS_STALE}").replace("TAG", &world.tag),
    );
    world.policy(&everything(
        "before_delete = ['sh', '-e', 'hook']\ntimeout = '5min'",
    ));
    world.document("apply --yes", 0)
}

#[test]
fn what_a_new_container_has_come_to_need_stays() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    stack(&world, &docker, "gate", Created);
    apply_while(
        &world,
        "docker create $label --name TAG-late --network TAG-gate -v TAG-gate:/a -v $PWD/work/gate:/b TAG/gate true",
    );
    assert_eq!(docker.left("container"), ["late"]);
    assert_eq!(parts(&world, &docker, "gate"), WHOLE[1..]);
}

#[test]
fn a_container_that_ran_again_stays_with_its_stack() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    stack(&world, &docker, "gate", Exited);
    let plan = apply_while(&world, "docker start --attach TAG-gate");
    assert_eq!(plan.get("work/gate")["outcome"], "skipped");
    assert_eq!(parts(&world, &docker, "gate"), WHOLE);
}

#[test]
fn a_container_that_was_started_is_not_stopped() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let gate = stack(&world, &docker, "gate", Running);
    docker.run(&["kill", &gate]);
    apply_while(&world, "docker start TAG-gate");
    assert_eq!(status(&docker, &gate), "running");
    assert_eq!(parts(&world, &docker, "gate"), WHOLE);
}

#[test]
fn a_namesake_survives_and_what_is_already_gone_is_no_failure() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    stack(&world, &docker, "gate", Created);
    // A volume's creation time, which is all that tells it from a namesake, counts in seconds.
    apply_while(
        &world,
        r#"docker rm TAG-gate; sleep 1
           for kind in network volume; do docker $kind rm TAG-gate; docker $kind create $label TAG-gate; done
           docker rmi TAG/gate; docker import -c "LABEL lapse-test=TAG" -m anew ../image.tar TAG/gate"#,
    );
    assert_eq!(
        parts(&world, &docker, "gate"),
        ["network", "volume", "image"]
    );
}

#[test]
fn a_dangling_image_that_has_been_tagged_stays() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let id = image_id(&docker, &docker.image("app"));
    docker.container("gate", &id, Created, &[]);
    docker.image("app");
    apply_while(&world, &format!("docker tag {id} TAG/rescued"));
    assert_eq!(docker.left("image"), ["rescued:latest"]);
}

#[test]
fn a_volume_named_after_a_containers_id_does_not_give_the_container_its_verdict() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let container = docker.container("job", &docker.image("i"), Created, &[]);
    let id = docker.run(&["container", "inspect", "--format", "{{.Id}}", &container]);
    docker.run(&["volume", "create", "--label", &docker.label(), &id]);
    let busy_after_its_hook = format!(
        "before_delete = ['sh', '-c', 'touch busy; {MAKE_READINGS_STALE}']
         keep_if = [{{ command = ['sh', '-c', 'test -e busy && touch looked-again'] }}]"
    );
    // The volume has to be there, and due, when lapse looks at the container again.
    let waits = "before_delete = ['sh', '-c', 'until [ -e looked-again ]; do sleep 0.02; done']\ntimeout = '1min'";
    world.policy(&(rule("container", &busy_after_its_hook) + &rule("volume", waits)));
    let applied = world.lapse("apply --yes");
    assert_eq!(docker.left("container"), ["job"], "{}", applied.stdout);
    applied.exits(0);
    assert_eq!(docker.left("volume"), NOTHING);
}
