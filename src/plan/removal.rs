//! What the executor needs to know about a deletion: hooks, drain, quarantine, and where an entry is stored.

use super::facts::Facts;
use super::world::{Role, Thing, World};
use crate::model::*;
use crate::policy::{Command, Rule, StoreKind};

#[derive(Default)]
pub struct Commands {
    before: Vec<Invocation>,
    after: Vec<Invocation>,
    delete: Option<Invocation>,
}

fn delete_command(rule: &Rule) -> Option<&Command> {
    if let StoreKind::Commands { delete, .. } = &rule.records()?.store { Some(delete) } else { None }
}

pub fn runs_commands(rule: &Rule) -> bool {
    rule.before_delete.is_some() || rule.after_delete.is_some() || delete_command(rule).is_some()
}

/// The commands of every rule that matches a node. One that cannot be filled in makes the node unknown.
pub fn commands(world: &World, node: usize) -> Reading<Commands> {
    let mut commands = Commands::default();
    for claim in world.nodes[node].matches().filter(|claim| runs_commands(world.rule(claim))) {
        let (rule, facts) = (world.rule(claim), Facts::new(world, node, *claim));
        let render = |command: Option<&Command>| command.map(|command| command.render(&facts)).transpose();
        commands.before.extend(render(rule.before_delete.as_ref())?);
        commands.after.extend(render(rule.after_delete.as_ref())?);
        commands.delete = commands.delete.or(render(delete_command(rule))?);
    }
    Ok(commands)
}

/// If any of a node's rules quarantines, that wins. What goes only because it is inside a folder shares its fate.
pub fn quarantine(world: &World, index: usize) -> Option<Quarantine> {
    let node = &world.nodes[index];
    let is_content =
        (node.is_passenger() && node.is_loose()) || (node.forced && !node.matches().any(|claim| claim.selected));
    let own = node.matches().find(|claim| world.rule(claim).quarantine.is_some() && (claim.selected || !node.forced));
    own.map(|claim| Quarantine { folder: world.site(claim).folder.clone(), rule: claim.rule })
        .or_else(|| quarantine(world, world.above(index).next().filter(|_| is_content)?))
}

pub fn describe(world: &World, index: usize) -> Reading<Option<Box<Removal>>> {
    let node = &world.nodes[index];
    let Commands { before, after, delete } = commands(world, index)?;
    let runs = node.life().is_some() && node.kind() != Kind::Record;
    let entry = match (&node.thing, node.claims.first()) {
        (Thing::Record(record, key), Some(claim)) => {
            let store = world.stores[claim.site as usize].address.clone();
            Some(EntryRemoval { store, record: (*record).clone(), anchor: key.anchor.clone(), command: delete })
        }
        _ => None,
    };
    let own_link = node.entry().filter(|entry| !entry.is_folder() && entry.stat.links > 1).map(|entry| entry.stat.id);
    let links: Vec<_> = node.tree.iter().flat_map(|tree| &tree.links).map(|link| link.id).chain(own_link).collect();
    let quarantine = quarantine(world, index);
    let is_plain = node.kind() == Kind::File
        && !node.forced
        && !node.is_passenger()
        && before.is_empty()
        && after.is_empty()
        && links.is_empty()
        && quarantine.is_none();
    // `destroy` asks no condition, so it cannot say that nothing would have kept this.
    let unasked = node.forced
        && node.claims.iter().any(|claim| claim.role == Role::Match && !world.rule(claim).keep_if.is_empty());
    Ok((!is_plain).then(|| {
        Box::new(Removal {
            forced: node.forced,
            carried: node.is_passenger(),
            pinned: node.kind() == Kind::Volume
                && world.holders(index).any(|(user, link)| link == Link::Uses && world.nodes[user].life().is_some()),
            live: match node.life() {
                Some(life) if runs => Some(format!("{life}: will be stopped")),
                Some(life) => Some(format!("live ({life}): will be lost")),
                None => unasked.then(|| "keep_if is overruled: live work in it will be lost".into()),
            },
            drain: node.claims.iter().map(|claim| world.rule(claim).drain).max().filter(|_| runs),
            entries: node.tree.map_or(0, |tree| tree.entries),
            quarantine,
            before,
            after,
            entry,
            links,
        })
    }))
}
