//! The JSON schema of a policy.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{schema, schema_errors};
use crate::harness::{Output, REPOSITORY, World, required_vars};

fn policies_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                policies_in(&path)
            } else {
                vec![path]
            }
        })
        .filter(|path| {
            path.extension()
                .is_some_and(|extension| extension == "toml")
        })
        .collect()
}

#[test]
fn the_committed_schema_is_the_one_that_lapse_prints() {
    let committed = fs::read_to_string(format!("{REPOSITORY}/schema/lapse.schema.json")).unwrap();
    let printed = World::new().lapse("schema").exits(0).stdout;
    assert!(
        printed == committed,
        "run `cargo run -- schema > schema/lapse.schema.json`"
    );
}

#[test]
fn every_key_in_the_schema_has_a_description() {
    fn described_keys(node: &Value) -> usize {
        let keys = node["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .inspect(|(name, key)| {
                assert!(
                    key["description"]
                        .as_str()
                        .is_some_and(|text| !text.is_empty()),
                    "`{name}` has none"
                );
            });
        let children = node
            .as_object()
            .into_iter()
            .flat_map(|map| map.values())
            .chain(node.as_array().into_iter().flatten());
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
        required
            .captures_iter(&text)
            .for_each(|found| world.env(&found[1], "/example"));
        Output::of(
            world
                .command(["validate", "--policy"])
                .arg(&path)
                .args(required_vars(&text).split_whitespace()),
        )
        .exits(0);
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
        assert!(
            !schema_errors(&world.read("lapse.toml")).is_empty(),
            "the schema takes `{wrong}`"
        );
    }
}
