//! The names, ids and digests by which a pattern finds a Docker object.

use super::{image_id, rule};
use crate::harness::*;

const REGISTRY: &str = "127.0.0.1:5000";

/// Leaves each `name` as a pull by digest does: with a repository and a digest, but no tag.
fn pull_by_digest(world: &World, docker: &Docker, names: &[&str]) {
    let storage = world.path("registry");
    world.write(
        "registry.yml",
        format!("version: 0.1\nstorage: {{ filesystem: {{ rootdirectory: {} }} }}\nhttp: {{ addr: '{REGISTRY}' }}\n", storage.display()),
    );
    let _registry = world.process(
        "echo; exec nsenter -n -t $(cat engine/dockerd.pid) docker-registry serve registry.yml >/dev/null 2>&1",
    );
    for name in names {
        let tag = docker.import(&format!("{REGISTRY}/{name}:pushed"), &[], 0);
        wait_for("the registry", || {
            docker
                .command(&["push", &tag])
                .output()
                .unwrap()
                .status
                .success()
        });
        let digest = docker.run(&["inspect", "--format", "{{index .RepoDigests 0}}", &tag]);
        docker.run(&["rmi", &tag]);
        docker.run(&["pull", &digest]);
    }
}

#[test]
fn an_image_that_was_pulled_by_digest_has_its_repositorys_name() {
    for engine in [Engine::Classic, Engine::Containerd] {
        let world = World::new();
        let Some(docker) = has("docker-registry")
            .then(|| world.own_engine(engine))
            .flatten()
        else {
            return;
        };
        let tagged = docker.import(&format!("{REGISTRY}/base:1"), &[], 0);
        pull_by_digest(&world, &docker, &["base", "junk"]);
        let going = |policy: String| {
            world.policy(&policy);
            let names = world.plan("", 0).deletions();
            let repository = |name: &String| name[REGISTRY.len() + 1..][..5].to_owned();
            names.iter().map(repository).collect::<Vec<_>>()
        };
        let base = format!("'{REGISTRY}/base'");
        assert_eq!(
            going(rule("image", &format!("names = {base}"))),
            ["base:", "base@"]
        );
        assert_eq!(
            going(rule("image", &format!("exclude = {base}"))),
            ["junk@"]
        );
        assert_eq!(
            going(format!(
                "[guard]\nprotect = [{base}]\n{}",
                rule("image", "")
            )),
            ["junk@"]
        );

        // It is newer than the tag, and still takes no place from it.
        world.policy(&rule("image", "keep_last = 1"));
        world.plan("", 0).says(&tagged, "keep floor");

        let dangling = docker.run(&["images", "-q", "--filter", "dangling=true"]);
        assert_eq!(
            going(rule("image", "dangling = true")).len(),
            dangling.lines().count(),
            "{engine:?}"
        );

        world.policy(&rule("image", &format!("exclude = {base}")));
        world.apply(0);
        let left = docker.run(&["images", "--format", "{{.Repository}}"]);
        assert_eq!(left, format!("{REGISTRY}/base\n{REGISTRY}/base"));
    }
}

#[test]
fn a_pattern_that_keeps_matches_an_id_and_any_spelling_of_a_name() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let [by_id, _, _, base] =
        ["by-id:1", "by-name:1", "junk:1", "base:1"].map(|name| docker.image(name));
    let [container, _, _] =
        ["by-id", "by-name", "junk"].map(|name| docker.container(name, &base, State::Created, &[]));
    let container_id = &docker.run(&["inspect", "--format", "{{.Id}}", &container])[..12];
    let image_id = &image_id(&docker, &by_id)["sha256:".len()..][..12];
    world.policy(&format!(
        "[guard]\nprotect = ['{container_id}', 'docker.io/TAG/by-name']\n{}{}",
        rule("container", "exclude = '/TAG-by-name'"),
        rule("image", &format!("exclude = '{image_id}'")),
    ));
    world.apply(0);
    assert_eq!(docker.left("container"), ["by-id", "by-name"]);
    assert_eq!(docker.left("image"), ["base:1", "by-id:1", "by-name:1"]);
}

#[test]
fn a_protection_for_one_kind_leaves_the_others_alone() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    world.file("ws/web/staging.yml", 30);
    let container = docker.container("staging", &docker.image("i"), State::Created, &[]);
    let volume = docker.volume("staging");
    world.policy(&format!(
        "[guard]\nprotect = {{ containers = ['*staging*'] }}\n{}{}[folders.w]\npaths = 'ws/*'\nretention = 'immediate'",
        rule("container", ""),
        rule("volume", ""),
    ));
    let plan = world.plan("", 0);
    plan.says(&container, "keep protected");
    assert_eq!(plan.deletions(), [&volume, "ws/web"]);
}

#[test]
fn a_regular_expression_gets_a_warning_with_the_glob_to_write() {
    let world = World::new();
    world.policy(&rule("image", "exclude = 'redis:.*'"));
    world
        .lapse("validate")
        .exits(0)
        .says("redis:.*")
        .says("redis:*");
}
