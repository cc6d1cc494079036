//! Containers, networks, volumes, images and the build cache on the real engine. This file has the
//! scene that the tests share.

mod ages;
mod build_cache;
mod engines;
mod faults;
mod holds;
mod names;
mod orchestrators;
mod probes;
mod running;
mod scope;
mod second_look;

use crate::harness::*;

const KINDS: [&str; 4] = ["container", "network", "volume", "image"];
const NOTHING: [&str; 0] = [];

/// A rule that finds all of this world's objects of one kind due, with `more` keys.
fn rule(kind: &str, more: &str) -> String {
    format!("[{kind}s.{kind}]\nlabels = 'lapse-test=TAG'\nretention = 'immediate'\n{more}\n")
}

/// Rules that find every part of every stack due. `more` goes to the rule for containers.
fn everything(more: &str) -> String {
    let others: String = KINDS[1..].iter().map(|kind| rule(kind, "")).collect();
    format!(
        "{}{others}[folders.work]\npaths = 'work/*'\nretention = 'immediate'\n",
        rule("container", more)
    )
}

/// A container with an image, a network, a volume and a mounted folder in `work`, all called
/// `name`.
fn stack(world: &World, docker: &Docker, name: &str, state: State) -> String {
    let volume = format!("{}:/data", docker.volume(name));
    let folder = bind(world, &format!("work/{name}"));
    let flags = [
        "--network",
        &docker.network(name),
        "-v",
        &volume,
        "-v",
        &folder,
    ];
    docker.container(name, &docker.image(name), state, &flags)
}

/// Makes a folder, and returns the argument of `-v` that mounts it.
fn bind(world: &World, folder: &str) -> String {
    format!("{}:/mnt", world.folder(folder, 30).display())
}

/// The kinds of which the stack `name` still has its part.
fn parts(world: &World, docker: &Docker, name: &str) -> Vec<&'static str> {
    let has = |kind: &&str| {
        docker
            .left(kind)
            .iter()
            .any(|left| left.trim_end_matches(":latest") == name)
    };
    let folder = world
        .path(format!("work/{name}/sub/data"))
        .exists()
        .then_some("folder");
    KINDS.into_iter().filter(has).chain(folder).collect()
}

const WHOLE: [&str; 5] = ["container", "network", "volume", "image", "folder"];

fn status(docker: &Docker, container: &str) -> String {
    docker.run(&[
        "container",
        "inspect",
        "--format",
        "{{.State.Status}}",
        container,
    ])
}

fn image_id(docker: &Docker, name: &str) -> String {
    docker.run(&["image", "inspect", "--format", "{{.Id}}", name])
}

/// Commits a new image `TAG/name` on top of `parent`.
fn child(world: &World, docker: &Docker, parent: &str, name: &str) -> String {
    let builder = docker.container_running(
        "builder",
        parent,
        State::Exited,
        &[],
        &format!("touch /{name}"),
    );
    let name = format!("{}/{name}", world.tag);
    // Podman refuses the empty body that `docker commit` sends.
    let socket = docker
        .host
        .strip_prefix("unix://")
        .expect("an engine on a Unix socket");
    let url = format!("http://engine/commit?container={builder}&repo={name}");
    world.sh(&format!(
        "curl -sSf --unix-socket {socket} -H 'Content-Type: application/json' -d '{{}}' '{url}'"
    ));
    docker.run(&["rm", &builder]);
    name
}
