//! `prune_empty`: the folders below a pattern's fixed part that the plan empties.

use std::collections::BTreeMap;
use std::ops::Bound::{Included, Unbounded};

use super::holds::PathHolds;
use super::trace::Fate;
use super::world::{Claim, Role, Thing, Want, World};
use crate::model::*;

pub fn add(world: &mut World, fates: &mut Vec<Fate>) {
    let prunes = |world: &World, claim: &Claim| world.rule(claim).paths().is_some_and(|scope| scope.prune_empty);
    if !world.policy.rules.iter().any(|rule| rule.paths().is_some_and(|scope| scope.prune_empty)) {
        return;
    }
    let mut folders: BTreeMap<Text, Claim> = BTreeMap::new();
    // What goes from each folder.
    let mut going: HashMap<Text, Vec<usize>> = HashMap::default();
    for index in world.paths.clone().filter(|node| fates[*node] == Fate::Goes && !world.nodes[*node].is_passenger()) {
        let node = &world.nodes[index];
        going.entry(parent_of(&node.name).unwrap_or(b"/").into()).or_default().push(index);
        for claim in node.matches().filter(|claim| prunes(world, claim)) {
            for folder in
                folders_above(&node.name).take_while(|folder| below(folder, &world.site(claim).folder).is_some())
            {
                if folders.insert(folder.into(), Claim::new(claim.rule, claim.site as usize, Role::Emptied)).is_some() {
                    break;
                }
            }
        }
    }
    // A second look also knows the files that are already gone, so it cannot count. Removal takes no full folder.
    let focus = world.selection.focus();
    let mut holds = PathHolds::new(world);
    let listings: Vec<_> =
        folders.keys().map(|folder| world.asker.ask(ask::Listing { folder: folder.clone() })).collect();
    for ((folder, claim), listing) in folders.into_iter().zip(listings).rev() {
        let listing = match listing {
            Ok(listing) => listing,
            Err(unknown) => {
                world.warnings.extend(focus.is_none().then(|| format!("{folder} is not pruned: {unknown}")));
                continue;
            }
        };
        let children = going.remove(&folder).unwrap_or_default();
        if world.path_at(&folder).is_some() || (focus.is_none() && listing.children != children.len()) {
            continue;
        }
        let index = world.add(folder.clone(), Thing::Path(&listing.entry));
        let shown =
            world.selection.bound.as_ref().is_none_or(|bound| bound.shown.contains_key(&world.nodes[index].identity()));
        let parent = world.enclosing(&folder);
        let node = &mut world.nodes[index];
        (node.want, node.selected, node.bytes) = (Want::Go(Cause::Emptied), shown, Some(listing.entry.stat.bytes));
        node.parent = parent.map(|parent| parent as u32);
        node.claims.push(claim);
        holds.apply(world, index);
        let mounts = world
            .binds
            .range::<Text, _>((Included(&folder), Unbounded))
            .take_while(|(path, _)| at_or_below(path, &folder));
        for container in mounts.flat_map(|(_, containers)| containers.clone()).collect::<Vec<_>>() {
            world.link(container, index, Link::Mounts);
        }

        let node = &world.nodes[index];
        let holder = world.holders(index).find(|(holder, _)| fates[*holder] != Fate::Goes);
        fates.push(match holder {
            _ if !node.is_loose() || !node.selected => Fate::Stays { through: None },
            Some((holder, link)) => Fate::Stays { through: Some((holder as u32, link)) },
            None if node.doubt.is_some() => Fate::Unknown { through: None },
            None => Fate::Goes,
        });
        if fates[index] == Fate::Goes {
            children.into_iter().for_each(|child| world.link(child, index, Link::Inside));
            parent.into_iter().for_each(|parent| world.link(index, parent, Link::Inside));
            going.entry(parent_of(&folder).unwrap_or(b"/").into()).or_default().push(index);
        }
    }
}
