//! The graph that the planner's stages work on.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use jiff::tz::TimeZone;
use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;
use smallvec::SmallVec;

use super::Selection;
use super::asker::Asker;
use crate::model::*;
use crate::policy::{Captures, Floor, PathMatcher, PathSet, Policy, Rule};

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
    pub binds: std::collections::BTreeMap<Text, Vec<usize>>,
    /// Why the engine's objects of a kind are not among the nodes.
    pub unlisted: HashMap<Kind, Unknown>,
    /// How many image nodes have each layer.
    pub layers: HashMap<&'a str, u32>,
    pub warnings: BTreeSet<String>,
}

pub struct Node<'a> {
    pub name: Text,
    pub thing: Thing<'a>,
    pub claims: SmallVec<[Claim; 1]>,
    pub want: Want,
    /// The selection allows it to be deleted.
    pub selected: bool,
    /// `destroy` takes it.
    pub forced: bool,
    /// This planning is a second look at others: the node's part in the first plan stands.
    pub passive: bool,
    /// What keeps it whatever the rest of the graph does.
    pub hold: Option<Box<Hold>>,
    pub doubt: Option<Box<Unknown>>,
    /// The nearest path node above it.
    pub parent: Option<u32>,
    pub tree: Option<&'a Tree>,
    /// The bytes that are its alone; `None` where not measured.
    pub bytes: Option<u64>,
}

pub enum Thing<'a> {
    Path(&'a Entry),
    Container(&'a Container),
    Network(&'a Network),
    Volume(&'a Volume),
    /// One tag of an image, or an image that has none.
    Image(&'a Image, Option<&'a str>),
    Cache(&'a CacheRecord),
    Record(&'a Record, Box<RecordKey>),
    Process(&'a Process),
    Source,
}

pub struct RecordKey {
    pub identity: Text,
    pub anchor: Anchor,
    /// It names things that it owns, and all are missing.
    pub all_missing: bool,
}

/// One rule's interest in one node.
#[derive(Clone, Copy)]
pub struct Claim {
    pub rule: RuleId,
    /// Into [`World::sites`] for a path, and [`World::stores`] for a record.
    pub site: u32,
    pub role: Role,
    pub selected: bool,
    pub since: Option<Time>,
    pub verdict: Verdict,
    /// A ceiling wanted it gone.
    pub reached: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Match,
    Owned,
    Leftover,
    /// In the trash since the claim's time.
    Trashed,
    Emptied,
}

/// What one rule makes of a node, holds aside.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// Not measured, because nothing could come of it.
    Unjudged,
    /// Its age could not be read. It counts as old, and the node's doubt keeps it.
    Undated,
    Due(Cause),
    /// Retention keeps it, unless a ceiling of the same rule takes it.
    Young {
        evictable: bool,
    },
    /// The rule has only ceilings, and being under one keeps nothing.
    Under {
        evictable: bool,
    },
    Floor(Floor),
    Off,
    Live,
}

/// What all its rules together make of a node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Want {
    Go(Cause),
    /// It stays unless a ceiling takes it.
    Spare,
    Stay(Keeping),
}

#[derive(Clone)]
pub struct Hold {
    pub reason: Keeping,
    pub detail: String,
    pub by: Vec<Text>,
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

impl Hold {
    pub fn new(reason: Keeping, detail: impl Into<String>) -> Self {
        Self { reason, detail: detail.into(), by: Vec::new() }
    }

    pub fn by(mut self, holder: impl Into<Text>) -> Self {
        self.by.push(holder.into());
        self
    }
}

impl Claim {
    pub fn new(rule: RuleId, site: usize, role: Role) -> Self {
        Self { rule, site: site as u32, role, selected: false, since: None, verdict: Verdict::Unjudged, reached: false }
    }
}

impl<'a> Node<'a> {
    pub fn kind(&self) -> Kind {
        match self.thing {
            Thing::Path(entry) if entry.is_folder() => Kind::Folder,
            Thing::Path(_) => Kind::File,
            Thing::Container(_) => Kind::Container,
            Thing::Network(_) => Kind::Network,
            Thing::Volume(_) => Kind::Volume,
            Thing::Image(..) => Kind::Image,
            Thing::Cache(_) => Kind::BuildCache,
            Thing::Record(..) => Kind::Record,
            Thing::Process(_) => Kind::Process,
            Thing::Source => Kind::Source,
        }
    }

    pub fn identity(&self) -> Identity {
        match &self.thing {
            Thing::Path(entry) => path_identity(entry),
            Thing::Container(Container { id, .. })
            | Thing::Network(Network { id, .. })
            | Thing::Cache(CacheRecord { id, .. }) => Identity::Docker(id.as_str().into()),
            Thing::Volume(volume) => Identity::Docker(volume.name.clone()),
            Thing::Image(image, tag) => Identity::Image { id: image.id.as_str().into(), tag: tag.map(Text::from) },
            Thing::Record(_, key) => Identity::Record(key.identity.clone()),
            Thing::Process(process) => Identity::Process { pid: process.pid, ticks: process.ticks },
            Thing::Source => Identity::Source(self.name.clone()),
        }
    }

    pub fn version(&self) -> Version {
        match &self.thing {
            Thing::Path(entry) if !entry.is_folder() => Version::Time(entry.stat.times.modified),
            Thing::Container(container) if !container.running => {
                Version::Time(container.started.unwrap_or(container.created))
            }
            Thing::Volume(Volume { created: Some(created), .. })
            | Thing::Network(Network { created: Some(created), .. }) => Version::Time(*created),
            Thing::Record(record, _) => Version::Digest(record.version.clone()),
            _ => Version::None,
        }
    }

    pub fn entry(&self) -> Option<&'a Entry> {
        if let Thing::Path(entry) = self.thing { Some(entry) } else { None }
    }

    pub fn labels(&self) -> Option<&'a Labels> {
        match self.thing {
            Thing::Container(Container { labels, .. })
            | Thing::Network(Network { labels, .. })
            | Thing::Volume(Volume { labels, .. })
            | Thing::Image(Image { labels, .. }, _) => Some(labels),
            _ => None,
        }
    }

    /// How it is alive, if it is.
    pub fn life(&self) -> Option<&'a str> {
        match self.thing {
            Thing::Container(container) if container.running => Some(&container.state),
            Thing::Process(_) => Some("running"),
            Thing::Record(record, _) if record.ledger.as_ref().is_some_and(|facts| facts.live) => {
                Some("in the last sync")
            }
            _ => None,
        }
    }

    /// When its age counts from: the latest that any rule says.
    pub fn since(&self) -> Option<Time> {
        self.claims.iter().filter_map(|claim| claim.since).max()
    }

    pub fn has_role(&self, role: Role) -> bool {
        self.claims.iter().any(|claim| claim.role == role)
    }

    pub fn matches(&self) -> impl Iterator<Item = &Claim> {
        self.claims.iter().filter(|claim| claim.role == Role::Match)
    }

    /// Whether it stays, whatever the ceilings and the rest of the graph do.
    pub fn is_fixed(&self) -> bool {
        self.hold.is_some() || matches!(self.want, Want::Stay(_))
    }

    /// Whether it goes unless something in the graph holds it, or it is in doubt or unselected.
    pub fn is_loose(&self) -> bool {
        self.hold.is_none() && matches!(self.want, Want::Go(_))
    }

    /// The first hold is the one that is reported.
    pub fn keep(&mut self, hold: Hold) {
        self.hold.get_or_insert_with(|| Box::new(hold));
    }

    pub fn distrust(&mut self, unknown: Unknown) {
        self.doubt.get_or_insert_with(|| Box::new(unknown));
    }

    /// `container job-1`; a path speaks for itself.
    pub fn describe(&self) -> String {
        if self.entry().is_some() { self.name.to_string() } else { format!("{} {}", self.kind().word(), self.name) }
    }
}

pub fn path_identity(entry: &Entry) -> Identity {
    Identity::Path { path: entry.path.clone(), file: entry.stat.id, born: entry.stat.born }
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
            layers: HashMap::default(),
            warnings: BTreeSet::new(),
        }
    }

    pub fn rule(&self, claim: &Claim) -> &'a Rule {
        self.policy.rule(claim.rule)
    }

    pub fn site(&self, claim: &Claim) -> &Site<'a> {
        &self.sites[claim.site as usize]
    }

    pub fn add(&mut self, name: Text, thing: Thing<'a>) -> usize {
        self.nodes.push(Node {
            name,
            thing,
            claims: SmallVec::new(),
            want: Want::Stay(Keeping::Unselected),
            selected: false,
            forced: false,
            passive: false,
            hold: None,
            doubt: None,
            parent: None,
            tree: None,
            bytes: None,
        });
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

    /// The Docker nodes with this name or id.
    pub fn named(&self, kind: Kind, name: impl Into<Text>) -> Reading<&[usize]> {
        match self.unlisted.get(&kind) {
            Some(unknown) => Err(unknown.clone()),
            None => Ok(self.by_name.get(&(kind, name.into())).map_or(&[], |nodes| nodes)),
        }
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
