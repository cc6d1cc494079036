//! `init`: a starter policy.

use super::{as_json, schema_errors};
use crate::harness::{State, World};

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
    let clutter = [
        "api/.venv",
        "api/__pycache__",
        "cli/target",
        "logs/app.log.2",
        "web/node_modules",
    ];
    let files = "api/.venv/pyvenv.cfg api/__pycache__/a.pyc cli/Cargo.toml cli/target/a web/package.json web/node_modules/a photos/target/a";
    files
        .split(' ')
        .for_each(|file| drop(world.write(file, "x")));
    world.age(".", 90);
    for (name, days) in [("app.log", 60), ("app.log.1", 70), ("app.log.2", 80)] {
        world.file(&format!("logs/{name}"), days);
    }
    world.lapse("init").exits(0).says("5 suggested rules");
    let policy = world.read("lapse.toml");
    assert_eq!(schema_errors(&policy), [""; 0]);
    assert_eq!(world.plan("--older-than 0", 0).deletions(), [""; 0]);

    world.write(
        "lapse.toml",
        policy.replace("retention = \"off\"", "retention = \"30d\""),
    );
    assert_eq!(world.plan("", 0).deletions(), clutter);
}

#[test]
fn init_suggests_a_rule_for_stopped_containers() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    docker.container("done", &docker.image("base"), State::Created, &[]);
    world.lapse("init").exits(0);
    world.lapse("validate").exits(0);
    assert_eq!(
        as_json(&world.read("lapse.toml"))["containers"]["stopped"]["retention"],
        "off"
    );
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
fn init_says_what_each_rule_matches_and_reaches_no_further_than_it_looked() {
    let world = World::new();
    for project in [
        "code/a[1]/web",
        "code/b",
        "code/b/node_modules/inner",
        ".editor/plugin",
    ] {
        world.write(format!("{project}/package.json"), "");
        world.folder(&format!("{project}/node_modules"), 60);
    }
    world.age(".", 60);
    world.lapse("init").exits(0);
    assert!(
        world
            .read("lapse.toml")
            .contains("# Matches 2 folders today;")
    );
    assert_eq!(
        world.read("lapse.schema.json"),
        world.lapse("schema").stdout
    );
    let preview = world.plan("--include-off --older-than 30d", 0);
    assert_eq!(
        preview.deletions(),
        ["code/a[1]/web/node_modules", "code/b/node_modules"]
    );
    world
        .lapse("apply --yes --include-off --older-than 30d")
        .exits(1);
}

#[test]
fn every_example_can_be_written_from_the_binary_with_the_files_that_it_needs() {
    let examples = std::path::Path::new(crate::harness::REPOSITORY).join("examples");
    for example in examples
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.join("lapse.toml").exists())
    {
        let world = World::new();
        world
            .lapse(&format!(
                "init --recipe {}",
                example.file_name().unwrap().display()
            ))
            .exits(0);
        let policy = world.read("lapse.toml");
        assert!(policy.starts_with("#:schema ./lapse.schema.json\n"));
        world
            .lapse(&format!(
                "validate {}",
                crate::harness::required_vars(&policy)
            ))
            .exits(0);
        for name in example
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().file_name())
        {
            let is_needed = policy.contains(&format!("\"{}\"", name.display()));
            assert!(
                !is_needed || world.path(&name).exists(),
                "{}",
                name.display()
            );
        }
    }
}

#[test]
fn a_process_at_the_top_of_a_project_holds_the_same_for_the_scan_and_for_the_rules_of_init() {
    if !crate::harness::has("git") {
        return;
    }
    let world = World::new();
    for project in [
        "mono/packages/ui",
        "idle/packages/ui",
        "runner/externals/node20/lib",
    ] {
        world.file(&format!("code/{project}/package.json"), 90);
        world.folder(&format!("code/{project}/node_modules"), 90);
    }
    world.sh(
        "git init -q code/mono; git init -q code/idle; find code -exec touch -d '90 days ago' {} +",
    );
    let _server = world.process("cd code/mono; echo; exec sleep 600");
    let scanned = world.lapse("scan --format json").exits(0).json();
    let found = scanned["found"].as_array().unwrap();
    let is_held = |finding: &&serde_json::Value| finding["held_by"][0].is_string();
    assert_eq!((found.len(), found.iter().filter(is_held).count()), (2, 1));
    world.lapse("init").exits(0);
    let plan = world.plan("--include-off --older-than 30d --only folders", 0);
    plan.says("code/mono/packages/ui/node_modules", "keep in-use");
    plan.says("code/idle/packages/ui/node_modules", "delete expired");
}

#[test]
fn init_makes_the_folder_that_a_trailing_slash_names() {
    let world = World::new();
    world.lapse("init --policy new/place/").exits(0);
    world.lapse("validate --policy new/place").exits(0);
}
