//! The tables that the ceilings read.

use crate::model::NodeId;
use crate::plan::contents::Contents;
use crate::plan::input::Input;
use crate::plan::judgement::Judgement;
use crate::plan::obstacles::Obstacles;
use crate::plan::removal;
use crate::plan::sizes::Sizes;

#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub input: Input<'a>,
    pub judgement: &'a Judgement<'a>,
    pub contents: &'a Contents,
    pub obstacles: &'a Obstacles,
    pub sizes: &'a Sizes,
}

impl Facts<'_> {
    pub(super) fn must_stay(self, node: NodeId) -> bool {
        self.judgement.must_stay(self.obstacles, node)
    }

    pub(super) fn is_quarantined(self, node: NodeId) -> bool {
        removal::trash(self.input, &self.judgement.selected, node).is_some()
    }

    /// Whether it could not be measured, so that nobody can say how much deleting it would free.
    pub(super) fn may_free_anything(self, node: NodeId) -> bool {
        self.sizes.freed[node].is_missing() && self.obstacles.has_doubt(node)
    }
}
