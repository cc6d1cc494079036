//! The tutorial, the guides and the README show real output. Each test here sets a page's scene, and runs the commands
//! of its `console` blocks there.

use regex::{Captures, Regex};

use super::{book, found, is_current, read};
use crate::harness::{Engine, Output, State, World, has};

fn blocks(page: &str, language: &str) -> Vec<String> {
    found(
        &format!(r"(?ms)^```{language}\n(.*?)^```"),
        &read(&book(page)),
    )
}

/// A page, and the world in which its commands run.
struct Scene {
    page: &'static str,
    world: World,
    /// What the page calls something, and what it is in the world.
    names: Vec<(&'static str, String)>,
}

impl Scene {
    fn new(page: &'static str) -> Self {
        let world = World::new();
        world.sh(&format!(
            "mkdir ../bin; ln -s {} ../bin",
            env!("CARGO_BIN_EXE_lapse")
        ));
        // `clean` reads each script on `PATH`, so that has only what the scenes need.
        world.env(
            "PATH",
            &*format!("{}/bin:/usr/bin:/bin", world.top.display()),
        );
        let names = vec![
            ("/srv", world.path("srv").display().to_string()),
            ("/tmp/try", world.root.display().to_string()),
        ];
        Self { page, world, names }
    }

    fn in_the_world(&self, text: &str) -> String {
        let swap = |text: String, (shown, real): &(&str, String)| text.replace(shown, real);
        self.names.iter().fold(text.into(), swap)
    }

    fn on_the_page(&self, text: &str) -> String {
        let swap = |text: String, (shown, real): &(&str, String)| text.replace(real, shown);
        let shown = |text: &str| self.names.iter().fold(text.into(), swap);
        // A plan pads each name to the longest, which is shorter on the page.
        let row = Regex::new(r"(?m)^(  [-=?] )(\S+)( +)").unwrap();
        let longest = |text: &str| row.captures_iter(text).map(|it| it[2].len()).max();
        let saved = longest(text).unwrap_or(0) - longest(&shown(text)).unwrap_or(0);
        shown(&row.replace_all(text, |row: &Captures| {
            let name: String = shown(&row[2]);
            let width = (row[2].len() + row[3].len()).saturating_sub(saved);
            format!(
                "{}{name:width$}",
                &row[1],
                width = width.max(name.len() + 3)
            )
        }))
    }

    /// Saves the page's first policy as `lapse.toml`.
    fn with_its_policy(self) -> Self {
        let policy = self.in_the_world(&blocks(self.page, "toml")[0]);
        self.world.write("lapse.toml", policy);
        self
    }

    /// A folder with a file of this many megabytes.
    fn folder(&self, path: &str, megabytes: usize, days: i64) {
        self.world
            .write(format!("{path}/data"), vec![b'x'; megabytes * 1_000_000]);
        self.world.age(path, days);
    }

    /// The line, and all that it prints.
    fn run(&self, line: &str) -> String {
        let script = self.in_the_world(&format!("exec 2>&1; {line}"));
        let mut command = self.world.command_under(&["sh", "-c", &script], [""; 0]);
        let printed = Output::of(&mut command).exits(0).stdout;
        format!("$ {line}\n{}", self.on_the_page(&printed))
    }

    #[track_caller]
    fn is_shown(&self) {
        let block = Regex::new(r"(?ms)^```console\n(.*?)^```").unwrap();
        let page = read(&book(self.page));
        let fresh = block.replace_all(&page, |block: &Captures| {
            let lines = found(r"(?m)^\$ (.*)", &block[1]);
            let shown = String::from_iter(lines.iter().map(|line| self.run(line)));
            format!("```console\n{shown}```")
        });
        // Sizes depend on the filesystem, and times and ids on the run. Deletions are reported in any order.
        let varying = r"[\d.]+ [kMGT]?B|\d{8}-\S+|\d{4}-\d\d-\d\dT\S+|\b(\d+(s|min|h|d))+\b|(process|filesystem) \S+|web-\w+|\s+";
        let varying = Regex::new(varying).unwrap();
        is_current(self.page, &fresh, |text| {
            let mut lines =
                Vec::from_iter(text.lines().map(|it| varying.replace_all(it, "") + "\n"));
            lines.sort();
            lines.concat()
        });
    }
}

fn scene_of_the_start() -> Scene {
    let scene = Scene::new("start.md").with_its_policy();
    scene.world.sh(&blocks("start.md", "sh")[0]);
    scene
}

pub fn world_of_the_start() -> World {
    scene_of_the_start().world
}

#[test]
fn the_start() {
    let scene = scene_of_the_start();
    scene.is_shown();
    assert_eq!(scene.world.left("jobs"), ["102", "104"]);
}

fn home_of_a_developer(page: &'static str) -> Scene {
    let scene = Scene::new(page);
    let home = |path: &str| format!("../home/{path}");
    for marker in [
        "api/Cargo.toml",
        "api/package.json",
        "web/package.json",
        "shop/package.json",
    ] {
        scene.world.write(home(&format!("code/{marker}")), "");
    }
    for (path, megabytes) in [
        ("code/api/target", 4),
        ("code/api/node_modules", 1),
        ("code/web/node_modules", 3),
        ("code/shop/node_modules", 2),
        (".cache/uv", 6),
    ] {
        scene.folder(&home(path), megabytes, 60);
    }
    scene.world.age("../home", 60);
    scene
}

#[test]
fn a_laptop_and_the_readme() {
    for page in ["../../README.md", "laptop.md"] {
        let scene = home_of_a_developer(page);
        let _server = scene
            .world
            .process("cd ../home/code/shop; echo; exec sleep 900");
        scene.is_shown();
    }
}

#[test]
fn the_policy_for_a_laptop_deletes_what_clean_does() {
    let world = home_of_a_developer("laptop.md").with_its_policy().world;
    let by_clean = world.document("clean ~ --dry-run", 0).deletions();
    assert_eq!(
        (by_clean.len(), world.plan("", 0).deletions()),
        (5, by_clean)
    );
}

#[test]
fn a_ci_host() {
    let scene = Scene::new("ci-host.md").with_its_policy();
    let Some(docker) = scene.world.own_engine(Engine::Classic) else {
        return;
    };
    for (job, days) in [(101, 30), (102, 22), (103, 12), (104, 1)] {
        scene.folder(&format!("srv/ci/jobs/{job}"), 2, days);
    }
    let images = [1, 2, 3].map(|number| docker.import(&format!("ci/app:{number}"), &[], 0));
    for (name, image, job) in [("job-101", &images[0], 101), ("staging", &images[1], 102)] {
        let mount = scene.in_the_world(&format!("/srv/ci/jobs/{job}:/work"));
        let made = docker.container(name, image, State::Exited, &["-v", &mount]);
        docker.run(&["rename", &made, name]);
    }
    scene.is_shown();
}

#[cfg(all(feature = "kubernetes", feature = "registry"))]
#[test]
fn a_cluster_and_its_registry() {
    use serde_json::json;

    let mut scene = Scene::new("cluster.md");
    let (Some(cluster), Some(registry)) = (scene.world.cluster(), scene.world.registry(&[])) else {
        return;
    };
    for number in [9, 12, 15] {
        registry.image(&format!("team/app:pr-{number}"), 2);
    }
    // The page shows these names, so they cannot have the world's tag. Nothing here deletes them.
    for (namespace, number) in [("demo", 9), ("review-12", 12), ("review-15", 15)] {
        let (labels, image) = (
            json!({ "app": "web" }),
            format!("{}/team/app:pr-{number}", registry.host),
        );
        cluster.create(
            json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": namespace } }),
        );
        cluster.create(json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": "web", "namespace": namespace },
            "spec": {
                "replicas": 0, "revisionHistoryLimit": 0, "selector": { "matchLabels": labels },
                "template": { "metadata": { "labels": labels }, "spec": { "containers": [{ "name": "web", "image": image }] } },
            },
        }));
        crate::harness::wait_for("what the cluster adds", || {
            let added = "serviceaccounts,configmaps,replicasets";
            cluster
                .kubectl(&format!("get {added} -n {namespace} -o name"))
                .lines()
                .count()
                == 3
        });
    }
    let config = read(&cluster.kubeconfig()).replace(" lab", " staging");
    scene.world.env(
        "KUBECONFIG",
        scene.world.write("../kubeconfig", config).to_str(),
    );
    scene
        .world
        .write("../bin/gh", "#!/bin/sh\necho '[{\"number\": 15}]'");
    scene.world.sh("chmod +x ../bin/gh");
    scene
        .names
        .push(("https://registry.example.com", registry.url.clone()));
    // The world has to outlast the registry, whose folder is in it.
    scene = scene.with_its_policy();
    scene.is_shown();
}

#[test]
fn backups() {
    let scene = Scene::new("backups.md").with_its_policy();
    for dump in [
        "blog-2029-06-01",
        "shop-2029-11-30",
        "shop-2029-12-31",
        "shop-2030-01-26",
        "shop-2030-01-27",
        "shop-2030-01-29",
        "shop-2030-01-30",
        "shop-2030-01-31",
    ] {
        scene
            .world
            .write(format!("srv/backups/{dump}.sql.gz"), vec![b'x'; 1_000_000]);
    }
    scene.is_shown();
    let [policy, test] = ["toml", "toml,ignore"].map(|it| blocks("backups.md", it).remove(0));
    scene.world.write("lapse.toml", policy + &test);
    scene.world.lapse("test").exits(0);
}

#[test]
fn a_programs_own_sessions() {
    Scene::new("sessions.md").with_its_policy().is_shown();
}

#[test]
fn code_review() {
    if !has("git") {
        return;
    }
    let mut scene = Scene::new("review.md").with_its_policy();
    for (job, days) in [("101", 40), ("102", 12), ("103", 2), ("staging", 1)] {
        scene.folder(&format!("srv/ci/jobs/{job}"), 2, days);
    }
    let changed = scene.world.read("lapse.toml");
    let guard = scene.in_the_world("[guard]\nprotect = [\"/srv/ci/jobs/staging\"]\n\n[folders");
    let before = changed.replace("7d", "30d").replace("[folders", &guard);
    scene.world.write("lapse.toml", before);
    scene
        .world
        .sh("git init -qb main; git add lapse.toml; git commit -qm policy");
    scene.world.write("lapse.toml", changed);
    let host = scene.world.sh("uname -n");
    scene.names.push(("on runner-1", format!("on {host}")));
    scene.names.push((": runner-1:", format!(": {host}:")));
    scene.is_shown();
}

#[test]
fn a_full_disk() {
    let scene = Scene::new("full-disk.md").with_its_policy();
    for (job, days) in [(1, 20), (2, 9), (3, 6), (4, 3), (5, 1)] {
        scene.folder(&format!("srv/ci/jobs/{job}"), 10, days);
    }
    let _job = scene
        .world
        .process("cd srv/ci/jobs/2; echo; exec sleep 900");
    scene.is_shown();
}
