//! Stage: each resource's verdict once the ceilings have had their turn.
//!
//! A young folder that a ceiling has taken is now to be deleted. One that a ceiling wanted, but that a process holds,
//! is *passed over*. Holds are not weighed here: `traced` does that next.

use super::ceilings::Evictions;
use super::combined::{CombinedVerdict, LeftOut, Reason};
use super::contents::Contents;
use super::due::Verdict;
use super::findings::Findings;
use super::graph::{Claim, Graph, Role};
use super::input::Input;
use super::judgement::Judgement;
use super::obstacles::Obstacles;
use crate::model::{Cause, ClaimId, Link, NodeId, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FinalVerdict {
    Delete(Cause),
    /// Whether it is to go depends on something unknown. It is never deleted.
    InDoubt,
    /// Its rules would keep it, but a ceiling came to it and could not take it.
    PassedOver(Reason),
    Keep(Reason),
}

pub struct FinalVerdicts {
    pub of: Table<NodeId, FinalVerdict>,
    pub left_out: Table<NodeId, Option<LeftOut>>,
    /// Only those whose parent is to go.
    pub contents: Contents,
}

impl FinalVerdicts {
    pub fn leave_out(&mut self, nodes: &[NodeId], why: LeftOut) {
        for node in nodes {
            self.left_out[*node].get_or_insert(why);
        }
    }

    /// Frees the tables, of which the decisions have all that matters.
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
) -> (FinalVerdicts, Findings) {
    let graph = input.graph;
    let mut final_verdicts = FinalVerdicts {
        of: Table::default(),
        left_out: judgement.combined.left_out.clone(),
        contents,
    };
    let mut findings = Findings::default();
    for node in graph.nodes() {
        let mut final_verdict = own_verdict(graph, judgement, evictions, obstacles, node);
        let is_evicted = evictions.has_taken(node)
            || (final_verdict == FinalVerdict::InDoubt
                && judgement.combined_verdict(node) != CombinedVerdict::MayDelete);
        if is_evicted {
            final_verdicts.contents.remove(node);
            let wants_it_gone =
                |id: ClaimId| judgement.selected.has(id) && is_due(judgement, evictions, id);
            if !graph.claims_on(node).any(|(id, _)| wants_it_gone(id)) {
                final_verdicts.left_out[node].get_or_insert(LeftOut::ByFlags);
            }
        }
        if let Some(parent) = graph[node]
            .parent
            .filter(|_| final_verdicts.contents.has(node))
        {
            match final_verdicts.of[parent] {
                of_parent @ (FinalVerdict::Delete(_) | FinalVerdict::InDoubt) => {
                    if !judgement.selected.is_forced(node) {
                        final_verdict = of_parent;
                    }
                    // It is the parent that has to be selected.
                    final_verdicts.left_out[node] = None;
                    findings.link(parent, node, Link::Carries);
                }
                FinalVerdict::PassedOver(_) | FinalVerdict::Keep(_) => {
                    final_verdicts.contents.remove(node)
                }
            }
        }
        final_verdicts.of.push(final_verdict);
    }
    (final_verdicts, findings)
}

/// Whether a claim's rule wants its resource gone, by retention or for a ceiling.
pub fn is_due(judgement: &Judgement, evictions: &Evictions, claim: ClaimId) -> bool {
    judgement.verdicts[claim].may_be_due() || evictions.has_reached(claim)
}

fn own_verdict(
    graph: &Graph,
    judgement: &Judgement,
    evictions: &Evictions,
    obstacles: &Obstacles,
    node: NodeId,
) -> FinalVerdict {
    let is_reached = || {
        graph
            .claims_on(node)
            .any(|(id, _)| evictions.has_reached(id))
    };
    match judgement.combined_verdict(node) {
        CombinedVerdict::Delete(cause) => FinalVerdict::Delete(cause),
        CombinedVerdict::MayDelete => FinalVerdict::InDoubt,
        CombinedVerdict::Keep(reason) => FinalVerdict::Keep(
            overruled(graph, judgement, evictions, node).map_or(reason, |_| Reason::Overruled),
        ),
        CombinedVerdict::KeepUnlessEvicted(_) if evictions.has_taken(node) => {
            FinalVerdict::Delete(Cause::OverBudget)
        }
        CombinedVerdict::KeepUnlessEvicted(_) if evictions.has_reserved(node) => {
            FinalVerdict::InDoubt
        }
        CombinedVerdict::KeepUnlessEvicted(_) if obstacles.has_doubt(node) && is_reached() => {
            FinalVerdict::InDoubt
        }
        CombinedVerdict::KeepUnlessEvicted(reason) => {
            match overruled(graph, judgement, evictions, node) {
                Some(_) => FinalVerdict::Keep(Reason::Overruled),
                None if is_reached() => FinalVerdict::PassedOver(reason),
                None => FinalVerdict::Keep(reason),
            }
        }
    }
}

/// The claim of a rule that wants a resource gone, and that of another rule which keeps it.
pub fn overruled(
    graph: &Graph,
    judgement: &Judgement,
    evictions: &Evictions,
    node: NodeId,
) -> Option<(ClaimId, ClaimId)> {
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
    Some((due, keeping))
}
