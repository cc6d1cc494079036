//! What the ceilings have decided.

use crate::model::{ClaimId, HashSet, NodeId};

#[derive(Default)]
pub struct Evictions {
    pub(super) reached: HashSet<ClaimId>,
    pub(super) taken: HashSet<NodeId>,
    pub(super) reserved: HashSet<NodeId>,
}

impl Evictions {
    /// Whether a ceiling of the claim's rule wanted the resource gone, whether or not it could take
    /// it.
    pub fn has_reached(&self, claim: ClaimId) -> bool {
        self.reached.contains(&claim)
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
