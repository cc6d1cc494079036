//! What swarm and newer engines need besides containers.

use super::{bind, everything, rule};
use crate::harness::*;

/// Starting a swarm changes the host's networking, so the service is a sample reply. All that it names
/// is real.
#[test]
fn a_service_with_no_task_holds_what_it_needs() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = docker.image("app:1");
    let volume = docker.volume("data");
    let folder = world.folder("work/site", 30);
    let services = serde_json::json!([{
        "ID": "u8w2k0x5m1c7q4z9b3n6v0t2y",
        "Spec": {
            "Name": "shop",
            "Mode": { "Replicated": { "Replicas": 0 } },
            "TaskTemplate": { "ContainerSpec": { "Image": image, "Mounts": [
                { "Type": "volume", "Source": volume, "Target": "/data" },
                { "Type": "bind", "Source": folder, "Target": "/site" },
            ] } },
        },
    }]);
    let services: &str = services.to_string().leak();
    let proxy = Proxy::start(&world, &docker);
    proxy.inject(move |line| line.contains("/services").then_some(Fault::Reply(services)));
    let junk = docker.volume("junk");
    world.policy(&everything(""));
    let plan = world.plan("", 0);
    for name in [&image, &volume, "work/site"] {
        plan.says(name, "keep in-use");
    }
    assert_eq!(plan.deletions(), [junk]);
    world.lapse("why work/site").exits(0).says("shop");
}

#[test]
fn a_container_holds_the_image_that_it_mounts() {
    let world = World::new();
    let Some(docker) = world.own_engine(Engine::Containerd) else {
        return;
    };
    let [base, model, junk] = ["base:1", "model:1", "junk:1"].map(|name| docker.image(name));
    let mount = format!("type=image,source={model},target=/model");
    docker.container("c", &base, State::Created, &["--mount", &mount]);
    world.policy(&rule("image", ""));
    let plan = world.plan("", 0);
    plan.says(&model, "keep in-use");
    assert_eq!(plan.deletions(), [junk]);
}

#[test]
fn a_config_only_network_and_what_a_stack_owns_are_shown_as_protected() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let name = format!("{}-kept", world.tag);
    let stack = "com.docker.stack.namespace=shop";
    docker.run(&[
        "network",
        "create",
        "--config-only",
        "--label",
        &docker.label(),
        &name,
    ]);
    docker.run(&[
        "volume",
        "create",
        "--label",
        &docker.label(),
        "--label",
        stack,
        &name,
    ]);
    for (kind, reason) in [("network", "config-only"), ("volume", "swarm")] {
        world.policy(&rule(kind, ""));
        world.plan("", 0).says(&name, "keep protected");
        world.lapse(&format!("why {name}")).exits(0).says(reason);
    }
}

#[test]
fn a_bind_source_holds_its_folder_in_docker_desktops_label() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let typed = world.folder("work/typed", 30);
    let label = format!("desktop.docker.io/binds/0/Source={}", typed.display());
    let flags = ["-v", &bind(&world, "hashed"), "--label", &label];
    docker.container("c", &docker.image("i"), State::Created, &flags);
    world.policy("[folders.work]\npaths = 'work/*'\nretention = '1d'");
    world.plan("", 0).says("work/typed", "keep in-use");
}
