//! For `why`: the reason that a rule does not match a path which its pattern fits.

use super::index::Nodes;
use super::sites::Site;
use crate::model::{FileKind, Glob, Place, Reading, RuleId, Text, below, parent_of, parts};
use crate::policy::PathMatcher;
use crate::providers::draft::View;
use crate::providers::files::keys::{FOLDER, PathScope};
use crate::providers::files::readings::{Entry, ask};

fn fits(matcher: &PathMatcher, rest: &[u8]) -> bool {
    matcher.is_match(parts(rest).fold(matcher.start(), |at, name| matcher.step(at, name)))
}

/// Whether `folder` is known to have nothing in it that the pattern `name` matches.
#[expect(clippy::disallowed_methods, reason = "it only words a hint")]
fn lacks(view: View, folder: &[u8], name: &Text) -> bool {
    let glob = Glob::new(folder.into(), name.clone());
    let place = Place {
        fixed: folder.into(),
        glob,
    };
    view.ask(ask::Find { place }).is_ok_and(Vec::is_empty)
}

#[expect(clippy::disallowed_methods, reason = "it only words a hint")]
fn reason(view: View, scope: &PathScope, site: &Site, entry: &Entry) -> Option<String> {
    let path = &entry.path;
    let rest = below(path, &site.folder)?;
    let matcher = site.matcher?;
    if !fits(matcher, rest) {
        let pattern = scope
            .paths
            .iter()
            .find(|pattern| std::ptr::eq(&pattern.matcher, matcher))?;
        let with_hidden = PathMatcher::new(&pattern.glob.rest, true).ok()?;
        return fits(&with_hidden, rest).then(|| {
            "a wildcard skips names that start with a dot, unless `hidden = true`".into()
        });
    }
    let is_for_folders = view.context.policy.rule(site.rule).kind.resource == FOLDER;
    let folder = parent_of(path)?;
    Some(if entry.stat.kind == FileKind::Special {
        "no rule takes a socket, a pipe or a device".into()
    } else if is_for_folders != entry.is_folder() {
        match entry.stat.kind {
            FileKind::Folder => "it is a folder",
            FileKind::Link => "it is a symbolic link",
            FileKind::File | FileKind::Special => "it is a file",
        }
        .into()
    } else if let Some(glob) = site.exclude.covering(path) {
        format!("`exclude` has {glob}")
    } else if let Some(name) = scope
        .contains
        .as_ref()
        .filter(|name| lacks(view, path, name))
    {
        format!("`contains` asks for {name} in it")
    } else if let Some(name) = scope
        .beside
        .as_ref()
        .filter(|name| lacks(view, folder, name))
    {
        format!("`beside` asks for {name} next to it")
    } else {
        "the search stops above it, at a match or at a mount point".into()
    })
}

impl<'a> Nodes<'a> {
    pub(super) fn misses_of(&self, view: View<'_, 'a>, path: &Text) -> Vec<(RuleId, String)> {
        let Ok([Reading::Known(Some(entry))]) = view
            .ask(ask::Stat {
                paths: [path.clone()].into(),
            })
            .map(Vec::as_slice)
        else {
            return Vec::new();
        };
        let claims = self
            .index
            .at(path)
            .into_iter()
            .flat_map(|node| view.graph.claims_on(node));
        let matching: Vec<RuleId> = claims.map(|(_, claim)| claim.rule).collect();
        let miss = |site: &Site| {
            Some((
                site.rule,
                reason(view, self.settings.rules.get(&site.rule)?, site, entry)?,
            ))
        };
        let others = self
            .sites
            .iter()
            .filter(|site| !matching.contains(&site.rule));
        let mut misses: Vec<_> = others.filter_map(miss).collect();
        misses.dedup_by_key(|(rule, _)| *rule);
        let git_file = view
            .ask(ask::Stat {
                paths: [path.join(".git")].into(),
            })
            .map(Vec::as_slice);
        if matches!(git_file, Ok([Reading::Known(Some(found))]) if !found.is_folder()) {
            let why = "`exclude` has it, or no repository that `repos` matches lists it; if it or its clone was moved, run `git worktree repair`";
            let others = self
                .settings
                .repositories
                .keys()
                .filter(|rule| !matching.contains(rule));
            misses.extend(others.map(|rule| (*rule, why.into())));
        }
        misses
    }
}
