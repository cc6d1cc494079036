//! Stage: what the rules want once the ceilings have had their turn.

use super::ceilings::Evictions;
use super::contents::Contents;
use super::due::Verdict;
use super::findings::Findings;
use super::graph::{Claim, Graph, Role};
use super::input::Input;
use super::judgement::Judgement;
use super::obstacles::Obstacles;
use super::wishes::{LeftOut, Reason, Wish};
use crate::model::{Cause, ClaimId, Link, NodeId, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Delete(Cause),
    /// Whether it is to go depends on something unknown. It is never deleted.
    InDoubt,
    /// Its rules would keep it, but a ceiling came to it and could not take it.
    PassedOver(Reason),
    Keep(Reason),
}

pub struct Intents {
    pub of: Table<NodeId, Intent>,
    pub left_out: Table<NodeId, Option<LeftOut>>,
    /// Only those whose parent is to go.
    pub contents: Contents,
}

impl Intents {
    pub fn leave_out(&mut self, nodes: &[NodeId], why: LeftOut) {
        for node in nodes {
            self.left_out[*node].get_or_insert(why);
        }
    }

    /// Frees the tables, of which the fates have all that matters.
    pub fn into_contents(self) -> Contents {
        self.contents
    }
}

/// Also ties to its parent what is to go with it.
pub fn settle(
    input: Input,
    judgement: &Judgement,
    contents: Contents,
    evictions: &Evictions,
    obstacles: &Obstacles,
) -> (Intents, Findings) {
    let graph = input.graph;
    let mut intents = Intents {
        of: Table::default(),
        left_out: judgement.wishes.left_out.clone(),
        contents,
    };
    let mut findings = Findings::default();
    for node in graph.nodes() {
        let mut intent = own_intent(graph, judgement, evictions, obstacles, node);
        let is_evicted = evictions.has_taken(node)
            || (intent == Intent::InDoubt && judgement.wish(node) != Wish::MayDelete);
        if is_evicted {
            intents.contents.remove(node);
            let wants_it_gone =
                |id: ClaimId| judgement.selected.has(id) && is_due(judgement, evictions, id);
            if !graph.claims_on(node).any(|(id, _)| wants_it_gone(id)) {
                intents.left_out[node].get_or_insert(LeftOut::ByFlags);
            }
        }
        if let Some(parent) = graph[node].parent.filter(|_| intents.contents.has(node)) {
            match intents.of[parent] {
                of_parent @ (Intent::Delete(_) | Intent::InDoubt) => {
                    if !judgement.selected.is_forced(node) {
                        intent = of_parent;
                    }
                    // It is the parent that has to be selected.
                    intents.left_out[node] = None;
                    findings.link(parent, node, Link::Carries);
                }
                Intent::PassedOver(_) | Intent::Keep(_) => intents.contents.remove(node),
            }
        }
        intents.of.push(intent);
    }
    (intents, findings)
}

/// Whether a claim's rule wants its resource gone, by retention or for a ceiling.
pub fn is_due(judgement: &Judgement, evictions: &Evictions, claim: ClaimId) -> bool {
    judgement.verdicts[claim].may_be_due() || evictions.has_reached(claim)
}

fn own_intent(
    graph: &Graph,
    judgement: &Judgement,
    evictions: &Evictions,
    obstacles: &Obstacles,
    node: NodeId,
) -> Intent {
    let is_reached = || {
        graph
            .claims_on(node)
            .any(|(id, _)| evictions.has_reached(id))
    };
    match judgement.wish(node) {
        Wish::Delete(cause) => Intent::Delete(cause),
        Wish::MayDelete => Intent::InDoubt,
        Wish::Keep(reason) => {
            Intent::Keep(overruled(graph, judgement, evictions, node).unwrap_or(reason))
        }
        Wish::KeepUnlessEvicted(_) if evictions.has_taken(node) => {
            Intent::Delete(Cause::OverBudget)
        }
        Wish::KeepUnlessEvicted(_) if evictions.has_reserved(node) => Intent::InDoubt,
        Wish::KeepUnlessEvicted(_) if obstacles.has_doubt(node) && is_reached() => Intent::InDoubt,
        Wish::KeepUnlessEvicted(reason) => match overruled(graph, judgement, evictions, node) {
            Some(overruled) => Intent::Keep(overruled),
            None if is_reached() => Intent::PassedOver(reason),
            None => Intent::Keep(reason),
        },
    }
}

fn overruled(
    graph: &Graph,
    judgement: &Judgement,
    evictions: &Evictions,
    node: NodeId,
) -> Option<Reason> {
    let wants_it_gone = |(id, claim): &(ClaimId, &Claim)| {
        claim.role != Role::Owned
            && judgement.selected.has(*id)
            && is_due(judgement, evictions, *id)
    };
    let (due, Claim { rule, .. }) = graph.claims_on(node).find(wants_it_gone)?;
    let keeps = |(id, claim): &(ClaimId, &Claim)| {
        let verdict = judgement.verdicts[*id];
        let protects = matches!(
            verdict,
            Verdict::Off | Verdict::Floor(_) | Verdict::Young { .. } | Verdict::Live
        );
        claim.rule != *rule && protects && !evictions.has_reached(*id)
    };
    let (keeping, _) = graph.claims_on(node).find(keeps)?;
    Some(Reason::Overruled { due, keeping })
}
