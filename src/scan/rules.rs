//! The rules that `clean` goes by, and those that `init` writes.

use std::collections::{BTreeMap, BTreeSet};

use super::recognise::{Class, LOGS, Runner};
use super::walk::{Found, Walked};
use crate::model::{Text, below, last_part, parent_of};
use crate::policy::escape;
use crate::providers::files::catalogue::CATALOGUE;

/// The retention of `clean`.
pub const IDLE: &str = "30d";

/// The address and the keys of each rule for Docker. A named volume may be the only copy of its data.
pub const ON_THE_ENGINE: [(&str, &str); 5] = [
    ("containers.stopped", "all = true\n"),
    ("networks.unused", "all = true\n"),
    ("volumes.anonymous", "anonymous = true\n"),
    ("images.idle", "all = true\n"),
    ("build_cache.layers", "all = true\n"),
];

const HOLDS_WORK: &str = "# If jobs always leave changes behind, add only = [\"commits\", \"stashes\"] to this condition.\n\
                          keep_if = [{ git = \"unsaved\" }]\n";

pub struct Suggestion {
    pub address: String,
    /// Its keys as TOML, but for `retention`.
    keys: String,
}

impl From<&(&str, &str)> for Suggestion {
    fn from((address, keys): &(&str, &str)) -> Self {
        Self {
            address: (*address).into(),
            keys: (*keys).into(),
        }
    }
}

impl Suggestion {
    pub fn table(&self, retention: &str) -> String {
        format!(
            "[{}]\n{}retention = \"{retention}\"\n",
            self.address, self.keys
        )
    }
}

/// One for each entry that lapse may delete, and one for worktrees. They look in the policy's folder.
pub fn of_catalogue() -> Vec<Suggestion> {
    let entries = CATALOGUE
        .entries
        .iter()
        .filter(|(_, it)| it.group().is_some());
    let rules = entries.map(|(name, _)| Suggestion {
        address: format!("folders.{name}"),
        keys: format!("catalogue = \"{name}\"\nwithin = \".\"\n"),
    });
    let worktrees = ("worktrees.all", "within = \".\"\nquarantine = \"7d\"\n");
    rules.chain([Suggestion::from(&worktrees)]).collect()
}

/// One for all the other entries, so that a plan lists them.
pub fn left_to_their_tools() -> Suggestion {
    let entries = CATALOGUE
        .entries
        .iter()
        .filter(|(_, it)| it.group().is_none());
    let names = toml::Value::from(Vec::from_iter(entries.map(|(name, _)| name.as_str())));
    Suggestion {
        address: "folders.left_to_their_tools".into(),
        keys: format!("catalogue = {names}\nwithin = \".\"\n"),
    }
}

/// The findings that get no rule.
pub fn unnamed(walked: &Walked) -> impl Iterator<Item = &Text> {
    let lacks_a_rule =
        |found: &&Found| found.class != Class::Trash && draft(found, &walked.top.path).is_none();
    walked
        .found
        .iter()
        .filter(lacks_a_rule)
        .map(|found| &found.path)
}

/// For the logs and workspaces. Each pattern starts at the scanned folder, and names one folder that the walk has seen.
pub fn suggest(walked: &Walked) -> Vec<Suggestion> {
    let mut rules: BTreeMap<_, (BTreeSet<String>, String)> = BTreeMap::new();
    for (address, pattern, rest) in walked
        .found
        .iter()
        .filter_map(|it| draft(it, &walked.top.path))
    {
        let (patterns, _) = rules.entry(address).or_insert((BTreeSet::new(), rest));
        patterns.insert(toml::Value::from(pattern).to_string());
    }
    let suggestion = |(address, (patterns, rest)): (&str, (BTreeSet<String>, String))| {
        let list = match &Vec::from_iter(patterns)[..] {
            [one] => format!("[{one}]"),
            several => format!("[\n  {},\n]", several.join(",\n  ")),
        };
        Suggestion {
            address: address.into(),
            keys: format!("paths = {list}\n{rest}"),
        }
    };
    rules.into_iter().map(suggestion).collect()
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

/// The address of a finding's rule, a pattern for it, and that rule's other keys.
fn draft(found: &Found, root: &Text) -> Option<(&'static str, String, String)> {
    let (path, folder) = (&found.path, parent_of(&found.path)?);
    let logs_in = |folder| {
        let pattern = literal(folder, root).filter(|_| !found.is_beside_a_journal)? + LOGS;
        Some(("logs.all", pattern, "keep_last = 2\n".into()))
    };
    match found.class {
        Class::Workspace(Runner::GitHub) => Some((
            "folders.github_workspaces",
            literal(folder, root)? + "{repo:[!_]*}",
            format!(
                "age_of = \"{{parent}}/_PipelineMapping/*/{{repo}}\"\nkeep_last = 1\ngroup_by = \"{{parent}}\"\n{HOLDS_WORK}"
            ),
        )),
        Class::Workspace(Runner::WithSibling(ending)) => {
            // Its neighbours may be whole groups of projects.
            let name = escape(str::from_utf8(last_part(path)).ok()?);
            Some((
                "folders.workspaces",
                format!("{}{{job:{name}}}{{{ending},}}", literal(folder, root)?),
                format!("unit = \"{{parent}}/{{job}}\"\nmin_age = \"1d\"\n{HOLDS_WORK}"),
            ))
        }
        Class::LiveLog => logs_in(folder),
        Class::SmallLogs | Class::RotatedLogs => logs_in(path),
        Class::Trash => None,
    }
}
