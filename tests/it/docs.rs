//! The book and the README say what the binary does. `LAPSE_UPDATE_DOCS=1` writes their generated
//! parts anew.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::Value;

use crate::harness::{REPOSITORY, World, required_vars};

const UPDATE: &str = "LAPSE_UPDATE_DOCS";

fn book(path: &str) -> PathBuf {
    Path::new(REPOSITORY).join("book/src").join(path)
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// The first group of each match.
fn found(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern)
        .unwrap()
        .captures_iter(text)
        .map(|groups| groups[1].to_owned())
        .collect()
}

fn chapters() -> Vec<PathBuf> {
    found(r"\]\((.+)\)", &read(&book("SUMMARY.md")))
        .iter()
        .map(|path| book(path))
        .collect()
}

fn pages() -> impl Iterator<Item = PathBuf> {
    chapters()
        .into_iter()
        .chain([Path::new(REPOSITORY).join("README.md")])
}

fn prose(page: &Path) -> String {
    Regex::new(r"(?ms)^ *```.*?^ *```")
        .unwrap()
        .replace_all(&read(page), "")
        .into_owned()
}

/// Checks a generated file, comparing only what `essence` keeps of it.
#[track_caller]
fn is_current(path: &str, fresh: &str, essence: impl Fn(&str) -> String) {
    if std::env::var_os(UPDATE).is_some() {
        // Other tests read the page meanwhile.
        let draft = book(path).with_extension("new");
        fs::write(&draft, fresh).unwrap();
        fs::rename(draft, book(path)).unwrap();
    }
    let (old, new) = (essence(&read(&book(path))), essence(fresh));
    let diff = similar::TextDiff::from_lines(&old, &new)
        .unified_diff()
        .to_string();
    assert!(
        old == new,
        "book/src/{path} is out of date; run this test with {UPDATE}=1\n{diff}"
    );
}

fn generated_page(title: &str, source: &str) -> String {
    format!("<!-- Written by tests/it/docs.rs from `{source}`. Do not edit. -->\n\n# {title}\n")
}

#[test]
fn every_policy_in_the_docs_is_valid() {
    let (world, mut checked) = (World::new(), 0);
    for page in pages() {
        for policy in found(r"(?ms)^```toml\n(.*?)^```", &read(&page)) {
            // An example's README may show just a rule to add to its policy.
            let is_excerpt = page.starts_with(book("recipes")) && !policy.contains("version = 1");
            world.write(
                "lapse.toml",
                if is_excerpt {
                    format!("version = 1\n{policy}")
                } else {
                    policy.clone()
                },
            );
            let output = world.lapse(&format!("validate {}", required_vars(&policy)));
            assert_eq!(
                output.code,
                Some(0),
                "in {}:\n{policy}{}",
                page.display(),
                output.stderr
            );
            if policy.contains("[[test]]") {
                world.lapse("test").exits(0);
            }
            checked += 1;
        }
    }
    assert!(checked >= 10, "only {checked} policies were found");
}

#[test]
fn every_example_has_a_recipe_that_is_a_copy_of_it() {
    let examples = Path::new(REPOSITORY)
        .join("examples")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    for example in examples.filter(|path| path.is_dir()) {
        let recipe = book("recipes")
            .join(example.file_name().unwrap())
            .join("index.md");
        assert!(
            chapters().contains(&recipe),
            "{} has no recipe",
            example.display()
        );
        let name = example.file_name().unwrap().to_str().unwrap();
        let mut page = format!(
            "<!-- Written by tests/it/docs.rs from `examples/{name}`. Do not edit. -->\n\n"
        );
        page += &read(&example.join("README.md")).replace("](../../book/src/", "](../../");
        let mut files: Vec<PathBuf> = example
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect();
        files.sort();
        for language in ["toml", "sql"] {
            for file in files
                .iter()
                .filter(|file| file.extension().is_some_and(|own| own == language))
            {
                page += &format!(
                    "\n## `{}`\n\n```{language}\n{}```\n",
                    file.file_name().unwrap().display(),
                    read(file)
                );
            }
        }
        is_current(&format!("recipes/{name}/index.md"), &page, str::to_owned);
    }
}

#[test]
fn links_resolve() {
    let anchor = |heading: &String| {
        heading
            .to_lowercase()
            .replace(' ', "-")
            .replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    let mut broken = Vec::new();
    for page in pages() {
        for link in found(r"\]\(([^)\s]+)\)", &prose(&page))
            .iter()
            .filter(|link| !link.contains("://"))
        {
            let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let has_heading = || {
                found(r"(?m)^#+ (.+)", &prose(&target))
                    .iter()
                    .any(|text| anchor(text) == fragment)
            };
            if !target.exists() || !(fragment.is_empty() || has_heading()) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_lists_every_chapter() {
    let readme = read(&Path::new(REPOSITORY).join("README.md"));
    for chapter in found(r"(?m)^- .*\]\((.+)\)", &read(&book("SUMMARY.md"))) {
        assert!(
            readme.contains(&format!("(book/src/{chapter})")),
            "the README lacks {chapter}"
        );
    }
}

fn keys(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table["properties"].as_object().unwrap().iter()
}

fn key_table<'a>(heading: &str, keys: impl Iterator<Item = (&'a String, &'a Value)>) -> String {
    let row = |(name, key): (&String, &Value)| {
        let value = match (
            key["type"].as_str().or(key["type"][0].as_str()),
            key["type"].is_array(),
        ) {
            (Some("string"), true) => "strings",
            (Some("array"), _) if key["items"]["type"] != "string" => "tables",
            (Some("array"), _) => "command",
            (Some("object"), _) => "table",
            (word, _) => word.unwrap_or("integer"),
        };
        format!(
            "| `{name}` | {value} | {} |\n",
            key["description"].as_str().unwrap()
        )
    };
    format!(
        "\n## {heading}\n\n| Key | Value | Meaning |\n|---|---|---|\n{}",
        keys.map(row).collect::<String>()
    )
}

#[test]
fn the_key_tables_match_the_schema() {
    let schema = World::new().lapse("schema").exits(0).json();
    let top = &schema["properties"];
    let rules = keys(&schema).map(|(kind, key)| (kind, &key["additionalProperties"]));
    let rules: Vec<_> = rules
        .filter(|(_, rule)| rule["properties"]["retention"].is_object())
        .collect();
    let is_shared = |name: &String| {
        rules
            .iter()
            .all(|(_, rule)| rule["properties"][name].is_object())
    };

    let mut page = generated_page("Policy keys", "lapse schema");
    page += "\n[The policy language](policy.md) says how values are written. *Strings* is one string or a list of them, a\n\
             *command* is a list of arguments, and *tables* is a list of inline tables.\n";
    page += &key_table("Top level", keys(&schema));
    page += &key_table("`[docker]`", keys(&top["docker"]));
    page += &key_table("`[cluster]`", keys(&top["cluster"]));
    let registry = &top["registries"]["additionalProperties"];
    page += &key_table("`[registries.NAME]`", keys(registry));
    page += &key_table(
        "`used_by`",
        keys(&registry["properties"]["used_by"]["items"]),
    );
    page += &key_table("`[guard]`", keys(&top["guard"]));
    page += &key_table(
        "`[lists.NAME]`",
        keys(&top["lists"]["additionalProperties"]),
    );
    page += &key_table(
        "Every rule",
        keys(rules[0].1).filter(|(name, _)| is_shared(name)),
    );
    for (kind, rule) in &rules {
        page += &key_table(
            &format!("`[{kind}.NAME]`"),
            keys(rule).filter(|(name, _)| !is_shared(name)),
        );
    }
    for name in ["keep_if", "owns"] {
        page += &key_table(&format!("`{name}`"), keys(&schema["definitions"][name]));
    }
    page += &key_table("`[[test]]`", keys(&top["test"]["items"]));
    let things = schema["definitions"]["given"]["anyOf"].as_array().unwrap();
    let is_common =
        |name: &String| ["expect", "age", "keep_if", "due_for"].contains(&name.as_str());
    page += &key_table(
        "Every resource in `given`",
        keys(&things[0]).filter(|(name, _)| is_common(name)),
    );
    for thing in things {
        let heading = format!("`{}` in `given`", thing["required"][0].as_str().unwrap());
        page += &key_table(&heading, keys(thing).filter(|(name, _)| !is_common(name)));
    }
    is_current("keys.md", &page, str::to_owned);
}

/// The help of a command and of all below it. The common options stand once, under the first command.
fn help(world: &World, words: &str) -> String {
    let text = world.lapse(&format!("{words} --help")).exits(0).stdout;
    let own = if words == " clean" {
        &text
    } else {
        text.split("\nCommon options:").next().unwrap()
    };
    let own: Vec<_> = own.trim_end().lines().map(str::trim_end).collect();
    let listed = found(r"(?s)\nCommands:\n(.*?)\n\n", &text).concat();
    let below = match words {
        "" => crate::generated::help::commands(world),
        _ => found(r"(?m)^  (\w+)", &listed),
    };
    let below = below.into_iter().filter(|name| name != "help");
    let below: String = below
        .map(|name| help(world, &format!("{words} {name}")))
        .collect();
    format!(
        "\n## lapse{words}\n\n```text\n{}\n```\n{below}",
        own.join("\n")
    )
}

#[test]
fn the_command_reference_matches_the_help() {
    let page = generated_page("Commands", "lapse --help") + &help(&World::new(), "");
    is_current("commands.md", &page, str::to_owned);
}

/// The blocks of the start that are in one language.
fn blocks_of_the_start(language: &str) -> Vec<String> {
    found(
        &format!(r"(?ms)^```{language}\n(.*?)^```"),
        &read(&book("start.md")),
    )
}

fn world_of_the_start() -> World {
    let world = World::new();
    world.sh(blocks_of_the_start("sh")
        .iter()
        .find(|script| script.contains("mkdir"))
        .unwrap());
    world.write("lapse.toml", &blocks_of_the_start("toml")[0]);
    world
}

#[test]
fn the_start_shows_what_lapse_prints() {
    let world = world_of_the_start();
    // Sizes depend on the filesystem, and a run's id on the clock.
    let varying = Regex::new(r" *[\d.]+ [kM]?B|[Rr]un \S+").unwrap();
    let shown = |args| {
        world
            .lapse(args)
            .exits(0)
            .stdout
            .replace(world.root.to_str().unwrap(), "/tmp/try")
    };
    let (plan, apply) = (shown("plan"), shown("apply --yes"));
    // Deletions run side by side, so they are reported in any order.
    let mut report: Vec<_> = apply.strip_prefix(&plan).unwrap().trim().lines().collect();
    let deletions = report.iter().position(|line| line.is_empty()).unwrap();
    report[..deletions].sort();
    let fresh = blocks_of_the_start("text")
        .into_iter()
        .zip([plan.clone(), report.join("\n") + "\n"]);
    let page = fresh.fold(read(&book("start.md")), |page, (old, new)| {
        page.replace(&old, &new)
    });
    is_current("start.md", &page, |text| {
        varying.replace_all(text, "").into_owned()
    });
    assert_eq!(world.left("jobs"), ["102", "104"]);
}

fn field_names(json: &Value) -> Vec<String> {
    match json {
        Value::Object(fields) => fields
            .keys()
            .cloned()
            .chain(fields.values().flat_map(field_names))
            .collect(),
        Value::Array(items) => items.iter().flat_map(field_names).collect(),
        _ => Vec::new(),
    }
}

#[test]
fn every_json_field_and_metric_is_documented() {
    let world = world_of_the_start();
    world.write("old.toml", world.read("lapse.toml"));
    world.write(
        "lapse.toml",
        world.read("lapse.toml") + "max_count = 10\nquarantine = \"1d\"\n[files.none]\npaths = \"jobs/*.tmp\"\nmin_free = \"1B\"\n",
    );
    world.lapse("snapshot --out host.json").exits(0);
    let runs = [
        "plan --snapshot host.json --against old.toml",
        "validate",
        "why jobs/102",
        "status",
        "apply --yes --metrics lapse.prom",
        "history",
        "restore jobs/101",
    ];
    let page = read(&book("output.md"));
    for args in runs {
        for field in field_names(
            &world
                .lapse(&format!("{args} --format json"))
                .exits(0)
                .json(),
        ) {
            assert!(
                page.contains(&format!("`{field}`")),
                "output.md lacks `{field}` of `lapse {args}`"
            );
        }
    }
    let written = BTreeSet::from_iter(found(r"# TYPE (\w+)", &world.read("lapse.prom")));
    assert_eq!(BTreeSet::from_iter(found(r"`(lapse_\w+)`", &page)), written);
}
