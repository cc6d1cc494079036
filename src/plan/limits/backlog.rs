//! `over_limit = "oldest-first"`: the part of a plan that fits within `[guard]`'s limits.

use super::facts::Facts;
use crate::model::{HashMap, HashSet, NodeId, Warning, WarningCode, counted};
use crate::plan::ages;
use crate::plan::kinds::Extent;
use crate::plan::traced::TracedDecisions;
use crate::policy::OverLimit;

/// What is left of the limits.
struct Allowance<'a> {
    facts: Facts<'a>,
    deletions: u64,
    bytes: u64,
    admitted: HashSet<NodeId>,
    refused: HashSet<NodeId>,
    /// Shared bytes are charged to the first of their users, so the true total is never higher.
    charged: HashSet<&'a Extent>,
    /// For each parent, the bytes of the deletions directly in it, which are charged to those.
    inside: HashMap<NodeId, u64>,
}

/// The deletions that have to wait for a later run, if there are any.
pub fn beyond_the_guard(facts: Facts, traced: &TracedDecisions) -> Option<(Vec<NodeId>, Warning)> {
    let Facts {
        input, judgement, ..
    } = facts;
    let graph = input.graph;
    if input.policy.guard.over_limit != OverLimit::OldestFirst || input.selection.destroy.is_some()
    {
        return None;
    }
    let mut going: Vec<NodeId> = graph.nodes().filter(|node| traced.goes(*node)).collect();
    // What has no age, such as an emptied folder, comes last, unless something older needs it gone.
    going.sort_by_cached_key(|node| {
        let since = ages::latest(graph, &judgement.ages, *node);
        (since.is_none(), since)
    });
    let mut allowance = Allowance::new(facts, &going);
    let total = going.len();
    for node in &going {
        allowance.offer(*node);
    }
    let mut waiting = going;
    waiting.retain(|node| !allowance.admitted.contains(node));
    if waiting.is_empty() {
        return None;
    }
    let warning = WarningCode::OverLimit
        .says(format_args!("[guard] leaves {} of {} to later runs", waiting.len(), counted(total, "deletion")))
        .help("pass --ignore-limits to take them now, or raise the limit if the backlog does not shrink");
    // If a whole log has to wait, its trim waits too. The trim was never charged to the limit.
    waiting.extend(
        graph
            .surpluses()
            .iter()
            .filter(|node| !allowance.admitted.contains(node)),
    );
    Some((waiting, warning))
}

impl<'a> Allowance<'a> {
    fn new(facts: Facts<'a>, going: &[NodeId]) -> Self {
        let guard = &facts.input.policy.guard;
        let spent = &facts.input.selection.spent;
        let mut inside: HashMap<NodeId, u64> = HashMap::default();
        for node in going {
            if let Some(parent) = facts.input.graph[*node].parent {
                let bytes = inside.entry(parent).or_default();
                *bytes = bytes.saturating_add(facts.sizes.freed[*node].exclusive().unwrap_or(0));
            }
        }
        Self {
            facts,
            deletions: guard
                .max_deletes
                .unwrap_or(u64::MAX)
                .saturating_sub(spent.deletions),
            bytes: guard
                .max_bytes
                .unwrap_or(u64::MAX)
                .saturating_sub(spent.bytes),
            admitted: HashSet::default(),
            refused: HashSet::default(),
            charged: HashSet::default(),
            inside,
        }
    }

    /// Admits `node` with all that has to go for it to go, if that fits. What does not fit is passed
    /// over, or one large resource would block the backlog for ever.
    fn offer(&mut self, node: NodeId) {
        let fitting = self
            .with_holders(node)
            .map(|group| (self.cost(&group), group));
        let Some((cost, group)) = fitting.filter(|(cost, _)| *cost <= self.bytes) else {
            self.refused.insert(node);
            return;
        };
        self.deletions -= group.len() as u64;
        self.bytes -= cost;
        let sizes = &self.facts.sizes.freed;
        let shares = group.iter().flat_map(|member| sizes[*member].shares());
        self.charged.extend(shares.map(|share| &share.extent));
        self.admitted.extend(group);
    }

    /// `node` and what holds it, less what is admitted already. `None` if those are too many, or one
    /// has been refused.
    fn with_holders(&self, node: NodeId) -> Option<HashSet<NodeId>> {
        let mut group = HashSet::default();
        let mut to_visit = vec![node];
        while let Some(node) = to_visit.pop() {
            if self.admitted.contains(&node) || !group.insert(node) {
                continue;
            }
            if self.refused.contains(&node) || group.len() as u64 > self.deletions {
                return None;
            }
            to_visit.extend(
                self.facts
                    .obstacles
                    .holders(node)
                    .map(|dependency| dependency.from),
            );
        }
        Some(group)
    }

    fn cost(&self, group: &HashSet<NodeId>) -> u64 {
        let mut extents = HashSet::default();
        let mut cost = 0u64;
        for node in group {
            let size = &self.facts.sizes.freed[*node];
            let inside = self.inside.get(node).copied().unwrap_or(0);
            cost = cost.saturating_add(size.exclusive().unwrap_or(0).saturating_sub(inside));
            for share in size.shares() {
                if !self.charged.contains(&share.extent) && extents.insert(&share.extent) {
                    cost = cost.saturating_add(share.amount);
                }
            }
        }
        cost
    }
}
