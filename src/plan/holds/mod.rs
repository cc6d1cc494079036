//! The holds that need no `keep_if`: protections, and use by what is not a resource.

mod paths;
mod processes;

pub use paths::PathHolds;

use super::removal::quarantine;
use super::scope::name_match;
use super::trace::{self, Fate};
use super::world::{Hold, Node, Role, Thing, World};
use super::{Depth, ages};
use crate::model::*;

pub fn find(world: &mut World) {
    let open = candidates(world);
    for &node in open.iter().filter(|node| !world.paths.contains(node)).collect::<Vec<_>>() {
        match of_object(world, &world.nodes[node]) {
            Ok(hold) => hold.into_iter().for_each(|hold| world.nodes[node].keep(hold)),
            Err(unknown) => world.nodes[node].distrust(unknown),
        }
    }
    if world.paths.is_empty() {
        return;
    }
    keep_trashes(world);
    let mut holds = PathHolds::new(world);
    for node in open.into_iter().filter({
        let paths = world.paths.clone();
        move |node| paths.contains(node)
    }) {
        if world.nodes[node].kind() == Kind::Folder
            && let Err(unknown) = ages::walk(world, node, None)
        {
            world.nodes[node].distrust(unknown);
        }
        holds.apply(world, node);
    }
}

/// A path on its way to the trash will be in its fixed folder still, so it keeps that from being deleted.
fn keep_trashes(world: &mut World) {
    for node in world.paths.clone() {
        let Some(Quarantine { folder, .. }) = world.nodes[node].parent.and_then(|_| quarantine(world, node)) else {
            continue;
        };
        let is_at_risk =
            |above: &usize| at_or_below(&folder, &world.nodes[*above].name) && quarantine(world, *above).is_none();
        let Some(above) = world.above(node).find(is_at_risk).filter(|_| !world.nodes[node].is_fixed()) else {
            continue;
        };
        let name = world.nodes[node].name.clone();
        world.nodes[above].keep(Hold::new(Keeping::InUse, format!("{name} goes to the trash in it")).by(name));
    }
}

/// The nodes that may yet go. Only they are worth a closer look.
pub fn candidates(world: &World) -> Vec<usize> {
    if world.selection.depth == Depth::Everything {
        return trace::nodes_that(world, |node| !node.claims.is_empty() && node.kind() != Kind::Source).collect();
    }
    // An unselected resource keeps its place in a ceiling's queue only if it could really go.
    let ceilings = world.selection.weighs_groups() && world.policy.rules.iter().any(|rule| rule.has_ceiling());
    let fates = trace::from_roots(world, |node| node.is_fixed() || !(node.selected || node.rides || ceilings));
    // What `destroy` cannot take is worth its true reason.
    (0..world.nodes.len())
        .filter(|&node| (fates[node] == Fate::Goes || world.nodes[node].forced) && !world.nodes[node].passive)
        .collect()
}

fn of_object(world: &World, node: &Node) -> Reading<Option<Hold>> {
    let protected = |detail: String| Ok(Some(Hold::new(Keeping::Protected, detail)));
    if node.labels().is_some_and(|labels| labels.contains_key(KEEP_LABEL)) {
        return protected(format!("labelled {KEEP_LABEL}"));
    }
    let mut protections = world.policy.guard.protect_names.iter().filter(|_| node.labels().is_some());
    if let Some(pattern) = protections.find(|pattern| name_match(pattern, node).is_some()) {
        return protected(format!("[guard] protect matches it ({})", pattern.text()));
    }
    Ok(match (&node.thing, node.life()) {
        (Thing::Container(container), _)
            if world.asker.ask(ask::Host {})?.container.as_ref() == Some(&container.id) =>
        {
            return protected("lapse runs in it".into());
        }
        (Thing::Cache(CacheRecord { in_use: true, .. }), _) => Some(Hold::new(Keeping::InUse, "a build is using it")),
        (_, Some(life)) if node.has_role(Role::Owned) && !node.forced => Some(Hold::new(Keeping::Live, life)),
        _ => None,
    })
}
