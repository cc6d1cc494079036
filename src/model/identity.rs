//! What makes a resource the same object from one look to the next.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{FileId, Text, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Process,
    Container,
    File,
    Folder,
    Network,
    Volume,
    Image,
    BuildCache,
    Record,
    /// An engine, store or pattern that could not be read.
    Source,
}

impl Kind {
    pub fn word(self) -> &'static str {
        match self {
            Self::Process => "process",
            Self::Container => "container",
            Self::File => "file",
            Self::Folder => "folder",
            Self::Network => "network",
            Self::Volume => "volume",
            Self::Image => "image",
            Self::BuildCache => "build_cache",
            Self::Record => "record",
            Self::Source => "source",
        }
    }
}

/// A namesake has another identity.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Identity {
    /// The birth time tells it from a successor that was given its inode.
    Path {
        path: Text,
        file: FileId,
        born: Option<Time>,
    },
    /// A container, network or cache record by id, or a volume by name.
    Docker(Text),
    Image {
        id: Text,
        tag: Option<Text>,
    },
    /// A digest of its store and of what tells it from its neighbours.
    Record(Text),
    Process {
        pid: u32,
        ticks: u64,
    },
    Source(Text),
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path { file, born: Some(born), .. } => write!(f, "{}:{}:{}", file.device, file.inode, born.0),
            Self::Path { file, born: None, .. } => write!(f, "{}:{}", file.device, file.inode),
            Self::Docker(id) | Self::Image { id, .. } | Self::Record(id) | Self::Source(id) => id.fmt(f),
            Self::Process { pid, ticks } => write!(f, "{pid}:{ticks}"),
        }
    }
}

/// Changes when the same object does: a file is written, a container runs again, a volume is made anew, an
/// entry is edited.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Version {
    None,
    Time(Time),
    Digest(Text),
}
