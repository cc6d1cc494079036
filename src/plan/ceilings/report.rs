//! Each ceiling's before, after and target, and what holds the rest where it is not met.

use std::collections::BTreeMap;

use super::facts::Facts;
use super::queue::{Queue, Queues};
use super::tally::Tally;
use crate::model::{
    Ceiling, CeilingKey, ClaimId, Decision, Keeping, NodeId, Resource, RuleId, Warning, WarningCode,
};
use crate::plan::due::Verdict;
use crate::plan::graph::Graph;
use crate::plan::input::Input;
use crate::policy::show_bytes;

/// `is_unasked` picks the resources whose conditions this command had no reason to ask. A queue
/// with one is left out.
pub fn report(
    facts: Facts,
    queues: &Queues,
    resources: &[Resource],
    is_unasked: impl Fn(NodeId) -> bool,
) -> (Vec<Ceiling>, Vec<Warning>) {
    let Input {
        graph,
        policy,
        selection,
        ..
    } = facts.input;
    let unread = graph.unread_rules();
    let mut ceilings = Vec::new();
    let mut warnings = Vec::new();
    for queue in queues
        .all
        .iter()
        .filter(|queue| !queue.counted.iter().any(|node| is_unasked(*node)))
    {
        let is_free_space = queue.key == CeilingKey::MinFree;
        let frees =
            |resource: &Resource| resource.goes() && !(is_free_space && resource.is_quarantined());
        let tally = Tally::new(facts, queue, |node| frees(&resources[node.index()]));
        let freed = tally.total();
        let stays_unmeasured =
            |node: &NodeId| facts.sizes[*node].is_missing() && !resources[node.index()].goes();
        let lacks_a_size =
            queue.key == CeilingKey::MaxSize && queue.counted.iter().any(stays_unmeasured);

        for &(rule, target) in queue
            .targets
            .iter()
            .filter(|(rule, _)| selection.has_rule(policy.rule(*rule)))
        {
            let shortfall = queue.excess(rule).saturating_sub(freed);
            let is_in_doubt = lacks_a_size || (!is_free_space && unread.contains(&rule));
            ceilings.push(Ceiling {
                rule,
                key: queue.key,
                scope: queue.scope.clone(),
                before: queue.before,
                after: if is_free_space {
                    queue.before.saturating_add(freed)
                } else {
                    queue.before.saturating_sub(freed)
                },
                target,
                met: if shortfall == 0 && is_in_doubt {
                    None
                } else {
                    Some(shortfall == 0)
                },
            });
            if shortfall > 0 {
                let cause = obscured(graph, queue, &tally, resources)
                    .unwrap_or_else(|| what_stays(facts, queue, rule, resources));
                warnings.push(
                    unmet(queue, shortfall)
                        .of_rule(&policy.rule(rule).address)
                        .help(cause),
                );
            }
        }
    }
    (ceilings, warnings)
}

fn unmet(queue: &Queue, shortfall: u64) -> Warning {
    let amount = if queue.key == CeilingKey::MaxCount {
        shortfall.to_string()
    } else {
        show_bytes(shortfall)
    };
    let scope = queue
        .scope
        .as_ref()
        .map(|scope| format!(" for {scope}"))
        .unwrap_or_default();
    WarningCode::CeilingUnmet.says(format_args!(
        "{}{scope} cannot be met, by {amount}",
        queue.key.word()
    ))
}

/// Names something unknown that might free all the space that `min_free` asks for.
fn obscured(graph: &Graph, queue: &Queue, tally: &Tally, resources: &[Resource]) -> Option<String> {
    let is_unknown = |node: &NodeId| graph.is_source(*node) || resources[node.index()].is_unknown();
    let candidates = queue.counted.iter().chain(&queue.maybe_counted).copied();
    let node = candidates
        .filter(|node| is_unknown(node) && tally.has_no_bound(*node))
        .min()?;
    Some(format!(
        "nothing goes in the stead of {}, which is unknown and might free enough",
        graph[node].name
    ))
}

/// `what stays: 3 protected (/srv/a, …), 1 unknown (/srv/b)`, with the largest of each as its
/// example.
fn what_stays(facts: Facts, queue: &Queue, rule: RuleId, resources: &[Resource]) -> String {
    let graph = facts.input.graph;
    let mut by_reason: BTreeMap<&str, Vec<&Resource>> = BTreeMap::new();
    let resource_of = |member: &ClaimId| &resources[graph[*member].node.index()];
    let keeps_its_place = |member: &ClaimId| {
        let resource = resource_of(member);
        resource.is_unknown()
            || matches!(
                resource.decision,
                Decision::Keep {
                    reason: Keeping::Unselected,
                    ..
                }
            )
    };
    let has_place_keepers = queue.members.iter().any(keeps_its_place);
    for member in queue
        .members
        .iter()
        .filter(|member| graph[**member].rule == rule || keeps_its_place(member))
    {
        let resource = resource_of(member);
        let verdict = facts.judgement.verdicts[*member];
        let reason = if resource.goes() {
            continue;
        } else if resource.is_unknown() {
            resource.decision.action()
        } else if matches!(
            verdict,
            Verdict::Young { evictable: false } | Verdict::UnderCeiling { evictable: false }
        ) {
            "younger than min_age"
        } else if has_place_keepers
            && matches!(
                resource.decision,
                Decision::Keep {
                    reason: Keeping::Young,
                    ..
                }
            )
        {
            "waiting behind those"
        } else {
            resource.decision.reason()
        };
        by_reason.entry(reason).or_default().push(resource);
    }
    let describe = |(reason, staying): (&&str, &Vec<&Resource>)| {
        let largest = staying
            .iter()
            .rev()
            .max_by_key(|resource| resource.bytes)
            .map(|resource| resource.name.to_string());
        let more = if staying.len() > 1 { ", …" } else { "" };
        format!(
            "{} {reason} ({}{more})",
            staying.len(),
            largest.unwrap_or_default()
        )
    };
    if by_reason.is_empty() {
        "the rule has nothing left to delete".into()
    } else {
        format!(
            "what stays: {}",
            by_reason
                .iter()
                .map(describe)
                .collect::<Vec<_>>()
                .join(", ")
        )
    }
}
