//! Stage: what is deleted only because its parent is.
//!
//! A rule that has only `max_size` does not protect its files. If another rule deletes their
//! folder, they go with it. They are listed, and ceilings count them, but they have no removal of
//! their own: nothing can delete one for its folder's sake and then leave the folder. What
//! `destroy` finds inside a folder is treated alike.
//!
//! With `--only` on that rule the folders stay, and the ceiling itself deletes as many files as it needs. It takes
//! one from a due folder only if a full run would surely delete it: the folder must not be bound for quarantine, or
//! have a `keep_if` command that could keep it.

use super::combined::CombinedVerdict;
use super::due::Verdict;
use super::findings::Findings;
use super::graph::{Claim, Graph, Role};
use super::input::Input;
use super::judgement::Judgement;
use super::obstacles::Obstacles;
use crate::model::{ClaimId, HashSet, Link, NodeId};
use crate::policy::Rule;

pub struct Contents(HashSet<NodeId>);

impl Contents {
    pub fn has(&self, node: NodeId) -> bool {
        self.0.contains(&node)
    }

    pub fn all(&self) -> impl Iterator<Item = NodeId> {
        self.0.iter().copied()
    }

    /// The resource whose removal deletes `node`: the nearest one, from `node` outwards, that has a
    /// removal.
    pub fn removed_as(&self, graph: &Graph, node: NodeId) -> NodeId {
        if self.has(node) {
            graph
                .ancestors(node)
                .find(|ancestor| !self.has(*ancestor))
                .unwrap_or(node)
        } else {
            node
        }
    }

    pub fn remove(&mut self, node: NodeId) {
        self.0.remove(&node);
    }

    /// What has a hold of its own keeps its parent, rather than go with it.
    pub fn without_held(mut self, obstacles: &Obstacles) -> Self {
        self.0.retain(|node| !obstacles.has_hold(*node));
        self
    }
}

/// A rule with hooks, a quarantine or units says how its resources have to go, so they cannot just vanish
/// with a parent.
pub fn may_go_with_parent(rule: &Rule) -> bool {
    rule.quarantine.is_none() && !rule.has_hooks() && rule.unit.is_none()
}

/// Also ties to its parent what `destroy` takes along but has to remove by itself.
pub fn mark(input: Input, judgement: &Judgement, obstacles: &Obstacles) -> (Contents, Findings) {
    let Judgement {
        selected, verdicts, ..
    } = judgement;
    let graph = input.graph;
    let mut contents = HashSet::default();
    let mut findings = Findings::default();
    for node in graph.nodes() {
        let Some(parent) = graph[node].parent else {
            continue;
        };
        let mut claims = graph.claims_on(node);
        if claims.clone().any(|(_, claim)| claim.role != Role::Match) {
            continue;
        }
        if selected.is_forced(parent) && selected.is_taken_along(graph, node) {
            let has_hooks = claims.any(|(_, claim)| input.rule(claim).has_hooks());
            if has_hooks || judgement.must_stay(obstacles, node) {
                findings.link(parent, node, Link::Carries);
            } else {
                contents.insert(node);
            }
        } else if matches!(
            judgement.combined_verdict(node),
            CombinedVerdict::KeepUnlessEvicted(_)
        ) {
            let is_unprotected = |(id, claim): (ClaimId, &Claim)| {
                matches!(verdicts[id], Verdict::UnderCeiling { .. })
                    && may_go_with_parent(input.rule(claim))
            };
            if claims.all(is_unprotected) {
                contents.insert(node);
            }
        }
    }
    (Contents(contents), findings)
}
