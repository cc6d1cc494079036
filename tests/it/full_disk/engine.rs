//! An engine's disk, and an engine that is down.

use super::*;
use crate::budget::free_space;
use crate::harness::{Docker, Engine, State};

const NO_ENGINE: &str = "unix:///nonexistent/docker.sock";

/// An engine of the world's own, whose images lie on a disk of their own. Also returns that disk.
fn engine_on_a_disk(world: &World, store: Engine) -> Option<(Docker<'_>, &'static str)> {
    let disk = match store {
        Engine::Classic => "engine/data",
        Engine::Containerd => "engine/containerd",
    };
    world.sh("truncate -s 400M image; mkfs.ext4 -q -m 0 image");
    world
        .mount(&["-o", "loop", "image"], disk)
        .then(|| world.own_engine(store))?
        .map(|docker| (docker, disk))
}

#[test]
fn min_free_ends_within_one_image_of_its_target_on_each_store() {
    for store in [Engine::Classic, Engine::Containerd] {
        let world = World::new();
        let Some((docker, disk)) = engine_on_a_disk(&world, store) else {
            return;
        };
        let empty = free_space(&world, disk);
        for number in 0..8 {
            docker.import(
                &format!("{}/app:{number}", world.tag),
                &[],
                6 * MIB as usize,
            );
        }
        let full = free_space(&world, disk);
        let each = (empty - full) / 8;
        let target = full + 5 * each / 2;
        world.policy(&format!(
            "[images.i]\nnames = 'TAG/app'\nmin_free = '{target}B'\nmin_age = '0s'"
        ));
        let planned = world.plan("", 0).json["summary"]["bytes"].as_u64().unwrap();
        assert!(
            planned.abs_diff(3 * each) < each / 4,
            "{store:?}: {planned} for three of {each}"
        );
        world.apply(0);
        assert!(
            (target..target + each).contains(&free_space(&world, disk)),
            "{store:?}"
        );
        assert_eq!(
            docker.left("image"),
            ["app:3", "app:4", "app:5", "app:6", "app:7"]
        );
    }
}

#[test]
fn a_built_image_frees_its_layers_only_with_the_cache_on_each_store() {
    for store in [Engine::Classic, Engine::Containerd] {
        let world = World::new();
        let Some((docker, disk)) = engine_on_a_disk(&world, store) else {
            return;
        };
        let base = docker.image("base");
        let random =
            |name: &str, size: u32| format!("RUN dd if=/dev/urandom of=/{name} bs=1M count={size}");
        let dockerfile = [
            format!("FROM {base} AS build"),
            random("big", 30),
            format!("FROM {base}"),
            "COPY --from=build /bin /copy".into(),
            random("app", 8),
        ];
        world.write("context/Dockerfile", dockerfile.join("\n"));
        let context = world.path("context").display().to_string();
        let mut build = docker.command(&[
            "build",
            "--network",
            "none",
            "-t",
            &format!("{}/app", world.tag),
            &context,
        ]);
        crate::harness::run(build.env("DOCKER_CONFIG", world.path("engine/config")));

        let images = "[images.i]\nnames = 'TAG/app'\nmin_free = '99%'\nmin_age = '0s'\n";
        world.policy(images);
        let alone = world.plan("", 0);
        assert_eq!(
            (
                alone.deletions().len(),
                warned(&alone, "held-by-cache").len()
            ),
            (0, 1),
            "{store:?}"
        );

        world.policy(&format!(
            "{images}[build_cache.c]\nall = true\nmin_free = '99%'\nmin_age = '0s'"
        ));
        let before = free_space(&world, disk);
        let planned = world.document("apply --yes", 0).json["summary"]["bytes"]
            .as_u64()
            .unwrap();
        let freed = free_space(&world, disk) - before;
        assert!(
            freed > 38 * MIB && planned.abs_diff(freed) < freed / 10,
            "{store:?}: {planned} and {freed}"
        );
    }
}

#[test]
fn a_containers_log_is_part_of_its_size() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let flags = ["--log-opt", "max-size=1m", "--log-opt", "max-file=9"];
    let chatty = docker.container_running(
        "chatty",
        &docker.image("i"),
        State::Exited,
        &flags,
        "busybox seq 50000",
    );
    world.policy("[containers.c]\nnames = 'TAG-*'\nmax_size = '1GB'");
    assert!(world.plan("", 0).get(&chatty)["bytes"].as_u64().unwrap() > 3 * MIB);
}

#[test]
fn where_the_disk_cannot_be_told_the_ceiling_is_unknown_until_data_is_set() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = docker.image("i:1");
    let proxy = crate::harness::Proxy::start(&world, &docker);
    let info = r#"{"DockerRootDir": "/", "DriverStatus": [["driver-type", "io.containerd.snapshotter.v1"]], "Containerd": {"Address": "/nonexistent.sock"}}"#;
    proxy.inject(move |request| {
        request
            .contains("/info")
            .then_some(crate::harness::Fault::Reply(info))
    });
    let rule = "[images.i]\nnames = 'TAG/i'\nmin_free = '1B'\nmin_age = '0s'\n";
    world.policy(rule);
    let plan = world.plan("", 3);
    assert!(plan.json["ceilings"][0]["met"].is_null() && plan.get(&image)["action"] == "unknown");
    assert!(warned(&plan, "ceiling-unmet")[0].contains("[docker] data"));
    world.policy(&format!("[docker]\ndata = '.'\n{rule}"));
    assert_eq!(world.plan("", 0).json["ceilings"][0]["met"], true);
}

#[test]
fn paths_go_ahead_without_the_engine_and_the_binds_last_seen_hold() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let bound = world.folder("disk/jobs/bound", 30);
    docker.container(
        "stopped",
        &docker.image("i"),
        State::Created,
        &["-v", &format!("{}:/w", bound.display())],
    );
    let without = jobs("since = 'modified'\nretention = '14d'");
    let with_docker = format!("{without}[networks.n]\nnames = 'TAG-*'\nretention = '1d'");
    world.policy(&with_docker);
    world.apply(0);

    world.env("DOCKER_HOST", NO_ENGINE);
    let optional = format!("[docker]\noptional = true\n{with_docker}");
    for (policy, flags, code, left) in [
        (&with_docker, "", 3, 2),
        (&with_docker, "--without-docker", 0, 1),
        (&optional, "", 3, 1),
        (&without, "", 0, 1),
    ] {
        world.folder("disk/jobs/free", 30);
        world.policy(policy);
        world.lapse(&format!("apply --yes {flags}")).exits(code);
        assert_eq!(
            (world.left("disk/jobs").len(), bound.exists()),
            (left, true),
            "{policy} {flags}"
        );
    }
}

#[test]
fn an_engine_that_is_left_out_stalls_no_queue_and_splits_no_unit() {
    let Some(world) = jobs_on_a_disk(10, 9) else {
        return;
    };
    world.env("DOCKER_HOST", NO_ENGINE);
    world.policy(&(jobs("min_free = '3MiB'") + "[images.i]\nall = true\nmin_free = '20%'"));
    let plan = world.plan("--without-docker", 0);
    assert_eq!(plan.deletions(), ["disk/jobs/8", "disk/jobs/9"]);
    assert!(
        warned(&plan, "hidden-mounts")[0].contains("no apply of this policy has seen the engine")
    );

    let unit = "retention = '1h'\nunit = '{name}'";
    world.policy(&format!("{}[volumes.v]\nall = true\n{unit}", jobs(unit)));
    assert_eq!(world.plan("--without-docker", 3).deletions(), [""; 0]);
}
