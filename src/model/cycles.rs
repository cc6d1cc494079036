//! Which vertices of a directed graph lie on a cycle together.

use std::hash::Hash;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use super::HashMap;

/// The graph's strongly connected components, less those with a single vertex.
pub struct Cycles<V> {
    cycle_of: HashMap<V, usize>,
    members: Vec<Vec<V>>,
}

impl<V: Copy + Eq + Hash> Cycles<V> {
    pub fn new(edges: impl IntoIterator<Item = (V, V)>) -> Self {
        let mut graph = DiGraph::<V, ()>::new();
        let mut indices = HashMap::default();
        for (from, to) in edges {
            let [from, to] = [from, to].map(|vertex| {
                *indices
                    .entry(vertex)
                    .or_insert_with(|| graph.add_node(vertex))
            });
            graph.add_edge(from, to, ());
        }
        let mut cycles = Self {
            cycle_of: HashMap::default(),
            members: Vec::new(),
        };
        for component in kosaraju_scc(&graph)
            .into_iter()
            .filter(|component| component.len() > 1)
        {
            let members: Vec<V> = component.into_iter().map(|index| graph[index]).collect();
            cycles
                .cycle_of
                .extend(members.iter().map(|vertex| (*vertex, cycles.members.len())));
            cycles.members.push(members);
        }
        cycles
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// `vertex` and all that share a cycle with it. The first is the same for each of them.
    pub fn around<'a>(&'a self, vertex: &'a V) -> &'a [V] {
        self.cycle_of
            .get(vertex)
            .map_or(std::slice::from_ref(vertex), |cycle| &self.members[*cycle])
    }

    pub fn are_joined(&self, a: V, b: V) -> bool {
        self.around(&a)[0] == self.around(&b)[0]
    }
}
