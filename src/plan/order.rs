//! Stage: the order of the deletions. Users go before what they use.

use super::contents::Contents;
use super::findings::Dependency;
use super::graph::Graph;
use super::input::Input;
use super::obstacles::Obstacles;
use super::traced::TracedDecisions;
use crate::model::{Cycles, Edge, Firmness, Link, NodeId, Table};

pub struct Order {
    /// Every link of the graph, sorted by its ends.
    pub edges: Vec<Edge>,
    /// One more than the highest step of what has to go before it.
    pub steps: Table<NodeId, u32>,
}

pub fn order(
    input: Input,
    traced: &TracedDecisions,
    contents: &Contents,
    obstacles: &Obstacles,
) -> Order {
    let graph = input.graph;
    let mut edges = Vec::new();
    for &Dependency { from, to, link } in obstacles.links() {
        let edge = |from: NodeId, to: NodeId, orders| Edge {
            from: from.index(),
            to: to.index(),
            link,
            orders,
        };
        let orders = link.goes_before() && traced.goes(from) && traced.goes(to);
        // What has no removal of its own is ordered through the resource that it goes with.
        let removals = (
            contents.removed_as(graph, from),
            contents.removed_as(graph, to),
        );
        edges.push(edge(from, to, orders && removals == (from, to)));
        if orders && removals != (from, to) && removals.0 != removals.1 {
            edges.push(edge(removals.0, removals.1, true));
        }
    }
    edges.sort_by_key(|edge| (edge.from, edge.to, edge.link));
    edges.dedup();

    let mut steps = number_steps(graph, &edges).unwrap_or_else(|| {
        cut_cycles(&mut edges);
        number_steps(graph, &edges).expect("no cycle is left")
    });
    for node in contents.all() {
        steps[node] = steps[contents.removed_as(graph, node)];
    }
    Order { edges, steps }
}

/// Gives up the order of as few kinds of link as it can, the weakest first. Two containers that
/// share each other's namespaces have no right order, so there the one that comes first in the plan
/// goes first.
fn cut_cycles(edges: &mut [Edge]) {
    let cuts: [fn(&Edge) -> bool; 4] = [
        |edge| edge.link.firmness() == Firmness::Preferred,
        |edge| edge.link.firmness() == Firmness::Prudent,
        |edge| edge.from > edge.to && matches!(edge.link, Link::Needs(_)),
        |_| true,
    ];
    for may_cut in cuts {
        let cycles = Cycles::new(
            edges
                .iter()
                .filter(|edge| edge.orders)
                .map(|edge| (edge.from, edge.to)),
        );
        if cycles.is_empty() {
            return;
        }
        for edge in edges
            .iter_mut()
            .filter(|edge| cycles.are_joined(edge.from, edge.to) && may_cut(edge))
        {
            edge.orders = false;
        }
    }
}

/// `None` if the edges, which are sorted by where they start, have a cycle.
fn number_steps(graph: &Graph, edges: &[Edge]) -> Option<Table<NodeId, u32>> {
    let ordering: Vec<(NodeId, NodeId)> = edges
        .iter()
        .filter(|edge| edge.orders)
        .map(|edge| (NodeId::at(edge.from), NodeId::at(edge.to)))
        .collect();
    let mut steps = graph.for_each_node(1);
    let mut waits = graph.for_each_node(0u32);
    for (_, later) in &ordering {
        waits[*later] += 1;
    }
    let mut ready: Vec<_> = ordering
        .iter()
        .filter(|(first, _)| waits[*first] == 0)
        .collect();
    let mut followed = 0;
    while let Some(&(first, later)) = ready.pop() {
        followed += 1;
        steps[later] = steps[later].max(steps[first] + 1);
        waits[later] -= 1;
        if waits[later] == 0 {
            let start = ordering.partition_point(|(from, _)| *from < later);
            ready.extend(
                ordering[start..]
                    .iter()
                    .take_while(|(from, _)| *from == later),
            );
        }
    }
    (followed == ordering.len()).then_some(steps)
}
