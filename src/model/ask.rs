//! The questions that the planner can put to the world. Each carries all that its answer depends on, so that
//! two rules, or two policies, that ask the same thing share one reading.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{self as model, Clock, FileKind, Glob, Invocation, Reading, Text, Time, Tries};

/// A question, with the type of its answer.
pub trait Ask: Into<Question> {
    type Answer;

    fn wrap(answer: Self::Answer) -> Answer;
    fn unwrap(answer: &Answer) -> Option<&Self::Answer>;

    fn reply(&self, reading: Reading<Self::Answer>) -> Reading<Answer> {
        reading.map(Self::wrap)
    }
}

macro_rules! questions {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* } -> $answer:ty;)*) => {
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum Question { $($name($name),)* }

        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub enum Answer { $($name($answer),)* }

        $(
            $(#[$doc])*
            #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
            pub struct $name { $(pub $field: $type),* }

            impl From<$name> for Question {
                fn from(question: $name) -> Self {
                    Self::$name(question)
                }
            }

            impl Ask for $name {
                type Answer = $answer;

                fn wrap(answer: $answer) -> Answer {
                    Answer::$name(answer)
                }

                fn unwrap(answer: &Answer) -> Option<&$answer> {
                    match answer {
                        Answer::$name(answer) => Some(answer),
                        _ => None,
                    }
                }
            }
        )*
    };
}

questions! {
    Host {} -> model::Host;
    Processes {} -> model::Processes;
    /// `None` if no such process lives.
    Pid { pid: u32 } -> Option<model::Process>;

    /// A path with the links resolved in as much of it as exists.
    Real { path: Text } -> Text;
    /// The paths that a rule's pattern matches.
    Scan { search: Arc<Search> } -> model::Matches;
    /// A path as it is now; `None` if it is missing.
    Stat { path: Text } -> Option<model::Entry>;
    /// All that is in a folder. The walk may end at the first entry that is newer than `until`.
    Tree { path: Text, keep: Arc<Keep>, until: Option<(Clock, Time)> } -> model::Tree;
    /// The newest activity at or below a path; `None` if it is missing from a folder that exists.
    Activity { path: Text, until: Option<(Clock, Time)> } -> Option<model::Times>;
    Above { folder: Text } -> model::Above;
    Listing { folder: Text } -> model::Listing;
    Owned { within: Text, path: Text } -> model::Located;
    Trash { folder: Text } -> model::Trash;
    Space { path: Text } -> model::Space;

    Find { place: Place } -> Vec<model::Found>;
    /// The pid in each file.
    PidFiles { place: Place } -> Vec<u32>;
    Locked { place: Place } -> bool;
    Git { repository: Text } -> model::GitWork;
    Command { run: Invocation, tries: Tries } -> bool;
    Exec { container: String, user: Option<Text>, run: Invocation, tries: Tries } -> bool;
    List { source: ListSource, lowercase: bool } -> BTreeSet<Text>;

    Endpoint {} -> model::Endpoint;
    /// Without `inspected`, only names, states and mounts are filled in.
    Containers { inspected: bool } -> Vec<model::Container>;
    Networks {} -> Vec<model::Network>;
    Volumes {} -> Vec<model::Volume>;
    Images {} -> Vec<model::Image>;
    BuildCache {} -> Vec<model::CacheRecord>;
    /// The use of images (as their names were typed) and volumes in the engine's recent events.
    Events {} -> model::Uses;
    ContainerSize { id: String } -> u64;
    /// Without `insist`, only a volume whose folder lapse can read is measured.
    VolumeSize { name: Text, folder: Option<Text>, insist: bool } -> u64;
    /// The room in the engine's data folder.
    EngineSpace {} -> model::Space;

    JsonStore { file: Text, layout: Arc<Layout>, lock: Option<Text> } -> model::Store;
    CommandStore { run: Invocation } -> model::Store;
    Ledger { rule: String } -> model::Store;
    Memory { engine: String } -> model::Memory;
    /// When paths came back from the trash.
    Restored {} -> Vec<(Text, Time)>;
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Search {
    pub glob: Glob,
    /// [`FileKind::File`] stands for links too.
    pub kind: FileKind,
    pub hidden: bool,
    pub exclude: Vec<Glob>,
    pub contains: Option<Text>,
    pub beside: Option<Text>,
}

impl Search {
    /// Every match of a pattern, hidden names aside.
    pub fn of(glob: Glob, kind: FileKind) -> Self {
        Self { glob, kind, hidden: false, exclude: Vec::new(), contains: None, beside: None }
    }
}

/// Patterns for paths that keep the folder they are in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Keep {
    pub protect: Vec<Glob>,
    pub exclude: Vec<Glob>,
}

/// Where a condition or a list looks.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    /// The folder that the policy spells out, whose absence makes the answer unknown.
    pub fixed: Text,
    /// With no `rest`, just `folder` itself.
    pub glob: Glob,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ListSource {
    Command(Invocation),
    Files(Vec<Place>),
    Paths(Vec<Place>),
}

/// Where the entries are in a JSON file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Layout {
    /// A pattern for each level.
    pub select: Vec<Text>,
    /// Top-level keys, and their values as JSON.
    pub require: Vec<(String, String)>,
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.glob.rest.is_empty() { self.glob.folder.fmt(f) } else { self.glob.fmt(f) }
    }
}

impl Question {
    /// Whether answering runs a command from the policy.
    pub fn runs_a_command(&self) -> bool {
        matches!(
            self,
            Self::Command(_)
                | Self::Exec(_)
                | Self::CommandStore(_)
                | Self::List(List { source: ListSource::Command(_), .. })
        )
    }

    /// Whether it is a probe that may take long to answer.
    pub fn is_slow_probe(&self) -> bool {
        matches!(self, Self::Command(_) | Self::Exec(_) | Self::List(_) | Self::Git(_))
    }

    pub fn calls_docker(&self) -> bool {
        use Question::*;
        matches!(self, Containers(_) | Networks(_) | Volumes(_) | Images(_) | BuildCache(_) | Events(_))
            || matches!(self, ContainerSize(_) | VolumeSize(_) | EngineSpace(_) | Exec(_))
    }
}
