//! Stage: the resources that go together or not at all, because their rules give them one `unit` or they are twins.
//!
//! The members hold each other, so every later stage keeps a unit whole without knowing of it. Only
//! ages, groups and the ceilings have more to do with one.

use petgraph::unionfind::UnionFind;

use super::findings::Findings;
use super::graph::Role;
use super::input::Input;
use crate::model::{ClaimId, HashMap, Link, NodeId, Text};

#[derive(Default)]
pub struct Units {
    pub all: Vec<Unit>,
    numbers: HashMap<NodeId, usize>,
    /// The claims whose unit could not be worked out.
    pub unplaced: Vec<ClaimId>,
}

pub struct Unit {
    /// A resource that two rules give different values joins their units. This is then the first.
    pub name: Text,
    /// In the graph's order.
    pub members: Vec<NodeId>,
    /// The claims that make them members.
    pub claims: Vec<ClaimId>,
}

impl Units {
    pub fn number_of(&self, node: NodeId) -> Option<usize> {
        self.numbers.get(&node).copied()
    }

    pub fn of(&self, node: NodeId) -> Option<&Unit> {
        Some(&self.all[self.number_of(node)?])
    }
}

/// Also marks as unknown what has no unit although its rule wants one, and each unit that may have a
/// member in something that could not be read.
pub fn join(input: Input) -> (Units, Findings) {
    let graph = input.graph;
    let mut units = Units::default();
    let mut findings = Findings::default();
    if graph.twins.is_empty() && input.policy.rules.iter().all(|rule| rule.unit.is_none()) {
        return (units, findings);
    }
    let mut named: Vec<(ClaimId, Text)> = Vec::new();
    let mut unread = Vec::new();
    for (id, claim) in graph
        .claims()
        .filter(|(_, claim)| claim.role == Role::Match)
    {
        let Some(template) = &input.rule(claim).unit else {
            continue;
        };
        let values = input.kinds.placeholders(claim);
        if graph.is_source(claim.node) {
            unread.push((claim.node, template, values));
            continue;
        }
        match template.render_name(&*values) {
            Ok(name) => named.push((id, name)),
            Err(cause) => {
                let cause = cause
                    .doubt
                    .because(format_args!("its `unit` has no value: {cause}"));
                findings.mark_unknown(claim.node, cause);
                units.unplaced.push(id);
            }
        }
    }

    let mut joined = UnionFind::<usize>::new(graph.next_node().index());
    let mut first_with: HashMap<&Text, NodeId> = HashMap::default();
    for (id, name) in &named {
        let node = graph[*id].node;
        joined.union(first_with.entry(name).or_insert(node).index(), node.index());
    }
    let by_template = named.len();
    for twins in &graph.twins {
        for twin in twins {
            joined.union(twins[0].index(), twin.index());
            named.extend(
                graph
                    .matches(*twin)
                    .map(|(id, _)| (id, graph[twins[0]].name.clone())),
            );
        }
    }
    let mut by_root = HashMap::default();
    for (at, (id, name)) in named.iter().enumerate() {
        let node = graph[*id].node;
        let number = *by_root
            .entry(joined.find_mut(node.index()))
            .or_insert_with(|| {
                units.all.push(Unit {
                    name: name.clone(),
                    members: Vec::new(),
                    claims: Vec::new(),
                });
                units.all.len() - 1
            });
        let unit = &mut units.all[number];
        unit.claims.push(*id);
        if units.numbers.insert(node, number).is_none() {
            unit.members.push(node);
            findings.link(node, unit.members[0], Link::Unit);
            findings.link(unit.members[0], node, Link::Unit);
        }
        if let Some((source, ..)) = unread
            .iter()
            .find(|(_, template, values)| at < by_template && template.could_give(name, &**values))
            && let Some(cause) = graph.findings.doubts.get(source)
        {
            let cause = cause.doubt.because(format_args!(
                "its unit {name} may have more members: {cause}"
            ));
            findings.mark_unknown(node, cause);
        }
    }
    (units, findings)
}
