//! The command line's rules, filters and paths, in a policy's terms.

use std::ffi::OsStr;

use super::Failure;
use super::args::{Incident, Order, Select};
use super::session::Quarantined;
use crate::kinds::{docker, files};
use crate::model::{Text, last_part, parent_of};
use crate::plan::{Name, Selection, ShownSizes};
use crate::policy::{Policy, Retention, absolute};

/// A path from the command line as plans name it: from the caller's folder, with the links above it
/// resolved.
pub fn resolve_path(given: &OsStr) -> Text {
    let path = absolute(
        &std::env::current_dir().map_or("/".into(), Text::of_path),
        &Text::of_path(given),
    );
    let real = match parent_of(&path).filter(|_| last_part(&path) != b"..") {
        Some(folder) => files::io::real(&folder.into()).map(|folder| folder.join(last_part(&path))),
        None => files::io::real(&path),
    };
    real.unwrap_or(path)
}

/// A name from the command line, which may be a path from the caller's folder.
pub fn name(given: &OsStr) -> Name {
    Name {
        text: Text::of_path(given),
        path: Some(resolve_path(given)),
    }
}

/// The copies of the path that a name means: by where it was, by its name in the trash, or by its last
/// part if only one path has that.
pub fn named_in_trash(
    mut items: Vec<Quarantined>,
    name: &Name,
) -> Result<Vec<Quarantined>, Failure> {
    let is_exact = |it: &Quarantined| {
        name.path
            .as_ref()
            .is_some_and(|path| *path == it.origin || *path == it.item.entry.path)
    };
    if items.iter().any(is_exact) {
        items.retain(is_exact);
        return Ok(items);
    }
    items.retain(|it| {
        [&it.origin, &it.item.entry.path]
            .iter()
            .any(|path| last_part(path) == &name.text[..])
    });
    match items.iter().find(|it| it.origin != items[0].origin) {
        Some(other) => Err(Failure::SeveralInTrash {
            name: name.text.to_string(),
            first: items[0].origin.to_string(),
            second: other.origin.to_string(),
        }),
        None => Ok(items),
    }
}

/// For `--include-off`: gives the selected rules that are off the retention of `--older-than`.
pub fn turn_on(policy: &mut Policy, select: &Select) -> Result<(), Failure> {
    let selection = selection(policy, select)?;
    for rule in policy
        .rules
        .iter_mut()
        .filter(|rule| rule.is_off() && selection.has_rule(rule))
    {
        rule.retention = select.older_than.map(Retention::After);
    }
    Ok(())
}

pub fn selection(policy: &Policy, select: &Select) -> Result<Selection, Failure> {
    let filter = |(key, value): &(String, String)| {
        let is_path = matches!(
            key.as_str(),
            "path" | "parent" | "file" | "dir" | "git_root"
        ) && !policy
            .rules
            .iter()
            .any(|rule| rule.vocabulary.captures.contains(key));
        (
            key.clone(),
            if is_path {
                resolve_path(value.as_ref())
            } else {
                value.as_str().into()
            },
        )
    };
    let resolve = |words: &[String]| {
        words
            .iter()
            .map(|word| rule_or_kind(policy, word))
            .collect::<Result<Vec<_>, _>>()
    };
    let mut except = resolve(&select.except)?;
    let mut without = Vec::new();
    if select.without_docker {
        let about_docker = policy
            .rules
            .iter()
            .filter(|rule| docker::is_about_docker(rule));
        except.extend(about_docker.map(|rule| rule.address.clone()));
        without.push(docker::DOCKER);
    }
    let mut filters: Vec<_> = select.filters.iter().map(filter).collect();
    // An image's `{repo}` is a name, and a worktree's is a path.
    let repos = select.filters.iter().filter(|(key, _)| key == "repo");
    filters.extend(repos.map(|(key, value)| (key.clone(), resolve_path(value.as_ref()))));
    let selection = Selection {
        only: resolve(&select.only)?,
        except,
        without,
        filters,
        older_than: select.older_than,
        ignore_limits: select.ignore_limits,
        ..Selection::default()
    };
    if !select.filters.is_empty() && !policy.rules.iter().any(|rule| selection.has_rule(rule)) {
        let keys = select.filters.iter().map(|(key, _)| key.clone()).collect();
        return Err(Failure::FiltersSelectNothing { keys });
    }
    Ok(selection)
}

/// Adds `--free`, and the sizes that `--sort` and `--metrics` show.
pub fn with_incident(selection: Selection, incident: Incident, has_metrics: bool) -> Selection {
    let shows_sizes = match incident.sort {
        Order::Size => ShownSizes::All,
        Order::Step if has_metrics => ShownSizes::Overdue,
        Order::Step => ShownSizes::Cheap,
    };
    Selection {
        free: incident.free,
        shows_sizes,
        ..selection
    }
}

/// Resolves a word of `--only` or `--except` to the name of a kind or the address of a rule.
fn rule_or_kind(policy: &Policy, word: &str) -> Result<String, Failure> {
    let kind = policy.rule_kinds.iter().copied().find(|kind| *kind == word);
    let rule = match policy.find_rule(word) {
        Ok(rule) => policy.rule(rule),
        Err(_) if kind.is_some() => return Ok(word.into()),
        Err(why) => return Err(Failure::FindRule(why.into())),
    };
    // The word names a rule. It can also mean a kind, but only one that the policy has rules of.
    let kind_in_use = kind.filter(|kind| policy.rules.iter().any(|rule| rule.kind.word == *kind));
    match kind_in_use {
        None => Ok(rule.address.clone()),
        Some(kind) if kind == rule.kind.word => Ok(word.into()),
        Some(_) => Err(Failure::KindOrRule {
            word: word.into(),
            address: rule.address.clone(),
        }),
    }
}
