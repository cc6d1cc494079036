//! Each ceiling's before, after and target, and what holds the rest where it is not met.

use std::collections::BTreeMap;

use super::evictions::Evictions;
use super::facts::Facts;
use super::queue::{Queue, Queues, Target};
use super::tally::Tally;
use crate::model::{
    Ceiling, CeilingKey, ClaimId, Decision, HashMap, HashSet, Keeping, NodeId, Resource, RuleId,
    Warning, WarningCode,
};
use crate::plan::due::Verdict;
use crate::plan::graph::Graph;
use crate::plan::input::Input;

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
    let is_selected = |rule: RuleId| selection.has_rule(policy.rule(rule));
    for queue in queues
        .all
        .iter()
        .filter(|queue| !queue.counted.iter().any(|node| is_unasked(*node)))
    {
        let key = queue.key;
        let tally = tally(facts, queue, resources);
        let freed = tally.total();
        let stays_unmeasured = |node: &NodeId| {
            facts.sizes.freed[*node].is_missing() && !resources[node.index()].goes()
        };
        let lacks_a_size = key == CeilingKey::MaxSize && queue.counted.iter().any(stays_unmeasured);
        for (
            place,
            Target {
                rule,
                amount,
                scope,
            },
        ) in queue
            .targets
            .iter()
            .filter(|target| is_selected(target.rule))
            .enumerate()
        {
            let shortfall = queue.excess(*rule).saturating_sub(freed);
            let is_in_doubt = lacks_a_size || (!key.is_free_space() && unread.contains(rule));
            let after = if key.is_free_space() {
                queue.before.saturating_add(freed)
            } else {
                queue.before.saturating_sub(freed)
            };
            ceilings.push(Ceiling {
                rule: *rule,
                key,
                scope: scope.clone(),
                device: queue.pool.as_ref().map(|pool| pool.space.device),
                before: Some(queue.before),
                after: Some(after),
                target: Some(*amount),
                met: if shortfall == 0 && is_in_doubt {
                    None
                } else {
                    Some(shortfall == 0)
                },
            });
            // `--free` is one ceiling, however many rules it works through.
            let own_rule = Some(*rule).filter(|_| key != CeilingKey::Free);
            if shortfall > 0 && (own_rule.is_some() || place == 0) {
                let scope = scope
                    .as_ref()
                    .map(|scope| format!(" for {scope}"))
                    .unwrap_or_default();
                let mut complaint = WarningCode::CeilingUnmet.says(format_args!(
                    "{}{scope} will miss its target by {}",
                    key.spelling(),
                    key.show(shortfall)
                ));
                if let Some(rule) = own_rule {
                    complaint = complaint.of_rule(&policy.rule(rule).address);
                }
                let cause = obscured(graph, queue, &tally, resources);
                warnings.push(
                    complaint.help(
                        cause.unwrap_or_else(|| what_stays(facts, queue, own_rule, resources)),
                    ),
                );
            }
        }
    }
    for (rule, key, cause) in queues
        .unjudged
        .iter()
        .filter(|(rule, ..)| is_selected(*rule))
    {
        ceilings.push(Ceiling {
            rule: *rule,
            key: *key,
            scope: None,
            device: None,
            before: None,
            after: None,
            target: None,
            met: None,
        });
        let complaint = WarningCode::CeilingUnmet.says(format_args!(
            "{} cannot be checked: {cause}",
            key.spelling()
        ));
        warnings.push(
            complaint
                .of_rule(&policy.rule(*rule).address)
                .help("lapse deletes nothing for it until that is fixed"),
        );
    }
    (ceilings, warnings)
}

/// What the plan's deletions do for a queue.
fn tally<'a>(facts: Facts<'a>, queue: &'a Queue, resources: &[Resource]) -> Tally<'a> {
    let frees = |resource: &Resource| {
        resource.goes() && !(queue.key.is_free_space() && resource.is_quarantined())
    };
    Tally::new(facts, queue, |node| frees(&resources[node.index()]))
}

/// What each deletion does for a queue, by the resource's index. What several share counts for the
/// one that is taken last.
pub fn estimates(
    facts: Facts,
    queue: &Queue,
    evictions: &Evictions,
    resources: &[Resource],
) -> HashMap<usize, u64> {
    let frees =
        |node: &NodeId| resources[node.index()].goes() && !resources[node.index()].is_quarantined();
    let steps = evictions.for_space();
    let evicted: HashSet<NodeId> = steps.iter().flat_map(|step| &step.gone).copied().collect();
    let mut tally = Tally::new(facts, queue, |node| {
        frees(&node) && !evicted.contains(&node)
    });
    for step in steps {
        tally.add(step.gone.iter().copied().filter(frees));
    }
    let gains = tally.into_gains().into_iter();
    gains.map(|(node, gain)| (node.index(), gain)).collect()
}

/// Names something unknown that might free all the space that `min_free` asks for.
fn obscured(graph: &Graph, queue: &Queue, tally: &Tally, resources: &[Resource]) -> Option<String> {
    let is_unknown = |node: &NodeId| graph.is_source(*node) || resources[node.index()].is_unknown();
    let node = queue
        .relevant()
        .filter(|node| is_unknown(node) && tally.has_no_bound(*node))
        .min()?;
    Some(format!(
        "lapse deletes nothing younger than {}, which is unknown and might free enough; fix that, or leave it out and pass --free",
        graph[node].name
    ))
}

/// `what stays: 3 protected (/srv/a, …), 1 unknown (/srv/b)`, with the largest of each as its
/// example. With no `rule`, it is about all the queue's rules.
fn what_stays(facts: Facts, queue: &Queue, rule: Option<RuleId>, resources: &[Resource]) -> String {
    let graph = facts.input.graph;
    let mut by_reason: BTreeMap<&str, Vec<&Resource>> = BTreeMap::new();
    let mut details = HashMap::default();
    let resource_of = |member: &ClaimId| &resources[graph[*member].node.index()];
    let keeps_its_place = |member: &ClaimId| {
        let resource = resource_of(member);
        let is_unselected = matches!(
            resource.decision,
            Decision::Keep {
                reason: Keeping::Unselected | Keeping::Waiting | Keeping::OverLimit,
                ..
            }
        );
        let is_counted_on = queue.counted.contains(&graph[*member].node);
        is_counted_on && (resource.is_unknown() || is_unselected)
    };
    let has_place_keepers = queue.members.iter().any(keeps_its_place);
    for member in queue.members.iter().filter(|member| {
        rule.is_none_or(|rule| graph[**member].rule == rule) || keeps_its_place(member)
    }) {
        let resource = resource_of(member);
        let verdict = facts.judgement.verdicts[*member];
        let is_young = resource.is_young();
        let reason = if resource.goes() {
            continue;
        } else if resource.is_unknown() {
            resource.decision.action()
        } else if facts
            .obstacles
            .hold(graph[*member].node)
            .is_some_and(|hold| hold.reason == Keeping::InUse)
        {
            details.insert(
                resource.name(),
                facts
                    .obstacles
                    .hold(graph[*member].node)
                    .map(|hold| &hold.detail),
            );
            Keeping::InUse.word()
        } else if matches!(
            verdict,
            Verdict::Young { evictable: false } | Verdict::UnderCeiling { evictable: false }
        ) {
            "younger than min_age"
        } else if has_place_keepers && is_young && queue.key.is_free_space() {
            "waiting behind those, unless --free goes past them"
        } else if has_place_keepers && is_young {
            "waiting behind those"
        } else if is_young
            && facts.sizes.for_ceiling(queue.key)[graph[*member].node].is_only_shared()
        {
            "freeing nothing while what shares the data stays"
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
            .map(|resource| match details.get(resource.name()) {
                Some(Some(detail)) => format!("{}: {detail}", resource.name()),
                _ => resource.name().to_string(),
            });
        let more = if staying.len() > 1 { ", …" } else { "" };
        format!(
            "{} {reason} ({}{more})",
            staying.len(),
            largest.unwrap_or_default()
        )
    };
    if by_reason.is_empty() {
        "the rule has nothing left to delete, so add one for whatever else takes the space".into()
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
