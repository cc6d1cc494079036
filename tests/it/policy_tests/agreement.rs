//! `lapse test` and `lapse plan` agree, on generated hosts that are both described and really made.

use std::fmt::Write;
use std::os::unix::fs::MetadataExt;

use proptest::collection::vec;
use proptest::prelude::{Strategy, any};
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::harness::{Plan, State, World, days_ago};

fn check<T: std::fmt::Debug>(cases: u32, hosts: impl Strategy<Value = T>, agree: impl Fn(T)) {
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(17),
        failure_persistence: None,
        max_shrink_iters: 200,
        ..Config::default()
    };
    let result = TestRunner::new(config).run(&hosts, |host| {
        agree(host);
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
}

/// The things of one test: each with the name that a plan has for it, and its keys.
#[derive(Default)]
struct Description(Vec<(String, String)>);

impl Description {
    /// Dates a path that has been made, and describes it as it then is.
    fn path(&mut self, world: &World, word: &str, path: &str, days: i64, more: &str) {
        world.sh(&format!("touch -h -d '{}' {path}", days_ago(days)));
        let bytes = world.path(path).symlink_metadata().unwrap().blocks() * 512;
        let size = if bytes > 0 && word != "link" {
            format!(", size = '{bytes}B'")
        } else {
            String::new()
        };
        let name = world.path(path).display().to_string();
        self.0.push((
            name,
            format!("{word} = '{path}', age = '{days}d'{size}{more}"),
        ));
    }

    /// Expects of each thing what the real plan says of it, or of a folder around it that goes.
    fn expects(&self, world: &World, plan: &Plan, others: &str) {
        let mut test = format!(
            "\n[[test]]\nname = 'as planned'\nnow = '{}'\ngiven = [\n{others}",
            plan.json["at"].as_str().unwrap()
        );
        for (name, keys) in &self.0 {
            let own = plan.resources().iter().find(|it| it["name"] == *name);
            let is_around = |it: &&serde_json::Value| {
                name.starts_with(&format!("{}/", it["name"].as_str().unwrap()))
            };
            let around = plan
                .resources()
                .iter()
                .filter(is_around)
                .map(|it| it["action"].as_str().unwrap())
                .rfind(|action| *action != "keep");
            let expected = own.map_or(around.unwrap_or("keep"), |it| {
                it["reason"].as_str().unwrap()
            });
            writeln!(test, "{{ {keys}, expect = '{expected}' }},").unwrap();
        }
        world.write("lapse.toml", world.read("lapse.toml") + &test + "]\n");
        world.lapse("test").exits(0);
    }
}

fn real_plan(world: &World) -> Plan {
    Plan {
        json: world.lapse("plan --format json").json(),
        root: world.root.clone(),
    }
}

#[derive(Clone, Debug)]
struct Job {
    name: &'static str,
    days: i64,
    /// Each with its age, and its size in blocks.
    files: Vec<(&'static str, i64, usize)>,
    probe: &'static str,
    user: &'static str,
}

fn job(name: &'static str) -> impl Strategy<Value = Job> {
    let names = subsequence(
        vec![
            "app.log",
            "app.log.1",
            "Cargo.toml",
            "sub/x.db",
            ".lapse-keep",
            "pin",
        ],
        0..4,
    );
    let probe = select(vec!["no", "no", "no", "yes", "unknown"]);
    let user = select(vec!["", "", "", "works_in", "opens", "link", "record"]);
    (5..40i64, names, vec((5..40i64, 0..4usize), 4), probe, user).prop_map(
        move |(days, names, facts, probe, user)| Job {
            name,
            // An even age is never on the edge of a retention.
            days: days * 2,
            files: names
                .into_iter()
                .zip(facts)
                .map(|(name, (days, blocks))| (name, days * 2, blocks))
                .collect(),
            probe,
            user,
        },
    )
}

fn path_policy() -> impl Strategy<Value = String> {
    let probe = "{ command = ['sh', '-c', 'exit $(cat probes/$LAPSE_NAME)'] }";
    let folders = subsequence(
        vec![
            "keep_last = 1",
            "max_count = 2",
            "max_size = '30kB'",
            "hidden = true",
            "exclude = ['b', '*.db']",
            "contains = 'Cargo.toml'",
            "age_ignore = 'sub'",
            "unit = '{parent}'",
            "quarantine = '7d'",
        ],
        0..4,
    );
    let conditions = subsequence(
        vec![
            probe,
            "{ path = '{path}/pin' }",
            "{ linked_from = 'links/*' }",
        ],
        0..3,
    );
    let others = subsequence(
        vec![
            "[guard]\nprotect = ['jobs/c', 'x.db']",
            "[logs.l]\npaths = 'jobs/**/*.log*'\nretention = '31d'\nkeep_last = 1",
            "[files.f]\npaths = 'jobs/*/sub/*'\nretention = '11d'\nprune_empty = true",
            "[files.off]\npaths = 'jobs/a/Cargo.toml'\nretention = 'off'",
        ],
        0..3,
    );
    (select(vec!["11d", "21d", "41d"]), folders, conditions, others).prop_map(|(retention, folders, conditions, others)| {
        format!(
            "[folders.jobs]\npaths = 'jobs/*'\nretention = '{retention}'\n{}\nkeep_if = [{}]\n{}\n\
             [records.r]\nfiles = 'store.json'\nselect = 'all.{{key}}'\nsince = '{{field.at}}'\nretention = '31d'\nowns = [{{ folder = '{{field.dir}}', within = 'jobs' }}]\n",
            folders.join("\n"), conditions.join(", "), others.join("\n"),
        )
    })
}

#[test]
fn on_paths_processes_probes_and_records() {
    check(
        60,
        (path_policy(), ["a", "b", "c", "d", ".e"].map(job)),
        |(policy, jobs)| {
            let world = World::new();
            world.policy(&policy);
            world.sh("mkdir links");
            let (mut given, mut others, mut users) =
                (Description::default(), String::new(), Vec::new());
            let mut store = serde_json::Map::new();
            for (
                pid,
                Job {
                    name,
                    days,
                    files,
                    probe,
                    user,
                },
            ) in (4100..).zip(jobs)
            {
                let folder = format!("jobs/{name}");
                world.write(
                    format!("probes/{name}"),
                    match probe {
                        "yes" => "0",
                        "no" => "1",
                        _ => "2",
                    },
                );
                world.write(format!("{folder}/sub/data"), "");
                for (file, days, blocks) in files.into_iter().chain([("sub/data", days, 1)]) {
                    let path = format!("{folder}/{file}");
                    world.write(&path, vec![b'x'; blocks * 4096]);
                    given.path(&world, "file", &path, days, "");
                }
                given.path(&world, "folder", &format!("{folder}/sub"), days, "");
                given.path(
                    &world,
                    "folder",
                    &folder,
                    days,
                    &format!(", keep_if = '{probe}'"),
                );
                match user {
                    "works_in" | "opens" => {
                        let (script, path) = if user == "opens" {
                            ("exec 3<", "sub/data")
                        } else {
                            ("cd", "sub")
                        };
                        users.push(
                            world.process(&format!(
                                "{script} {folder}/{path}; echo; exec sleep 600"
                            )),
                        );
                        writeln!(others, "{{ process = {pid}, {user} = '{folder}/{path}' }},")
                            .unwrap();
                    }
                    "link" => {
                        world.sh(&format!("ln -s ../{folder}/sub links/{name}"));
                        given.path(
                            &world,
                            "link",
                            &format!("links/{name}"),
                            2,
                            &format!(", to = '../{folder}/sub'"),
                        );
                    }
                    "record" => {
                        store.insert(
                            name.into(),
                            serde_json::json!({ "at": days_ago(days), "dir": name }),
                        );
                        given.0.push((
                            name.into(),
                            format!(
                                "record = '{name}', age = '{days}d', fields = {{ dir = '{name}' }}"
                            ),
                        ));
                    }
                    _ => {}
                }
            }
            world.write(
                "store.json",
                serde_json::json!({ "all": store }).to_string(),
            );
            given.expects(&world, &real_plan(&world), &others);
        },
    );
}

/// A real engine's objects cannot be made old, so these rules are about scope and use.
#[test]
fn on_an_engines_objects() {
    let container = (
        any::<bool>(),
        0..2usize,
        0..3usize,
        any::<bool>(),
        select(vec!["prod", "dev"]),
    );
    let keys = subsequence(
        vec![
            "include_running = true",
            "exclude_labels = 'env=prod'",
            "exclude_images = 'TAG/i0'",
            "keep_if = [{ container = 'TAG-c0' }]",
        ],
        0..3,
    );
    let guard = select(vec![
        "",
        "[guard]\nprotect = { containers = 'TAG-c1' }",
        "[guard]\nprotect = 'TAG-v1'",
    ]);
    check(
        6,
        (vec(container, 3), keys, guard),
        |(containers, keys, guard)| {
            let world = World::new();
            let Some(docker) = world.docker() else { return };
            let rule = |kind: &str, names: &str| {
                format!("[{kind}.all]\n{names}\nretention = 'immediate'\n")
            };
            let named = "names = 'TAG-*'";
            let rules = [
                rule("folders", "paths = 'jobs/*'"),
                rule("volumes", named),
                rule("images", "names = 'TAG/*'"),
                rule("containers", named),
            ];
            world.policy(&format!("{guard}\n{}{}\n", rules.concat(), keys.join("\n")));
            let mut given = Description::default();
            world.folder("jobs/a", 2);
            given.path(&world, "folder", "jobs/a", 2, "");
            let images = ["i0", "i1"].map(|name| docker.image(name));
            let volumes = ["v0", "v1", "v2"].map(|name| docker.volume(name));
            given.0.extend(
                images
                    .iter()
                    .map(|name| (format!("{name}:latest"), format!("image = '{name}'"))),
            );
            given.0.extend(
                volumes
                    .iter()
                    .map(|name| (name.clone(), format!("volume = '{name}'"))),
            );
            for (number, (is_running, image, volume, has_bind, env)) in
                containers.into_iter().enumerate()
            {
                let (image, volume) = (&images[image], &volumes[volume]);
                let mut flags = vec![
                    format!("--volume={volume}:/data"),
                    format!("--label=env={env}"),
                ];
                flags.extend(
                    has_bind.then(|| format!("--volume={}:/job", world.path("jobs/a").display())),
                );
                let state = if is_running {
                    State::Running
                } else {
                    State::Created
                };
                let name = docker.container(
                    &format!("c{number}"),
                    image,
                    state,
                    &flags.iter().map(String::as_str).collect::<Vec<_>>(),
                );
                let mounts = if has_bind { "'jobs/a'" } else { "" };
                let keys = format!(
                    "container = '{name}', running = {is_running}, image = '{image}', volumes = '{volume}', mounts = [{mounts}], labels = {{ env = '{env}' }}"
                );
                given.0.push((name, keys));
            }
            given.expects(&world, &real_plan(&world), "");
        },
    );
}
