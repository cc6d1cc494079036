//! When each claim's age counts from. Folders are walked only as far as a decision needs.

use std::sync::Arc;

use super::Depth;
use super::facts::Facts;
use super::sightings::LastUse;
use super::world::{Claim, Role, Thing, Verdict, World};
use crate::model::ask::Keep;
use crate::model::*;
use crate::policy::{Floor, Retention, Rule, Since, read_time};

pub fn read(world: &mut World) {
    let ranked = ranked_rules(world);
    let last_use = LastUse::read(world);
    let quarantines = world.policy.rules.iter().any(|rule| rule.quarantine.is_some());
    let restored: Reading<HashMap<&Text, Time>> = match quarantines {
        true => world.asker.ask(ask::Restored {}).map(|paths| paths.iter().map(|(path, time)| (path, *time)).collect()),
        false => Ok(HashMap::default()),
    };
    for index in 0..world.nodes.len() {
        let node = &world.nodes[index];
        let matters = |claim: &Claim| {
            let is_open = claim.selected && (!world.rule(claim).is_off() || node.forced);
            is_open || ranked[claim.rule as usize] || world.selection.focus().is_some()
        };
        let costly = node.kind() == Kind::Folder && world.selection.depth == Depth::Needed;
        if node.passive || node.kind() == Kind::Source || (costly && !node.claims.iter().any(matters)) {
            continue;
        }
        let until = if costly { young_for_all(world, index) } else { None };
        for at in 0..world.nodes[index].claims.len() {
            let claim = world.nodes[index].claims[at];
            if claim.role != Role::Match {
                continue;
            }
            let since = since(world, index, claim, until, &last_use).and_then(|since| {
                let back = restored.as_ref().map_err(Unknown::clone)?.get(&world.nodes[index].name);
                Ok(back.map_or(since, |back| since.max(*back)))
            });
            let needed = needs_age(world, world.rule(&claim)) && !world.nodes[index].forced;
            let node = &mut world.nodes[index];
            node.claims[at].verdict = Verdict::Undated;
            match since {
                Ok(since) => node.claims[at].since = Some(since),
                Err(unknown) if needed => node.distrust(unknown),
                Err(_) => {}
            }
        }
    }
}

/// The rules that need the ages of all their resources, selected or not, to rank them.
fn ranked_rules(world: &World) -> Vec<bool> {
    let mut touched = vec![false; world.policy.rules.len()];
    for node in world.nodes.iter().filter(|node| node.claims.iter().any(|claim| claim.selected)) {
        node.claims.iter().for_each(|claim| touched[claim.rule as usize] = true);
    }
    // A ceiling counts what other rules would delete, so it needs them all.
    let ceilings = world.policy.rules.iter().zip(&touched).any(|(rule, touched)| *touched && rule.has_ceiling());
    let ranks = |(rule, touched): (&Rule, bool)| {
        world.selection.weighs_groups() && !rule.is_off() && (ceilings || (touched && !rule.floors.is_empty()))
    };
    world.policy.rules.iter().zip(touched).map(ranks).collect()
}

fn needs_age(world: &World, rule: &Rule) -> bool {
    let any_age = world.selection.retention(rule) == Some(Retention::Immediate);
    !rule.is_off() && (!any_age || rule.min_age.is_some_and(|age| !age.is_zero()) || !rule.floors.is_empty())
}

/// The time after which one entry makes a folder young for every rule, unless a rule needs its exact age.
fn young_for_all(world: &World, node: usize) -> Option<(Clock, Time)> {
    let limit = |claim: &Claim| {
        let rule = world.rule(claim);
        let exact = rule.has_ceiling()
            || rule.floors.iter().any(|(floor, _)| *floor != Floor::Last)
            || world.nodes[node].forced;
        match (&rule.since, world.selection.retention(rule)) {
            (Since::Activity(clock), Some(Retention::After(span))) if !exact => Some((*clock, world.now.minus(span))),
            _ => None,
        }
    };
    let limits: Option<Vec<_>> =
        world.nodes[node].matches().filter(|claim| !world.rule(claim).is_off()).map(limit).collect();
    limits?.into_iter().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// Walks a folder, and keeps the result on its node.
pub fn walk<'a>(world: &mut World<'a>, index: usize, until: Option<(Clock, Time)>) -> Reading<&'a Tree> {
    let node = &world.nodes[index];
    if let Some(tree) = node.tree.filter(|tree| !tree.cut_short || until.is_some()) {
        return Ok(tree);
    }
    let mut keep = Keep::default();
    for claim in &node.claims {
        keep.protect.extend(world.site(claim).protect.reaching_into(&node.name));
        if claim.role == Role::Match {
            keep.exclude.extend(world.site(claim).exclude.reaching_into(&node.name));
        }
    }
    for globs in [&mut keep.protect, &mut keep.exclude] {
        globs.sort();
        globs.dedup();
    }
    let whole = ask::Tree { path: node.name.clone(), keep: Arc::new(keep), until: None };
    let tree = world.asker.ask_or(whole.clone(), ask::Tree { until, ..whole })?;
    world.nodes[index].tree = Some(tree);
    Ok(tree)
}

fn since(
    world: &mut World,
    index: usize,
    claim: Claim,
    until: Option<(Clock, Time)>,
    last_use: &LastUse,
) -> Reading<Time> {
    let rule = world.rule(&claim);
    let lacks = |what: &str| Doubt::Unreadable.because(format_args!("it has no {what} time that can be believed"));
    let own = match (&rule.since, &world.nodes[index].thing) {
        (Since::Template { template, format }, _) => {
            read_time(&template.render(&Facts::new(world, index, claim))?, format.as_deref(), world.zone, world.now)?
        }
        (Since::Activity(clock), &Thing::Path(entry)) => {
            let is_young = |times: Times| until.is_some_and(|(clock, until)| times.by(clock) > until);
            if !entry.is_folder() || is_young(entry.stat.times) {
                entry.stat.times.by(*clock)
            } else {
                let tree = walk(world, index, until)?;
                match &tree.unreadable {
                    Some(unknown) if !is_young(tree.times) => return Err(unknown.clone()),
                    _ => tree.times.by(*clock),
                }
            }
        }
        (_, Thing::Path(entry)) => entry.stat.born.and_then(Time::believed).ok_or_else(|| lacks("birth"))?,
        (Since::Stopped, Thing::Container(container)) => {
            let ended = container.finished.filter(|_| !container.running);
            ended.max(container.started).unwrap_or(container.created)
        }
        (_, Thing::Container(container)) => container.created.believed().ok_or_else(|| lacks("creation"))?,
        (Since::Used, Thing::Image(image, _)) => last_use.of_image(image)?,
        (Since::Used, Thing::Volume(volume)) => last_use.of_volume(volume)?,
        (
            _,
            Thing::Network(Network { created, .. })
            | Thing::Volume(Volume { created, .. })
            | Thing::Image(Image { created, .. }, _),
        ) => created.ok_or_else(|| lacks("creation"))?,
        (_, Thing::Cache(record)) => record.used.ok_or_else(|| lacks("last use"))?,
        (Since::Stopped, Thing::Record(Record { ledger: Some(facts), .. }, _)) => {
            facts.stopped.unwrap_or(facts.created)
        }
        (_, Thing::Record(Record { ledger: Some(facts), .. }, _)) => facts.created,
        _ => return Err(Doubt::Invalid.because(format_args!("{} has no `since`, so it has no age", rule.address))),
    };
    rule.paths().iter().flat_map(|scope| &scope.age_of).try_fold(own, |newest, template| {
        if until.is_some_and(|(_, until)| newest > until) {
            return Ok(newest);
        }
        let place = template.render(&Facts::new(world, index, claim))?;
        let paths = match place.glob.rest.is_empty() {
            true => vec![place.glob.folder],
            false => world.asker.ask(ask::Find { place })?.iter().map(|found| found.path.clone()).collect(),
        };
        let clock = if let Since::Activity(clock) = rule.since { clock } else { Clock::Modified };
        let activity = |path: Text| {
            world.asker.ask_or(ask::Activity { path: path.clone(), until: None }, ask::Activity { path, until })
        };
        // Every one is asked, so that one round of questions serves them all.
        let readings: Vec<_> = paths.into_iter().map(activity).collect();
        readings
            .into_iter()
            .try_fold(newest, |newest, times| Ok(times?.map_or(newest, |times| newest.max(times.by(clock)))))
    })
}
