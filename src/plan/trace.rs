//! Tracing: whatever stays holds what it needs, and so on. A cycle that nothing holds is never
//! reached.

use std::collections::VecDeque;

use super::findings::Dependency;
use super::graph::Graph;
use super::obstacles::Obstacles;
use crate::model::{NodeId, Table};

/// Which resources have been found to stay.
pub struct Trace<'a> {
    obstacles: &'a Obstacles,
    stays: Table<NodeId, bool>,
}

impl<'a> Trace<'a> {
    pub fn new(graph: &Graph, obstacles: &'a Obstacles) -> Self {
        Self {
            obstacles,
            stays: graph.for_each_node(false),
        }
    }

    /// What stays if just the resources that `is_root` picks stay for reasons of their own.
    pub fn from_roots(
        graph: &Graph,
        obstacles: &'a Obstacles,
        is_root: impl Fn(NodeId) -> bool,
    ) -> Self {
        let mut trace = Self::new(graph, obstacles);
        trace.spread(graph.nodes().filter(|node| is_root(*node)), |_, _| {});
        trace
    }

    pub fn stays(&self, node: NodeId) -> bool {
        self.stays[node]
    }

    /// Marks `roots` and all that they hold. `found` is told of each resource that is newly marked,
    /// with the link that led to it, or with none for a root. The search is breadth first, so
    /// chains are as short as they can be.
    pub fn spread(
        &mut self,
        roots: impl IntoIterator<Item = NodeId>,
        mut found: impl FnMut(NodeId, Option<Dependency>),
    ) {
        let mut links = VecDeque::new();
        for root in roots {
            if !std::mem::replace(&mut self.stays[root], true) {
                found(root, None);
                links.extend(self.obstacles.held_by(root));
            }
        }
        while let Some(dependency) = links.pop_front() {
            if !std::mem::replace(&mut self.stays[dependency.to], true) {
                found(dependency.to, Some(dependency));
                links.extend(self.obstacles.held_by(dependency.to));
            }
        }
    }
}
