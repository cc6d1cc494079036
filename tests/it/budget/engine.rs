//! Budgets on a real engine: shared layers, volumes, first sight and last use.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener};
use std::os::unix::net::{UnixListener, UnixStream};

use serde_json::json;

use super::*;
use crate::harness::{Docker, Engine, State, days_ago, wait_for};

const IMAGES: &str = "[images.i]\nnames = 'TAG/*'";

/// Loads `TAG/name`, built this many days ago. Each layer holds 1 MiB, and layers of one name are
/// the same.
fn load(world: &World, docker: &Docker, name: &str, days: i64, layers: &[&str]) -> String {
    let digest = |layer: &&str| {
        let sum = world.sh(&format!(
            "mkdir -p load; cd load; test -e {layer}.tar || {{ head -c 1M /dev/urandom > {layer}; tar cf {layer}.tar {layer}; }}; sha256sum {layer}.tar"
        ));
        format!("sha256:{}", &sum[..64])
    };
    let (name, created) = (format!("{}/{name}", world.tag), days_ago(days));
    let config = json!({
        "architecture": "amd64", "os": "linux", "created": created,
        "config": { "Labels": { "lapse-test": world.tag, "name": name } },
        "rootfs": { "type": "layers", "diff_ids": layers.iter().map(digest).collect::<Vec<_>>() },
        "history": layers.iter().map(|layer| json!({ "created": created, "created_by": format!("COPY {layer} /") })).collect::<Vec<_>>(),
    });
    let files: Vec<_> = layers.iter().map(|layer| format!("{layer}.tar")).collect();
    world.write("load/config.json", config.to_string());
    world.write(
        "load/manifest.json",
        json!([{ "Config": "config.json", "RepoTags": [name], "Layers": files }]).to_string(),
    );
    world.sh(&format!(
        "tar cf load.tar -C load config.json manifest.json {}",
        files.join(" ")
    ));
    docker.run(&["load", "-i", world.path("load.tar").to_str().unwrap()]);
    name
}

/// Shows lapse the engine as it is once newer events have pushed out those of this test.
fn forget_events(world: &World, docker: &Docker) {
    fn serve(mut client: &UnixStream, engine: &str) -> io::Result<()> {
        let (mut request, mut line) = (BufReader::new(client), String::new());
        request.read_line(&mut line)?;
        if line.contains("/events") {
            client.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")?;
            return io::copy(&mut request, &mut io::sink()).map(drop);
        }
        let engine = UnixStream::connect(engine)?;
        (&engine).write_all(line.as_bytes())?;
        std::thread::scope(|scope| {
            scope.spawn(|| {
                (
                    io::copy(&mut request, &mut &engine),
                    engine.shutdown(Shutdown::Both),
                )
            });
            io::copy(&mut &engine, &mut client).and(client.shutdown(Shutdown::Both))
        })
    }
    let socket = world.top.join("forgetful.sock");
    let listener = UnixListener::bind(&socket).unwrap();
    let engine = docker
        .host
        .strip_prefix("unix://")
        .expect("an engine on a Unix socket")
        .to_owned();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let engine = engine.clone();
            std::thread::spawn(move || serve(&client, &engine));
        }
    });
    world.env(
        "DOCKER_HOST",
        format!("unix://{}", socket.display()).as_str(),
    );
}

fn run_and_remove(docker: &Docker, image: &str, flags: &[&str]) {
    docker.container("brief", image, State::Exited, &[&["--rm"], flags].concat());
}

#[test]
fn a_layer_counts_only_if_every_image_that_shares_it_goes() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    load(&world, &docker, "app:1", 30, &["base", "one"]);
    load(&world, &docker, "app:2", 20, &["base", "two"]);
    load(&world, &docker, "app:3", 10, &["other"]);
    let layer = docker.copies_of_a_layer() * MIB;
    let [room_for_3, room_for_2] =
        [7, 5].map(|halves| format!("max_size = '{}B'", halves * layer / 2));
    for (terms, going, freed) in [
        ("retention = '25d'", 1, 1),
        ("retention = '15d'", 2, 3),
        (&room_for_3, 1, 1),
        (&room_for_2, 2, 3),
    ] {
        world.policy(&format!("{IMAGES}\nsince = 'created'\n{terms}"));
        let plan = world.plan("", 0);
        assert_eq!(plan.deletions().len(), going, "{terms}");
        assert_within_two_percent(planned_bytes(&plan), freed * layer);
    }
    settle(&world);
    assert_eq!(docker.left("image"), ["app:3"]);
}

#[test]
fn a_tag_frees_nothing_while_another_names_its_image() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = load(&world, &docker, "app:1", 30, &["base"]);
    docker.run(&["tag", &image, &format!("{}/app:stable", world.tag)]);
    for (names, freed) in [("app:1", 0), ("app", docker.copies_of_a_layer() * MIB)] {
        world.policy(&format!(
            "[images.i]\nnames = 'TAG/{names}'\nretention = 'immediate'"
        ));
        assert_within_two_percent(planned_bytes(&world.plan("", 0)), freed);
    }
}

#[test]
fn images_are_grouped_by_repository() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    for (name, days, layer) in [("api:1", 30, "a"), ("api:2", 20, "b"), ("web:1", 40, "c")] {
        load(&world, &docker, name, days, &[layer]);
    }
    world.policy(&format!(
        "{IMAGES}\nsince = 'created'\nretention = '1d'\nkeep_last = 1"
    ));
    settle(&world);
    assert_eq!(docker.left("image"), ["api:2", "web:1"]);
}

#[test]
fn an_image_counts_from_its_first_sight_unless_it_was_there_at_the_first_apply() {
    let world = World::new();
    // The containerd store says when an image was loaded, and lapse then needs no memory for that.
    let Some(docker) = world.own_engine(Engine::Classic) else {
        return;
    };
    forget_events(&world, &docker);
    let early = load(&world, &docker, "early:1", 100, &["a"]);
    world.policy(&format!("{IMAGES}\nretention = '200d'"));
    world.apply(0);

    let late = load(&world, &docker, "late:1", 300, &["b"]);
    world.apply(0);
    assert_eq!(docker.left("image"), ["early:1", "late:1"]);
    world
        .plan("--at +101d", 0)
        .says(&early, "delete expired")
        .says(&late, "keep young");
    world.plan("--at +201d", 0).says(&late, "delete expired");
}

#[test]
fn a_use_is_remembered_after_its_container_and_its_events_are_gone() {
    let world = World::new();
    // The containerd store says when an image was loaded, and lapse then needs no memory for that.
    let Some(docker) = world.own_engine(Engine::Classic) else {
        return;
    };
    forget_events(&world, &docker);
    let used = load(&world, &docker, "used:1", 100, &["a"]);
    load(&world, &docker, "idle:1", 90, &["b"]);
    docker.container("job", &used, State::Created, &[]);
    world.policy(&format!(
        "{IMAGES}\nretention = '30d'\n[containers.c]\nnames = 'TAG-*'\nretention = 'immediate'"
    ));
    settle(&world);
    assert_eq!(
        (docker.left("container").len(), docker.left("image")),
        (0, vec!["used:1".into()])
    );
}

#[test]
fn a_ceiling_takes_the_least_recently_used_image() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let [first, second] = ["app:1", "app:2"].map(|name| docker.image(name));
    world.policy(&format!("{IMAGES}\nmax_count = 1\nmin_age = '0'"));
    assert_eq!(world.plan("", 0).deletions(), [first.as_str()]);
    // Only an event tells of this use, and on a busy engine others can push it out before lapse
    // looks.
    wait_for("the use to be seen", || {
        run_and_remove(&docker, &first, &[]);
        world.plan("", 0).deletions() == [second.as_str()]
    });
}

#[test]
fn a_ceiling_weighs_volumes_and_takes_the_least_recently_used() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = docker.image("base");
    let [first, second] = ["first", "second"].map(|name| docker.volume(name));
    for volume in [&first, &second] {
        let flags = ["--rm", "-v", &format!("{volume}:/v")];
        docker.container_running(
            "fill",
            &image,
            State::Exited,
            &flags,
            "dd if=/dev/zero of=/v/data bs=1M count=2",
        );
    }
    let reader = docker.container(
        "reader",
        &image,
        State::Exited,
        &["-v", &format!("{first}:/v:ro")],
    );
    forget_events(&world, &docker);
    let policy = |size| {
        format!("[volumes.v]\nnames = 'TAG-*'\nsince = 'used'\nmin_age = '0'\nmax_size = '{size}'")
    };
    world.policy(&policy("5MiB"));
    world.apply(0);
    docker.run(&["rm", &reader]);

    world.policy(&policy("3MiB"));
    assert_within_two_percent(planned_bytes(&world.plan("", 0)), 2 * MIB);
    settle(&world);
    assert_eq!(docker.left("volume"), ["first"]);
}

#[test]
fn min_free_on_a_docker_rule_means_the_engines_data_folder() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = load(&world, &docker, "app:1", 30, &["a"]);
    let folder = if docker.has_containerd_store() {
        "containerd's data folder"
    } else {
        "the engine's data folder"
    };
    for (target, decision) in [("1kB", "keep young"), ("99.9%", "delete over-budget")] {
        world.policy(&format!(
            "{IMAGES}\nsince = 'created'\nmin_free = '{target}'"
        ));
        assert_eq!(
            world.plan("", 0).says(&image, decision).json["ceilings"][0]["scope"],
            folder
        );
    }
}

#[test]
fn min_free_is_an_error_for_a_remote_engine() {
    let (world, listener) = (World::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    world.env(
        "DOCKER_HOST",
        format!("tcp://{}", listener.local_addr().unwrap()).as_str(),
    );
    world.policy(&format!("{IMAGES}\nmin_free = '10%'"));
    world.lapse("plan").exits(1).says("remote").says("max_size");
}
