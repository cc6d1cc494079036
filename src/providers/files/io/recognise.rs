//! The catalogue's search, on this host.

use rayon::Scope;

use super::look;
use crate::model::{Doubt, Glob, Text, Unknown, parent_of};
use crate::policy::{Guard, KeepPattern, Sources};
use crate::providers::files::catalogue::{Folder, Places, Real, Search};
use crate::providers::files::readings::Recognised;
use crate::providers::{Local, Rulebook, surroundings};

/// `root` has no link in it.
pub fn recognise(root: &Text, local: &Local) -> Result<Recognised, Unknown> {
    fn visit<'s>(search: &'s Search<Real>, local: &'s Local, scope: &Scope<'s>, folder: Folder) {
        for inner in search.visit(folder) {
            if !local.is_cancelled() {
                scope.spawn(move |scope| visit(search, local, scope, inner));
            }
        }
    }

    let disk = Real::around(local, root)?;
    let places = Places::new(&disk, &local.env, local.env.home().map(Text::of_path))?;
    let search = Search::new(&disk, places, root);
    local.parallel(|| rayon::scope(|scope| visit(&search, local, scope, Folder::top())));
    let mut found = search.finish(|paths| look::stat_all(paths, local));
    for policy in found
        .policies
        .iter()
        .filter(|_| local.cleaned_folder.get().is_some())
    {
        match protected_by(policy, local) {
            Ok(globs) => found.protect.extend(globs),
            Err(cause) => found
                .unreadable
                .push((parent_of(policy).unwrap_or(b"/").into(), cause)),
        }
    }
    Ok(found)
}

/// What the `protect` of a policy that `clean` has come across matches. A relative pattern does so at any depth below it.
fn protected_by(policy: &Text, local: &Local) -> Result<Vec<Glob>, Unknown> {
    let sources = Sources::read(policy.path()).map_err(|why| Doubt::Unreadable.because(why))?;
    // Most policies in repositories are for other hosts, and need their variables.
    if !sources
        .files
        .iter()
        .any(|file| file.text.contains("protect"))
    {
        return Ok(Vec::new());
    }
    let invalid = |_| {
        Doubt::Invalid.because(format_args!(
            "cannot tell what {policy} protects; `lapse validate` says why"
        ))
    };
    let rulebook = Rulebook::parse(&[], &sources.files, &surroundings(&local.env, &sources))
        .map_err(invalid)?;
    let mut guard = Guard::default();
    guard.protect_as(&rulebook.policy.guard);
    let patterns = guard
        .protect_paths_of
        .into_values()
        .flatten()
        .chain(guard.protect_paths);
    let globs = |it: KeepPattern| {
        let anywhere = it.below_fixed.filter(|_| !it.names_one_place);
        anywhere
            .map(|rest| Glob::new(sources.folder.clone(), rest))
            .into_iter()
            .chain([it.glob])
    };
    Ok(patterns.flat_map(globs).collect())
}
