//! A plan: the decision for each resource with its evidence, and the graph that orders the deletions.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::ask::Layout;
use super::{Anchor, Doubt, FileId, Identity, Invocation, Kind, Outcome, Record, Text, Time, Version};

/// An index into [`Plan::rules`], and into the policy's rules.
pub type RuleId = u32;

#[derive(Debug, Default)]
pub struct Plan {
    pub at: Time,
    pub rules: Vec<RuleSummary>,
    /// In a stable order. Includes what no rule matches but may hold something.
    pub resources: Vec<Resource>,
    pub edges: Vec<Edge>,
    pub ceilings: Vec<Ceiling>,
    pub warnings: Vec<String>,
    /// Why a guard refuses the whole plan.
    pub refusal: Option<String>,
}

#[derive(Debug)]
pub struct RuleSummary {
    pub address: String,
    /// Its retention, floors and ceilings, in words.
    pub terms: String,
    /// These three are `None` where not measured.
    pub matched: Option<usize>,
    pub due: Option<usize>,
    pub bytes: Option<u64>,
}

#[derive(Debug)]
pub struct Resource {
    pub kind: Kind,
    pub name: Text,
    pub identity: Identity,
    pub version: Version,
    /// Empty for what is outside the policy.
    pub rules: SmallVec<[RuleId; 4]>,
    pub decision: Decision,
    /// When its age counts from.
    pub since: Option<Time>,
    /// For a deletion, what it frees once the steps before it are done.
    pub bytes: Option<u64>,
}

#[derive(Debug)]
pub enum Decision {
    Delete { cause: Cause, step: u32, removal: Option<Box<Removal>> },
    Keep { reason: Keeping, evidence: Option<Box<Evidence>>, due: Option<Time> },
    Unknown { doubt: Doubt, evidence: Box<Evidence> },
}

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub detail: String,
    /// The names of its holders, which need not be resources: a process is one.
    pub held_by: Vec<Text>,
    /// The resource that comes next on the way to the root cause.
    pub through: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    Expired,
    OverBudget,
    Gone,
    Owned,
    Requested,
    Emptied,
    Leftover,
    Purged,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keeping {
    Young,
    Off,
    Floor,
    Unselected,
    Live,
    InUse,
    Protected,
    Overruled,
}

/// What a deletion needs besides its identity. A plain file needs nothing.
#[derive(Clone, Debug, Default)]
pub struct Removal {
    /// `destroy` takes it, whether or not it changed since the plan.
    pub forced: bool,
    /// What is alive and will be stopped or lost.
    pub live: Option<String>,
    /// It runs, and has this long to exit.
    pub drain: Option<Duration>,
    /// A container that this plan stops has it mounted: it may still be written, but cannot be replaced.
    pub pinned: bool,
    pub quarantine: Option<Quarantine>,
    pub before: Vec<Invocation>,
    pub after: Vec<Invocation>,
    pub entry: Option<EntryRemoval>,
    /// How many files a second look has to read.
    pub entries: u64,
    /// Files whose other names get a new ctime from this deletion.
    pub links: Vec<FileId>,
}

/// The fixed folder into whose trash a path is moved, and the rule that will purge it.
#[derive(Clone, Debug)]
pub struct Quarantine {
    pub folder: Text,
    pub rule: RuleId,
}

#[derive(Clone, Debug)]
pub struct EntryRemoval {
    pub store: Arc<StoreAddress>,
    pub record: Record,
    pub anchor: Anchor,
    /// The `delete` command, for a store behind commands.
    pub command: Option<Invocation>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum StoreAddress {
    Ledger { rule: String },
    Json { file: Text, lock: Option<Text>, layout: Arc<Layout>, prune: usize },
    Commands(Invocation),
}

/// A relation between two resources, by their indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub link: Link,
    /// Both are deleted, and `from` has to be first.
    pub orders: bool,
}

/// Every link holds, goes before, or both. A pair of `Owns` and `OwnedBy` goes together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Link {
    /// A container and its image, network or volume, or another container.
    Uses,
    Mounts,
    /// A process that the plan may stop, or its container, and a path that it uses.
    Opens,
    /// An image or cache record and its parent.
    BuiltOn,
    /// A path and the folder above it.
    Inside,
    /// A record and its store file.
    StoredIn,
    /// What a `keep_if` names, and the resource that it keeps.
    Keeps,
    Owns,
    OwnedBy,
    /// Holds nothing.
    Precedes,
}

impl Link {
    pub fn holds(self) -> bool {
        self != Self::Precedes
    }

    pub fn goes_before(self) -> bool {
        self != Self::Owns
    }
}

/// One ceiling of one rule, before and after the plan.
#[derive(Clone, Debug, Serialize)]
pub struct Ceiling {
    #[serde(skip)]
    pub rule: RuleId,
    pub key: CeilingKey,
    /// The group of a `max_count`, or the folder of a `min_free`.
    pub scope: Option<String>,
    pub before: u64,
    pub after: u64,
    pub target: u64,
    pub met: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CeilingKey {
    MaxCount,
    MaxSize,
    MinFree,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Summary {
    pub delete: usize,
    pub keep: usize,
    pub unknown: usize,
    /// What the deletions free, as far as it was measured. A move to the trash frees nothing.
    pub bytes: u64,
}

impl Cause {
    pub fn word(self) -> &'static str {
        match self {
            Self::Expired => "expired",
            Self::OverBudget => "over-budget",
            Self::Gone => "gone",
            Self::Owned => "owned",
            Self::Requested => "requested",
            Self::Emptied => "emptied",
            Self::Leftover => "leftover",
            Self::Purged => "purged",
        }
    }
}

impl Keeping {
    pub fn word(self) -> &'static str {
        match self {
            Self::Young => "young",
            Self::Off => "off",
            Self::Floor => "floor",
            Self::Unselected => "unselected",
            Self::Live => "live",
            Self::InUse => "in-use",
            Self::Protected => "protected",
            Self::Overruled => "overruled",
        }
    }

    /// Whether something holds it, as opposed to no rule wanting it gone.
    pub fn is_hold(self) -> bool {
        matches!(self, Self::Live | Self::InUse | Self::Protected | Self::Overruled)
    }
}

impl CeilingKey {
    pub fn word(self) -> &'static str {
        match self {
            Self::MaxCount => "max_count",
            Self::MaxSize => "max_size",
            Self::MinFree => "min_free",
        }
    }
}

impl Decision {
    pub fn action(&self) -> &'static str {
        match self {
            Self::Delete { .. } => "delete",
            Self::Keep { .. } => "keep",
            Self::Unknown { .. } => "unknown",
        }
    }

    pub fn reason(&self) -> &'static str {
        match self {
            Self::Delete { cause, .. } => cause.word(),
            Self::Keep { reason, .. } => reason.word(),
            Self::Unknown { doubt, .. } => doubt.word(),
        }
    }

    /// What becomes of a deletion that an earlier plan had, if this is the decision now.
    pub fn instead(&self) -> Option<Outcome> {
        match self {
            Self::Delete { .. } => None,
            Self::Keep { evidence: Some(evidence), .. } => Some(Outcome::Skipped(evidence.detail.clone())),
            Self::Keep { reason, .. } => Some(Outcome::Skipped(format!("it is {} now", reason.word()))),
            Self::Unknown { evidence, .. } => Some(Outcome::Abandoned(evidence.detail.clone())),
        }
    }

    pub fn evidence(&self) -> Option<&Evidence> {
        match self {
            Self::Delete { .. } => None,
            Self::Keep { evidence, .. } => evidence.as_deref(),
            Self::Unknown { evidence, .. } => Some(evidence),
        }
    }
}

impl Resource {
    /// Something that another plan would have deleted, and that this one does not have.
    pub fn left_out(kind: Kind, name: Text, identity: Identity, detail: &str) -> Self {
        let evidence = Some(Box::new(Evidence { detail: detail.into(), ..Evidence::default() }));
        let decision = Decision::Keep { reason: Keeping::Unselected, evidence, due: None };
        Self {
            kind,
            name,
            identity,
            version: Version::None,
            rules: SmallVec::new(),
            decision,
            since: None,
            bytes: None,
        }
    }

    pub fn is_listed(&self) -> bool {
        !self.rules.is_empty()
    }

    pub fn goes(&self) -> bool {
        matches!(self.decision, Decision::Delete { .. })
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self.decision, Decision::Unknown { .. })
    }

    pub fn cause(&self) -> Option<Cause> {
        match self.decision {
            Decision::Delete { cause, .. } => Some(cause),
            _ => None,
        }
    }

    pub fn step(&self) -> Option<u32> {
        match self.decision {
            Decision::Delete { step, .. } => Some(step),
            _ => None,
        }
    }

    pub fn removal(&self) -> Option<&Removal> {
        match &self.decision {
            Decision::Delete { removal, .. } => removal.as_deref(),
            _ => None,
        }
    }

    pub fn is_forced(&self) -> bool {
        self.removal().is_some_and(|removal| removal.forced)
    }

    pub fn is_quarantined(&self) -> bool {
        self.removal().is_some_and(|removal| removal.quarantine.is_some())
    }

    /// What its deletion gives back to the disk.
    pub fn frees(&self) -> u64 {
        self.bytes.filter(|_| self.goes() && !self.is_quarantined()).unwrap_or(0)
    }
}

impl Plan {
    /// The resources that the policy matches, with their indices.
    pub fn listed(&self) -> impl Iterator<Item = (usize, &Resource)> {
        self.resources.iter().enumerate().filter(|(_, resource)| resource.is_listed())
    }

    pub fn deletions(&self) -> impl Iterator<Item = (usize, &Resource)> {
        self.resources.iter().enumerate().filter(|(_, resource)| resource.goes())
    }

    /// One edge for each deletion that has to wait for another.
    pub fn order(&self) -> impl Iterator<Item = &Edge> {
        self.edges
            .chunk_by(|a, b| (a.from, a.to) == (b.from, b.to))
            .filter_map(|pair| pair.iter().find(|edge| edge.orders))
    }

    pub fn address(&self, rule: RuleId) -> &str {
        &self.rules[rule as usize].address
    }

    pub fn summary(&self) -> Summary {
        self.listed().fold(Summary::default(), |mut summary, (_, resource)| {
            match resource.decision {
                Decision::Delete { .. } => summary.delete += 1,
                Decision::Keep { .. } => summary.keep += 1,
                Decision::Unknown { .. } => summary.unknown += 1,
            }
            summary.bytes = summary.bytes.saturating_add(resource.frees());
            summary
        })
    }
}
