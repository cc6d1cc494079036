//! What one rule has to do with one resource.

use crate::model::{Cause, RuleId, Time};
use crate::policy::Floor;

/// One rule's interest in one node.
#[derive(Clone, Copy)]
pub struct Claim {
    pub rule: RuleId,
    /// Into [`super::World::sites`] for a path, and [`super::World::stores`] for a record.
    pub site: u32,
    pub role: Role,
    pub selected: bool,
    pub since: Option<Time>,
    pub verdict: Verdict,
    /// A ceiling wanted it gone.
    pub reached: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Match,
    Owned,
    Leftover,
    /// In the trash since the claim's time.
    Trashed,
    Emptied,
}

/// What one rule makes of a node, holds aside.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// Not measured, because nothing could come of it.
    Unjudged,
    /// Its age could not be read. It counts as old, and the node's doubt keeps it.
    Undated,
    Due(Cause),
    /// Retention keeps it, unless a ceiling of the same rule takes it.
    Young {
        evictable: bool,
    },
    /// The rule has only ceilings, and being under one keeps nothing.
    Under {
        evictable: bool,
    },
    Floor(Floor),
    Off,
    Live,
}

impl Claim {
    pub fn new(rule: RuleId, site: usize, role: Role) -> Self {
        Self { rule, site: site as u32, role, selected: false, since: None, verdict: Verdict::Unjudged, reached: false }
    }

    /// Whether its rule wants the node gone, by retention or for a ceiling.
    pub fn is_due(&self) -> bool {
        self.reached || matches!(self.verdict, Verdict::Due(_))
    }
}

impl Verdict {
    /// Whether a ceiling of the same rule may take it.
    pub fn is_evictable(self) -> bool {
        matches!(self, Self::Due(_) | Self::Young { evictable: true } | Self::Under { evictable: true })
    }
}
