//! The command line's rules, filters and paths, in a policy's terms.

use std::ffi::OsStr;

use super::Failure;
use super::args::Select;
use crate::kinds::files;
use crate::model::{Text, last_part, parent_of};
use crate::plan::Selection;
use crate::policy::{Policy, absolute};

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

pub fn selection(policy: &Policy, select: &Select) -> Result<Selection, Failure> {
    let filter = |(key, value): &(String, String)| {
        let is_path = matches!(key.as_str(), "path" | "parent" | "file" | "dir")
            && !policy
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
    let selection = Selection {
        only: select
            .only
            .iter()
            .map(|word| only(policy, word))
            .collect::<Result<_, _>>()?,
        filters: select.filters.iter().map(filter).collect(),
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

/// Resolves a word of `--only` to the name of a kind or the address of a rule.
fn only(policy: &Policy, word: &str) -> Result<String, Failure> {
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
