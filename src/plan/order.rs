//! The order of the deletions: users before what they use.

use petgraph::algo::{kosaraju_scc, toposort};
use petgraph::graph::{DiGraph, NodeIndex};

use super::trace::Fate;
use super::world::World;
use crate::model::{Edge, HashMap, Link};

/// Every edge, and each node's step: one more than the last of those that have to go before it.
pub fn order(world: &World, fates: &[Fate]) -> (Vec<Edge>, Vec<u32>) {
    let goes = |node: usize| fates[node] == Fate::Goes;
    // What is ordered against a passenger is ordered against its folder.
    let mut edges = Vec::new();
    for (from, to, link) in world.links() {
        let (orders, ends) =
            (link.goes_before() && goes(from) && goes(to), (world.removed_as(from), world.removed_as(to)));
        edges.push(Edge { from, to, link, orders: orders && ends == (from, to) });
        if orders && ends != (from, to) && ends.0 != ends.1 {
            edges.push(Edge { from: ends.0, to: ends.1, link, orders });
        }
    }
    edges.sort_by_key(|edge| (edge.from, edge.to, edge.link));
    edges.dedup();

    // Only the nodes with an edge: a plan of many files often has none.
    let (mut graph, mut vertices) = (DiGraph::<usize, usize>::new(), HashMap::<usize, NodeIndex>::default());
    for (index, edge) in edges.iter().enumerate().filter(|(_, edge)| edge.orders) {
        let [from, to] = [edge.from, edge.to].map(|node| *vertices.entry(node).or_insert_with(|| graph.add_node(node)));
        graph.add_edge(from, to, index);
    }
    // A cycle has to be cut somewhere: first where only the policy asks for an order, last where the system does.
    let cuts: [fn(&Edge) -> bool; 4] = [
        |edge| edge.link == Link::Keeps,
        |edge| matches!(edge.link, Link::Precedes | Link::StoredIn | Link::Opens),
        |edge| edge.from > edge.to && edge.link == Link::Uses,
        |_| true,
    ];
    let mut sorted = toposort(&graph, None);
    for may_cut in cuts {
        if sorted.is_ok() {
            break;
        }
        let mut cycle = vec![0; graph.node_count()];
        for (number, members) in kosaraju_scc(&graph).into_iter().enumerate() {
            members.into_iter().for_each(|vertex| cycle[vertex.index()] = number);
        }
        graph.retain_edges(|graph, index| {
            let edge = &mut edges[graph[index]];
            edge.orders = cycle[vertices[&edge.from].index()] != cycle[vertices[&edge.to].index()] || !may_cut(edge);
            edge.orders
        });
        sorted = toposort(&graph, None);
    }

    let mut steps = vec![1; fates.len()];
    for vertex in sorted.expect("the last cut leaves no cycle") {
        for next in graph.neighbors(vertex) {
            steps[graph[next]] = steps[graph[next]].max(steps[graph[vertex]] + 1);
        }
    }
    for node in world.paths.clone() {
        steps[node] = steps[world.removed_as(node)];
    }
    (edges, steps)
}
