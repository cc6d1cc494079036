//! Paths that go only because a matched folder around them does. They are listed, and counted by ceilings, but
//! have no removal of their own: nothing can take one and leave its folder.

use super::removal::runs_commands;
use super::world::{Claim, Node, Role, Verdict, Want, World};
use crate::model::Link;

/// Marks what its rules would not keep from its folder: what is merely under their ceilings, and what `destroy`
/// takes as contents. A rule with hooks or a quarantine says how its paths have to go, so they never ride.
pub fn mark(world: &mut World) {
    for index in world.paths.clone() {
        let node = &world.nodes[index];
        let Some(folder) = world.above(index).next() else { continue };
        let is_content = node.forced && world.nodes[folder].forced && node.is_loose();
        let rides = |claim: &Claim| {
            let rule = world.rule(claim);
            let is_under = matches!(claim.verdict, Verdict::Under { .. }) && rule.quarantine.is_none();
            claim.role == Role::Match && !runs_commands(rule) && if is_content { !claim.selected } else { is_under }
        };
        world.nodes[index].rides = (is_content || node.want == Want::Spare) && node.claims.iter().all(rides);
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
