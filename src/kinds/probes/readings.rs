//! The questions behind conditions, and their answers. Snapshots store these types, field by field.
#![deny(clippy::wildcard_enum_match_arm)]

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::kinds::contract::{Effects, Lifetime, Questions, Speed};
use crate::kinds::inventory::{Inventory, questions};
use crate::model::{Invocation, Place, Process, Text, Tries};

questions! {
    Probes;
    /// `None` if no such process lives.
    Pid { pid: u32 } -> Option<Process>;
    /// The pid in each file.
    PidFiles { place: Place } -> Vec<u32>;
    Locked { place: Place } -> bool;
    Git { repository: Text } -> GitWork;
    Command { run: Invocation, tries: Tries } -> bool;
    List { source: ListSource, lowercase: bool } -> BTreeSet<Text>;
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
            Self::Git(_) => (false, Speed::Probes),
            Self::Pid(_) | Self::PidFiles(_) | Self::Locked(_) | Self::List(_) => {
                (false, Speed::Quick)
            }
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
