//! Stage: the limits on how much one run deletes. They come last, since they count what would
//! really go.

mod backlog;
mod facts;
mod guard;
mod oversized;
mod rules;

use super::combined::LeftOut;
use super::final_verdicts::FinalVerdicts;
use super::traced::{self, TracedDecisions};
use super::waiting;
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

/// Leaves out what has to wait or is over a limit, and returns the decisions that follow.
pub fn apply(facts: Facts, final_verdicts: &mut FinalVerdicts) -> (TracedDecisions, Limits) {
    let Facts {
        input,
        judgement,
        conditions,
        obstacles,
        ..
    } = facts;
    let decide = |final_verdicts: &FinalVerdicts| {
        traced::decide(input, judgement, final_verdicts, conditions, obstacles)
    };
    let mut traced = decide(final_verdicts);
    let mut limits = Limits::default();
    let has_due_for = |node: &NodeId| {
        traced.goes(*node) && waiting::span(input, &judgement.selected, *node).is_some()
    };
    limits.found_due = input.graph.nodes().filter(has_due_for).collect();
    let mut early = limits.found_due.clone();
    early.retain(|node| {
        waiting::end(input, &judgement.selected, *node).is_none_or(|end| input.now < end)
    });
    if !early.is_empty() {
        final_verdicts.leave_out(&early, LeftOut::Waiting);
        traced = decide(final_verdicts);
    }
    if input.selection.ignore_limits
        || input.selection.focus().is_some()
        || input.selection.checked().is_some()
    {
        return (traced, limits);
    }

    let (stopped, warnings) = rules::over_their_limits(facts, &traced);
    if !stopped.is_empty() {
        final_verdicts.leave_out(
            &rules::wanted_only_by(facts, &traced, &stopped),
            LeftOut::RuleStopped,
        );
        traced = decide(final_verdicts);
        limits.has_stopped_rule = true;
        limits.warnings = warnings;
    }
    if let Some((waiting, warning)) = backlog::beyond_the_guard(facts, &traced) {
        final_verdicts.leave_out(&waiting, LeftOut::Backlog);
        traced = decide(final_verdicts);
        limits.warnings.push(warning);
    }
    limits.warnings.extend(oversized::warning(facts, &traced));
    limits.spent = rules::spent(facts, &traced);
    (traced, limits)
}
