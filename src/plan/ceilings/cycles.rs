//! Which resources can only go together.

use super::facts::Facts;
use crate::model::{Cycles, NodeId};

/// The groups of resources that hold each other in a cycle: a record and the folder that it owns, or two containers
/// that share each other's namespaces. Any other resource counts as a cycle of one. No group holds itself through
/// another, so a group can go as soon as all the groups that hold it have gone.
pub struct HoldCycles(Cycles<NodeId>);

impl HoldCycles {
    pub fn new(facts: Facts) -> Self {
        let graph = facts.input.graph;
        let holds = facts
            .obstacles
            .holding_links()
            .map(|dependency| (dependency.from, dependency.to));
        let carries = facts
            .contents
            .all()
            .filter_map(|node| Some((graph[node].parent?, node)));
        Self(Cycles::new(holds.chain(carries)))
    }

    pub fn members<'a>(&'a self, node: &'a NodeId) -> &'a [NodeId] {
        self.0.around(node)
    }

    /// The member that stands for the cycle of `node`.
    pub fn leader(&self, node: NodeId) -> NodeId {
        self.members(&node)[0]
    }
}
