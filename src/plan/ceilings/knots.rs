//! Which resources can only go together.

use super::facts::Facts;
use crate::model::{Cycles, NodeId};

/// Resources that hold each other in a circle form a *knot*: a record and its things, a folder and
/// what goes with it, two containers that share each other's namespaces. Any other resource is a
/// knot by itself. Between knots, holding has no circles, so a knot can go as soon as all the knots
/// that hold it have.
pub struct Knots(Cycles<NodeId>);

impl Knots {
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

    /// The member that stands for the knot of `node`.
    pub fn leader(&self, node: NodeId) -> NodeId {
        self.members(&node)[0]
    }
}
