//! What the executor needs to know about a deletion.

use std::sync::Arc;
use std::time::Duration;

use super::ask::Layout;
use super::{Anchor, FileId, Invocation, Record, RuleId, Text};

/// What a deletion needs besides its identity. A plain file needs nothing.
#[derive(Clone, Debug, Default)]
pub struct Removal {
    /// `destroy` takes it, whether or not it changed since the plan.
    pub forced: bool,
    /// It has no removal of its own, and shares the outcome of the folder that it is in.
    pub carried: bool,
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
