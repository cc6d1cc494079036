//! The fixed folders that rules work in, and where `protect` and `exclude` apply there once links
//! are resolved.

use super::nodes::pool_at;
use crate::model::{
    Asked, Doubt, Glob, Kind, Pool, RuleId, Text, Time, Unknown, last_part, parent_of,
};
use crate::policy::{Captures, KeepPattern, PathMatcher, PathSet, Pattern, escape};
use crate::providers::files::arrivals::Arrivals;
use crate::providers::files::readings::Outsiders;
use std::cell::OnceCell;
use std::sync::Arc;

use crate::providers::draft::{Context, View};
use crate::providers::files::keys::{FILE, FOLDER};
use crate::providers::files::readings::{Entry, Recognised, Search, ask};
use crate::providers::inventory::Asker;

/// A fixed folder that one rule matches or owns paths in. A path's claim has its site's number as
/// its `origin`.
pub struct Site<'a> {
    pub rule: RuleId,
    /// With links resolved.
    pub folder: Text,
    /// `None` for the `within` of an owned path.
    pub matcher: Option<&'a PathMatcher>,
    /// The search that has found its matches, and what earlier applies remember of that.
    pub search: Option<Arc<Search>>,
    /// What that search has found, and the same for a plan's resources to point at.
    pub found: Option<(&'a [Entry], Arc<crate::model::Listed>)>,
    /// For a rule with `within`, which has no search of its own.
    pub recognised: Option<&'a Recognised>,
    pub arrivals: OnceCell<Asked<Arrivals<'a>>>,
    /// The keep markers that the search has come by.
    pub markers: &'a [Text],
    /// The placeholders of a worktree, which has a site to itself.
    pub values: Captures,
    /// When git was last used in that worktree.
    pub moved: Option<Time>,
    pub protect: PathSet,
    pub protect_globs: Vec<Glob>,
    pub protect_folders: PathSet,
    pub protect_files: PathSet,
    pub exclude: PathSet,
    pub exclude_globs: Vec<Glob>,
    pub pool: OnceCell<Asked<Pool>>,
    pub outsiders: OnceCell<Asked<Option<&'a Outsiders>>>,
}

impl<'a> Site<'a> {
    /// `written` is the fixed folder as the policy has it, and `real` is where that leads.
    pub fn new(
        context: Context,
        rule: RuleId,
        exclude: &[KeepPattern],
        written: &Text,
        real: &Text,
    ) -> Asked<Self> {
        let guard = &context.policy.guard;
        let by_kind = |kind: Kind| {
            guard
                .protect_paths_of
                .get(kind.word())
                .map_or(&[][..], Vec::as_slice)
        };
        let [protect, folders, files, exclude] = [
            &guard.protect_paths,
            by_kind(FOLDER),
            by_kind(FILE),
            exclude,
        ]
        .map(|patterns| globs_at(context.asker, patterns, written, real));
        let (exclude_globs, protect_globs) = (exclude?, protect?);
        Ok(Self {
            rule,
            folder: real.clone(),
            matcher: None,
            search: None,
            found: None,
            recognised: None,
            arrivals: OnceCell::new(),
            markers: &[],
            values: Captures::new(),
            moved: None,
            protect: compile(&protect_globs)?,
            protect_globs,
            protect_folders: compile(&folders?)?,
            protect_files: compile(&files?)?,
            exclude: compile(&exclude_globs)?,
            exclude_globs,
            pool: OnceCell::new(),
            outsiders: OnceCell::new(),
        })
    }

    /// For what the catalogue's search has found.
    pub fn of_search(self, recognised: Option<&'a Recognised>) -> Result<Self, Unknown> {
        let more = recognised.map_or(&[][..], |it| &it.protect);
        let protect = match more {
            [] => self.protect,
            _ => compile(&[&self.protect_globs, more].concat())?,
        };
        Ok(Self {
            recognised,
            protect,
            ..self
        })
    }

    pub fn pool(&self, view: View) -> Asked<Pool> {
        self.pool
            .get_or_init(|| pool_at(view, &self.folder))
            .clone()
    }

    /// The pattern of `[guard] protect` that matches a path or a folder above it.
    pub fn protecting(&self, entry: &Entry) -> Option<String> {
        let path = &entry.path;
        let nearest_folder = if entry.is_folder() {
            path
        } else {
            parent_of(path).unwrap_or(b"/")
        };
        let as_file = || {
            self.protect_files
                .covering(path)
                .filter(|_| !entry.is_folder() && self.protect_files.matches(path))
        };
        let found = self
            .protect
            .covering(path)
            .or_else(|| self.protect_folders.covering(nearest_folder))
            .or_else(as_file);
        found.map(|glob| glob.to_string())
    }
}

fn compile(globs: &[Glob]) -> Result<PathSet, Unknown> {
    PathSet::new(globs).map_err(|why| Doubt::Invalid.because(why))
}

/// Each pattern at its own fixed folder, both as it is written and with links resolved.
pub fn resolve(asker: &Asker, patterns: &[KeepPattern]) -> Asked<Vec<Glob>> {
    let real = |path: Text| asker.ask(ask::Real { path });
    let mut globs = Vec::new();
    for KeepPattern { glob, .. } in patterns {
        globs.push(Ok(glob.clone()));
        globs.push(
            real(glob.folder.clone()).map(|folder| Glob::new(folder.clone(), glob.rest.clone())),
        );
        // Keeping a link by its name keeps what it leads to.
        if let Some(Ok(pattern)) = glob.rest.utf8().map(Pattern::new)
            && let Some(name) = pattern.exact()
        {
            globs.push(real(glob.folder.join(name)).map(|target| {
                let name = escape(&String::from_utf8_lossy(last_part(target)));
                Glob::new(parent_of(target).unwrap_or(b"/").into(), name.into())
            }));
        }
    }
    globs.into_iter().collect()
}

fn globs_at(
    asker: &Asker,
    patterns: &[KeepPattern],
    written: &Text,
    real: &Text,
) -> Asked<Vec<Glob>> {
    if patterns.is_empty() {
        return Ok(Vec::new());
    }
    let case = *asker.ask(ask::Case {
        folder: real.clone(),
    })?;
    let mut globs = resolve(asker, patterns)?;
    let mut below_fixed = Vec::new();
    for pattern in patterns {
        // `/thesis` would keep nothing as the one place that it names. It is meant as in `.gitignore`.
        let is_elsewhere = || {
            let own = compile(&resolve(asker, std::slice::from_ref(pattern))?)?;
            let misses = |folder: &&Text| {
                own.covering(folder).is_none() && own.reaching_into(folder).is_empty()
            };
            Asked::Ok([written, real].iter().all(misses))
        };
        if !pattern.names_one_place || is_elsewhere()? {
            below_fixed.extend(
                pattern
                    .below_fixed
                    .clone()
                    .map(|rest| Glob::new(real.clone(), rest)),
            );
        }
    }
    // Each pattern also stays as it is written, since `[!A-Z]` matches less once case is ignored.
    let in_both_cases = |glob: Glob| {
        [
            Glob {
                case,
                ..glob.clone()
            },
            glob,
        ]
    };
    globs = globs.into_iter().flat_map(in_both_cases).collect();
    globs.dedup();
    if written != real {
        globs.extend(compile(&globs)?.through(written, real));
    }
    globs.extend(below_fixed.into_iter().flat_map(in_both_cases));
    globs.sort();
    globs.dedup();
    Ok(globs)
}
