//! One resource, with what the planner's stages have found out about it.

use smallvec::SmallVec;

use super::{Claim, Role};
use crate::model::*;

pub struct Node<'a> {
    pub name: Text,
    pub thing: Thing<'a>,
    pub claims: SmallVec<[Claim; 1]>,
    pub want: Want,
    /// The selection allows it to be deleted.
    pub selected: bool,
    /// `destroy` takes it.
    pub forced: bool,
    /// Its rules leave it to the folder that it is in.
    pub rides: bool,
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
    /// Something that it owns could not be looked at.
    pub owns_unseen: bool,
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

impl Hold {
    pub fn new(reason: Keeping, detail: impl Into<String>) -> Self {
        Self { reason, detail: detail.into(), by: Vec::new() }
    }

    pub fn by(mut self, holder: impl Into<Text>) -> Self {
        self.by.push(holder.into());
        self
    }
}

impl<'a> Node<'a> {
    pub(super) fn new(name: Text, thing: Thing<'a>) -> Self {
        Self {
            name,
            thing,
            claims: SmallVec::new(),
            want: Want::Stay(Keeping::Unselected),
            selected: false,
            forced: false,
            rides: false,
            passive: false,
            hold: None,
            doubt: None,
            parent: None,
            tree: None,
            bytes: None,
        }
    }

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

    /// A ceiling of its own takes it, whatever becomes of its folder.
    pub fn evict(&mut self) {
        (self.want, self.rides) = (Want::Go(Cause::OverBudget), false);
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
