//! From the finished graph to a [`Plan`]: decisions with their evidence, figures, warnings and the guard.

mod reasons;

use std::collections::BTreeMap;

use super::ceilings::{self, Queue};
use super::sizes::{Scales, is_unsized};
use super::trace::Fate;
use super::world::{Role, Verdict, Want, World};
use super::{Depth, due, order, removal};
use crate::model::*;
use crate::policy::show_bytes;

pub fn plan(world: World, fates: &[Fate], queues: &[Queue]) -> Plan {
    let (edges, steps) = order::order(&world, fates);
    let bytes = sizes(&world, fates, &steps);
    let resource = |index: usize| {
        let node = &world.nodes[index];
        let decision = match (fates[index], node.want) {
            (Fate::Goes, Want::Go(cause)) => match removal::describe(&world, index) {
                Ok(removal) => Decision::Delete { cause, step: steps[index], removal },
                // Only in a second look, for what it does not look at.
                Err(unknown) => reasons::unknown(&unknown),
            },
            _ => reasons::why_it_stays(&world, fates, index),
        };
        let listed = node.claims.iter().filter(|claim| claim.selected || node.kind() != Kind::Source);
        let mut rules = smallvec::SmallVec::from_iter(listed.map(|claim| claim.rule));
        rules.dedup();
        if fates[index] == Fate::Goes && rules.len() > 1 {
            rules.sort_by_key(|rule| !node.claims.iter().any(|claim| claim.rule == *rule && claim.is_due()));
        }
        Resource {
            kind: node.kind(),
            name: node.name.clone(),
            identity: node.identity(),
            version: node.version(),
            rules,
            decision,
            since: node.since(),
            bytes: bytes[index],
        }
    };
    let resources: Vec<_> = (0..world.nodes.len()).map(resource).collect();

    let mut warnings: Vec<_> = world.warnings.iter().cloned().chain(overlaps(&world)).collect();
    let ceilings = ceilings::report(&world, queues, &resources, &mut warnings);
    Plan {
        at: world.now,
        rules: summaries(&world),
        refusal: world.refusal.clone().or_else(|| refusal(&world, &resources)),
        resources,
        edges,
        ceilings,
        warnings,
    }
}

/// For a deletion, what it adds to those before it; for anything else, what it would free by itself.
fn sizes(world: &World, fates: &[Fate], steps: &[u32]) -> Vec<Option<u64>> {
    let alone = |node: usize| {
        world.nodes[node].bytes.filter(|_| fates[node] != Fate::Goes).map(|_| Scales::of(world, [node]).total)
    };
    let mut bytes: Vec<_> = (0..fates.len()).map(alone).collect();
    let mut going: Vec<_> =
        (0..fates.len()).filter(|&node| fates[node] == Fate::Goes && world.nodes[node].bytes.is_some()).collect();
    going.sort_by_key(|&node| steps[node]);
    let mut scales = Scales::default();
    going.into_iter().for_each(|node| bytes[node] = Some(scales.add(world, node)));
    bytes
}

fn summaries(world: &World) -> Vec<RuleSummary> {
    let summary = |(id, rule): (RuleId, &crate::policy::Rule)| {
        let terms = rule.terms(world.selection.retention(rule));
        let unread = world.unread.contains(&id);
        let mut summary =
            RuleSummary { address: rule.address.clone(), terms, unread, matched: None, due: None, bytes: None };
        if world.selection.depth < Depth::Sizes || unread {
            return summary;
        }
        let members = due::members(world, id);
        let claims = || members.iter().map(|(node, at)| (&world.nodes[*node], &world.nodes[*node].claims[*at]));
        let undecided = claims().any(|(node, claim)| {
            claim.verdict != Verdict::Off && node.doubt.is_some() && (claim.since.is_none() || rule.has_ceiling())
        });
        let whole: HashSet<_> = members.iter().flat_map(|(node, _)| world.bundle(*node)).collect();
        summary.matched = Some(members.len());
        summary.due = (!undecided).then(|| claims().filter(|(_, claim)| claim.is_due()).count());
        summary.bytes =
            (!whole.iter().any(|node| is_unsized(&world.nodes[*node]))).then(|| Scales::of(world, whole).total);
        summary
    };
    world.policy.each_rule().map(summary).collect()
}

/// One warning for each rule that another overruled.
fn overlaps(world: &World) -> Vec<String> {
    let mut pairs: BTreeMap<(RuleId, RuleId), Vec<usize>> = BTreeMap::new();
    for (index, node) in world.nodes.iter().enumerate().filter(|(_, node)| !node.is_loose()) {
        let sheltering = || {
            let above = world.above(index).flat_map(|folder| &world.nodes[folder].claims);
            let off = above.filter(|claim| {
                claim.verdict == Verdict::Off
                    && node.hold.as_ref().is_some_and(|hold| hold.reason == Keeping::Overruled)
            });
            Some((node.claims.first()?.rule, off.map(|claim| claim.rule).next()?))
        };
        let pair = reasons::overruled(node).map(|(due, keeping)| (due.rule, keeping.rule)).or_else(sheltering);
        if let Some(pair) = pair.filter(|_| !node.has_role(Role::Leftover)) {
            pairs.entry(pair).or_default().push(index);
        }
    }
    let warning = |((due, keeping), nodes): ((RuleId, RuleId), Vec<usize>)| {
        let [due, keeping] = [due, keeping].map(|rule| &world.policy.rule(rule).address);
        let more = if nodes.len() > 1 { format!(" and {} more", nodes.len() - 1) } else { String::new() };
        format!("{due} is overruled by {keeping}, which keeps {}{more}", world.nodes[nodes[0]].name)
    };
    pairs.into_iter().map(warning).collect()
}

fn refusal(world: &World, resources: &[Resource]) -> Option<String> {
    let guard = &world.policy.guard;
    let going = || resources.iter().filter(|resource| resource.goes());
    let too_many = guard.max_deletes.and_then(|most| {
        let count = going().count();
        (count as u64 > most)
            .then(|| format!("the plan has {}, and [guard] max_deletes is {most}", counted(count, "deletion")))
    });
    let too_large = guard.max_bytes.and_then(|most| {
        let bytes: u64 = going().filter_map(|resource| resource.bytes).sum();
        (bytes > most)
            .then(|| format!("the plan deletes {}, and [guard] max_bytes is {}", show_bytes(bytes), show_bytes(most)))
    });
    too_many.or(too_large).filter(|_| !world.selection.ignore_limits).map(|why| why + "; pass --ignore-limits to go on")
}
