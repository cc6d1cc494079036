//! Paths that go only because a matched folder around them does. They are listed, and counted by ceilings, but
//! have no removal of their own: nothing can take one and leave its folder.

use super::removal::runs_commands;
use super::world::{Claim, Node, Role, Verdict, Want, World};
use crate::model::Link;
use crate::policy::Rule;

/// A rule with hooks or a quarantine says how its paths have to go.
pub fn may_ride(rule: &Rule) -> bool {
    rule.quarantine.is_none() && !runs_commands(rule)
}

/// Marks what its rules would not keep from its folder: what is merely under their ceilings, and what `destroy`
/// takes as contents.
pub fn mark(world: &mut World) {
    for index in world.paths.clone() {
        let (node, Some(folder)) = (&world.nodes[index], world.above(index).next()) else { continue };
        let all = |is: &dyn Fn(&Claim) -> bool| node.claims.iter().all(|claim| claim.role == Role::Match && is(claim));
        if node.forced && world.nodes[folder].forced && all(&|claim| !claim.selected) {
            let rides = node.is_loose() && all(&|claim| !runs_commands(world.rule(claim)));
            world.nodes[index].rides = rides;
            if !rides {
                // Its hooks need a removal of its own, but it still stays if the folder does.
                world.link(folder, index, Link::Carries);
            }
        } else if node.want == Want::Spare {
            world.nodes[index].rides =
                all(&|claim| matches!(claim.verdict, Verdict::Under { .. }) && may_ride(world.rule(claim)));
        }
    }
}

impl Node<'_> {
    /// Whether it goes if its folder does, and no ceiling of its own has taken it.
    pub fn is_passenger(&self) -> bool {
        self.rides && self.hold.is_none()
    }
}

impl World<'_> {
    /// The folder that would take a passenger along.
    pub fn carrier(&self, node: usize) -> Option<usize> {
        self.nodes[node].is_passenger().then(|| self.above(node).find(|folder| !self.nodes[*folder].is_passenger()))?
    }

    /// The node whose removal deletes this one: its carrier, or else itself.
    pub fn removed_as(&self, node: usize) -> usize {
        self.carrier(node).unwrap_or(node)
    }
}

/// Once the ceilings have had their turn, ties each passenger to a folder that is to go.
pub fn carry(world: &mut World) {
    for index in world.paths.clone() {
        let Some(folder) = world.above(index).next().filter(|_| world.nodes[index].is_passenger()) else { continue };
        match world.nodes[folder].want {
            want @ Want::Go(_) => {
                // It is the folder that has to be selected.
                let node = &mut world.nodes[index];
                (node.want, node.selected) = (if node.forced { node.want } else { want }, true);
                world.link(folder, index, Link::Carries);
            }
            _ => world.nodes[index].rides = false,
        }
    }
}
