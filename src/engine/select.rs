//! The caller's rules, filters and paths, in a policy's terms.

use crate::ErrorKind;
use crate::Target;
use crate::Warning;
use crate::engine::session::Quarantined;
use crate::engine::session::Session;
use crate::os::System;
use std::ffi::OsStr;
use std::ffi::OsString;
use std::sync::Arc;

use crate::Error;
use crate::model::{Text, last_part, parent_of};
use crate::plan::{Name, Selection};
use crate::policy::{Policy, absolute};
use crate::providers::{docker, files};

/// A path from the caller, as plans name it: from the caller's folder, with the links above it
/// resolved.
pub fn resolve_path(system: &System, given: &OsStr) -> Text {
    let path = absolute(
        &std::env::current_dir().map_or("/".into(), Text::of_path),
        &Text::of_path(given),
    );
    let real = match parent_of(&path).filter(|_| last_part(&path) != b"..") {
        Some(folder) => {
            files::io::real(system, &folder.into()).map(|folder| folder.join(last_part(&path)))
        }
        None => files::io::real(system, &path),
    };
    real.unwrap_or(path)
}

/// A name which may be a path from the caller's folder.
pub fn name(system: &System, given: &OsStr) -> Name {
    Name {
        text: Text::of_path(given),
        path: Some(resolve_path(system, given)),
    }
}

/// The copies of the path that a name means: by where it was, by its name in the trash, or by its last
/// part if only one path has that.
pub fn named_in_trash(mut items: Vec<Quarantined>, name: &Name) -> Result<Vec<Quarantined>, Error> {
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
        Some(other) => Err(Error::usage(format_args!(
            "several paths in the trash are named {}, such as {} and {}; write the path",
            name.text, items[0].origin, other.origin
        ))),
        None => Ok(items),
    }
}

/// The whole selection on this host. `warnings` gets what could not be read of the trash.
pub fn resolve(
    session: &Session,
    select: &crate::Selection,
    warnings: &mut Vec<Warning>,
) -> Result<Selection, Error> {
    let (system, policy) = (&session.world.local, &session.rulebook.policy);
    let mut selection = rules(system, policy, select)?;
    selection.ignores_leases = select.ignore_leases;
    if select.ignore_leases && !matches!(select.target, Target::Destroy(_) | Target::DestroyAll) {
        return Err(Error::usage("only `destroy` can overrule a lease"));
    }
    match &select.target {
        Target::Due => {}
        Target::DestroyAll => selection.destroy = Some(Vec::new()),
        Target::Destroy(names) if names.is_empty() || names.iter().any(|name| name.is_empty()) => {
            return Err(Error::usage(
                "`destroy` needs a name, and none may be empty",
            ));
        }
        Target::Destroy(names) => {
            let mut selected = policy.rules.iter().filter(|rule| selection.has_rule(rule));
            let are_paths = selected.all(|rule| rule.kind.resource.is_path());
            let name = |given: &OsString| {
                let path = are_paths.then(|| resolve_path(system, given));
                // Messages give a path as plans do, and a bare name as it was typed.
                let text = path
                    .clone()
                    .filter(|_| given.as_encoded_bytes().contains(&b'/'))
                    .unwrap_or_else(|| Text::of_path(given));
                Name { text, path }
            };
            selection.destroy = Some(names.iter().map(name).collect());
        }
        Target::Trash(given) => {
            let mut items = session.trashed(None, warnings);
            if let Some(given) = given {
                items = named_in_trash(items, &name(system, given))?;
                if items.is_empty() {
                    return Err(ErrorKind::NotFound.says(format_args!(
                        "nothing in the trash is named {}; see `lapse trash list`",
                        given.display()
                    )));
                }
            }
            selection.purges = Some(Arc::new(
                items.into_iter().map(|it| it.item.entry.path).collect(),
            ));
        }
    }
    Ok(selection)
}

/// All of a selection but its target.
pub fn rules(
    system: &System,
    policy: &Policy,
    select: &crate::Selection,
) -> Result<Selection, Error> {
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
                resolve_path(system, value.as_ref())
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
    filters.extend(repos.map(|(key, value)| (key.clone(), resolve_path(system, value.as_ref()))));
    let selection = Selection {
        only: resolve(&select.only)?,
        except,
        takes_contents: policy.guard.is_of_flags,
        without,
        filters,
        older_than: select.older_than,
        ignore_limits: select.ignore_limits,
        free: select.free,
        shows_sizes: select.sizes,
        ..Selection::default()
    };
    if !select.filters.is_empty() && !policy.rules.iter().any(|rule| selection.has_rule(rule)) {
        let keys: Vec<_> = select
            .filters
            .iter()
            .map(|(key, _)| format!("{{{key}}}"))
            .collect();
        return Err(Error::usage(format_args!(
            "--where selects nothing: no selected rule has {}",
            keys.join(" and ")
        )));
    }
    Ok(selection)
}

/// Resolves a word of `--only` or `--except` to the name of a kind or the address of a rule.
fn rule_or_kind(policy: &Policy, word: &str) -> Result<String, Error> {
    let kind = policy.rule_kinds.iter().copied().find(|kind| *kind == word);
    let rule = match policy.find_rule(word) {
        Ok(rule) => policy.rule(rule),
        Err(_) if kind.is_some() => return Ok(word.into()),
        Err(why) => return Err(Error::usage(why)),
    };
    // The word names a rule. It can also mean a kind, but only one that the policy has rules of.
    let kind_in_use = kind.filter(|kind| policy.rules.iter().any(|rule| rule.kind.word == *kind));
    match kind_in_use {
        None => Ok(rule.address.clone()),
        Some(kind) if kind == rule.kind.word => Ok(word.into()),
        Some(_) => Err(Error::usage(format_args!(
            "`{word}` is both a kind and the rule {}; write the rule's full name",
            rule.address
        ))),
    }
}
