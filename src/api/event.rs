//! What an apply reports as it goes.

use std::fmt;

use anstream::adapter::strip_str;

use crate::model::printable;
use crate::render::progress;
use crate::{Outcome, Resource, Warning};

/// Something that has happened during an apply. `Display` gives it as one line.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A planned deletion has its outcome.
    Settled(Resource<'a>, &'a Outcome),
    /// A resource is gone, but its `after_delete` failed for this reason. The next apply tries again.
    HookFailed(Resource<'a>, &'a str),
    /// An earlier run deleted something, and did not get to finish its `after_delete`.
    EarlierHook {
        /// What has come of that hook now.
        message: &'a str,
        /// It has failed once more.
        has_failed: bool,
    },
    /// Destroying a whole group of the ledger has closed it.
    GroupClosed {
        /// The address of its rule.
        rule: &'a str,
        /// Its name.
        group: &'a str,
    },
    /// A warning that the plan did not have yet.
    Warning(&'a Warning),
}

impl fmt::Display for Event<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = match self {
            Self::Settled(resource, outcome) => {
                strip_str(&progress::outcome(resource.row(), outcome)).to_string()
            }
            Self::HookFailed(resource, why) => format!(
                "{} is gone, but {why}; the next apply tries again",
                resource.row().name()
            ),
            Self::EarlierHook { message, .. } => message.to_string(),
            Self::GroupClosed { rule, group } => format!("Closed the group {group} of {rule}."),
            Self::Warning(warning) => warning.to_string(),
        };
        printable(line).fmt(f)
    }
}
