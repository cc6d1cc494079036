//! How a resource is to be deleted, whatever its kind.

use std::time::Duration;

use super::{Invocation, RuleId, Text};

/// A plain deletion has none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Removal {
    /// `destroy` takes it, whether or not it changed since the plan.
    pub forced: bool,
    /// It has no removal of its own, and shares the outcome of what it is in.
    pub with_parent: bool,
    /// What is alive and will be stopped or lost.
    pub live: Option<String>,
    /// It runs, and has this long to exit.
    pub drain: Option<Duration>,
    pub quarantine: Option<Quarantine>,
    pub before: Vec<Hook>,
    pub after: Vec<Hook>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hook {
    pub rule: RuleId,
    pub run: Invocation,
}

/// The fixed folder into whose trash a path is moved, and the rule that will purge it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quarantine {
    pub folder: Text,
    pub rule: RuleId,
    /// How long it is to lie there.
    pub span: Duration,
}
