//! What came of a planned deletion.

use super::Removed;

#[derive(Clone, Debug)]
pub enum Outcome {
    /// With a record's entry, to put back on request. Already gone counts too.
    Deleted(Option<Box<Removed>>),
    Quarantined,
    /// A second look found it changed or held, which is no failure.
    Skipped(String),
    /// Not tried: what it waited for failed, a second look could not tell, or the run was interrupted.
    Abandoned(String),
    Failed(String),
}

impl Outcome {
    pub fn word(&self) -> &'static str {
        match self {
            Self::Deleted(_) => "deleted",
            Self::Quarantined => "quarantined",
            Self::Skipped(_) | Self::Abandoned(_) => "skipped",
            Self::Failed(_) => "failed",
        }
    }

    pub fn why(&self) -> Option<&str> {
        match self {
            Self::Deleted(_) | Self::Quarantined => None,
            Self::Skipped(why) | Self::Abandoned(why) | Self::Failed(why) => Some(why),
        }
    }

    /// What becomes of a deletion that depended on one that was not done.
    pub fn passed_on(&self, why: String) -> Self {
        if matches!(self, Self::Skipped(_)) { Self::Skipped(why) } else { Self::Abandoned(why) }
    }

    pub fn is_done(&self) -> bool {
        self.why().is_none()
    }
}

/// What the executor reports as it goes. Each names a resource of the plan by its index.
#[derive(Debug)]
pub enum Event<'a> {
    Settled(usize, &'a Outcome),
    /// It is gone, but its `after_delete` failed.
    HookFailed(usize, &'a str),
}

/// What came of a whole plan.
#[derive(Debug, Default)]
pub struct Report {
    pub run: String,
    /// One for each resource of the plan; `None` where no deletion was planned.
    pub outcomes: Vec<Option<Outcome>>,
    pub failed_hooks: usize,
    pub interrupted: bool,
}

impl Report {
    pub fn count(&self, word: &str) -> usize {
        self.outcomes.iter().flatten().filter(|outcome| outcome.word() == word).count()
    }

    /// What the deletions that were done gave back to the disk.
    pub fn freed(&self, plan: &super::Plan) -> u64 {
        let done = |index: &usize| self.outcomes[*index].as_ref().is_some_and(Outcome::is_done);
        (0..self.outcomes.len()).filter(done).map(|index| plan.resources[index].frees()).sum()
    }

    pub fn is_complete(&self) -> bool {
        let incomplete = |outcome: &Outcome| matches!(outcome, Outcome::Abandoned(_) | Outcome::Failed(_));
        !self.interrupted && self.failed_hooks == 0 && !self.outcomes.iter().flatten().any(incomplete)
    }
}
