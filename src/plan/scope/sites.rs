//! Where `protect` and `exclude` apply, once the links in their fixed folders are resolved.

use crate::model::*;
use crate::plan::world::{Site, World};
use crate::policy::{KeepPattern, PathMatcher, PathSet, Pattern, escape};

/// The patterns that keep, each at its fixed folder both as written and with links resolved.
pub struct Anchors {
    protect: Reading<Vec<Glob>>,
    /// For each rule.
    exclude: Vec<Reading<Vec<Glob>>>,
}

impl Anchors {
    pub fn resolve(world: &World) -> Self {
        let patterns = |rule: &'_ crate::policy::Rule| resolve(world, rule.paths().map_or(&[], |scope| &scope.exclude));
        for pattern in world.policy.rules.iter().filter_map(|rule| rule.paths()).flat_map(|scope| &scope.paths) {
            world.asker.prefetch(ask::Real { path: pattern.glob.folder.clone() });
        }
        Self {
            protect: resolve(world, &world.policy.guard.protect_paths),
            exclude: world.policy.rules.iter().map(patterns).collect(),
        }
    }

    /// The globs of a rule's `exclude`, for the fixed folder `written`, which leads to `real`.
    pub fn exclude(&self, world: &World, rule: RuleId, written: &Text, real: &Text) -> Reading<Vec<Glob>> {
        let patterns = world.policy.rule(rule).paths().map_or(&[][..], |scope| &scope.exclude);
        at_site(self.exclude[rule as usize].clone()?, patterns, written, real)
    }

    pub fn site<'a>(
        &self,
        world: &World,
        rule: RuleId,
        written: &Text,
        real: &Text,
        matcher: Option<&'a PathMatcher>,
    ) -> Reading<Site<'a>> {
        let protect = at_site(self.protect.clone()?, &world.policy.guard.protect_paths, written, real)?;
        Ok(Site {
            folder: real.clone(),
            matcher,
            protect: compile(&protect)?,
            exclude: compile(&self.exclude(world, rule, written, real)?)?,
        })
    }
}

fn compile(globs: &[Glob]) -> Reading<PathSet> {
    PathSet::new(globs).map_err(|why| Doubt::Invalid.because(why))
}

fn resolve(world: &World, patterns: &[KeepPattern]) -> Reading<Vec<Glob>> {
    let real = |path: Text| world.asker.ask(ask::Real { path });
    let mut globs = Vec::new();
    for KeepPattern { glob, .. } in patterns {
        globs.push(Ok(glob.clone()));
        globs.push(real(glob.folder.clone()).map(|folder| Glob { folder: folder.clone(), rest: glob.rest.clone() }));
        // Keeping a link by its name keeps what it leads to.
        let name = glob.rest.utf8().and_then(|rest| Pattern::new(rest).ok());
        if let Some(name) = name.as_ref().and_then(Pattern::exact) {
            globs.push(real(glob.folder.join(name)).map(|target| Glob {
                folder: parent_of(target).unwrap_or(b"/").into(),
                rest: escape(&String::from_utf8_lossy(last_part(target))).into(),
            }));
        }
    }
    globs.into_iter().collect()
}

fn at_site(mut globs: Vec<Glob>, patterns: &[KeepPattern], written: &Text, real: &Text) -> Reading<Vec<Glob>> {
    if written != real {
        globs.extend(compile(&globs)?.through(written, real));
    }
    globs.extend(
        patterns.iter().filter_map(|pattern| Some(Glob { folder: real.clone(), rest: pattern.below_fixed.clone()? })),
    );
    globs.sort();
    globs.dedup();
    Ok(globs)
}
