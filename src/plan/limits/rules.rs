//! A rule's own `max_deletes` and `max_share`.

use super::facts::Facts;
use crate::model::{ClaimId, NodeId, RuleId, Spent, Warning, WarningCode, counted};
use crate::plan::final_verdicts::is_due;
use crate::plan::traced::TracedDecisions;
use crate::policy::Rule;

/// `max_share` leaves smaller groups alone, since taking two of three is no sign of a mistake.
const SMALLEST_GROUP: u64 = 10;

fn wants_it_gone(facts: Facts, claim: ClaimId) -> bool {
    facts.judgement.selected.has(claim) && is_due(facts.judgement, facts.evictions, claim)
}

/// What the rules with limits delete in this plan, added to what they did in earlier rounds.
pub fn spent(facts: Facts, traced: &TracedDecisions) -> Spent {
    let Facts {
        input, judgement, ..
    } = facts;
    let deletes =
        |claim: &ClaimId| traced.goes(input.graph[*claim].node) && wants_it_gone(facts, *claim);
    let mut spent = input.selection.spent.clone();
    for (id, rule) in input.policy.each_rule() {
        if rule.max_deletes.is_some() {
            *spent.by_rule.entry(id).or_default() +=
                input.graph.members(id).filter(deletes).count() as u64;
        }
        for group in judgement
            .groups
            .of(id)
            .iter()
            .filter(|_| rule.max_share.is_some())
        {
            let going = group.sets().filter(|set| set.iter().any(deletes)).count();
            *spent.by_group.entry((id, group.name.clone())).or_default() += going as u64;
        }
    }
    spent
}

/// The rules that are to delete nothing, and a warning for each.
pub fn over_their_limits(facts: Facts, traced: &TracedDecisions) -> (Vec<RuleId>, Vec<Warning>) {
    let spent = spent(facts, traced);
    let stop = |(id, rule): (RuleId, &Rule)| {
        let excess =
            too_many(&spent, id, rule).or_else(|| too_large_a_share(facts, &spent, id, rule))?;
        let complaint =
            WarningCode::OverLimit.says(format_args!("it deletes nothing, since {excess}"));
        let help = "if that is meant, pass --ignore-limits once, or raise the limit";
        Some((id, complaint.of_rule(&rule.address).help(help)))
    };
    facts.input.policy.each_rule().filter_map(stop).unzip()
}

fn too_many(spent: &Spent, id: RuleId, rule: &Rule) -> Option<String> {
    let most = rule.max_deletes?;
    let count = spent.by_rule[&id];
    let deletions = counted(count as usize, "deletion");
    (count > most).then(|| format!("it has {deletions}, and its max_deletes is {most}"))
}

fn too_large_a_share(facts: Facts, spent: &Spent, id: RuleId, rule: &Rule) -> Option<String> {
    let most = rule.max_share?;
    facts.judgement.groups.of(id).iter().find_map(|group| {
        let key = (id, group.name.clone());
        let gone_earlier = facts
            .input
            .selection
            .spent
            .by_group
            .get(&key)
            .copied()
            .unwrap_or(0);
        let size = gone_earlier + group.sets().len() as u64;
        let going = spent.by_group[&key];
        let is_over = size >= SMALLEST_GROUP && going as f64 * 100.0 > most * size as f64;
        let place = if group.name.is_empty() {
            String::new()
        } else {
            format!(" in {}", group.name)
        };
        is_over.then(|| {
            format!("it would take {going} of {size}{place}, and its max_share is {most}%")
        })
    })
}

/// What would go, and what no other rule wants gone.
pub fn wanted_only_by(facts: Facts, traced: &TracedDecisions, stopped: &[RuleId]) -> Vec<NodeId> {
    let graph = facts.input.graph;
    let is_only_theirs = |node: &NodeId| {
        let wanting = graph
            .claims_on(*node)
            .filter(|(id, _)| wants_it_gone(facts, *id));
        let mut are_stopped = wanting
            .map(|(_, claim)| stopped.contains(&claim.rule))
            .peekable();
        are_stopped.peek().is_some() && are_stopped.all(|is_stopped| is_stopped)
    };
    let going = graph.nodes().filter(|node| traced.goes(*node));
    going
        .chain(graph.surpluses().iter().copied())
        .filter(is_only_theirs)
        .collect()
}
