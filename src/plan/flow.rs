//! What goes, kept up to date while ceilings let go of one resource after another.
//!
//! Here whatever is unknown or unselected counts as going: it keeps its place, so that nothing goes in its stead.

use super::trace::{self, Fate};
use super::world::{Want, World};
use crate::model::{HashSet, Link};

pub struct Flow {
    pub going: Vec<bool>,
    /// Nothing of its own keeps it.
    loose: Vec<bool>,
    /// A ceiling came to it but something holds it, or it is a passenger.
    waiting: Vec<bool>,
    /// How many of its holders are neither loose nor waiting. While there is one, it cannot go.
    blockers: Vec<u32>,
}

#[derive(Default)]
pub struct Released {
    /// What a ceiling has to answer for: its candidate, and those that could only go together with it.
    pub taken: Vec<usize>,
    /// Those, and all that was due but held by them.
    pub gone: Vec<usize>,
    /// Waiting nodes that have lost a holder.
    pub unblocked: Vec<usize>,
}

impl Flow {
    pub fn new(world: &World) -> Self {
        let loose: Vec<_> = world.nodes.iter().map(|node| node.is_loose()).collect();
        let going =
            trace::from_roots(world, |node| !node.is_loose()).into_iter().map(|fate| fate == Fate::Goes).collect();
        let passengers: Vec<_> = world.nodes.iter().map(|node| node.is_passenger()).collect();
        let mut blockers = vec![0; loose.len()];
        let blocking = world.links().filter(|(from, _, link)| link.holds() && !loose[*from] && !passengers[*from]);
        blocking.for_each(|(_, to, _)| blockers[to] += 1);
        let mut flow = Self { going, waiting: passengers, loose, blockers };
        let mut carriers: Vec<_> = world.paths.clone().filter_map(|node| world.carrier(node)).collect();
        carriers.dedup();
        for folder in carriers {
            if flow.loose[folder] && !flow.going[folder] {
                flow.release(world, folder, |_| false);
            }
        }
        flow
    }

    /// Lets `candidate` go if it really can. Other waiting nodes may go with it if `may_join` allows them.
    pub fn release(&mut self, world: &World, candidate: usize, may_join: impl Fn(usize) -> bool) -> Released {
        if !self.loose[candidate] && !std::mem::replace(&mut self.waiting[candidate], true) {
            world.held_by(candidate).for_each(|(node, _)| self.blockers[node] -= 1);
        }
        let mut released = Released::default();
        let Some(group) = self.with_holders(world, candidate, |node| node == candidate || may_join(node)) else {
            return released;
        };
        released.taken = group.iter().copied().filter(|&node| !matches!(world.nodes[node].want, Want::Go(_))).collect();
        self.let_go(group, &mut released);
        let mut next = 0;
        while let Some(&holder) = released.gone.get(next) {
            next += 1;
            let held = world.held_by(holder).flat_map(|(node, _)| [Some(node), world.carrier(node)]);
            for node in held.flatten() {
                if self.going[node] {
                } else if let Some(group) = self.with_holders(world, node, |_| false) {
                    self.let_go(group, &mut released);
                } else {
                    // A record waits on the holders of what it owns, too.
                    let owners = world.holders(node).filter(|(_, link)| *link == Link::Owns).map(|(owner, _)| owner);
                    let behind = if self.blockers[node] == 0 { owners.chain([node]).collect() } else { Vec::new() };
                    released.unblocked.extend(behind.into_iter().filter(|&node| self.waiting[node]));
                }
            }
        }
        released
    }

    fn let_go(&mut self, group: Vec<usize>, released: &mut Released) {
        for &node in &group {
            (self.going[node], self.loose[node], self.waiting[node]) = (true, true, false);
        }
        released.gone.extend(group);
    }

    /// `start` with all that holds it and does not go yet, if every one of them can go.
    fn with_holders(&self, world: &World, start: usize, may_join: impl Fn(usize) -> bool) -> Option<Vec<usize>> {
        let (mut group, mut seen, mut next) = (vec![start], HashSet::default(), 0);
        while let Some(&node) = group.get(next) {
            next += 1;
            let is_in_group = |folder: usize| folder == start || seen.contains(&folder);
            let rides = world.nodes[node].is_passenger() && world.above(node).next().is_some_and(is_in_group);
            if self.blockers[node] > 0 || !(self.loose[node] || (self.waiting[node] && (rides || may_join(node)))) {
                return None;
            }
            let holders = world.holders(node).map(|(holder, _)| holder);
            group.extend(holders.filter(|&holder| !self.going[holder] && holder != start && seen.insert(holder)));
        }
        Some(group)
    }
}
