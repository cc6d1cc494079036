//! What a container or an image holds, above all where the engine itself would let it go.

use super::*;
use crate::harness::State::{Created, Exited, Running};

#[test]
fn one_apply_takes_a_stopped_stack_in_order_and_leaves_a_running_one() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let (old, live) = (
        stack(&world, &docker, "old", Exited),
        stack(&world, &docker, "live", Running),
    );
    world.policy(&everything(""));

    let plan = world.document("apply --yes", 0);
    let step = |resource: &serde_json::Value| resource["step"].as_u64().unwrap();
    let going = plan
        .resources()
        .iter()
        .filter(|resource| resource["outcome"] == "deleted");
    let (first, rest): (Vec<_>, Vec<_>) =
        going.partition(|resource| resource["kind"] == "container");
    assert_eq!(
        (first.len(), &first[0]["name"], rest.len()),
        (1, &old.into(), 4)
    );
    assert!(rest.iter().all(|resource| step(resource) > step(first[0])));
    assert_eq!(
        plan.says("work/live", "keep in-use").get("work/live")["held_by"][0],
        live
    );

    assert_eq!(parts(&world, &docker, "old"), NOTHING);
    assert_eq!(parts(&world, &docker, "live"), WHOLE);
    assert_eq!(status(&docker, &live), "running");
    world.plan("--detailed-exitcode", 0);
}

#[test]
fn a_container_that_is_stopped_or_never_ran_holds_all_it_needs_from_outside_the_policy() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let containers = [
        stack(&world, &docker, "stopped", Exited),
        stack(&world, &docker, "new", Created),
    ];
    for (policy, args) in [
        (everything("exclude = '*'"), ""),
        (everything(""), "--only networks --only images --only work"),
    ] {
        world.policy(&policy);
        assert_eq!(
            world
                .document(&format!("apply --yes {args}"), 0)
                .deletions(),
            NOTHING
        );
    }
    for container in containers {
        docker.run(&["start", "--attach", &container]);
    }
}

#[test]
fn a_container_holds_those_whose_namespaces_or_volumes_it_shares() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = docker.image("i");
    let [net, pid, ipc, data, _] = ["net", "pid", "ipc", "data", "unshared"]
        .map(|name| docker.container(name, &image, Created, &["--ipc", "shareable"]));
    let [net, pid, ipc] = [net, pid, ipc].map(|name| format!("container:{name}"));
    let short_id = &docker.run(&["inspect", "--format", "{{.Id}}", &data])[..9];
    let flags = [
        "--network",
        &net,
        "--pid",
        &pid,
        "--ipc",
        &ipc,
        "--volumes-from",
        &format!("{short_id}:ro"),
    ];
    let user = docker.container("user", &image, Created, &flags);

    world.policy(&rule("container", "exclude = 'TAG-user'"));
    world.apply(0);
    assert_eq!(
        docker.left("container"),
        ["data", "ipc", "net", "pid", "user"]
    );

    world.policy(&rule("container", ""));
    let plan = world.document("apply --yes", 0);
    assert!(plan.get(&user)["step"].as_u64() < plan.get(&data)["step"].as_u64());
    assert_eq!(docker.left("container"), NOTHING);
}

#[test]
fn a_container_holds_the_tag_it_came_from_or_else_one_tag_of_its_image() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let [own, moved] = ["own:m", "moved:m"].map(|name| docker.image(name));
    for (name, image) in [("own", &own), ("moved", &moved)] {
        docker.container(name, image, Created, &[]);
        for tag in [":a", ":z"] {
            docker.run(&["tag", image, &image.replace(":m", tag)]);
        }
    }
    docker.run(&["rmi", &moved]);
    world.policy(&rule("image", ""));
    world.apply(0);
    let left = docker.left("image");
    assert!(
        matches!(&left[..], [moved, own] if moved.starts_with("moved:") && own == "own:m"),
        "{left:?}"
    );

    // The engine now lists that container's image by id, but it was still created from the name.
    world.policy(&rule("container", "images = 'TAG/moved:m'"));
    assert_eq!(
        world.plan("", 0).deletions(),
        [format!("{}-moved", world.tag)]
    );
}

#[test]
fn an_image_with_several_tags_goes_with_the_last_of_them() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = docker.image("app:1");
    for tag in ["app:2", "other:1"] {
        docker.run(&["tag", &image, &format!("{}/{tag}", world.tag)]);
    }
    world.policy(&rule("image", ""));
    assert_eq!(world.document("apply --yes", 0).deletions().len(), 3);
    assert_eq!(docker.left("image"), NOTHING);
}

#[test]
fn an_image_holds_its_parent_and_goes_before_it() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let base = docker.image("base");
    let middle = child(&world, &docker, &base, "middle");
    child(&world, &docker, &middle, "top");
    docker.run(&["rmi", &middle]);

    world.policy(&rule("image", "exclude = 'TAG/top'"));
    assert_eq!(
        world
            .plan("", 0)
            .says(&format!("{base}:latest"), "keep in-use")
            .deletions(),
        NOTHING
    );
    world.policy(&rule("image", ""));
    world.apply(0);
    assert_eq!(
        docker.run(&[
            "images",
            "-aq",
            "--filter",
            &format!("label={}", docker.label())
        ]),
        ""
    );
}

#[test]
fn an_image_takes_no_untagged_parent_along() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let base = docker.image("base");
    let id = image_id(&docker, &base);
    child(&world, &docker, &base, "top");
    docker.run(&["rmi", &base]);
    world.policy(&rule("image", "names = 'TAG/top'"));
    world.apply(0);
    assert_eq!(docker.left("image"), ["<none>:<none>"]);
    assert_eq!(image_id(&docker, &id), id);
}

#[test]
fn a_loaded_image_that_names_no_parent_holds_it_by_its_layers() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let base = docker.image("base");
    let top = child(&world, &docker, &base, "top");
    world.sh(&format!(
        "docker save -o top.tar {top}; docker rmi {top}; docker load -i top.tar"
    ));
    assert_eq!(
        docker.run(&["image", "inspect", "--format", "{{.Parent}}", &top]),
        ""
    );
    world.policy(&rule("image", "names = 'TAG/base'"));
    world
        .plan("", 0)
        .says(&format!("{base}:latest"), "keep in-use");
}

#[test]
fn a_container_takes_no_anonymous_volume_along() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let anonymous = format!("type=volume,dst=/data,volume-label={}", docker.label());
    docker.container("c", &docker.image("i"), Created, &["--mount", &anonymous]);
    docker.volume("named");
    world.policy(&rule("container", ""));
    world.apply(0);
    assert_eq!(
        (docker.left("container").len(), docker.left("volume").len()),
        (0, 2)
    );

    world.policy(&rule("volume", "anonymous = true"));
    world.apply(0);
    assert_eq!(docker.left("volume"), ["named"]);
}

#[test]
fn a_mount_holds_the_folders_above_it_however_it_is_spelled_and_with_no_docker_rule() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    for folder in ["deep", "file", "linked", "volume", "deeper", "free"] {
        world.folder(&format!("work/{folder}"), 30);
    }
    world.sh("ln -s work/linked link");
    let at = |path: &str| world.path(path).display().to_string();
    let (volume, device) = (
        format!("{}-bound", world.tag),
        format!("device={}", at("work/volume")),
    );
    docker.run(&[
        "volume",
        "create",
        "--label",
        &docker.label(),
        "-o",
        "type=none",
        "-o",
        "o=bind",
        "-o",
        &device,
        &volume,
    ]);
    let volume = volume + ":/d";
    let [deep, file, linked] = ["work/deep/sub/:/a", "work/file/sub/data:/b:ro", "link:/c"].map(at);
    docker.container(
        "c",
        &docker.image("i"),
        Created,
        &["-v", &deep, "-v", &file, "-v", &linked, "-v", &volume],
    );
    world.policy("[folders.work]\npaths = 'work/*'\nretention = '7d'");
    world.apply(0);
    assert_eq!(world.left("work"), ["deep", "file", "linked", "volume"]);
}

#[test]
fn a_mount_holds_the_matched_folders_below_it_unless_it_takes_in_the_whole_rule() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = docker.image("i");
    for project in ["served", "idle"] {
        world.folder(&format!("src/{project}/node_modules"), 30);
    }
    world.file("src/served/old.log", 30);
    docker.container(
        "server",
        &image,
        Created,
        &["-v", &bind(&world, "src/served")],
    );
    docker.container("monitor", &image, Created, &["-v", &bind(&world, "src")]);
    world.policy(
        "[folders.modules]\npaths = 'src/*/node_modules'\nretention = '7d'\n\
         [files.logs]\npaths = 'src/*/*.log'\nretention = '7d'",
    );
    let plan = world.plan("", 0);
    plan.says("src/served/node_modules", "keep in-use");
    assert_eq!(
        plan.deletions(),
        ["src/idle/node_modules", "src/served/old.log"]
    );
}

#[test]
fn what_is_protected_or_labelled_to_keep_stays_with_all_it_holds_even_against_destroy() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let guarded = stack(&world, &docker, "guarded", Created);
    let image = docker.import(&format!("{}/labelled", world.tag), &["lapse.keep=1"], 0);
    let volume = format!("{}-labelled", world.tag);
    docker.run(&[
        "volume",
        "create",
        "--label",
        &docker.label(),
        "--label",
        "lapse.keep",
        &volume,
    ]);
    docker.image("release:1");
    world.policy(&format!(
        "[guard]\nprotect = ['TAG-guard*', 'TAG/release']\n{}",
        everything("")
    ));

    let plan = world.document("apply --yes", 0);
    for name in [
        &guarded,
        &format!("{image}:latest"),
        &volume,
        &format!("{}/release:1", world.tag),
    ] {
        plan.says(name, "keep protected");
    }
    world
        .lapse("destroy containers.container --all --yes")
        .exits(3);
    assert_eq!(parts(&world, &docker, "guarded"), WHOLE);
}

#[test]
fn a_condition_on_a_container_keeps_a_folder_for_as_long_as_the_container_stays() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = docker.image("i");
    for job in ["kept", "due", "stuck"] {
        docker.container(job, &image, Created, &[]);
    }
    for job in ["kept", "due", "stuck", "none"] {
        world.folder(&format!("jobs/{job}"), 30);
    }
    let containers = rule(
        "container",
        "exclude = 'TAG-kept'\nbefore_delete = ['test', '{name}', '!=', 'TAG-stuck']",
    );
    world.policy(&format!(
        "{containers}[folders.jobs]\npaths = 'jobs/{{job}}'\nretention = '7d'\nkeep_if = [{{ container = 'TAG-{{job}}' }}]"
    ));
    let plan = world.document("apply --yes", 3);
    plan.says("jobs/kept", "keep live");
    assert_eq!(plan.get("jobs/stuck")["outcome"], "skipped");
    assert_eq!(world.left("jobs"), ["kept", "stuck"]);
    assert_eq!(docker.left("container"), ["kept", "stuck"]);
}

#[test]
fn a_container_holds_its_own_image_and_not_the_one_that_took_its_tag() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let image = docker.image("app");
    let first = image_id(&docker, &image);
    docker.container("c", &image, Created, &[]);
    docker.image("app");
    world.policy(&rule("image", ""));
    world.document("apply --yes", 0).says(&first, "keep in-use");
    assert_eq!(docker.left("image"), ["<none>:<none>"]);
}

#[test]
fn a_network_that_a_stopped_container_joined_later_or_by_id_is_held() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let [first, later, _] = ["first", "later", "unused"].map(|name| docker.network(name));
    let [first, later] = [first, later]
        .map(|name| docker.run(&["network", "inspect", "--format", "{{.Id}}", &name]));
    let container = docker.container(
        "c",
        &docker.image("i"),
        Created,
        &["--network", &first[..8]],
    );
    docker.run(&["network", "connect", &later[..8], &container]);
    world.policy(&rule("network", ""));
    world.apply(0);
    assert_eq!(docker.left("network"), ["first", "later"]);
    docker.run(&["start", "--attach", &container]);
}

#[test]
fn a_name_is_understood_as_inspect_prints_it_and_as_people_type_it() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let (image, spare) = (docker.image("i"), docker.image("spare"));
    docker.container("a", &image, State::Created, &[]);
    world.folder("work/a", 30);
    let keep_if = "keep_if = [{ container = '/TAG-{name}' }]";
    world.policy(&format!(
        "[folders.work]\npaths = 'work/*'\nretention = '7d'\n{keep_if}\n{}",
        rule("image", "")
    ));
    world.plan("", 0).says("work/a", "keep live");
    world
        .lapse(&format!("destroy image {spare} --yes"))
        .exits(0);
    assert_eq!(docker.left("image"), ["i:latest"]);
}
