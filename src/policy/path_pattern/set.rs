//! Matching whole paths against the patterns of `protect` or `exclude`.

use super::{Part, PathMatcher, Progress};
use crate::model::{Glob, Text, at_or_below, below, parts};
use crate::policy::Invalid;

/// Patterns that keep paths from deletion, each with its own fixed folder. They always match hidden
/// names.
#[derive(Clone, Debug, Default)]
pub struct PathSet(Vec<Member>);

#[derive(Clone, Debug)]
struct Member {
    glob: Glob,
    /// These two are folded as the glob's case asks.
    folder: Text,
    matcher: PathMatcher,
}

impl Member {
    /// The progress at the fixed folder and after each name of `path`; nothing if `path` is outside
    /// that folder. `path` has been folded.
    fn progress_along(&self, path: &[u8]) -> impl Iterator<Item = Progress> {
        let mut names = parts(below(path, &self.folder).unwrap_or(b""));
        let start = at_or_below(path, &self.folder).then(|| self.matcher.start());
        std::iter::successors(start, move |at| Some(self.matcher.step(*at, names.next()?)))
    }

    fn progress_at(&self, path: &[u8]) -> Option<Progress> {
        self.progress_along(&self.glob.case.fold(path)).last()
    }

    fn covers(&self, path: &[u8]) -> bool {
        self.progress_along(&self.glob.case.fold(path))
            .any(|at| self.matcher.is_match(at))
    }
}

impl PathSet {
    pub fn new(globs: &[Glob]) -> Result<Self, Invalid> {
        let mut members = Vec::new();
        for glob in globs {
            members.push(Member {
                glob: glob.clone(),
                folder: Text::from(&*glob.case.fold(&glob.folder)),
                matcher: PathMatcher::new(&glob.case.fold(&glob.rest), true)?,
            });
        }
        Ok(Self(members))
    }

    /// Whether a pattern matches `path` itself.
    pub fn matches(&self, path: &[u8]) -> bool {
        self.0.iter().any(|member| {
            let end = member.progress_at(path);
            end.is_some_and(|at| member.matcher.is_match(at))
        })
    }

    /// The pattern that matches `path`, or a folder above it.
    pub fn covering(&self, path: &[u8]) -> Option<&Glob> {
        Some(&self.0.iter().find(|member| member.covers(path))?.glob)
    }

    /// The patterns that could match something below `folder`.
    pub fn reaching_into(&self, folder: &[u8]) -> Vec<Glob> {
        let reaches = |member: &&Member| {
            below(&member.folder, &member.glob.case.fold(folder)).is_some()
                || member
                    .progress_at(folder)
                    .is_some_and(|at| member.matcher.goes_on(at))
        };
        let reaching = self.0.iter().filter(reaches);
        reaching.map(|member| member.glob.clone()).collect()
    }

    /// Rewrites the patterns for the target of a symbolic link. If `link` is `/a/current` and
    /// `real` is `/b/v2`, then `/a/*/logs` becomes `/b/v2/logs`.
    pub fn through(&self, link: &[u8], real: &Text) -> Vec<Glob> {
        let mut globs = Vec::new();
        for member in &self.0 {
            let matcher = &member.matcher;
            let mut rests = Vec::new();
            if member.covers(link) {
                rests.push("**".to_owned());
            }
            let texts: Vec<_> = matcher
                .parts
                .iter()
                .map(|part| {
                    if let Part::Name { pattern, .. } = part {
                        pattern.text()
                    } else {
                        "**"
                    }
                })
                .collect();
            if let Some(at) = member.progress_at(link) {
                rests.extend(
                    matcher
                        .next_parts(at)
                        .map(|(index, _)| texts[index..].join("/")),
                );
            }
            globs.extend(rests.into_iter().map(|rest| Glob {
                folder: real.clone(),
                rest: rest.into(),
                case: member.glob.case,
            }));
        }
        globs
    }
}
