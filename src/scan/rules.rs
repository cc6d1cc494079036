//! A rule for each class of findings, with patterns that reach only where the walk has been.
//!
//! `code/web/node_modules` gives `code/*/node_modules`: its neighbours were looked at, and so may match.
//! `**` would also reach installed software, and what is inside other findings.

use std::collections::{BTreeMap, BTreeSet};

use super::catalogue::{LOGS, Proof};
use super::holds::project_of;
use super::recognise::{Class, Runner};
use super::walk::{Found, Walked};
use crate::model::{Text, below, last_part, parent_of};
use crate::policy::escape;

pub struct Suggestion {
    pub address: String,
    /// Its keys as TOML, but for `retention`.
    pub keys: String,
}

/// One rule's keys, and the patterns that go under the first of them.
struct Draft {
    key: &'static str,
    patterns: BTreeSet<String>,
    rest: String,
}

const IN_A_PROJECT: &str = "age_of = \"{git_root}\"\nage_ignore = [\".git\", \".lapse-trash\"]\nkeep_if = [{ git = \"tracked\" }]\n";

/// The findings that no pattern can name.
pub fn unnamed(walked: &Walked) -> impl Iterator<Item = &Text> {
    let lacks_a_rule = |found: &&Found| {
        !matches!(found.class, Class::Trash) && draft(found, &walked.top.path).is_none()
    };
    walked
        .found
        .iter()
        .filter(lacks_a_rule)
        .map(|found| &found.path)
}

/// Patterns start at the scanned folder.
pub fn suggest(walked: &Walked) -> Vec<Suggestion> {
    let mut drafts: BTreeMap<String, Draft> = BTreeMap::new();
    for found in &walked.found {
        if let Some((address, draft)) = draft(found, &walked.top.path) {
            let patterns = draft.patterns.clone();
            drafts
                .entry(address)
                .or_insert(draft)
                .patterns
                .extend(patterns);
        }
    }
    let suggestion = |(
        address,
        Draft {
            key,
            patterns,
            rest,
        },
    )| {
        let quoted: Vec<String> = patterns
            .into_iter()
            .map(|pattern| toml::Value::from(pattern).to_string())
            .collect();
        let list = match &quoted[..] {
            [one] => format!("[{one}]"),
            several => format!("[\n  {},\n]", several.join(",\n  ")),
        };
        Suggestion {
            address,
            keys: format!("{key} = {list}\n{rest}"),
        }
    };
    drafts.into_iter().map(suggestion).collect()
}

/// Names as a pattern that matches only them. A dot or a dash means nothing there, and is left plain.
fn spelled(names: &[u8]) -> Option<String> {
    let spell = |c: char| {
        if ".-".contains(c) {
            c.into()
        } else {
            escape(&c.to_string())
        }
    };
    Some(str::from_utf8(names).ok()?.chars().map(spell).collect())
}

/// As [`with_neighbours`]. A project that is higher up becomes a capture, so that it lies below the
/// fixed folder, and a process that works at its top holds all that is in it.
fn in_its_project(folder: &[u8], root: &Text) -> Option<String> {
    let project = project_of(folder, root);
    if &project[..] == folder {
        return with_neighbours(folder, root);
    }
    let name = spelled(last_part(&project))?;
    let above = literal(parent_of(&project)?, root)?;
    Some(format!(
        "{above}{{project:{name}}}/{}",
        with_neighbours(folder, &project)?
    ))
}

/// `path` as a pattern from `root`, with a `/` at its end unless it is `root` itself.
fn literal(path: &[u8], root: &Text) -> Option<String> {
    if path == &root[..] {
        return Some(String::new());
    }
    let rest = spelled(below(path, root)?)?;
    Some(if rest.starts_with('~') {
        format!("./{rest}/")
    } else {
        rest + "/"
    })
}

/// As [`literal`], with a wildcard for the last part of `path`, where that can stand for it.
fn with_neighbours(path: &[u8], root: &Text) -> Option<String> {
    if path == &root[..] || last_part(path).starts_with(b".") {
        return literal(path, root);
    }
    Some(literal(parent_of(path)?, root)? + "*/")
}

fn draft(Found { class, path, .. }: &Found, root: &Text) -> Option<(String, Draft)> {
    let folder = parent_of(path)?;
    let rule = |address: &str, key, pattern: String, rest: &str| {
        Some((
            address.into(),
            Draft {
                key,
                patterns: [pattern].into(),
                rest: rest.into(),
            },
        ))
    };
    match class {
        Class::Artefact(artefact) => {
            let proof = match artefact.proof {
                Proof::Beside(marker) => format!("beside = \"{marker}\"\n"),
                Proof::Contains(marker) => format!("contains = \"{marker}\"\n"),
                Proof::Name => String::new(),
            };
            let pattern = in_its_project(folder, root)? + str::from_utf8(last_part(path)).ok()?;
            rule(
                &format!("folders.{}", artefact.rule),
                "paths",
                pattern,
                &(proof + IN_A_PROJECT),
            )
        }
        Class::Cache => {
            let pattern = literal(path, root)?.trim_end_matches('/').into();
            rule(
                "folders.caches",
                "paths",
                pattern,
                "contains = \"CACHEDIR.TAG\"\nsince = \"used\"\n",
            )
        }
        Class::Worktree(repository) => {
            let pattern = match literal(repository, root)?.trim_end_matches('/') {
                // The scanned folder is itself the clone.
                "" => format!("../{}", escape(str::from_utf8(last_part(root)).ok()?)),
                below => below.into(),
            };
            rule(
                "worktrees.all",
                "repos",
                pattern,
                "quarantine = \"7d\"\n# It takes their later worktrees too, wherever those are made.\n",
            )
        }
        Class::Workspace(Runner::GitHub) => {
            let rest = "age_of = \"{parent}/_PipelineMapping/*/{repo}\"\nkeep_last = 1\ngroup_by = \"{parent}\"\n";
            rule(
                "folders.github_workspaces",
                "paths",
                literal(folder, root)? + "{repo:[!_]*}",
                rest,
            )
        }
        Class::Workspace(Runner::WithSibling(ending)) => {
            // Its neighbours may be whole groups of projects.
            let name = escape(str::from_utf8(last_part(path)).ok()?);
            let pattern = format!("{}{{job:{name}}}{{{ending},}}", literal(folder, root)?);
            rule(
                "folders.workspaces",
                "paths",
                pattern,
                "unit = \"{parent}/{job}\"\nmin_age = \"1d\"\n",
            )
        }
        Class::LiveLog => rule(
            "logs.all",
            "paths",
            literal(folder, root)? + LOGS,
            "keep_last = 2\n",
        ),
        Class::SmallLogs | Class::RotatedLogs => rule(
            "logs.all",
            "paths",
            literal(path, root)? + LOGS,
            "keep_last = 2\n",
        ),
        Class::Trash => None,
    }
}
