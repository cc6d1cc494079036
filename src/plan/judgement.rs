//! What the rules make of every resource, before anything is known of what holds it.

use super::ages::Ages;
use super::combined::{CombinedVerdict, CombinedVerdicts, LeftOut};
use super::due::Verdicts;
use super::groups::Groups;
use super::obstacles::Obstacles;
use super::select::Selected;
use super::units::Units;
use crate::model::{ClaimId, HashSet, NodeId};

pub struct Judgement<'a> {
    pub selected: Selected<'a>,
    pub units: Units,
    pub ages: Ages,
    pub groups: Groups,
    pub verdicts: Verdicts,
    /// What the floors have picked.
    pub picked: HashSet<ClaimId>,
    pub combined: CombinedVerdicts,
}

impl Judgement<'_> {
    pub fn combined_verdict(&self, node: NodeId) -> CombinedVerdict {
        self.combined.of[node]
    }

    pub fn is_left_out(&self, node: NodeId) -> bool {
        self.combined.left_out[node].is_some()
    }

    /// Whether it is a flag that leaves it out, and not just an earlier plan.
    pub fn is_unselected(&self, node: NodeId) -> bool {
        self.combined.left_out[node] == Some(LeftOut::ByFlags)
    }

    /// Whether it stays, whatever the ceilings and the rest of the graph do.
    pub fn must_stay(&self, obstacles: &Obstacles, node: NodeId) -> bool {
        matches!(self.combined_verdict(node), CombinedVerdict::Keep(_)) || obstacles.has_hold(node)
    }
}
