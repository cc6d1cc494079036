//! The questions behind conditions, and their answers. Snapshots store these types, field by field.
#![deny(clippy::wildcard_enum_match_arm)]

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::model::{
    Identity, Invocation, Place, Process, Reading, Text, Time, Tries, Version, conceal, digest,
    list_item,
};
use crate::providers::inventory::{Inventory, questions};
use crate::providers::{Effects, Speed};

questions! {
    Probes;
    /// `None` if no such process lives.
    Pid { pid: u32 } -> Option<Process>;
    /// The pid in each file.
    PidFiles { place: Place } -> Vec<PidFile>;
    Locked { place: Place } -> bool;
    Git { repository: Text } -> GitWork;
    Command { run: Invocation, tries: Tries } -> bool;
    List { source: ListSource, lowercase: bool, select: Vec<Text>, each: Option<Text> } -> BTreeSet<Text>;
    /// Whether the repository with the working tree `root` tracks `path`, or a file in it.
    Tracked { root: Text, path: Text } -> bool;
    /// Those of `paths` for which that is so.
    TrackedAmong { root: Text, paths: Vec<Text> } -> BTreeSet<Text>;
    /// The linked worktrees of a folder. It has none unless it is a main clone or a bare repository.
    Worktrees { repository: Text } -> Vec<Worktree>;
    /// `None` unless this `.git` file and an entry of a repository point at each other.
    WorktreeEntry { link: Text } -> Option<self::WorktreeEntry>;
    /// For `due_for`: since when applies have agreed on each resource, by its [`due_key`].
    DueSince {} -> BTreeMap<Text, Time>;
    /// By the same keys, how each that runs had come to be running at the last apply.
    DueStarts {} -> BTreeMap<Text, crate::model::Starts>;
    /// Those that have not ended.
    Leases {} -> Vec<std::sync::Arc<crate::model::Lease>>;
    /// See `plan::Kinds::tallies`.
    Tallies {} -> Option<BTreeMap<Text, crate::model::Tally>>;
    /// How far the clock has jumped ahead since an earlier apply, unless that has stood for a day.
    ClockJump {} -> std::time::Duration;
}

impl Question {
    pub fn effects(&self) -> Effects {
        let (runs_a_command, speed) = match self {
            Self::Command(_)
            | Self::List(ask::List {
                source: ListSource::Command(_),
                ..
            }) => (true, Speed::Probes),
            Self::Git(_)
            | Self::Tracked(_)
            | Self::TrackedAmong(_)
            | Self::Worktrees(_)
            | Self::WorktreeEntry(_) => (false, Speed::Probes),
            Self::Pid(_)
            | Self::PidFiles(_)
            | Self::Locked(_)
            | Self::List(_)
            | Self::ClockJump(_)
            | Self::DueStarts(_)
            | Self::Leases(_)
            | Self::Tallies(_)
            | Self::DueSince(_) => (false, Speed::Quick),
        };
        Effects {
            runs_a_command,
            uses_network: false,
            speed,
        }
    }

    /// The answer where no state has anything to say: in a policy's test, and in a snapshot that lacks the reading.
    pub fn without_state(&self) -> Option<Answer> {
        #[expect(
            clippy::wildcard_enum_match_arm,
            reason = "the rest are about the host"
        )]
        Some(match self {
            Self::ClockJump(_) => Answer::ClockJump(std::time::Duration::ZERO),
            Self::DueStarts(_) => Answer::DueStarts(BTreeMap::new()),
            Self::Leases(_) => Answer::Leases(Vec::new()),
            Self::Tallies(_) => Answer::Tallies(None),
            _ => return None,
        })
    }

    /// A list may be one of tokens, and a plan prints none of its items.
    pub fn redact(inventory: &mut Inventory) {
        inventory.rewrite(|_, reading| {
            if let Reading::Known(crate::providers::Answer::Probes(answer)) = reading
                && let Answer::List(items) = &mut **answer
            {
                let both =
                    |item: &Text| [item.clone(), in_any_case(item)].map(|it| conceal(&it).into());
                *items = items.iter().flat_map(both).collect();
            }
        });
    }
}

/// The same for all spellings of a list's item, and no item itself.
pub fn in_any_case(item: &[u8]) -> Text {
    [b"\0", &list_item(item, true)[..]]
        .concat()
        .as_slice()
        .into()
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub struct PidFile {
    pub pid: u32,
    pub written: Option<Time>,
}

/// Before version 3, a snapshot has only the pid.
impl TryFrom<serde_json::Value> for PidFile {
    type Error = serde_json::Error;

    fn try_from(value: serde_json::Value) -> Result<Self, Self::Error> {
        Ok(Self {
            pid: u32::deserialize(value.get("pid").unwrap_or(&value))?,
            written: Deserialize::deserialize(&value["written"])?,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ListSource {
    Command(Invocation),
    Files(Vec<Place>),
    Paths(Vec<Place>),
}

/// What deleting a git repository would lose.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GitWork {
    /// What counts whichever kinds a rule chooses, such as a worktree's lock. In a snapshot from before version 3, all.
    pub unsaved: Option<String>,
    /// Each kind that it has, in words.
    #[serde(default)]
    pub work: Vec<(Work, String)>,
    /// Linked worktrees that need this repository.
    pub worktrees: Vec<Text>,
    /// Repositories on this host, if some commit is saved only because one of them has it.
    #[serde(default)]
    pub copies: Vec<Text>,
}

impl GitWork {
    /// `None` if it has no work that is `counted`.
    pub fn in_words(&self, counted: &[Work]) -> Option<String> {
        let work = self.work.iter().filter(|(kind, _)| counted.contains(kind));
        let words = Vec::from_iter(
            work.map(|(_, words)| words)
                .chain(&self.unsaved)
                .map(String::as_str),
        );
        (!words.is_empty()).then(|| words.join(", "))
    }
}

/// A commit or a change of branch writes one of these in the git folder, and need not touch any other file.
pub const MOVES: [&str; 3] = ["HEAD", "COMMIT_EDITMSG", "reftable/tables.list"];

/// A kind of unsaved work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Work {
    /// To tracked files.
    Changes,
    Untracked,
    /// Files that git ignores, and that nothing can make again.
    Ignored,
    /// Also a rebase or merge that is under way, which may have put changes aside.
    Stashes,
    Commits,
}

impl Work {
    pub const ALL: &[Self] = &[
        Self::Changes,
        Self::Untracked,
        Self::Ignored,
        Self::Stashes,
        Self::Commits,
    ];
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Worktree {
    /// With links resolved.
    pub path: Text,
    /// `HEAD` if it is detached.
    pub branch: Text,
    /// When it last had a commit or changed its branch, neither of which need touch its files.
    pub moved: Option<Time>,
}

/// The folder in which a repository keeps one linked worktree's HEAD and index.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorktreeEntry {
    /// With links resolved.
    pub folder: Text,
    /// What its worktree has checked out. Empty before the first commit.
    pub commit: Text,
    /// Why it must outlast its worktree.
    pub needed_for: Option<String>,
}

/// A resource that has changed has another key, and so waits anew. So does one that is judged with
/// other `variables`, which is their digest.
pub fn due_key(variables: &str, identity: &Identity, version: &Version) -> Text {
    let version = match version {
        Version::None => Text::default(),
        Version::Time(time) => time.nanos().to_string().into(),
        Version::Digest(digest) => Text::clone(digest),
    };
    let endpoint = identity.endpoint.as_deref().map_or("", String::as_str);
    let serial = identity.serial.to_string();
    let parts = [
        variables.as_bytes(),
        identity.kind.word().as_bytes(),
        endpoint.as_bytes(),
        &identity.alias,
        serial.as_bytes(),
        &version,
    ];
    digest(parts.join(&0)).into()
}
