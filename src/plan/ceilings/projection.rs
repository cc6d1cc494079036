//! The resources that may be deleted, or that surely are, however the unknown ones turn out. It starts from what
//! retention deletes if every doubt clears (or if none does), and grows as each ceiling evicts.
//!
//! One eviction can free others. Say an image is due, but a stopped container uses it. When a ceiling takes that
//! container, the image loses its last holder and goes too. So a projection counts the holders that each resource
//! has left.

use std::cell::LazyCell;

use super::cycles::HoldCycles;
use super::facts::Facts;
use super::queue::Queue;
use crate::model::{CeilingKey, ClaimId, HashMap, HashSet, Link, NodeId, Table};
use crate::plan::due::Verdict;
use crate::plan::findings::Dependency;
use crate::plan::input::Input;
use crate::plan::sizes::FreedBytes;
use crate::plan::trace::Trace;

/// Whether a resource would be deleted if nothing held it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Deletability {
    Goes,
    /// It goes only if a ceiling takes it.
    Waits,
    Stays,
}

pub struct Projection<'a> {
    facts: Facts<'a>,
    cycles: &'a HoldCycles,
    deletabilities: Table<NodeId, Deletability>,
    /// For each resource that goes, the one whose removal deletes it: itself, or a parent.
    removed_as: Table<NodeId, Option<NodeId>>,
    /// For each cycle's leader, how many links from outside the cycle still hold it.
    holders_left: HashMap<NodeId, u32>,
    pub reached: HashSet<ClaimId>,
    /// What went only because a ceiling took it.
    pub taken: HashSet<NodeId>,
    /// What the current queue has come to and would take, were it not held.
    wanted: HashSet<NodeId>,
}

/// What followed from taking one resource.
#[derive(Default)]
pub struct Change {
    /// That resource, and all that went with or after it.
    pub gone: Vec<NodeId>,
    /// What has lost its last holder, and could now be taken too.
    pub unblocked: Vec<NodeId>,
}

impl<'a> Projection<'a> {
    /// What goes before any ceiling has had its turn.
    pub fn new(
        facts: Facts<'a>,
        cycles: &'a HoldCycles,
        deletability: impl Fn(NodeId) -> Deletability,
    ) -> Self {
        let graph = facts.input.graph;
        let mut projection = Self {
            facts,
            cycles,
            deletabilities: graph.nodes().map(deletability).collect(),
            removed_as: graph.for_each_node(None),
            holders_left: HashMap::default(),
            reached: HashSet::default(),
            taken: HashSet::default(),
            wanted: HashSet::default(),
        };
        for Dependency { from, to, .. } in facts.obstacles.holding_links() {
            if cycles.leader(from) != cycles.leader(to) {
                *projection
                    .holders_left
                    .entry(cycles.leader(to))
                    .or_default() += 1;
            }
        }
        // One member that stays holds its whole cycle. Noting that once saves asking all the others.
        for node in graph.nodes().filter(|node| cycles.members(node).len() > 1) {
            if projection.deletabilities[node] == Deletability::Stays {
                *projection
                    .holders_left
                    .entry(cycles.leader(node))
                    .or_default() += 1;
            }
        }
        for leader in graph.nodes().filter(|node| cycles.leader(*node) == *node) {
            if !projection.goes(leader) && projection.is_free(leader, |_| false) {
                projection.let_go(cycles.members(&leader).to_vec(), None);
            }
        }
        projection
    }

    pub fn goes(&self, node: NodeId) -> bool {
        self.removed_as[node].is_some()
    }

    pub fn goes_with_parent(&self, node: NodeId) -> bool {
        self.removed_as[node].is_some_and(|removed_as| removed_as != node)
    }

    pub fn goes_to_trash(&self, node: NodeId) -> bool {
        self.removed_as[node].is_some_and(|removed_as| self.facts.is_quarantined(removed_as))
    }

    pub fn start_queue(&mut self) {
        self.wanted.clear();
    }

    /// Whether every rule of the member's resource lets it go: another rule's retention has to
    /// yield to a ceiling too.
    pub fn is_allowed(&self, member: ClaimId) -> bool {
        let Facts {
            input, judgement, ..
        } = self.facts;
        let node = input.graph[member].node;
        // When a ceiling reaches one member of a unit, the unit's other rules count as reached too.
        let is_of_its_unit = |id: ClaimId| {
            [id, member]
                .iter()
                .all(|id| input.rule(&input.graph[*id]).unit.is_some())
        };
        let objects = |id: ClaimId| {
            id != member
                && matches!(judgement.verdicts[id], Verdict::Young { .. })
                && !self.reached.contains(&id)
                && !is_of_its_unit(id)
        };
        self.deletabilities[node] != Deletability::Stays
            && !input.graph.claims_on(node).any(|(id, _)| objects(id))
    }

    /// The claims that a ceiling comes to along with `member`: those of its unit.
    fn along_with(&self, member: ClaimId) -> impl Iterator<Item = ClaimId> + use<'a> {
        let Facts {
            input, judgement, ..
        } = self.facts;
        let unit = judgement.units.of(input.graph[member].node);
        let claims = unit
            .into_iter()
            .flat_map(|unit| unit.claims.iter().copied());
        claims.filter(|id| judgement.verdicts[*id].is_evictable())
    }

    /// The resources that would go at once if the ceiling took this member. None if it cannot go.
    pub fn would_take(&self, member: ClaimId) -> Vec<NodeId> {
        let node = self.facts.input.graph[member].node;
        let allowed = self.along_with(member).filter(|id| self.is_allowed(*id));
        let mates = LazyCell::new(|| {
            allowed
                .map(|id| self.facts.input.graph[id].node)
                .collect::<HashSet<_>>()
        });
        let is_wanted =
            |other: NodeId| other == node || self.wanted.contains(&other) || mates.contains(&other);
        if self.goes(node) || !self.is_allowed(member) {
            Vec::new()
        } else if self.facts.contents.has(node) {
            self.out_of_its_parent(node).unwrap_or_default()
        } else if self.is_free(node, is_wanted) {
            self.cycles
                .members(&node)
                .iter()
                .copied()
                .filter(|other| !self.goes(*other))
                .collect()
        } else {
            Vec::new()
        }
    }

    /// Notes that the ceiling wants this member gone, and lets it go if it can.
    pub fn try_evict(&mut self, member: ClaimId) -> Change {
        let node = self.facts.input.graph[member].node;
        if self.reached.insert(member) {
            self.reached.extend(self.along_with(member));
        }
        if self.is_allowed(member) {
            self.wanted.insert(node);
        }
        let group = self.would_take(member);
        let is_alone = self.facts.contents.has(node);
        let is_evicted = |other: &NodeId| {
            self.deletabilities[*other] == Deletability::Waits || (is_alone && *other == node)
        };
        self.taken.extend(group.iter().copied().filter(is_evicted));
        self.let_go(group, is_alone.then_some(node))
    }

    /// Whether nothing outside the cycle of `node` holds it, and each of its members goes by itself
    /// or `is_wanted`.
    fn is_free(&self, node: NodeId, is_wanted: impl Fn(NodeId) -> bool) -> bool {
        let is_willing = |other: &NodeId| {
            self.goes(*other)
                || self.deletabilities[*other] == Deletability::Goes
                || is_wanted(*other)
        };
        let is_held = self
            .holders_left
            .get(&self.cycles.leader(node))
            .is_some_and(|count| *count > 0);
        !is_held && self.cycles.members(&node).iter().all(is_willing)
    }

    /// A ceiling may take what would go with its parent, and leave that parent. Returns `node` with
    /// what would go with it in turn, unless something else holds any of them.
    fn out_of_its_parent(&self, node: NodeId) -> Option<Vec<NodeId>> {
        let mut group = vec![node];
        let mut next = 0;
        while let Some(&member) = group.get(next) {
            next += 1;
            for Dependency { from, link, .. } in self
                .facts
                .obstacles
                .holders(member)
                .filter(|dependency| !self.goes(dependency.from))
            {
                if link != Link::Inside
                    || !self.facts.contents.has(from)
                    || self.deletabilities[from] != Deletability::Goes
                {
                    return None;
                }
                group.push(from);
            }
        }
        Some(group)
    }

    /// Marks `group` as going, and then all that was due and held only by it. `alone` is a resource
    /// that is removed out of its parent.
    fn let_go(&mut self, group: Vec<NodeId>, alone: Option<NodeId>) -> Change {
        let Facts {
            input,
            contents,
            obstacles,
            ..
        } = self.facts;
        let cycles = self.cycles;
        for node in &group {
            self.removed_as[*node] =
                Some(alone.unwrap_or_else(|| contents.removed_as(input.graph, *node)));
        }
        let mut change = Change {
            gone: group,
            unblocked: Vec::new(),
        };
        let mut next = 0;
        while let Some(&holder) = change.gone.get(next) {
            next += 1;
            for Dependency { to: held, .. } in obstacles.held_by(holder) {
                if contents.has(held) {
                    change.unblocked.push(held);
                }
                let leader = cycles.leader(held);
                if leader == cycles.leader(holder) {
                    continue;
                }
                let holders_left = self.holders_left.entry(leader).or_default();
                *holders_left -= 1;
                if *holders_left > 0 {
                    continue;
                }
                if self.is_free(held, |_| false) {
                    for &node in cycles.members(&held) {
                        if !self.goes(node) {
                            self.removed_as[node] = Some(contents.removed_as(input.graph, node));
                            change.gone.push(node);
                        }
                    }
                } else {
                    change.unblocked.extend(cycles.members(&held));
                }
            }
        }
        change
    }

    /// The members of the first queue whose deletion would free nothing, even if every queue took
    /// all that it may. One tag of an image whose other tag stays is such a member, and taking it
    /// would only lose a name.
    pub fn futile(&self, queues: &[Queue]) -> HashSet<NodeId> {
        let Facts {
            input: Input { graph, .. },
            obstacles,
            sizes,
            ..
        } = self.facts;
        let sizes = sizes.for_ceiling(queues[0].key);
        let stands_alone = |node: &NodeId| {
            self.deletabilities[*node] != Deletability::Stays
                && obstacles.holders(*node).next().is_none()
        };
        let members = queues[0].members.iter().map(|member| graph[*member].node);
        let mut futile: HashSet<NodeId> = members
            .filter(|node| sizes[*node].is_only_shared())
            .filter(stands_alone)
            .collect();
        if futile.is_empty() || queues[0].key == CeilingKey::MaxCount {
            return HashSet::default();
        }
        let in_line: HashSet<NodeId> = queues
            .iter()
            .flat_map(|queue| &queue.members)
            .map(|member| graph[*member].node)
            .collect();
        let could_go = |node: NodeId| match self.deletabilities[node] {
            // `--free` cannot count on a later run.
            _ if queues[0].key == CeilingKey::Free && self.facts.judgement.is_unselected(node) => {
                false
            }
            Deletability::Goes => true,
            Deletability::Waits => self.goes(node) || in_line.contains(&node),
            Deletability::Stays => false,
        };
        let trace = Trace::from_roots(graph, obstacles, |node| !could_go(node));
        let freed = FreedBytes::of(
            graph,
            sizes,
            graph.nodes().filter(|node| !trace.stays(*node)),
        );
        futile.retain(|node| !sizes[*node].shares().iter().any(|share| freed.frees(share)));
        futile
    }
}
