//! Stage: the answers to `keep_if` that are at hand. One yes keeps a resource, and so does one
//! unknown.
//!
//! Nothing is asked here. Later stages assume that a resource with an open condition can go, and
//! `probes` then asks about just those that would.

use super::candidates::candidates;
use super::contents::Contents;
use super::findings::{Findings, Hold};
use super::graph::Graph;
use super::input::Input;
use super::judgement::Judgement;
use super::kinds::{Asking, Said};
use super::kinds::{HasTo, Proviso};
use super::obstacles::Obstacles;
use super::removal;
use crate::model::{Answered, ClaimId, HashMap, HashSet, Keeping, Link, NodeId, Reading};
use crate::policy::Condition;

#[derive(Default)]
pub struct Conditions {
    /// For each resource, the conditions that have no answer yet, the cheapest first.
    open: HashMap<NodeId, Vec<(ClaimId, usize)>>,
    answered: HashSet<NodeId>,
    /// For the claims of rules with a condition that is checked for sudden drops.
    pub votes: Vec<(ClaimId, Vote)>,
}

/// What a claim's answers say about the readings behind them. One that only another condition keeps says nothing.
#[derive(Clone, Copy)]
pub enum Vote {
    /// A condition that is checked for sudden drops keeps it.
    Kept,
    /// All its conditions say no.
    Dead,
    Unknown,
}

impl Conditions {
    /// Each is a claim, and an index into its rule's `keep_if`.
    pub fn open(&self, node: NodeId) -> &[(ClaimId, usize)] {
        self.open.get(&node).map_or(&[], Vec::as_slice)
    }

    /// The resources with open conditions, in the graph's order.
    pub fn unasked(&self) -> Vec<NodeId> {
        let mut nodes: Vec<NodeId> = self.open.keys().copied().collect();
        nodes.sort();
        nodes
    }

    pub fn has_an_answer(&self, node: NodeId) -> bool {
        self.answered.contains(&node)
    }
}

pub fn weigh(
    input: Input,
    judgement: &Judgement,
    contents: &Contents,
    obstacles: &Obstacles,
) -> (Conditions, Findings) {
    let graph = input.graph;
    let mut conditions = Conditions::default();
    let mut findings = Findings::default();
    if input
        .policy
        .rules
        .iter()
        .all(|rule| rule.keep_if.is_empty() && !rule.has_hooks())
    {
        return (conditions, findings);
    }
    // Each resource that is held for the sake of another, with that other.
    let mut waiting = HashSet::default();
    for node in candidates(input, judgement, contents, obstacles) {
        if let Err(cause) = removal::hooks(input, node) {
            findings.mark_unknown(node, cause);
        }
        if judgement.selected.is_forced(node) {
            continue;
        }
        let mut votes: Vec<(ClaimId, Option<Vote>)> = Vec::new();
        votes.extend(
            graph
                .matches(node)
                .filter(|(_, claim)| input.rule(claim).is_checked_for_drops())
                .map(|(id, _)| (id, Some(Vote::Dead))),
        );
        let mut vote = |id: ClaimId, new: Option<Vote>| {
            for (_, vote) in votes.iter_mut().filter(|(own, _)| *own == id) {
                *vote = match (*vote, new) {
                    (Some(Vote::Kept), _) | (Some(Vote::Unknown), None) => *vote,
                    (_, new) => new,
                };
            }
        };
        for (id, index, condition) in cheapest_first(input, node) {
            let Ok(reading) = input
                .kinds
                .condition(&graph[id], condition, Asking::IfAtHand)
                .answered()
            else {
                conditions.open.entry(node).or_default().push((id, index));
                vote(id, None);
                continue;
            };
            match &reading {
                Reading::Known(said) if said.is_plain_no() => {}
                Reading::Known(_) => vote(id, condition.is_checked_for_drops.then_some(Vote::Kept)),
                Reading::Unknown(_) => vote(id, Some(Vote::Unknown)),
            }
            conditions.answered.insert(node);
            match reading {
                Reading::Known(Said::Yes(evidence)) => {
                    findings.hold(node, Hold::new(Keeping::Live, evidence))
                }
                Reading::Known(Said::No(provisos)) => {
                    for Proviso {
                        other,
                        has_to,
                        evidence,
                    } in provisos
                    {
                        match has_to {
                            HasTo::Go if !goes_only_with(graph, contents, other, node) => {
                                findings.link(other, node, Link::Keeps)
                            }
                            HasTo::Stay | HasTo::Wait if judgement.must_stay(obstacles, other) => {}
                            // Of two that need each other, the first goes and the second stays.
                            HasTo::Wait if waiting.contains(&(node, other)) => {}
                            HasTo::Wait => {
                                waiting.insert((other, node));
                                let name = &graph[node].name;
                                let detail = format!(
                                    "{name} may go only because this has a copy of its work"
                                );
                                findings.hold(
                                    other,
                                    Hold::new(Keeping::InUse, detail).by(name.clone()),
                                );
                            }
                            HasTo::Go | HasTo::Stay => {
                                findings.hold(node, Hold::new(Keeping::Live, evidence))
                            }
                        }
                    }
                }
                Reading::Unknown(cause) => findings.mark_unknown(node, cause),
            }
        }
        conditions
            .votes
            .extend(votes.into_iter().filter_map(|(id, vote)| Some((id, vote?))));
    }
    (conditions, findings)
}

/// A cheap yes saves a costly probe.
fn cheapest_first<'a>(input: Input<'a>, node: NodeId) -> Vec<(ClaimId, usize, &'a Condition)> {
    let mut conditions = Vec::new();
    for (id, claim) in input.graph.governing(node) {
        conditions.extend(
            input
                .rule(claim)
                .keep_if
                .iter()
                .enumerate()
                .map(|(index, condition)| (id, index, condition)),
        );
    }
    conditions.sort_by_key(|(_, _, condition)| condition.is_costly);
    conditions
}

/// Whether `keeper` would be deleted only by deleting `node`, a part of it or something around it.
/// A marker file keeps its neighbour, although both would go with their folder.
fn goes_only_with(graph: &Graph, contents: &Contents, keeper: NodeId, node: NodeId) -> bool {
    let removed_as = contents.removed_as(graph, keeper);
    let is_at_or_around = |part: NodeId| {
        part == removed_as || graph.ancestors(part).any(|ancestor| ancestor == removed_as)
    };
    keeper == node || (removed_as != keeper && graph.with_parts(node).any(is_at_or_around))
}
