//! One warning for each rule and cause that has held resources for over twice their retention.
//!
//! It is for holds that nobody may know of, such as a forgotten container. What somebody has asked to keep gets none.

use std::collections::BTreeMap;
use std::time::Duration;

use super::tables::Tables;
use crate::model::{
    Decision, HashSet, Keeping, NodeId, Resource, RuleId, Warning, WarningCode, chain, counted,
};
use crate::plan::input::Input;
use crate::policy::{Retention, Rule, show_duration};

/// A rule, how its resources are held, and what would lift that.
type Cause = (RuleId, &'static str, &'static str);

pub fn warnings(tables: Tables, resources: &[Resource]) -> Vec<Warning> {
    let Input {
        graph,
        policy,
        selection,
        now,
        ..
    } = tables.input;
    // In a review, a warning about the host would fail the gate of any change.
    if selection.is_compared || selection.destroy.is_some() {
        return Vec::new();
    }
    let mut overdue: Vec<(Cause, usize)> = Vec::new();
    for (id, claim) in graph.nodes().flat_map(|node| graph.matches(node)) {
        let resource = &resources[claim.node.index()];
        if let Decision::Keep { reason, .. } = resource.decision
            && let Some(remedy) = remedy(tables, claim.node, policy.rule(claim.rule), reason)
            && let Some(Retention::After(span)) = policy.rule(claim.rule).retention
            && !span.is_zero()
            && !resource.kind().is_held_for_long
            && tables.judgement.ages.deadline(id).is_none()
            && resource
                .since
                .is_some_and(|since| now.since(since) > 2 * span)
            && tables.judgement.selected.has(id)
            && !is_asked_for(tables, resources, claim.node, 2 * span)
        {
            overdue.push(((claim.rule, reason.word(), remedy), claim.node.index()));
        }
    }
    let all: HashSet<(RuleId, usize)> = overdue
        .iter()
        .map(|((rule, ..), index)| (*rule, *index))
        .collect();
    let mut held: BTreeMap<Cause, Vec<&Resource>> = BTreeMap::new();
    for (cause @ (rule, ..), index) in overdue {
        let resource = &resources[index];
        // If an overdue dump holds its checksum, the warning about the dump is enough.
        let holder = resource.decision.evidence().and_then(|it| it.through);
        if !holder.is_some_and(|holder| all.contains(&(rule, holder))) {
            held.entry(cause).or_default().push(resource);
        }
    }
    let warning = |((rule, reason, remedy), held): (Cause, Vec<&Resource>)| {
        let rule = policy.rule(rule);
        let Some(Retention::After(span)) = rule.retention else {
            unreachable!("only a rule with a retention has overdue resources")
        };
        let example = held
            .iter()
            .max_by_key(|resource| resource.bytes)
            .expect("each cause has a resource");
        let detail = example
            .decision
            .evidence()
            .map_or("", |evidence| &evidence.detail);
        let message = format!(
            "{} older than {}, twice the retention, and still {}, such as {} ({detail})",
            counted(held.len(), "resource"),
            show_duration(2 * span),
            reason.replace('-', " "),
            example.name(),
        );
        WarningCode::OverdueHeld
            .says(message)
            .of_rule(&rule.address)
            .help(remedy)
    };
    held.into_iter().map(warning).collect()
}

/// Whether it, or what holds it, is protected, under a floor, leased, or was reported alive `within` this long.
fn is_asked_for(tables: Tables, resources: &[Resource], node: NodeId, within: Duration) -> bool {
    let Input { graph, now, .. } = tables.input;
    chain(resources, node.index()).into_iter().any(|index| {
        let node = NodeId::at(index);
        let reported = graph[node].life.as_ref().and_then(|life| life.reported);
        matches!(
            resources[index].decision,
            Decision::Keep {
                reason: Keeping::Protected | Keeping::Floor,
                ..
            }
        ) || tables.leased.contains_key(&node)
            || reported.is_some_and(|time| now.since(time) <= within)
    })
}

/// `None` for what is not held, is meant to stay, or has a warning of its own.
fn remedy(tables: Tables, node: NodeId, rule: &Rule, reason: Keeping) -> Option<&'static str> {
    let runs = tables.input.graph[node].life.is_some() && !rule.includes_live;
    let general = match reason {
        Keeping::Live if runs && rule.kind.has_key("include_running") => {
            "stop it, set `include_running`, or `exclude` it"
        }
        Keeping::Live if runs => "stop it, or `exclude` it",
        Keeping::Live => {
            "check that `keep_if` can ever say no for it; if it is right, add the code to [guard] allow"
        }
        Keeping::InUse => "end that use, or `exclude` it; `lapse why` shows what uses it",
        Keeping::Protected
        | Keeping::Young
        | Keeping::Off
        | Keeping::Floor
        | Keeping::Unselected
        | Keeping::Overruled
        | Keeping::Waiting
        | Keeping::OverLimit => return None,
    };
    Some(
        tables
            .obstacles
            .hold(node)
            .and_then(|hold| hold.remedy)
            .unwrap_or(general),
    )
}
