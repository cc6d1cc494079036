//! The filesystems that a plan is to free space on. A plan can only estimate; an apply measures.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{CeilingKey, HashMap, Outcome, RuleId, Text};
use crate::model::Unknown;

/// The room on one filesystem, counted as `df` does.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Space {
    pub device: u64,
    pub total: u64,
    /// What anybody may use. It stays zero while root's reserve is in use.
    pub free: u64,
    /// With root's reserve, so it moves with every deletion.
    pub unused: u64,
    /// Zero where the filesystem has no limit on them.
    pub inodes: u64,
    pub free_inodes: u64,
}

/// A filesystem, as one rule reaches it.
#[derive(Clone, Debug)]
pub struct Pool {
    /// What the plan calls it.
    pub label: Text,
    /// Where to measure it.
    pub path: Text,
    pub space: Space,
}

/// A filesystem with a ceiling on its free space.
#[derive(Clone, Debug)]
pub struct Disk {
    pub pool: Pool,
    /// Where it is mounted, if that is known.
    pub mount_point: Option<Text>,
    pub goals: Vec<Goal>,
    /// The deletions that only those ceilings want, in the order that they were taken.
    pub evictions: Vec<Eviction>,
}

/// One sort of ceiling on one filesystem.
#[derive(Clone, Debug)]
pub struct Goal {
    pub key: CeilingKey,
    /// Each rule has its own.
    pub targets: Vec<(RuleId, u64)>,
    /// What each deletion is expected to do for it, by the resource's index.
    pub estimates: HashMap<usize, u64>,
}

/// One resource that a ceiling took, with all that goes with it or only after it.
#[derive(Clone, Debug)]
pub struct Eviction {
    /// It is needed for as long as a target of one of these is unmet.
    pub rules: Arc<Vec<RuleId>>,
    pub resources: Vec<usize>,
}

/// A disk's room just before a run's deletions, and after them.
#[derive(Clone, Debug)]
pub struct Measured {
    pub before: Space,
    pub after: Result<Space, Unknown>,
}

impl Space {
    pub fn pool(self, label: Text, path: Text) -> Pool {
        Pool {
            label,
            path,
            space: self,
        }
    }
}

impl Disk {
    pub fn name(&self) -> &Text {
        self.mount_point.as_ref().unwrap_or(&self.pool.label)
    }

    /// A copy with nothing that is about one plan's deletions.
    pub fn targets_only(&self) -> Self {
        let goal = |goal: &Goal| Goal {
            key: goal.key,
            targets: goal.targets.clone(),
            estimates: HashMap::default(),
        };
        Self {
            pool: self.pool.clone(),
            mount_point: self.mount_point.clone(),
            goals: self.goals.iter().map(goal).collect(),
            evictions: Vec::new(),
        }
    }
}

impl Goal {
    /// What has come free between two readings.
    pub fn gain(&self, before: Space, after: Space) -> u64 {
        if self.key == CeilingKey::MinFreeInodes {
            after.free_inodes.saturating_sub(before.free_inodes)
        } else {
            after.unused.saturating_sub(before.unused)
        }
    }

    /// The figure that the targets are about.
    pub fn level(&self, before: Space, after: Space) -> u64 {
        match self.key {
            CeilingKey::MinFreeInodes => after.free_inodes,
            CeilingKey::Free => self.gain(before, after),
            CeilingKey::MinFree | CeilingKey::MaxCount | CeilingKey::MaxSize => after.free,
        }
    }

    pub fn highest_target(&self) -> u64 {
        self.targets
            .iter()
            .map(|(_, target)| *target)
            .max()
            .unwrap_or(0)
    }

    pub fn is_met(&self, before: Space, after: Space) -> bool {
        self.level(before, after) >= self.highest_target()
    }

    /// The sum of the estimates for the deletions whose outcome `counts`.
    pub fn expected(&self, outcomes: &[Option<Outcome>], counts: fn(&Outcome) -> bool) -> u64 {
        let is_counted = |index: usize| outcomes[index].as_ref().is_some_and(counts);
        let counted = self
            .estimates
            .iter()
            .filter(|(index, _)| is_counted(**index));
        counted.fold(0, |sum, (_, estimate)| sum.saturating_add(*estimate))
    }

    /// Less than this is lost among what other programs write, so its absence says nothing.
    pub fn noticeable(&self) -> u64 {
        if self.key == CeilingKey::MinFreeInodes {
            32
        } else {
            256 << 10
        }
    }
}
