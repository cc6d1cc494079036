//! What the kinds hand to the planner: resources, the rules' claims on them, and how they are
//! related.

use std::ops::Index;
use std::sync::Arc;

use super::findings::Findings;
use crate::model::sources::Gaps;
use crate::model::{
    ClaimId, HashMap, HashSet, Kind, Link, NodeId, RuleId, SOURCE, Table, Text, Time,
};

#[derive(Default)]
pub struct Graph {
    items: Table<NodeId, Item>,
    /// Sorted by node, so that each node's claims stand together.
    claims: Table<ClaimId, Claim>,
    /// For each node, the index just past its last claim.
    claims_end: Table<NodeId, u32>,
    /// The claims that [`Self::members`] gives, sorted by rule. Worked out at its first call.
    by_rule: std::cell::OnceCell<Vec<ClaimId>>,
    parents: HashSet<NodeId>,
    parts: HashMap<NodeId, Vec<NodeId>>,
    surpluses: Vec<NodeId>,
    pub(super) twins: Vec<Vec<NodeId>>,
    /// Each holder, and resources of which it needs any one.
    pub(super) alternatives: Vec<(NodeId, Vec<NodeId>, Link)>,
    /// The links, holds and doubts that are known without a closer look.
    pub findings: Findings,
    pub(super) gaps: Arc<Gaps>,
}

/// One resource. What is costly to find out, or seldom needed, is asked for through
/// [`super::Kinds`].
pub struct Item {
    pub kind: Kind,
    pub name: Text,
    /// The nearest resource whose deletion would delete this one. It has a lower id.
    pub parent: Option<NodeId>,
    pub life: Option<Box<Life>>,
}

/// How a resource is alive.
pub struct Life {
    /// `running`, `paused`.
    pub evidence: String,
    /// Deleting the resource stops it. Otherwise what is alive runs on, and loses the resource.
    pub is_stopped_first: bool,
    /// When its owner last said so, if lapse has only that word for it.
    pub reported: Option<Time>,
}

/// One rule's interest in one resource.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub node: NodeId,
    pub rule: RuleId,
    pub role: Role,
    /// Which of the rule's patterns or stores found it, by its kind's own numbering.
    pub origin: u32,
    /// Of two resources with the same age, the higher generation is older: 2 for `app.log.2`.
    pub generation: u16,
    /// The rule says that the resource owns things, and they are all missing.
    pub is_orphan: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The rule's scope matches it.
    Match,
    /// The rule's scope matches it, but something else owns it. It is only listed, and takes no place
    /// in a floor or a ceiling.
    Reserved,
    /// A resource that the rule matches owns it.
    Owned,
    /// It is there only for the sake of resources that the rule matches, which hold it. It goes once they all do.
    Follows,
    /// An interrupted deletion left it.
    Leftover,
    /// It lies in the rule's trash.
    Trashed,
    /// The plan deletes all that is in it.
    Emptied,
    /// It is the oldest part of a resource that the rule matches, beyond the rule's `trim_to`.
    Surplus,
}

impl Claim {
    /// One with the first origin and generation, on what is no orphan.
    pub fn new(node: NodeId, rule: RuleId, role: Role) -> Self {
        Self {
            node,
            rule,
            role,
            origin: 0,
            generation: 0,
            is_orphan: false,
        }
    }
}

impl Item {
    /// `container job-1`; a path speaks for itself.
    pub fn describe(&self) -> String {
        if self.kind.is_path() {
            self.name.to_string()
        } else {
            format!("{} {}", self.kind.word(), self.name)
        }
    }
}

impl Graph {
    /// The id that the next item will get, for its claims.
    pub fn next_node(&self) -> NodeId {
        NodeId::at(self.items.len())
    }

    /// Makes room for this many items, with one claim each.
    pub fn reserve(&mut self, more: usize) {
        self.items.reserve(more);
        self.claims.reserve(more);
        self.claims_end.reserve(more);
    }

    pub fn add(&mut self, item: Item, claims: impl IntoIterator<Item = Claim>) -> NodeId {
        if let Some(parent) = item.parent {
            self.findings.link(self.next_node(), parent, Link::Inside);
        }
        self.add_unlinked(item, claims)
    }

    /// Adds a part of `item.parent` that can go by itself. It never holds that parent, and is no
    /// deletion of its own if the parent goes.
    pub fn add_surplus(&mut self, item: Item, claims: impl IntoIterator<Item = Claim>) -> NodeId {
        self.surpluses.push(self.next_node());
        self.add_unlinked(item, claims)
    }

    pub fn surpluses(&self) -> &[NodeId] {
        &self.surpluses
    }

    fn add_unlinked(&mut self, item: Item, claims: impl IntoIterator<Item = Claim>) -> NodeId {
        let node = self.next_node();
        if let Some(parent) = item.parent {
            assert!(parent < node, "a parent is added before what is in it");
            self.parents.insert(parent);
        }
        self.by_rule.take();
        self.items.push(item);
        for claim in claims {
            self.claims.push(Claim { node, ..claim });
        }
        self.claims_end.push(self.claims.len() as u32);
        node
    }

    /// Adds claims on items that were added earlier. It sorts all the claims, so call it with many
    /// at once.
    pub fn add_claims(&mut self, more: Vec<Claim>) {
        if more.is_empty() {
            return;
        }
        self.by_rule.take();
        let mut claims = std::mem::take(&mut self.claims).into_rows();
        claims.extend(more);
        claims.sort_by_key(|claim| claim.node);
        self.claims_end = self
            .nodes()
            .map(|node| claims.partition_point(|claim| claim.node <= node) as u32)
            .collect();
        self.claims = claims.into();
    }

    /// Makes two resources go together or not at all. The part goes first.
    pub fn own(&mut self, owner: NodeId, part: NodeId) {
        let parts = self.parts.entry(owner).or_default();
        if !parts.contains(&part) {
            parts.push(part);
        }
        self.findings.link(owner, part, Link::Owns);
        self.findings.link(part, owner, Link::PartOf);
    }

    /// Says that these resources are all names of one thing, so that deleting any deletes them all. Those that a rule
    /// matches are then a unit, which is called as the first is.
    pub fn twin(&mut self, names: Vec<NodeId>) {
        self.twins.push(names);
    }

    /// Makes `holder` hold one of `choices`: one that stays anyway if there is such a one, or else
    /// the last.
    pub fn hold_any(&mut self, holder: NodeId, choices: Vec<NodeId>, link: Link) {
        self.alternatives.push((holder, choices, link));
    }

    /// Marks as unknown all that a source could hold, as far as it was not read.
    pub fn doubt(&mut self, gaps: Arc<Gaps>) {
        for node in self.nodes() {
            let Item { kind, name, .. } = &self[node];
            if let Some(cause) = gaps.covering(*kind, name, || self.is_owned(node)) {
                self.findings.mark_unknown(node, cause.clone());
            }
        }
        self.gaps = gaps;
    }

    /// Whether it belongs to something that has been read, or to lapse itself.
    pub(super) fn is_owned(&self, node: NodeId) -> bool {
        self.claims_on(node)
            .any(|(_, claim)| matches!(claim.role, Role::Owned | Role::Leftover | Role::Trashed))
    }

    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<> {
        self.items.ids()
    }

    pub fn claims(&self) -> impl Iterator<Item = (ClaimId, &Claim)> {
        self.claims.iter()
    }

    pub fn claims_on(&self, node: NodeId) -> impl Iterator<Item = (ClaimId, &Claim)> + Clone {
        let ends = self.claims_end.rows();
        let start = node
            .index()
            .checked_sub(1)
            .map_or(0, |previous| ends[previous]);
        (start..ends[node.index()])
            .map(|index| ClaimId::at(index as usize))
            .map(|id| (id, &self.claims[id]))
    }

    /// The claims of the rules whose scope matches `node`.
    pub fn matches(&self, node: NodeId) -> impl Iterator<Item = (ClaimId, &Claim)> + Clone {
        self.claims_on(node)
            .filter(|(_, claim)| claim.role == Role::Match)
    }

    /// The claims whose rules' conditions and hooks apply to `node`.
    pub fn governing(&self, node: NodeId) -> impl Iterator<Item = (ClaimId, &Claim)> + Clone {
        self.claims_on(node)
            .filter(|(_, claim)| matches!(claim.role, Role::Match | Role::Surplus))
    }

    /// The claims on the resources that a rule matches.
    pub fn members(&self, rule: RuleId) -> impl Iterator<Item = ClaimId> {
        let all = self.by_rule.get_or_init(|| {
            let members = self
                .claims()
                .filter(|(_, claim)| claim.role == Role::Match && !self.is_source(claim.node));
            let mut all: Vec<ClaimId> = members.map(|(id, _)| id).collect();
            all.sort_by_key(|id| self[*id].rule);
            all
        });
        let first = all.partition_point(|id| self[*id].rule < rule);
        all[first..]
            .iter()
            .copied()
            .take_while(move |id| self[*id].rule == rule)
    }

    pub fn is_claimed(&self, node: NodeId) -> bool {
        self.claims_on(node).next().is_some()
    }

    pub fn has_role(&self, node: NodeId, role: Role) -> bool {
        self.claims_on(node).any(|(_, claim)| claim.role == role)
    }

    pub fn is_source(&self, node: NodeId) -> bool {
        self[node].kind == SOURCE
    }

    /// Whether a reading that failed while the graph was built may have hidden a claim on `node`,
    /// or something that it owns.
    pub fn is_incomplete(&self, node: NodeId) -> bool {
        self.findings.doubts.contains_key(&node)
    }

    /// Why one of the patterns, stores and engines could not be read, if any could not.
    pub fn unread_source(&self) -> Option<&crate::model::Unknown> {
        self.nodes()
            .filter(|node| self.is_source(*node))
            .find_map(|node| self.findings.doubts.get(&node))
    }

    /// The rules with a pattern, store or engine that could not be read.
    pub fn unread_rules(&self) -> HashSet<RuleId> {
        let sources = self
            .findings
            .doubts
            .keys()
            .filter(|node| self.is_source(**node));
        sources
            .flat_map(|source| self.claims_on(*source))
            .map(|(_, claim)| claim.rule)
            .collect()
    }

    /// What `node` is inside of, nearest first.
    pub fn ancestors(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(self[node].parent, |ancestor| self[*ancestor].parent)
    }

    pub fn is_parent(&self, node: NodeId) -> bool {
        self.parents.contains(&node)
    }

    /// What `owner` owns.
    pub fn parts(&self, owner: NodeId) -> &[NodeId] {
        self.parts.get(&owner).map_or(&[], Vec::as_slice)
    }

    /// `node`, and what it owns.
    pub fn with_parts(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::once(node).chain(self.parts(node).iter().copied())
    }

    /// A table with this row for every node.
    pub fn for_each_node<T: Clone>(&self, row: T) -> Table<NodeId, T> {
        vec![row; self.items.len()].into()
    }
}

impl Index<NodeId> for Graph {
    type Output = Item;

    fn index(&self, node: NodeId) -> &Item {
        &self.items[node]
    }
}

impl Index<ClaimId> for Graph {
    type Output = Claim;

    fn index(&self, claim: ClaimId) -> &Claim {
        &self.claims[claim]
    }
}
