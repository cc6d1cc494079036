//! The `build_cache` kind, on a real BuildKit build. Its rules match the whole engine's cache, so
//! every apply here names the records that the test's own build made.

use std::process::Command;

use serde_json::Value;

use crate::harness::{Docker, World, has, run};

/// One build of two steps.
struct Build<'w> {
    world: &'w World,
    docker: Docker<'w>,
    image: String,
    /// The base, the first step and the second: each is built on the one before.
    chain: [String; 3],
    /// The context and the Dockerfile.
    inputs: Vec<String>,
}

/// The Docker client needs a plugin for BuildKit, and the engine's API needs none.
fn request(docker: &Docker, path: &str, flags: &[&str]) -> String {
    let socket = docker
        .host
        .strip_prefix("unix://")
        .expect("an engine on a Unix socket");
    run(Command::new("curl")
        .args(["-sSf", "--unix-socket", socket])
        .args(flags)
        .arg(format!("http://localhost{path}")))
}

/// The engine answers with an error if another test removes an image while it counts.
fn records(docker: &Docker) -> Vec<Value> {
    let usage: Value = serde_json::from_str(&request(
        docker,
        "/system/df?type=build-cache",
        &["--retry", "30", "--retry-delay", "1", "--retry-all-errors"],
    ))
    .unwrap();
    usage["BuildCache"].as_array().cloned().unwrap_or_default()
}

fn id(record: &Value) -> String {
    record["ID"].as_str().unwrap().into()
}

impl<'w> Build<'w> {
    /// Each step writes `mib` MiB. lapse pairs records with layers by size and time, so tests that share an engine
    /// need sizes that are over a factor of two apart.
    fn new(world: &'w World, mib: u32) -> Option<Self> {
        let docker = world.docker().filter(|_| has("curl"))?;
        let (base, tag) = (docker.image("base"), &world.tag);
        let step = |name| format!("RUN dd if=/dev/urandom of=/{tag}-{name} bs=1M count={mib}\n");
        // The records of the inputs have no name to know them by, so the inputs get sizes of their
        // own.
        let odd = tag
            .bytes()
            .fold(0, |sum, byte| (sum * 31 + usize::from(byte)) % 20_000);
        let dockerfile = format!(
            "FROM {base}\n{}{}{}",
            step("first"),
            step("second"),
            "\n".repeat(odd)
        );
        world.write("Dockerfile", &dockerfile);
        world.sh(&format!(
            "tar cf context.tar Dockerfile; truncate -s +{odd} context.tar"
        ));
        let (context, image) = (world.path("context.tar"), format!("{tag}/app"));
        let sizes = [dockerfile.len() as u64, context.metadata().unwrap().len()];

        let earlier: Vec<_> = records(&docker).iter().map(id).collect();
        let log = request(
            &docker,
            &format!("/build?version=2&networkmode=none&t={image}"),
            &[
                "-H",
                "Content-Type: application/x-tar",
                "--data-binary",
                &format!("@{}", context.display()),
            ],
        );
        assert!(log.contains("moby.image.id"), "{log}");
        let new: Vec<_> = records(&docker)
            .into_iter()
            .filter(|record| !earlier.contains(&id(record)))
            .collect();
        let [first, second] = ["first", "second"].map(|name| {
            new.iter()
                .find(|record| {
                    record["Description"]
                        .to_string()
                        .contains(&format!("{tag}-{name}"))
                })
                .unwrap()
        });
        let parent = first["Parents"][0]
            .as_str()
            .or(first[" Parents"][0].as_str())
            .or(first["Parent"].as_str())
            .unwrap();
        let inputs = new
            .iter()
            .filter(|record| sizes.iter().any(|size| record["Size"] == *size))
            .map(id)
            .collect();
        Some(Self {
            world,
            chain: [parent.into(), id(first), id(second)],
            inputs,
            image,
            docker,
        })
    }

    fn rule(&self, terms: &str) {
        self.world
            .policy(&format!("[build_cache.all]\nall = true\n{terms}"));
    }

    fn left(&self) -> Vec<String> {
        let all: Vec<_> = records(&self.docker).iter().map(id).collect();
        self.chain
            .iter()
            .filter(|id| all.contains(id))
            .cloned()
            .collect()
    }
}

impl Drop for Build<'_> {
    fn drop(&mut self) {
        for id in self.chain.iter().rev().chain(&self.inputs) {
            let filters = format!(r#"filters={{"id":["{id}"]}}"#);
            request(
                &self.docker,
                "/build/prune",
                &[
                    "-X",
                    "POST",
                    "-G",
                    "-d",
                    "all=1",
                    "--data-urlencode",
                    &filters,
                ],
            );
        }
    }
}

fn only(ids: &[String]) -> String {
    assert!(!ids.is_empty(), "no filter would select the whole cache");
    ids.iter().map(|id| format!("--where id={id} ")).collect()
}

#[test]
fn a_cache_record_goes_once_it_is_due_and_after_those_built_on_it() {
    let world = World::new();
    let Some(build) = Build::new(&world, 3) else {
        return;
    };
    let ([base, first, second], ours) = (&build.chain, only(&build.chain));

    build.rule("retention = '1d'");
    world.plan(&ours, 0).says(second, "keep young");
    let plan = world.plan(&format!("{ours} --at +2d"), 0);
    assert_eq!(
        plan.says(second, "delete expired").get(second)["kind"],
        "build_cache"
    );
    assert!(
        [second, first, base]
            .map(|id| plan.get(id)["step"].as_u64().unwrap())
            .is_sorted_by(|a, b| a < b)
    );

    build.rule("retention = 'immediate'");
    let held = world.document(&format!("apply --yes {}", only(&build.chain[..2])), 0);
    assert_eq!(
        held.says(first, "keep in-use").get(first)["held_by"][0],
        **second
    );
    assert_eq!(build.left(), build.chain);

    world
        .lapse(&format!("apply --yes {}", only(&build.chain[2..])))
        .exits(0);
    assert_eq!(build.left(), build.chain[..2]);
    world.lapse(&format!("apply --yes {ours}")).exits(0);
    assert_eq!(build.left(), [""; 0]);
    // The image does not need the cache.
    let check = format!("test -s /{}-second", world.tag);
    build.docker.container_running(
        "check",
        &build.image,
        crate::harness::State::Exited,
        &[],
        &check,
    );
}

#[test]
fn a_cache_record_frees_nothing_while_an_image_shares_its_layer() {
    let world = World::new();
    let Some(build) = Build::new(&world, 1) else {
        return;
    };
    build.rule("retention = 'immediate'");
    let freed = || {
        world.plan(&only(&build.chain[1..]), 0).json["summary"]["bytes"]
            .as_u64()
            .unwrap()
            >> 20
    };
    // On the containerd store each of the two records has an unpacked copy of its own.
    let own_copies = if build.docker.has_containerd_store() {
        2
    } else {
        0
    };
    assert_eq!(freed(), own_copies);
    build.docker.run(&["rmi", &build.image]);
    assert_eq!(freed(), own_copies + 2);

    build.rule("max_size = '1kB'\nmin_age = '0'");
    let applied = world.document(&format!("apply --yes {}", only(&build.chain[1..])), 0);
    applied.says(&build.chain[1], "delete over-budget");
    assert_eq!(build.left(), build.chain[..1]);
}
