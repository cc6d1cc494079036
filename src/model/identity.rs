//! What makes a resource the same object from one look to the next.

use std::fmt;
use std::sync::Arc;

use super::{Kind, Text, Time};

/// A namesake has another identity, and so has a resource of another kind or on another engine.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Identity {
    pub kind: Kind,
    /// The engine or cluster that has it; `None` for this host.
    pub endpoint: Option<Arc<String>>,
    /// For an object with several names, the one that is meant: a file's path, an image's tag.
    /// Otherwise empty.
    pub alias: Text,
    pub serial: Serial,
}

/// What tells an object from a successor with its name. JSON shows it as `id`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Serial {
    /// An id that was given to it, such as a container's.
    Text(Text),
    /// Two numbers, and its birth time where those can be reused: a device and an inode, a pid and
    /// its start.
    Numbers(u64, u64, Option<Time>),
}

impl fmt::Display for Serial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(id) => id.fmt(f),
            Self::Numbers(first, second, None) => write!(f, "{first}:{second}"),
            Self::Numbers(first, second, Some(born)) => {
                write!(f, "{first}:{second}:{}", born.nanos())
            }
        }
    }
}

/// Changes when the same object does: a file is written, a container runs again, an entry is
/// edited.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Version {
    None,
    Time(Time),
    /// Behind a thin pointer, since a plan may hold a million versions.
    Digest(Box<Text>),
}
