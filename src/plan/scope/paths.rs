//! The folders and files that patterns match, with leftovers and the trash.

use std::sync::Arc;

use super::sites::Anchors;
use super::{Blind, Gathered};
use crate::model::ask::Search;
use crate::model::*;
use crate::plan::world::{Claim, Role, Thing, World, path_identity};
use crate::policy::{PathPattern, PathScope, RuleKind};

pub fn gather<'a>(world: &mut World<'a>, gathered: &mut Gathered<'a>, anchors: &Anchors) {
    let mut trashes: Vec<(Text, RuleId, usize)> = Vec::new();
    for (id, rule) in world.policy.each_rule() {
        let Some(scope) = rule.paths() else { continue };
        for pattern in &scope.paths {
            let real = world.asker.ask(ask::Real { path: pattern.glob.folder.clone() });
            let found = real.clone().and_then(|real| {
                let site = anchors.site(world, id, &pattern.glob.folder, real, Some(&pattern.matcher))?;
                Ok((
                    site,
                    world.asker.ask(search(
                        world,
                        id,
                        scope,
                        pattern,
                        anchors.exclude(world, id, &pattern.glob.folder, real)?,
                    ))?,
                ))
            });
            let (site, matches) = match found {
                Ok(found) => found,
                Err(unknown) => {
                    gathered.source(world, pattern.glob.to_string().into(), id, &unknown, &Vec::new());
                    gathered.blind.push(Blind::Search(real.unwrap_or(&pattern.glob.folder).clone(), unknown));
                    continue;
                }
            };
            note_gaps(world, gathered, id, pattern, matches);
            let at = world.sites.len();
            if matches.has_trash {
                trashes.push((site.folder.clone(), id, at));
            }
            world.sites.push(site);
            for (entries, role) in [(&matches.entries, Role::Match), (&matches.leftovers, Role::Leftover)] {
                gathered.paths.extend(entries.iter().map(|entry| (entry, Claim::new(id, at, role))));
            }
        }
    }
    trashes.sort();
    for rules in trashes.chunk_by(|a, b| a.0 == b.0) {
        trash(world, gathered, rules);
    }
}

fn search(world: &World, rule: RuleId, scope: &PathScope, pattern: &PathPattern, exclude: Vec<Glob>) -> ask::Scan {
    let kind = if world.policy.rule(rule).kind == RuleKind::Folders { FileKind::Folder } else { FileKind::File };
    let (contains, beside) = (scope.contains.clone(), scope.beside.clone());
    ask::Scan {
        search: Arc::new(Search { glob: pattern.glob.clone(), kind, hidden: scope.hidden, exclude, contains, beside }),
    }
}

/// Reports a fixed folder that is missing, and the places below it that could not be searched.
pub fn note_gaps(world: &mut World, gathered: &mut Gathered, rule: RuleId, pattern: &PathPattern, matches: &Matches) {
    if matches.folder.is_none() {
        world.warnings.insert(format!(
            "{}: the folder {} does not exist",
            world.policy.rule(rule).address,
            pattern.glob.folder
        ));
    }
    for (path, unknown) in &matches.unreadable {
        gathered.source(world, path.clone(), rule, unknown, &Vec::new());
        gathered.blind.push(Blind::Search(path.clone(), unknown.clone()));
    }
}

/// Claims what is in one trash for the rule that put it there, or else for each rule there that quarantines.
fn trash<'a>(world: &mut World<'a>, gathered: &mut Gathered<'a>, rules: &[(Text, RuleId, usize)]) {
    let folder = &rules[0].0;
    let purging: Vec<_> = rules.iter().filter(|(_, rule, _)| world.policy.rule(*rule).quarantine.is_some()).collect();
    let Some(&&(_, first, first_site)) = purging.first() else {
        world
            .warnings
            .insert(format!("no rule purges {}; give one a `quarantine`, or remove it by hand", folder.join(TRASH)));
        return;
    };
    let trash = match world.asker.ask(ask::Trash { folder: folder.clone() }) {
        Ok(trash) => trash,
        Err(unknown) => return gathered.source(world, folder.join(TRASH), first, &unknown, &Vec::new()),
    };
    for (path, unknown) in &trash.unreadable {
        gathered.source(world, path.clone(), first, unknown, &Vec::new());
    }
    gathered.paths.extend(trash.leftovers.iter().map(|entry| (entry, Claim::new(first, first_site, Role::Leftover))));
    for Trashed { entry, label } in &trash.items {
        let is_its = |rule: RuleId| world.policy.rule(rule).address == label.rule;
        let has_own = purging.iter().any(|(_, rule, _)| is_its(*rule));
        for (_, rule, site) in purging.iter().filter(|(_, rule, _)| !has_own || is_its(*rule)) {
            gathered.paths.push((entry, Claim { since: Some(label.at), ..Claim::new(*rule, *site, Role::Trashed) }));
        }
    }
}

/// A second look does not search again, so it reads each path in its focus anew. Any other planning asks here
/// about the folders above the matches, which saves building the graph once more.
pub fn refresh<'a>(world: &World<'a>, gathered: &mut Gathered<'a>) {
    let Some(focus) = world.selection.focus() else {
        let parents = gathered.paths.chunk_by(|a, b| parent_of(&a.0.path) == parent_of(&b.0.path));
        let mut seen = HashSet::default();
        for siblings in parents {
            let unseen = folders_above(&siblings[0].0.path).take_while(|folder| seen.insert(*folder));
            unseen.for_each(|folder| world.asker.prefetch(ask::Above { folder: folder.into() }));
        }
        return;
    };
    let blind = &mut gathered.blind;
    gathered.paths.retain_mut(|(entry, _)| {
        if focus.contains(&path_identity(entry)) {
            match world.asker.ask(ask::Stat { path: entry.path.clone() }) {
                Ok(Some(fresh)) => *entry = fresh,
                Ok(None) => return false,
                Err(unknown) => blind.push(Blind::Search(entry.path.clone(), unknown)),
            }
        }
        true
    });
}

pub fn add_nodes<'a>(world: &mut World<'a>, mut paths: Vec<(&'a Entry, Claim)>) {
    paths.sort_by(|a, b| a.0.path.cmp(&b.0.path));
    let start = world.nodes.len();
    world.nodes.reserve(paths.len());
    let mut open: Vec<usize> = Vec::new();
    for same in paths.chunk_by(|a, b| a.0.path == b.0.path) {
        let entry = same[0].0;
        let node = world.add(entry.path.clone(), Thing::Path(entry));
        for (_, claim) in same {
            let claims = &mut world.nodes[node].claims;
            if !claims.iter().any(|other| (other.rule, other.role) == (claim.rule, claim.role)) {
                claims.push(*claim);
            }
        }
        while open.pop_if(|folder| below(&entry.path, &world.nodes[*folder].name).is_none()).is_some() {}
        if let Some(&parent) = open.last() {
            world.nodes[node].parent = Some(parent as u32);
            world.link(node, parent, Link::Inside);
        }
        if entry.is_folder() {
            open.push(node);
        }
    }
    world.paths = start..world.nodes.len();
}
