//! The plan's sizes and counts.

use super::tables::Tables;
use crate::model::{ClaimId, NodeId, Resource, RuleId, RuleSummary, Table};
use crate::plan::due::Verdict;
use crate::plan::final_verdicts::is_due;
use crate::plan::input::Input;
use crate::plan::sizes::FreedBytes;
use crate::policy::Rule;

/// A deletion gets what it adds to those before it. Anything else gets what it would free by
/// itself.
pub fn fill_in_bytes(tables: Tables, steps: &Table<NodeId, u32>, resources: &mut [Resource]) {
    let Tables {
        input: Input { graph, .. },
        sizes,
        traced,
        ..
    } = tables;
    let sizes = &sizes.freed;
    let mut going = Vec::new();
    for node in graph.nodes() {
        let Some(exclusive) = sizes[node].exclusive() else {
            continue;
        };
        if traced.goes(node) {
            going.push(node);
        } else if sizes[node].shares().is_empty() {
            resources[node.index()].bytes = Some(exclusive);
        } else {
            resources[node.index()].bytes = Some(FreedBytes::of(graph, sizes, [node]).total());
        }
    }
    going.sort_by_key(|node| steps[*node]);
    let mut freed = FreedBytes::of(graph, sizes, []);
    for node in going {
        resources[node.index()].bytes = Some(freed.add(node));
    }
}

pub fn rule_summaries(tables: Tables) -> Vec<RuleSummary> {
    let Tables {
        input,
        judgement,
        obstacles,
        sizes,
        evictions,
        ..
    } = tables;
    let graph = input.graph;
    let sizes = sizes.taken();
    let unread = graph.unread_rules();
    let summary = |(id, rule): (RuleId, &Rule)| {
        let mut summary = RuleSummary {
            address: rule.address.clone(),
            kind: rule.kind.resource,
            terms: rule.terms(input.selection.retention(rule)),
            ceilings: rule.ceilings().filter(|_| !rule.is_off()).collect(),
            has_due_for: rule.due_for.is_some(),
            unread: unread.contains(&id),
            is_selected: input.selection.has_rule(rule),
            matched: None,
            due: None,
            bytes: None,
        };
        if !input.selection.needs_all_sizes() || summary.unread {
            return summary;
        }
        let members: Vec<ClaimId> = graph.members(id).collect();
        summary.matched = Some(members.len());

        let is_undecided = |member: &ClaimId| {
            let doubt_matters =
                judgement.ages.of(*member).since().is_none() || input.selection.has_ceiling(rule);
            judgement.verdicts[*member] != Verdict::Off
                && obstacles.has_doubt(graph[*member].node)
                && doubt_matters
        };
        if !members.iter().any(is_undecided) {
            summary.due = Some(
                members
                    .iter()
                    .filter(|member| is_due(judgement, evictions, **member))
                    .count(),
            );
        }
        let mut with_parts: Vec<NodeId> = members
            .iter()
            .flat_map(|member| graph.with_parts(graph[*member].node))
            .collect();
        with_parts.sort_unstable();
        with_parts.dedup();
        if !with_parts.iter().any(|node| sizes[*node].is_missing()) {
            summary.bytes = Some(FreedBytes::of(graph, sizes, with_parts).total());
        }
        summary
    };
    input.policy.each_rule().map(summary).collect()
}
