//! What lapse writes about itself: the schema, a starter policy, completions and the man page.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::harness::*;

fn schema() -> Value {
    World::new().lapse("schema").exits(0).json()
}

fn as_json(policy: &str) -> Value {
    let table: toml::Table = toml::from_str(policy).unwrap();
    serde_json::to_value(table).unwrap()
}

/// What an editor would underline.
pub fn schema_errors(policy: &str) -> Vec<String> {
    static VALIDATOR: std::sync::LazyLock<jsonschema::Validator> =
        std::sync::LazyLock::new(|| jsonschema::validator_for(&schema()).unwrap());
    VALIDATOR.iter_errors(&as_json(policy)).map(|error| error.to_string()).collect()
}

fn policies_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| if path.is_dir() { policies_in(&path) } else { vec![path] })
        .filter(|path| path.extension().is_some_and(|extension| extension == "toml"))
        .collect()
}

/// The commands that `--help` lists.
fn commands(world: &World) -> Vec<String> {
    let help = world.lapse("--help").exits(0).stdout;
    let listed = help.split_once("Commands:\n").unwrap().1.lines().take_while(|line| !line.is_empty());
    let names = listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    let names: Vec<_> = names.filter(|name| *name != "help").map(String::from).collect();
    assert!(names.contains(&"apply".into()), "{help}");
    names
}

#[test]
fn the_committed_schema_is_the_one_that_lapse_prints() {
    let committed = fs::read_to_string(format!("{REPOSITORY}/schema/lapse.schema.json")).unwrap();
    let printed = World::new().lapse("schema").exits(0).stdout;
    assert!(printed == committed, "run `cargo run -- schema > schema/lapse.schema.json`");
}

#[test]
fn every_key_in_the_schema_has_a_description() {
    fn described_keys(node: &Value) -> usize {
        let keys = node["properties"].as_object().into_iter().flatten().inspect(|(name, key)| {
            assert!(key["description"].as_str().is_some_and(|text| !text.is_empty()), "`{name}` has none");
        });
        let children =
            node.as_object().into_iter().flat_map(|map| map.values()).chain(node.as_array().into_iter().flatten());
        keys.count() + children.map(described_keys).sum::<usize>()
    }
    assert!(described_keys(&schema()) > 100);
}

#[test]
fn every_example_passes_validate_and_the_schema() {
    let world = World::new();
    let examples = policies_in(&Path::new(REPOSITORY).join("examples"));
    assert!(!examples.is_empty(), "examples/ holds no policy");
    let required = regex::Regex::new(r"\$\{env\.(\w+)\}").unwrap();
    for path in examples {
        let text = fs::read_to_string(&path).unwrap();
        required.captures_iter(&text).for_each(|found| world.env(&found[1], "/example"));
        Output::of(world.command(["validate", "--policy"]).arg(&path)).exits(0);
        assert_eq!(schema_errors(&text), [""; 0], "{}", path.display());
    }
}

#[test]
fn the_schema_and_validate_reject_the_same_mistakes() {
    let world = World::new();
    let good = "[guard]\nmax_deletes = 9\n[folders.a]\npaths = ['a/*']\nretention = '1d'\nkeep_last = 2\nkeep_if = [{ git = 'unsaved' }]";
    world.policy(good);
    world.lapse("validate").exits(0);
    assert_eq!(schema_errors(&world.read("lapse.toml")), [""; 0]);
    for (right, wrong) in [
        ("keep_last", "keep_lats"),
        ("folders", "folder"),
        ("max_deletes", "max_delete"),
        ("git", "gti"),
        ("keep_last = 2", "keep_last = true"),
        ("keep_last = 2", "dangling = true"),
    ] {
        world.policy(&good.replace(right, wrong));
        world.lapse("validate").exits(1);
        assert!(!schema_errors(&world.read("lapse.toml")).is_empty(), "the schema takes `{wrong}`");
    }
}

#[test]
fn init_writes_a_valid_policy_where_it_finds_nothing() {
    let world = World::new();
    world.lapse("init").exits(0);
    let policy = world.read("lapse.toml");
    assert!(policy.starts_with("#:schema "), "{policy}");
    assert_eq!(schema_errors(&policy), [""; 0]);
    assert_eq!(world.plan("", 0).resources().len(), 0);
}

#[test]
fn init_suggests_rules_that_delete_nothing_until_a_person_edits_them() {
    let world = World::new();
    let clutter = ["api/.venv", "api/__pycache__", "cli/target", "logs/app.log.2", "web/node_modules"];
    let files = "api/.venv/pyvenv.cfg api/__pycache__/a.pyc cli/Cargo.toml cli/target/a web/package.json web/node_modules/a photos/target/a";
    files.split(' ').for_each(|file| drop(world.write(file, "x")));
    world.age(".", 90);
    for (name, days) in [("app.log", 60), ("app.log.1", 70), ("app.log.2", 80)] {
        world.file(&format!("logs/{name}"), days);
    }
    world.lapse("init").exits(0).says("5 suggested rules");
    let policy = world.read("lapse.toml");
    assert_eq!(schema_errors(&policy), [""; 0]);
    assert_eq!(world.plan("--older-than 0", 0).deletions(), [""; 0]);

    world.write("lapse.toml", policy.replace("retention = \"off\"", "retention = \"30d\""));
    assert_eq!(world.plan("", 0).deletions(), clutter);
}

#[test]
fn init_suggests_a_rule_for_stopped_containers() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    docker.container("done", &docker.image("base"), State::Created, &[]);
    world.lapse("init").exits(0);
    world.lapse("validate").exits(0);
    assert_eq!(as_json(&world.read("lapse.toml"))["containers"]["stopped"]["retention"], "off");
}

#[test]
fn init_never_overwrites_or_writes_through_a_link() {
    let world = World::new();
    world.write("lapse.toml", "mine");
    world.lapse("init").exits(1).says("lapse.toml");
    world.sh("ln -s elsewhere link.toml");
    world.lapse("init --policy link.toml").exits(1);
    assert_eq!(world.read("lapse.toml"), "mine");
    assert_eq!(world.left("."), ["lapse.toml", "link.toml"]);
}

#[test]
fn completions_know_every_command() {
    let world = World::new();
    for shell in ["bash", "zsh", "fish"] {
        let script = world.lapse(&format!("completions {shell}")).exits(0).stdout;
        commands(&world).iter().for_each(|command| assert!(script.contains(command), "{shell} lacks {command}"));
    }
    world.lapse("completions tcsh").exits(1).says("bash");
}

#[test]
fn bash_completes_a_flag() {
    let world = World::new();
    world.write("lapse.bash", world.lapse("completions bash").exits(0).stdout);
    let script =
        "source lapse.bash; COMP_WORDS=(lapse plan --aga); COMP_CWORD=2; _lapse lapse --aga plan; echo ${COMPREPLY[@]}";
    assert_eq!(world.sh(&format!("bash -c '{script}'")), "--against");
}

#[test]
fn the_man_page_renders_cleanly_with_every_command_and_the_exit_codes() {
    let world = World::new();
    if !has("groff") {
        return;
    }
    world.write("lapse.1", world.lapse("man").exits(0).stdout);
    let page = world.sh("groff -man -ww -Tutf8 -P-cbou -rHY=0 lapse.1 2> warnings");
    assert_eq!(world.read("warnings"), "");
    for command in commands(&world).into_iter().chain(["record add".into()]) {
        assert!(page.contains(&format!("LAPSE {}", command.to_uppercase())), "no section on {command}");
    }
    assert!(page.contains("Exit codes"), "{page}");
}
