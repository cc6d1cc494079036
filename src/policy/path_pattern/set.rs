//! Matching whole paths against the patterns of `protect` or `exclude`.

use super::{Part, PathMatcher, Progress};
use crate::model::{Glob, Text, at_or_below, below, parts};
use crate::policy::Invalid;

/// Patterns that keep paths from deletion, each with its own fixed folder. They always match hidden
/// names.
#[derive(Clone, Debug, Default)]
pub struct PathSet(Vec<(Glob, PathMatcher)>);

impl PathSet {
    pub fn new(globs: &[Glob]) -> Result<Self, Invalid> {
        let mut patterns = Vec::new();
        for glob in globs {
            patterns.push((glob.clone(), PathMatcher::new(&glob.rest, true)?));
        }
        Ok(Self(patterns))
    }

    /// Whether a pattern matches `path` itself.
    pub fn matches(&self, path: &[u8]) -> bool {
        self.0.iter().any(|(glob, matcher)| {
            Self::progress_along(glob, matcher, path)
                .last()
                .is_some_and(|at| matcher.is_match(at))
        })
    }

    /// The pattern that matches `path`, or a folder above it.
    pub fn covering(&self, path: &[u8]) -> Option<&Glob> {
        let covers = |(glob, matcher): &&(Glob, PathMatcher)| {
            Self::progress_along(glob, matcher, path).any(|at| matcher.is_match(at))
        };
        self.0.iter().find(covers).map(|(glob, _)| glob)
    }

    /// The patterns that could match something below `folder`.
    pub fn reaching_into(&self, folder: &[u8]) -> Vec<Glob> {
        let reaches = |(glob, matcher): &&(Glob, PathMatcher)| {
            below(&glob.folder, folder).is_some()
                || Self::progress_along(glob, matcher, folder)
                    .last()
                    .is_some_and(|at| matcher.goes_on(at))
        };
        self.0
            .iter()
            .filter(reaches)
            .map(|(glob, _)| glob.clone())
            .collect()
    }

    /// Rewrites the patterns for the target of a symbolic link. If `link` is `/a/current` and
    /// `real` is `/b/v2`, then `/a/*/logs` becomes `/b/v2/logs`.
    pub fn through(&self, link: &[u8], real: &Text) -> Vec<Glob> {
        let mut rests = Vec::new();
        for (glob, matcher) in &self.0 {
            if Self::progress_along(glob, matcher, link).any(|at| matcher.is_match(at)) {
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
            if let Some(at) = Self::progress_along(glob, matcher, link).last() {
                rests.extend(
                    matcher
                        .next_parts(at)
                        .map(|(index, _)| texts[index..].join("/")),
                );
            }
        }
        rests
            .into_iter()
            .map(|rest| Glob {
                folder: real.clone(),
                rest: rest.into(),
            })
            .collect()
    }

    /// The progress at the fixed folder and after each name of `path`; nothing if `path` is outside
    /// that folder.
    fn progress_along(
        glob: &Glob,
        matcher: &PathMatcher,
        path: &[u8],
    ) -> impl Iterator<Item = Progress> {
        let mut names = parts(below(path, &glob.folder).unwrap_or(b""));
        let start = at_or_below(path, &glob.folder).then(|| matcher.start());
        std::iter::successors(start, move |at| Some(matcher.step(*at, names.next()?)))
    }
}
