//! The questions behind conditions, and their answers. Snapshots store these types, field by field.
#![deny(clippy::wildcard_enum_match_arm)]

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::kinds::contract::{Effects, Lifetime, Questions, Speed};
use crate::kinds::inventory::{Inventory, questions};
use crate::model::{Identity, Invocation, Place, Process, Text, Time, Tries, Version, digest};

questions! {
    Probes;
    /// `None` if no such process lives.
    Pid { pid: u32 } -> Option<Process>;
    /// The pid in each file.
    PidFiles { place: Place } -> Vec<u32>;
    Locked { place: Place } -> bool;
    Git { repository: Text } -> GitWork;
    Command { run: Invocation, tries: Tries } -> bool;
    List { source: ListSource, lowercase: bool, select: Vec<Text>, each: Option<Text> } -> BTreeSet<Text>;
    /// Whether the repository with the working tree `root` tracks `path`, or a file in it.
    Tracked { root: Text, path: Text } -> bool;
    /// The linked worktrees of a folder. It has none unless it is a main clone or a bare repository.
    Worktrees { repository: Text } -> Vec<Worktree>;
    /// `None` unless this `.git` file and an entry of a repository point at each other.
    WorktreeEntry { link: Text } -> Option<self::WorktreeEntry>;
    /// For `due_for`: since when applies have agreed on each resource, by its [`due_key`].
    DueSince {} -> BTreeMap<Text, Time>;
}

impl Questions for Question {
    type Answer = Answer;

    fn effects(&self) -> Effects {
        let (runs_a_command, speed) = match self {
            Self::Command(_)
            | Self::List(ask::List {
                source: ListSource::Command(_),
                ..
            }) => (true, Speed::Probes),
            Self::Git(_) | Self::Tracked(_) | Self::Worktrees(_) | Self::WorktreeEntry(_) => {
                (false, Speed::Probes)
            }
            Self::Pid(_)
            | Self::PidFiles(_)
            | Self::Locked(_)
            | Self::List(_)
            | Self::DueSince(_) => (false, Speed::Quick),
        };
        Effects {
            runs_a_command,
            uses_network: false,
            speed,
        }
    }

    fn lifetime(&self, _: Option<&Answer>) -> Lifetime {
        Lifetime::Look
    }

    fn infer(_: &Inventory, questions: &[&Self]) -> Vec<Option<Answer>> {
        vec![None; questions.len()]
    }

    fn redact(_: &mut Inventory) {}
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
    pub unsaved: Option<String>,
    /// Linked worktrees that need this repository.
    pub worktrees: Vec<Text>,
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
