//! Stage: the limits on how much one run deletes. They come last, since they count what would
//! really go.

mod backlog;
mod facts;
mod guard;
mod rules;

use super::fates::{self, Fates};
use super::intents::Intents;
use super::wishes::LeftOut;
use crate::model::{Spent, Warning};

pub use facts::Facts;
pub use guard::refusal;

#[derive(Default)]
pub struct Limits {
    /// By rule and group. The totals are known only once the plan is written.
    pub spent: Spent,
    pub has_stopped_rule: bool,
    pub warnings: Vec<Warning>,
}

/// Leaves out what is over a limit, and returns the fates that follow.
pub fn apply(facts: Facts, intents: &mut Intents) -> (Fates, Limits) {
    let Facts {
        input,
        judgement,
        conditions,
        obstacles,
        ..
    } = facts;
    let decide =
        |intents: &Intents| fates::decide(input, judgement, intents, conditions, obstacles);
    let mut fates = decide(intents);
    let mut limits = Limits::default();
    if input.selection.ignore_limits || input.selection.focus().is_some() {
        return (fates, limits);
    }

    let (stopped, warnings) = rules::over_their_limits(facts, &fates);
    if !stopped.is_empty() {
        intents.leave_out(
            &rules::wanted_only_by(facts, &fates, &stopped),
            LeftOut::RuleStopped,
        );
        fates = decide(intents);
        limits.has_stopped_rule = true;
        limits.warnings = warnings;
    }
    if let Some((waiting, warning)) = backlog::beyond_the_guard(facts, &fates) {
        intents.leave_out(&waiting, LeftOut::Backlog);
        fates = decide(intents);
        limits.warnings.push(warning);
    }
    limits.spent = rules::spent(facts, &fates);
    (fates, limits)
}
