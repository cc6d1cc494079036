//! What the ceilings have decided.

use crate::model::{ClaimId, HashSet, NodeId};

#[derive(Default)]
pub struct Evictions {
    pub(super) reached: HashSet<ClaimId>,
    pub(super) taken: HashSet<NodeId>,
    pub(super) reserved: HashSet<NodeId>,
    pub(super) for_space: Vec<Step>,
}

/// One resource that was taken for the sake of free space.
pub struct Step {
    pub device: u64,
    pub taken: NodeId,
    /// That resource, and all that went with or after it.
    pub gone: Vec<NodeId>,
}

impl Evictions {
    /// Whether a ceiling of the claim's rule wanted the resource gone, whether or not it could take
    /// it.
    pub fn has_reached(&self, claim: ClaimId) -> bool {
        self.reached.contains(&claim)
    }

    /// In the order that they were taken.
    pub fn for_space(&self) -> &[Step] {
        &self.for_space
    }

    pub fn has_taken(&self, node: NodeId) -> bool {
        self.taken.contains(&node)
    }

    /// Whether a ceiling would have taken it but for a doubt. It kept its place, so nothing went in
    /// its stead.
    pub fn has_reserved(&self, node: NodeId) -> bool {
        self.reserved.contains(&node)
    }
}
