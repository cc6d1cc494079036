//! Stage: the limits on how much one run deletes. They come last, since they count what would
//! really go.

mod backlog;
mod facts;
mod guard;
mod oversized;
mod rules;

use super::fates::{self, Fates};
use super::intents::Intents;
use super::waiting;
use super::wishes::LeftOut;
use crate::model::{NodeId, Spent, Warning};

pub use facts::Facts;
pub use guard::refusal;
pub use oversized::hold_oversized;

#[derive(Default)]
pub struct Limits {
    /// By rule and group. The totals are known only once the plan is written.
    pub spent: Spent,
    /// What has a `due_for`, and would go but for that or a limit.
    pub found_due: Vec<NodeId>,
    pub has_stopped_rule: bool,
    pub warnings: Vec<Warning>,
}

/// Leaves out what has to wait or is over a limit, and returns the fates that follow.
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
    let has_due_for = |node: &NodeId| {
        fates.goes(*node) && waiting::span(input, &judgement.selected, *node).is_some()
    };
    limits.found_due = input.graph.nodes().filter(has_due_for).collect();
    let mut early = limits.found_due.clone();
    early.retain(|node| {
        waiting::end(input, &judgement.selected, *node).is_none_or(|end| input.now < end)
    });
    if !early.is_empty() {
        intents.leave_out(&early, LeftOut::Waiting);
        fates = decide(intents);
    }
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
    limits.warnings.extend(oversized::warning(facts, &fates));
    limits.spent = rules::spent(facts, &fates);
    (fates, limits)
}
