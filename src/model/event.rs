//! What came of a planned deletion.

use super::{Measured, Plan};

/// What came of a planned deletion.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// This run deleted it.
    Deleted,
    /// Somebody else deleted it first.
    AlreadyGone,
    /// It was moved to the trash.
    Quarantined,
    /// Its deletion has begun and cannot be undone, but it is still there. With what it waits for.
    Terminating(String),
    /// A second look found it changed or held, which is no failure.
    Skipped(String),
    /// It was planned for the sake of free space, and there is enough of that without it.
    Spared,
    /// Not tried: what it waited for failed, a second look could not tell, or the run was
    /// interrupted.
    Abandoned(String),
    /// It was tried, and this went wrong.
    Failed(String),
}

/// All that is needed to put a deleted resource back, as JSON in a format of its kind's. History
/// keeps it.
#[derive(Clone, Debug)]
pub struct Undo(pub String);

impl Outcome {
    pub(crate) const WORDS: [&str; 7] = [
        "deleted",
        "already-gone",
        "quarantined",
        "terminating",
        "spared",
        "skipped",
        "failed",
    ];

    /// As the JSON, the history and the metrics call it.
    pub fn word(&self) -> &'static str {
        match self {
            Self::Deleted => "deleted",
            Self::AlreadyGone => "already-gone",
            Self::Spared => "spared",
            Self::Quarantined => "quarantined",
            Self::Terminating(_) => "terminating",
            Self::Skipped(_) | Self::Abandoned(_) => "skipped",
            Self::Failed(_) => "failed",
        }
    }

    /// Its reason, for a person.
    pub fn why(&self) -> Option<&str> {
        match self {
            Self::Deleted | Self::Quarantined | Self::AlreadyGone => None,
            Self::Spared => Some("enough space is free without it"),
            Self::Skipped(why)
            | Self::Abandoned(why)
            | Self::Failed(why)
            | Self::Terminating(why) => Some(why),
        }
    }

    /// What becomes of a deletion that depended on this one, which was not done.
    pub(crate) fn passed_on(&self, why: String) -> Self {
        match self {
            Self::Spared => Self::Spared,
            Self::Skipped(_) => Self::Skipped(why),
            _ => Self::Abandoned(why),
        }
    }

    /// Whether this run has given its space back.
    pub(crate) fn frees(&self) -> bool {
        matches!(self, Self::Deleted)
    }

    /// Whether the resource is no longer where it was.
    pub fn is_done(&self) -> bool {
        matches!(
            self,
            Self::Deleted | Self::AlreadyGone | Self::Quarantined | Self::Terminating(_)
        )
    }
}

/// What the executor reports as it goes. Each names a resource of the plan by its index.
#[derive(Debug)]
pub enum Progress<'a> {
    Settled(usize, &'a Outcome),
    /// Its `after_delete` has succeeded.
    HookRan(usize),
    /// It is gone, but its `after_delete` failed.
    HookFailed(usize, &'a str),
}

/// What came of a whole plan.
#[derive(Debug, Default)]
pub struct Report {
    pub run: String,
    /// One for each resource of the plan; `None` where no deletion was planned.
    pub outcomes: Vec<Option<Outcome>>,
    /// One for each of the plan's disks.
    pub disks: Vec<Measured>,
    pub failed_hooks: usize,
    pub interrupted: bool,
}

impl Report {
    pub fn count(&self, word: &str) -> usize {
        self.outcomes
            .iter()
            .flatten()
            .filter(|outcome| outcome.word() == word)
            .count()
    }

    /// What this run's own deletions gave back to the disk.
    pub fn freed(&self, plan: &Plan) -> u64 {
        let settled = plan.resources.iter().zip(&self.outcomes);
        let deleted = settled.filter(|(_, outcome)| matches!(outcome, Some(Outcome::Deleted)));
        deleted.map(|(resource, _)| resource.frees()).sum()
    }

    pub fn is_complete(&self) -> bool {
        let incomplete =
            |outcome: &Outcome| matches!(outcome, Outcome::Abandoned(_) | Outcome::Failed(_));
        !self.interrupted
            && self.failed_hooks == 0
            && !self.outcomes.iter().flatten().any(incomplete)
    }
}
