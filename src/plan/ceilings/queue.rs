//! What one ceiling takes from, and how far over its target it is.

use crate::model::{CeilingKey, ClaimId, HashMap, HashSet, NodeId, Pool, RuleId, Unknown};

#[derive(Default)]
pub struct Queues {
    /// In the order of their turns.
    pub all: Vec<Queue>,
    /// The claims that belong in some queue, but nobody can tell which.
    pub(super) unplaced: Vec<ClaimId>,
    /// The claims that a ceiling in bytes could not measure.
    pub(super) unmeasured: Vec<ClaimId>,
    /// The ceilings on a filesystem that could not be found or measured.
    pub(super) unjudged: Vec<(RuleId, CeilingKey, Unknown)>,
    /// Why `--free` cannot be carried out.
    pub refusal: Option<String>,
}

pub struct Queue {
    pub key: CeilingKey,
    /// The filesystem of a ceiling on free space.
    pub pool: Option<Pool>,
    /// What the ceiling may take, oldest first.
    pub members: Vec<ClaimId>,
    /// The resources whose deletion counts towards the target, whichever rule deletes them.
    pub counted: HashSet<NodeId>,
    /// For `max_count`: each resource that counts as one with others, with the number of that set.
    pub sets: HashMap<NodeId, usize>,
    /// The claims of each such set.
    pub set_members: Vec<Vec<ClaimId>>,
    /// For free space: resources and unread sources that may or may not be on its filesystem.
    pub maybe_counted: HashSet<NodeId>,
    /// The count, the size or the free space before the plan.
    pub before: u64,
    /// One rule's, or for free space those of all the rules that share the filesystem.
    pub targets: Vec<Target>,
    /// Something that belongs in it could not be seen or measured, so the true excess may be any
    /// amount.
    pub is_incomplete: bool,
}

pub struct Target {
    pub rule: RuleId,
    pub amount: u64,
    /// The group of a `max_count`, or the rule's own folder on the filesystem.
    pub scope: Option<String>,
}

impl Queue {
    pub(super) fn empty(key: CeilingKey, before: u64) -> Self {
        Self {
            key,
            pool: None,
            members: Vec::new(),
            counted: HashSet::default(),
            sets: HashMap::default(),
            set_members: Vec::new(),
            maybe_counted: HashSet::default(),
            before,
            targets: Vec::new(),
            is_incomplete: false,
        }
    }

    /// The resources whose deletion may count.
    pub fn relevant(&self) -> impl Iterator<Item = NodeId> {
        self.counted.iter().chain(&self.maybe_counted).copied()
    }

    /// How much has to go to meet a rule's target.
    pub fn excess(&self, rule: RuleId) -> u64 {
        match self.targets.iter().find(|target| target.rule == rule) {
            None => 0,
            Some(target) if self.key.is_free_space() => target.amount.saturating_sub(self.before),
            Some(target) => self.before.saturating_sub(target.amount),
        }
    }

    /// Whether freeing this much meets every target for certain.
    pub fn is_met_by(&self, freed: u64) -> bool {
        !self.is_incomplete
            && self
                .targets
                .iter()
                .all(|target| freed >= self.excess(target.rule))
    }
}
