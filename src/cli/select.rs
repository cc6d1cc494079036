//! The command line's rules, filters and paths, in a policy's terms.

use std::ffi::OsStr;

use super::Failure;
use super::args::Select;
use crate::model::*;
use crate::plan::Selection;
use crate::policy::{Policy, RuleKind, absolute};
use crate::providers::fs;

/// A path from the command line as plans name it: from the caller's folder, with the links above it resolved.
pub fn resolve_path(given: &OsStr) -> Text {
    let path = absolute(&std::env::current_dir().map_or("/".into(), Text::of_path), &Text::of_path(given));
    let real = match parent_of(&path).filter(|_| last_part(&path) != b"..") {
        Some(folder) => fs::real(&folder.into()).map(|folder| folder.join(last_part(&path))),
        None => fs::real(&path),
    };
    real.unwrap_or(path)
}

pub fn selection(policy: &Policy, select: &Select) -> Result<Selection, Failure> {
    let only = |word: &String| match (
        RuleKind::named(word).filter(|kind| policy.rules.iter().any(|rule| rule.kind == *kind)),
        policy.find_rule(word),
    ) {
        (Some(kind), Ok(rule)) if policy.rule(rule).kind != kind => {
            Err(format!("`{word}` is both a kind and the rule {}; write an address", policy.rule(rule).address))
        }
        (Some(_), _) => Ok(word.clone()),
        (None, Err(_)) if RuleKind::named(word).is_some() => Ok(word.clone()),
        (None, found) => found.map(|rule| policy.rule(rule).address.clone()).map_err(|why| why.to_string()),
    };
    let filter = |(key, value): &(String, String)| {
        let is_path = matches!(key.as_str(), "path" | "parent" | "file" | "dir")
            && !policy.rules.iter().any(|rule| rule.vocabulary.captures.contains(key));
        (key.clone(), if is_path { resolve_path(value.as_ref()) } else { value.as_str().into() })
    };
    let selection = Selection {
        only: select.only.iter().map(only).collect::<Result<_, _>>()?,
        filters: select.filters.iter().map(filter).collect(),
        older_than: select.older_than,
        ignore_limits: select.ignore_limits,
        ..Selection::default()
    };
    if !select.filters.is_empty() && !policy.rules.iter().any(|rule| selection.has_rule(rule)) {
        let keys: Vec<_> = select.filters.iter().map(|(key, _)| format!("{{{key}}}")).collect();
        return Err(format!("--where selects nothing: no selected rule has {}", keys.join(" and ")).into());
    }
    Ok(selection)
}
