//! A plan's deletions as a graph of tasks.
//!
//! A record's hook and the check of its entry come before anything that it owns, and its own
//! removal after. No member of a unit, and no thing of a record, is removed before the hooks of all have passed, as far as their
//! order allows.

use std::ops::Range;

use petgraph::graph::{DiGraph, NodeIndex};

use super::families::Families;
use crate::model::{Cycles, Edge, HashMap, HashSet, Link, Plan, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    Before,
    Check,
    Remove,
    After,
}

#[derive(Clone, Copy)]
pub struct Task {
    pub resource: usize,
    pub phase: Phase,
}

pub struct Tasks {
    /// An edge leads to a task that waits.
    graph: DiGraph<(u32, Phase), ()>,
    /// Each resource's tasks, in order.
    spans: Vec<Range<u32>>,
}

impl Tasks {
    pub fn new(plan: &Plan, families: &Families) -> Self {
        let is_removed = |resource: usize| {
            plan.resources[resource].goes() && !plan.resources[resource].is_deleted_with_parent()
        };
        let both_go = |edge: &&Edge| is_removed(edge.from) && is_removed(edge.to);
        let mut owners: HashMap<usize, Vec<usize>> = HashMap::default();
        for edge in plan
            .edges
            .iter()
            .filter(both_go)
            .filter(|edge| edge.link == Link::Owns)
        {
            owners.entry(edge.to).or_default().push(edge.from);
        }
        let owning: HashSet<_> = owners.values().flatten().copied().collect();

        // Each unit's members that have a removal, the earliest first. That one's check is the gate.
        let in_order = |unit: &Unit| {
            let mut members: Vec<usize> = unit
                .members
                .iter()
                .copied()
                .filter(|it| is_removed(*it))
                .collect();
            members.sort_by_key(|member| plan.resources[*member].step());
            members
        };
        let units: Vec<Vec<usize>> = plan
            .units
            .joint()
            .map(in_order)
            .filter(|it| it.len() > 1)
            .collect();
        // A lease does not wait for hooks, so a family's all come before its first removal. A record's own already does.
        let has_hook = |member: &usize| {
            !owning.contains(member)
                && plan.resources[*member]
                    .removal()
                    .is_some_and(|it| !it.before.is_empty())
        };
        let hooked: Vec<Vec<usize>> = families
            .all_members()
            .filter(|members| {
                members.iter().any(has_hook) && members.iter().any(|it| owning.contains(it))
            })
            .map(|members| {
                members
                    .iter()
                    .copied()
                    .filter(|it| !owning.contains(it))
                    .collect()
            })
            .filter(|parts: &Vec<usize>| parts.len() > 1)
            .collect();
        let gates: HashSet<usize> = units
            .iter()
            .chain(&hooked)
            .map(|members| members[0])
            .collect();

        let mut tasks = Self {
            graph: DiGraph::new(),
            spans: vec![0..0; plan.resources.len()],
        };
        for (resource, planned) in plan
            .deletions()
            .filter(|(resource, _)| is_removed(*resource))
        {
            let (before, after) = planned.removal().map_or((false, false), |removal| {
                (!removal.before.is_empty(), !removal.after.is_empty())
            });
            let phases = [
                (Phase::Before, before),
                (
                    Phase::Check,
                    owning.contains(&resource) || gates.contains(&resource),
                ),
                (Phase::Remove, true),
                (Phase::After, after),
            ];
            let start = tasks.len();
            for (phase, _) in phases.into_iter().filter(|(_, has)| *has) {
                let task = tasks.graph.add_node((resource as u32, phase)).index();
                if task > start {
                    tasks.wait(task, task - 1);
                }
            }
            tasks.spans[resource] = start as u32..tasks.len() as u32;
        }

        // A record and its things should go whole, so its first task also waits for all that any of
        // them waits for.
        let mut preferred = Vec::new();
        for edge in plan.edges.iter().filter(both_go) {
            if edge.link == Link::Owns {
                tasks.wait(
                    tasks.of(edge.to).start,
                    tasks.phase(edge.from, Phase::Check),
                );
            } else if edge.orders {
                let removal = tasks.phase(edge.from, Phase::Remove);
                let is_owner = owning.contains(&edge.to);
                tasks.wait(
                    if is_owner {
                        tasks.phase(edge.to, Phase::Remove)
                    } else {
                        tasks.of(edge.to).start
                    },
                    removal,
                );
                let records = owners
                    .get(&edge.to)
                    .into_iter()
                    .flatten()
                    .copied()
                    .chain(is_owner.then_some(edge.to));
                let outside = records.filter(|record| {
                    !owners
                        .get(&edge.from)
                        .is_some_and(|owners| owners.contains(record))
                });
                preferred.extend(outside.map(|record| {
                    (
                        NodeIndex::new(removal),
                        NodeIndex::new(tasks.of(record).start),
                    )
                }));
            }
        }
        tasks.add_unless_circular(preferred);
        tasks.gate(&units);
        tasks.gate(&hooked);
        tasks
    }

    fn gate(&mut self, units: &[Vec<usize>]) {
        let mut behind = Vec::new();
        let mut before = Vec::new();
        for members in units {
            let gate = NodeIndex::new(self.phase(members[0], Phase::Check));
            for &member in &members[1..] {
                let is_hook = |task: &usize| self.get(*task).phase == Phase::Before;
                before.extend(
                    self.of(member)
                        .find(is_hook)
                        .map(|hook| (NodeIndex::new(hook), gate)),
                );
                behind.extend(
                    self.of(member)
                        .find(|task| !is_hook(task))
                        .map(|task| (gate, NodeIndex::new(task))),
                );
            }
        }
        self.add_unless_circular(behind);
        self.add_unless_circular(before);
    }

    fn add_unless_circular(&mut self, edges: Vec<(NodeIndex, NodeIndex)>) {
        if edges.is_empty() {
            return;
        }
        let firm = self
            .graph
            .raw_edges()
            .iter()
            .map(|edge| (edge.source(), edge.target()));
        let cycles = Cycles::new(firm.chain(edges.iter().copied()));
        for (from, to) in edges
            .into_iter()
            .filter(|(from, to)| !cycles.are_joined(*from, *to))
        {
            self.wait(to.index(), from.index());
        }
    }

    fn wait(&mut self, task: usize, on: usize) {
        self.graph
            .add_edge(NodeIndex::new(on), NodeIndex::new(task), ());
    }

    fn phase(&self, resource: usize, phase: Phase) -> usize {
        self.of(resource)
            .find(|task| self.get(*task).phase == phase)
            .expect("the resource has this phase")
    }

    pub fn len(&self) -> usize {
        self.graph.node_count()
    }

    pub fn get(&self, task: usize) -> Task {
        let (resource, phase) = self.graph[NodeIndex::new(task)];
        Task {
            resource: resource as usize,
            phase,
        }
    }

    pub fn of(&self, resource: usize) -> Range<usize> {
        self.spans[resource].start as usize..self.spans[resource].end as usize
    }

    pub fn waiting_on(&self, task: usize) -> impl Iterator<Item = usize> {
        self.graph
            .neighbors(NodeIndex::new(task))
            .map(NodeIndex::index)
    }
}
