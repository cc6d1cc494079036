//! The pages that are written from the binary, its source and the examples.

use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::Value;

use super::{book, chapters, found, is_current, read};
use crate::harness::{REPOSITORY, World};

fn generated_page(title: &str, source: &str) -> String {
    format!("<!-- Written by tests/it/docs from `{source}`. Do not edit. -->\n\n# {title}\n")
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
        let mut page =
            format!("<!-- Written by tests/it/docs from `examples/{name}`. Do not edit. -->\n\n");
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

/// A file of the source, from the line on which `start` opens an item to the end of that item.
fn source_of(file: &str, start: &str) -> String {
    let text = read(&Path::new(REPOSITORY).join("src").join(file));
    let (_, rest) = text.split_once(start).unwrap();
    rest.split_once("\n}\n").unwrap().0.to_owned()
}

/// A row of a table for each line of `source` that has a doc comment. `name` finds the row's name in that line.
fn rows_of_comments(source: &str, name: &str) -> Vec<String> {
    let member = format!(r"((?:    /// .*\n)+)(?:    #\[.*\n)*    {name}");
    let row = |found: regex::Captures| {
        let comment = found[1]
            .lines()
            .map(|line| line.trim_start_matches([' ', '/']));
        format!(
            "| `{}` | {} |\n",
            &found[2],
            Vec::from_iter(comment).join(" ")
        )
    };
    Regex::new(&member)
        .unwrap()
        .captures_iter(source)
        .map(row)
        .collect()
}

#[test]
fn the_warnings_are_those_of_the_source() {
    let source = source_of("model/warning.rs", "\ncodes! {");
    let mut rows = rows_of_comments(&source, r#"\w+ "([a-z-]+)","#);
    rows.sort();
    let page = generated_page("Warnings", "src/model/warning.rs")
        + "\nA warning decides nothing, and changes the exit code only under `--deny-warnings`. `allow = [\"overdue-held\"]` in\n\
           `[guard]` silences one. Two words there also accept a risk: [`hidden-processes`](in-use.md#other-users) and\n\
           [`hidden-mounts`](docker.md#when-the-engine-is-down). `watch` prints a warning once for as long as it lasts.\n\
           \n| Code | What happened, and what to do |\n|---|---|\n"
        + &rows.concat();
    is_current("warnings.md", &page, str::to_owned);

    let world = super::guides::world_of_the_start();
    world.lapse("plan --metrics lapse.prom").exits(0);
    let counted = found(r#"code="([a-z-]+)""#, &world.read("lapse.prom"));
    assert_eq!(counted, found(r"(?m)^\| `([a-z-]+)`", &page));
}

#[test]
fn the_fields_of_a_plan_are_those_of_the_source() {
    let json = "render/json.rs";
    let tables: [(&str, &[(&str, &str)]); 7] = [
        ("The document", &[(json, "Document")]),
        ("`summary`", &[("model/plan.rs", "Summary")]),
        (
            "`resources`",
            &[(json, "ResourceView"), (json, "ComparisonView")],
        ),
        (
            "`ceilings`",
            &[(json, "CeilingView"), ("model/ceiling.rs", "Ceiling {")],
        ),
        ("`filesystems`", &[(json, "FilesystemView")]),
        ("`warnings`", &[("model/warning.rs", "Warning {")]),
        ("`hosts`", &[(json, "HostView")]),
    ];
    let mut page = generated_page("The plan as JSON", "src/render/json.rs")
        + "\nWith `--format json`, a plan or an apply prints one document. If an apply plans again to free more space, that has the\n\
           deletions of all its plans. [Exit codes and output](output.md) lists the reasons and outcomes.\n";
    for (heading, structs) in tables {
        page += &format!("\n## {heading}\n\n| Field | Meaning |\n|---|---|\n");
        for (file, name) in structs {
            let source = source_of(file, &format!("struct {name}")).replace("#[serde(skip)]", "");
            page += &rows_of_comments(&source, r"(?:pub\S* )?(\w+):").concat();
        }
    }
    is_current("json.md", &page, str::to_owned);
}

#[test]
fn the_metrics_are_those_that_an_apply_writes() {
    let world = super::guides::world_of_the_start();
    world.write("lapse.toml", world.read("lapse.toml") + "min_free = '1B'\n");
    world.lapse("apply --yes --metrics lapse.prom").exits(0);
    let metric = Regex::new(r"# HELP (\w+) (.*)\n# TYPE .*\n(.*)").unwrap();
    let mut page = generated_page("Metrics", "lapse apply --metrics")
        + "\n`--metrics FILE` writes these for the text-file collector of Prometheus's node exporter. All have the label `policy`, and\n\
           those that end in `_total` are counters. Each run continues them from the file. It also copies over what it could not\n\
           work out itself, such as the series of a rule that it leaves out, so that no alert ends by mistake. On a full disk it\n\
           overwrites the file in place.\n\
           \n| Metric | Labels | Meaning |\n|---|---|---|\n";
    for metric in metric.captures_iter(&world.read("lapse.prom")) {
        let labels = found(r#",(\w+)=""#, &metric[3]).join(", ");
        page += &format!("| `{}` | {labels} | {} |\n", &metric[1], &metric[2]);
    }
    is_current("metrics.md", &page, str::to_owned);
}

#[test]
fn the_catalogue_is_that_of_the_source() {
    let source = "src/providers/files/catalogue/catalogue.toml";
    let catalogue: Value = toml::from_str(&read(&Path::new(REPOSITORY).join(source))).unwrap();
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let quoted = |list: &Value| {
        let words = items(list)
            .into_iter()
            .map(|it| format!("`{}`", it.as_str().unwrap()));
        Vec::from_iter(words).join(", ")
    };
    let sign = |sign: &Value| {
        let parts = [
            ("", "names"),
            (" with ", "contains"),
            (" beside ", "beside"),
            (" in ", "inside"),
        ];
        let given = parts.into_iter().filter(|(_, key)| sign[key].is_array());
        String::from_iter(given.map(|(word, key)| format!("{word}{}", quoted(&sign[key]))))
    };
    let [mut projects, mut caches, mut shown] = [const { String::new() }; 3];
    for (name, entry) in catalogue["entries"].as_object().unwrap() {
        let start = format!("| `{name}` | {} |", entry["what"].as_str().unwrap());
        let parts = format!(
            "{} | {} |\n",
            quoted(&entry["units"]),
            quoted(&entry["keep"])
        );
        if let Some(command) = entry["remove_with"].as_str() {
            shown += &format!("{start} `{command}` |\n");
        } else if entry["in_projects"].is_array() {
            let signs = Vec::from_iter(items(&entry["in_projects"]).iter().map(sign));
            projects += &format!("{start} {} | {parts}", signs.join("; "));
        } else {
            let (at, moved_by) = (quoted(&entry["at"]), quoted(&entry["moved_by"]));
            caches += &format!("{start} {at} | {moved_by} | {parts}");
        }
    }
    let page = generated_page("The catalogue", source)
        + &format!(
            "
`scan`, `clean`, `init` and a rule's `catalogue` key go by these entries. The words `projects` and `caches` also stand for the
entries that a later lapse adds, so name the entries where that must not happen. Where *parts* are given, only those go.

The tests fill, clean and use again what npm, Yarn, pnpm, Cargo, pip, uv, Poetry, Go, CMake and ccache make. The other entries are
tried only on files that are laid out like the tool's.

## `projects`

| Entry | What | A folder named | Parts | Leaves |
|---|---|---|---|---|
{projects}
## `caches`

`$CACHE` is each of `$XDG_CACHE_HOME`, `~/.cache` and `~/Library/Caches`, and `tagged_caches` is any other folder there that has a
`CACHEDIR.TAG`. A moved folder counts only if it has the tool's own files in it, and goes whole only if it has no others. lapse reads what
`go env -w` has set, but no other tool's settings.

A cache also stays while an active project runs from it or pins it, as with Plug'n'Play, NuGet and Playwright. So does what `mvn install` has made.

| Entry | What | At | Moved by | Parts | Leaves |
|---|---|---|---|---|---|
{caches}
## Only shown

Only their own tools can remove these safely, so `scan` shows them and nothing deletes them.

| Entry | What | Remove it with |
|---|---|---|
{shown}"
        );
    is_current("catalogue.md", &page, str::to_owned);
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
fn every_json_field_is_documented() {
    let world = super::guides::world_of_the_start();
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
        "apply --yes",
        "history",
        "restore jobs/101",
    ];
    let page = read(&book("output.md")) + &read(&book("json.md"));
    for args in runs {
        for field in field_names(
            &world
                .lapse(&format!("{args} --format json"))
                .exits(0)
                .json(),
        ) {
            assert!(
                page.contains(&format!("`{field}`")),
                "the book lacks `{field}` of `lapse {args}`"
            );
        }
    }
}
