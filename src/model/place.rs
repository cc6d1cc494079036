//! Files and path patterns, as every kind may refer to them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Text;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct FileId {
    pub device: u64,
    pub inode: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FileKind {
    #[default]
    File,
    Folder,
    Link,
    /// A socket, pipe or device.
    Special,
}

/// A path pattern: its fixed folder, and the glob for what lies below it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Glob {
    pub folder: Text,
    pub rest: Text,
}

/// Where a condition or a list looks.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    /// The folder that the policy spells out. If it is missing, the answer is unknown.
    pub fixed: Text,
    /// With no `rest`, the place is `folder` itself.
    pub glob: Glob,
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.folder.join(&self.rest).fmt(f)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.glob.rest.is_empty() {
            self.glob.folder.fmt(f)
        } else {
            self.glob.fmt(f)
        }
    }
}
