//! `over_limit = "oldest-first"`: what is over `max_bytes` by itself, so that no run can take it.
//!
//! It is held before the ceilings have their turn. Otherwise they would count on it for ever, and take
//! nothing in its stead.

use super::facts::Facts;
use crate::model::{Keeping, NodeId, Warning, WarningCode, counted, show_bytes};
use crate::plan::findings::{Findings, Hold};
use crate::plan::input::Input;
use crate::plan::sizes::Sizes;
use crate::plan::traced::{TracedDecision, TracedDecisions};
use crate::policy::OverLimit;

pub fn hold_oversized(input: Input, sizes: &Sizes) -> Findings {
    let Input {
        graph,
        policy,
        selection,
        ..
    } = input;
    let mut findings = Findings::default();
    let applies = policy.guard.over_limit == OverLimit::OldestFirst
        && !selection.ignore_limits
        && selection.weighs_groups();
    let Some(most) = policy.guard.max_bytes.filter(|_| applies) else {
        return findings;
    };
    // A parent may shrink, as what is in it goes by itself.
    for node in graph.nodes().filter(|node| !graph.is_parent(*node)) {
        if sizes.freed[node]
            .exclusive()
            .is_some_and(|bytes| bytes > most)
        {
            let detail = format!("it alone is over [guard] max_bytes, {}", show_bytes(most));
            findings.hold(node, Hold::new(Keeping::OverLimit, detail));
        }
    }
    findings
}

pub fn warning(
    Facts {
        input, obstacles, ..
    }: Facts,
    traced: &TracedDecisions,
) -> Option<Warning> {
    let is_oversized = |node: &NodeId| {
        traced.of(*node) == TracedDecision::OwnHold
            && obstacles
                .hold(*node)
                .is_some_and(|hold| hold.reason == Keeping::OverLimit)
    };
    let oversized: Vec<NodeId> = input.graph.nodes().filter(is_oversized).collect();
    let example = input.graph[*oversized.first()?].describe();
    let message = format!(
        "[guard] max_bytes lets no run take {}, such as {example}",
        counted(oversized.len(), "resource")
    );
    Some(
        WarningCode::OverLimit
            .says(message)
            .help("pass --ignore-limits once, or raise the limit"),
    )
}
