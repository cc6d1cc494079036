//! Each ceiling's before, after and target, and what holds the rest where it is not met.

use std::collections::BTreeMap;

use super::Queue;
use crate::model::*;
use crate::plan::world::{Verdict, World};
use crate::policy::show_bytes;

pub fn report(world: &World, queues: &[Queue], resources: &[Resource], warnings: &mut Vec<String>) -> Vec<Ceiling> {
    let mut ceilings = Vec::new();
    for queue in queues {
        let done = queue.progress(world, |node| resources[node].goes()).done;
        let is_partial = queue.lacks_a_size(world, |node| !resources[node].goes());
        for &(rule, target) in
            queue.targets.iter().filter(|(rule, _)| world.selection.has_rule(world.policy.rule(*rule)))
        {
            let after = if queue.key == CeilingKey::MinFree {
                queue.before.saturating_add(done)
            } else {
                queue.before.saturating_sub(done)
            };
            let short = queue.excess(rule).saturating_sub(done);
            let is_blind = queue.key != CeilingKey::MinFree && world.unread.contains(&rule);
            ceilings.push(Ceiling {
                rule,
                key: queue.key,
                scope: queue.scope.clone(),
                before: queue.before,
                after,
                target,
                met: (short > 0 || !(is_partial || is_blind)).then_some(short == 0),
            });
            if short > 0 {
                warnings.push(unmet(world, queue, rule, short, resources));
            }
        }
    }
    ceilings
}

fn unmet(world: &World, queue: &Queue, rule: RuleId, short: u64, resources: &[Resource]) -> String {
    let mut rest: BTreeMap<&str, Vec<&Resource>> = BTreeMap::new();
    for (node, at) in queue
        .members
        .iter()
        .filter(|(node, at)| world.nodes[*node].claims[*at].rule == rule && !resources[*node].goes())
    {
        let why = match (&resources[*node].decision, world.nodes[*node].claims[*at].verdict) {
            (unknown @ Decision::Unknown { .. }, _) => unknown.action(),
            (_, Verdict::Young { evictable: false } | Verdict::Under { evictable: false }) => "younger than min_age",
            (decision, _) => decision.reason(),
        };
        rest.entry(why).or_default().push(&resources[*node]);
    }
    let part = |(reason, staying): (&&str, &Vec<&Resource>)| {
        let largest =
            staying.iter().rev().max_by_key(|resource| resource.bytes).map(|resource| resource.name.to_string());
        format!(
            "{} {reason} ({}{})",
            staying.len(),
            largest.unwrap_or_default(),
            if staying.len() > 1 { ", …" } else { "" }
        )
    };
    let rest = if rest.is_empty() {
        "the rule has nothing left to delete".into()
    } else {
        format!("what stays: {}", rest.iter().map(part).collect::<Vec<_>>().join(", "))
    };
    let rest = match queue.obscured_by(world, |node| resources[node].is_unknown()) {
        Some(node) => {
            format!("nothing goes in the stead of {}, which is unknown and might free enough", resources[node].name)
        }
        None => rest,
    };
    let short = if queue.key == CeilingKey::MaxCount { short.to_string() } else { show_bytes(short) };
    let scope = queue.scope.as_ref().map(|scope| format!(" for {scope}")).unwrap_or_default();
    format!("{}: {}{scope} cannot be met, by {short}; {rest}", world.policy.rule(rule).address, queue.key.word())
}
