//! The graph that the planner's stages work on.

mod claim;
mod node;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use jiff::tz::TimeZone;
use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;
use smallvec::SmallVec;

pub use claim::*;
pub use node::*;

use super::Selection;
use super::asker::Asker;
use crate::model::*;
use crate::policy::{Captures, PathMatcher, PathSet, Policy, Rule};

pub struct World<'a> {
    pub policy: &'a Policy,
    pub selection: &'a Selection,
    pub asker: Asker<'a>,
    pub now: Time,
    pub zone: &'a TimeZone,
    pub nodes: Vec<Node<'a>>,
    /// Node `n` of the graph is `nodes[n]`.
    graph: DiGraph<(), Link>,
    /// The nodes that are matched or owned paths, sorted by path.
    pub paths: Range<usize>,
    pub sites: Vec<Site<'a>>,
    pub stores: Vec<StoreSite>,
    /// The Docker nodes of each kind, by name and by id.
    pub by_name: HashMap<(Kind, Text), SmallVec<[usize; 2]>>,
    /// The containers that bind-mount each path.
    pub binds: BTreeMap<Text, Vec<usize>>,
    /// Why the engine's objects of a kind are not among the nodes.
    pub unlisted: HashMap<Kind, Unknown>,
    /// The rules with a pattern, store or engine that could not be read.
    pub unread: HashSet<RuleId>,
    /// How many image nodes have each layer.
    pub layers: HashMap<&'a str, u32>,
    pub warnings: BTreeSet<String>,
    /// Why the selection itself is refused.
    pub refusal: Option<String>,
}

/// A fixed folder that a rule matches or owns paths in.
pub struct Site<'a> {
    /// With links resolved.
    pub folder: Text,
    pub matcher: Option<&'a PathMatcher>,
    pub protect: PathSet,
    pub exclude: PathSet,
}

/// One store, as one rule reads it.
pub struct StoreSite {
    pub address: Arc<StoreAddress>,
    /// The captures of `files`, with `file` and `dir`.
    pub values: Captures,
}

impl<'a> World<'a> {
    pub fn new(
        policy: &'a Policy,
        inventory: &'a Inventory,
        selection: &'a Selection,
        now: Time,
        zone: &'a TimeZone,
    ) -> Self {
        Self {
            policy,
            selection,
            asker: Asker::new(inventory),
            now,
            zone,
            nodes: Vec::new(),
            graph: DiGraph::new(),
            paths: 0..0,
            sites: Vec::new(),
            stores: Vec::new(),
            by_name: HashMap::default(),
            binds: Default::default(),
            unlisted: HashMap::default(),
            unread: HashSet::default(),
            layers: HashMap::default(),
            warnings: BTreeSet::new(),
            refusal: None,
        }
    }

    pub fn rule(&self, claim: &Claim) -> &'a Rule {
        self.policy.rule(claim.rule)
    }

    pub fn site(&self, claim: &Claim) -> &Site<'a> {
        &self.sites[claim.site as usize]
    }

    pub fn add(&mut self, name: Text, thing: Thing<'a>) -> usize {
        self.nodes.push(Node::new(name, thing));
        self.graph.add_node(()).index()
    }

    pub fn link(&mut self, from: usize, to: usize, link: Link) {
        if from != to {
            self.graph.add_edge(NodeIndex::new(from), NodeIndex::new(to), link);
        }
    }

    pub fn links(&self) -> impl Iterator<Item = (usize, usize, Link)> {
        self.graph.edge_references().map(|edge| (edge.source().index(), edge.target().index(), *edge.weight()))
    }

    /// What `node` holds.
    pub fn held_by(&self, node: usize) -> impl Iterator<Item = (usize, Link)> {
        let edges = self.graph.edges_directed(NodeIndex::new(node), Direction::Outgoing);
        edges.map(|edge| (edge.target().index(), *edge.weight())).filter(|(_, link)| link.holds())
    }

    /// What holds `node`.
    pub fn holders(&self, node: usize) -> impl Iterator<Item = (usize, Link)> {
        let edges = self.graph.edges_directed(NodeIndex::new(node), Direction::Incoming);
        edges.map(|edge| (edge.source().index(), *edge.weight())).filter(|(_, link)| link.holds())
    }

    pub fn owned_by(&self, record: usize) -> impl Iterator<Item = usize> {
        self.held_by(record).filter(|(_, link)| *link == Link::Owns).map(|(node, _)| node)
    }

    /// A node, and what it owns.
    pub fn bundle(&self, node: usize) -> impl Iterator<Item = usize> {
        [node].into_iter().chain(self.owned_by(node))
    }

    /// Whether mounting or working in `folder` keeps a matched folder below it: only inside a rule's fixed folder.
    pub fn shelters(&self, folder: &[u8], node: &Node) -> bool {
        node.kind() == Kind::Folder
            && node.claims.iter().any(|claim| {
                matches!(claim.role, Role::Match | Role::Owned) && below(folder, &self.site(claim).folder).is_some()
            })
    }

    /// The Docker nodes with this name or id. `inspect` gives a container's name with a leading slash, and an
    /// image's may leave out `:latest`.
    pub fn named(&self, kind: Kind, name: Text) -> Reading<&[usize]> {
        if let Some(unknown) = self.unlisted.get(&kind) {
            return Err(unknown.clone());
        }
        let other = match kind {
            Kind::Container => name.strip_prefix(b"/").map(Text::from),
            Kind::Image => Some(listed_name(&name.to_string()).into()),
            _ => None,
        };
        Ok([name].into_iter().chain(other).find_map(|name| self.by_name.get(&(kind, name))).map_or(&[], |nodes| nodes))
    }

    pub fn path_at(&self, path: &[u8]) -> Option<usize> {
        let found = self.nodes[self.paths.clone()].binary_search_by(|node| path_order(&node.name, path));
        found.ok().map(|index| self.paths.start + index)
    }

    /// The nearest path node at or above `path`.
    pub fn enclosing(&self, path: &[u8]) -> Option<usize> {
        std::iter::once(path).chain(folders_above(path)).find_map(|path| self.path_at(path))
    }

    /// The path nodes above `node`, nearest first.
    pub fn above(&self, node: usize) -> impl Iterator<Item = usize> {
        let parent = |node: &usize| self.nodes[*node].parent.map(|parent| parent as usize);
        std::iter::successors(parent(&node), parent)
    }

    /// The path nodes strictly below `folder`.
    pub fn below(&self, folder: &[u8]) -> Range<usize> {
        let sorted = &self.nodes[self.paths.clone()];
        let start = sorted.partition_point(|node| path_order(&node.name, folder).is_le());
        let length = sorted[start..].partition_point(|node| below(&node.name, folder).is_some());
        self.paths.start + start..self.paths.start + start + length
    }
}
