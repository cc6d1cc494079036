//! `lapse init`: a starter policy with a rule for each kind of clutter that is found, all off.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use crate::cli::args::Common;
use crate::cli::console::Console;
use crate::cli::failure::Failure;
use crate::cli::stored::{WriteError, folder_of};
use crate::cli::{Ending, Exit};
use crate::kinds::docker::EngineSettings;
use crate::kinds::docker::io::Engine;
use crate::kinds::files;
use crate::kinds::files::readings::Search;
use crate::model::{FileKind, Glob, Text, counted};

const HEADER: &str = r#"#:schema ./lapse.schema.json
# For completion in an editor: lapse schema > lapse.schema.json
#
# Every rule below is "off": it deletes nothing, and keeps what it matches. Give one a
# retention such as "30d", then read `lapse plan` before you run `lapse apply`.
# Relative paths start at this file's folder.
version = 1

[guard]
# A larger plan is refused whole.
max_deletes = 1000
"#;

const EXAMPLE: &str = r#"
# Each folder in workspaces/, whole. Its age is that of its newest file.
# [folders.workspaces]
# paths = ["workspaces/{job}"]
# retention = "off"
# keep_if = [{ git = "unsaved" }]
"#;

/// How far down `init` looks. The rules that it suggests go to any depth.
const DEPTHS: [&str; 3] = ["", "*/", "*/*/"];

/// A rule's address, the name that it looks for, what must be beside that, and the rest of the
/// rule.
const PATH_RULES: [(&str, &str, Option<&str>, &str); 5] = [
    (
        "folders.node_modules",
        "node_modules",
        Some("package.json"),
        "age_of = \"{parent}\"\n",
    ),
    (
        "folders.cargo_target",
        "target",
        Some("Cargo.toml"),
        "age_of = \"{parent}\"\n",
    ),
    (
        "folders.virtualenvs",
        ".venv",
        None,
        "contains = \"pyvenv.cfg\"\nage_of = \"{parent}\"\n",
    ),
    ("folders.bytecode", "__pycache__", None, ""),
    (
        "logs.all",
        "*.{log,log.gz,log[.-][0-9]*}",
        None,
        "keep_last = 2\n",
    ),
];

pub fn run(common: &Common, console: &Console) -> Ending {
    let path = if common.policy.is_dir() {
        common.policy.join("lapse.toml")
    } else {
        common.policy.clone()
    };
    if path.symlink_metadata().is_ok() {
        return Err(Failure::PolicyExists { path });
    }
    let folder = Text::of_path(folder_of(&path));
    let rules: Vec<_> = path_rules(&folder)
        .into_iter()
        .chain(docker_rules())
        .collect();
    let text = [HEADER, &rules.concat(), EXAMPLE].concat();
    let written =
        std::fs::File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(|error| WriteError {
        path: path.clone(),
        error,
    })?;
    console.say(format_args!(
        "Wrote {} with {}, all off. Edit it, then run `lapse plan`.",
        path.display(),
        counted(rules.len(), "suggested rule")
    ));
    Ok(Exit::Done)
}

fn suggestion(place: &str, found: usize, address: &str, keys: &str) -> Option<String> {
    (found > 0)
        .then(|| format!("\n# Found {found} {place}.\n[{address}]\n{keys}retention = \"off\"\n"))
}

/// A rule for each of `PATH_RULES` that matches below `folder`. A search that fails counts as no
/// match.
fn path_rules(folder: &Text) -> Vec<String> {
    let suggest = |(address, name, beside, rest): (&str, &str, Option<&str>, &str)| {
        let kind = if address.starts_with("folders") {
            FileKind::Folder
        } else {
            FileKind::File
        };
        let found = DEPTHS.iter().flat_map(|depth| {
            let glob = Glob {
                folder: folder.clone(),
                rest: format!("{depth}{name}").into(),
            };
            let search = Search {
                beside: beside.map(Text::from),
                ..Search::of(glob, kind)
            };
            files::io::search(search.into(), &Arc::default())
        });
        let beside = beside
            .map(|name| format!("beside = \"{name}\"\n"))
            .unwrap_or_default();
        suggestion(
            "in this folder",
            found.map(|matches| matches.entries.len()).sum(),
            address,
            &format!("paths = [\"**/{name}\"]\n{beside}{rest}"),
        )
    };
    PATH_RULES.into_iter().filter_map(suggest).collect()
}

fn docker_rules() -> Vec<String> {
    let engine = Engine::new(EngineSettings {
        timeout: Duration::from_secs(3),
        ..EngineSettings::default()
    });
    let Ok(containers) = engine.containers(false) else {
        return Vec::new();
    };
    let suggest = |found, address, keys| {
        suggestion(
            "on the Docker engine, whoever made them",
            found,
            address,
            keys,
        )
    };
    let stopped = containers
        .iter()
        .filter(|container| !container.running)
        .count();
    let networks = engine
        .networks()
        .iter()
        .flatten()
        .filter(|network| !network.reserved)
        .count();
    let anonymous = engine
        .volumes()
        .iter()
        .flatten()
        .filter(|volume| volume.is_anonymous())
        .count();
    let dangling = engine
        .images()
        .iter()
        .flatten()
        .filter(|image| image.tags.is_empty())
        .count();
    let rules = [
        suggest(stopped, "containers.stopped", "all = true\n"),
        suggest(networks, "networks.unused", "all = true\n"),
        suggest(anonymous, "volumes.anonymous", "anonymous = true\n"),
        suggest(dangling, "images.dangling", "dangling = true\n"),
    ];
    rules.into_iter().flatten().collect()
}
