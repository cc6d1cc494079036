//! What one ceiling takes from, and how far over its target it is.

use crate::model::{CeilingKey, ClaimId, HashMap, HashSet, NodeId, RuleId};

#[derive(Default)]
pub struct Queues {
    /// In the order of their turns.
    pub all: Vec<Queue>,
    /// The claims that belong in some queue, but nobody can tell which.
    pub(super) unplaced: Vec<ClaimId>,
    /// The claims that a ceiling in bytes could not measure.
    pub(super) unmeasured: Vec<ClaimId>,
}

pub struct Queue {
    pub key: CeilingKey,
    /// The group of a `max_count`, or the folder of a `min_free`.
    pub scope: Option<String>,
    /// What the ceiling may take, oldest first.
    pub members: Vec<ClaimId>,
    /// The resources whose deletion counts towards the target, whichever rule deletes them.
    pub counted: HashSet<NodeId>,
    /// For `max_count`: each resource that counts as one with others, with the number of that set.
    pub sets: HashMap<NodeId, usize>,
    /// The claims of each such set.
    pub set_members: Vec<Vec<ClaimId>>,
    /// For `min_free`: resources and unread sources that may or may not be on its filesystem.
    pub maybe_counted: HashSet<NodeId>,
    /// The count, the size or the free space before the plan.
    pub before: u64,
    /// One rule's, or for `min_free` those of all the rules that share the filesystem.
    pub targets: Vec<(RuleId, u64)>,
    /// Something that belongs in it could not be seen or measured, so the true excess may be any
    /// amount.
    pub is_incomplete: bool,
}

impl Queue {
    /// How much has to go to meet a rule's target.
    pub fn excess(&self, rule: RuleId) -> u64 {
        let target = self.targets.iter().find(|(id, _)| *id == rule);
        target.map_or(0, |(_, target)| match self.key {
            CeilingKey::MaxCount | CeilingKey::MaxSize => self.before.saturating_sub(*target),
            CeilingKey::MinFree => target.saturating_sub(self.before),
        })
    }

    /// Whether freeing this much meets every target for certain.
    pub fn is_met_by(&self, freed: u64) -> bool {
        !self.is_incomplete
            && self
                .targets
                .iter()
                .all(|(rule, _)| freed >= self.excess(*rule))
    }
}
