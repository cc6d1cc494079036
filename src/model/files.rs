//! Readings of the filesystem.

use serde::{Deserialize, Serialize};

use super::{Text, Time, Unknown};

/// The file whose presence keeps a folder.
pub const KEEP_MARKER: &str = ".lapse-keep";
/// How the name of a folder starts while it is being removed.
pub const LEFTOVER_PREFIX: &str = ".lapse-rm-";
/// The folder that quarantined paths are moved into.
pub const TRASH: &str = ".lapse-trash";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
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

/// Which timestamps count as activity. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Clock {
    Modified,
    Changed,
    Used,
}

/// The newest activity by each [`Clock`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Times {
    pub modified: Time,
    pub changed: Time,
    pub used: Time,
}

impl Times {
    pub fn by(self, clock: Clock) -> Time {
        match clock {
            Clock::Modified => self.modified,
            Clock::Changed => self.changed,
            Clock::Used => self.used,
        }
    }

    pub fn newest(self, other: Self) -> Self {
        Self {
            modified: self.modified.max(other.modified),
            changed: self.changed.max(other.changed),
            used: self.used.max(other.used),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stat {
    pub id: FileId,
    pub kind: FileKind,
    pub born: Option<Time>,
    pub times: Times,
    /// Allocated bytes.
    pub bytes: u64,
    pub links: u32,
    pub mount_point: bool,
}

/// A path with no symbolic link among its folders.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub path: Text,
    pub stat: Stat,
}

impl Entry {
    pub fn is_folder(&self) -> bool {
        self.stat.kind == FileKind::Folder
    }
}

/// A path pattern: its fixed folder, and the glob for what lies below it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Glob {
    pub folder: Text,
    pub rest: Text,
}

impl std::fmt::Display for Glob {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.folder.join(&self.rest).fmt(f)
    }
}

/// What a search for one pattern found.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Matches {
    /// The fixed folder with links resolved; `None` if it does not exist.
    pub folder: Option<Text>,
    /// Sorted by path.
    pub entries: Vec<Entry>,
    /// Folders that an interrupted removal left where a match could be.
    pub leftovers: Vec<Entry>,
    /// Places below the fixed folder that could not be searched.
    pub unreadable: Vec<(Text, Unknown)>,
    pub has_trash: bool,
}

/// What a walk of one folder found, the folder itself included.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tree {
    pub times: Times,
    /// The walk ended at something young, so every other field is a lower bound.
    pub cut_short: bool,
    pub entries: u64,
    /// Allocated bytes, less those of `links`.
    pub bytes: u64,
    /// Hard-linked files that also have a name outside.
    pub links: Vec<HardLink>,
    /// Paths inside that some process uses.
    pub open: Vec<(Text, FileId)>,
    /// Git repositories: each path is a `.git` file or folder, or a bare repository.
    pub repositories: Vec<Text>,
    /// A path inside that keeps the whole folder.
    pub pinned: Option<(Text, Pin)>,
    /// A part that could not be read.
    pub unreadable: Option<Unknown>,
    /// A part that could be read but not removed.
    pub stuck: Option<Unknown>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Pin {
    Marker,
    Protected,
    Excluded,
    MountPoint,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct HardLink {
    pub id: FileId,
    pub bytes: u64,
    pub names_here: u32,
    pub names: u32,
}

/// A folder above a resource.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Above {
    pub id: FileId,
    pub marked: bool,
}

/// A folder that a plan may leave empty.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listing {
    pub entry: Entry,
    pub children: usize,
}

/// A path that a condition's pattern matches.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Found {
    pub path: Text,
    /// For a symbolic link: each other link on its way, and where it ends.
    pub leads_to: Vec<Text>,
}

/// A path that a record owns.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Located {
    pub within: Text,
    /// `None` if it is missing.
    pub entry: Option<Entry>,
}

/// One quarantined path.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trashed {
    /// The folder in the trash that holds the path and its label.
    pub entry: Entry,
    pub label: TrashLabel,
}

/// The file stored beside a quarantined path.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrashLabel {
    pub format_version: u32,
    /// Where it was, relative to the folder that holds the trash.
    pub path: Text,
    pub rule: String,
    pub run: String,
    pub at: Time,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trash {
    pub items: Vec<Trashed>,
    pub leftovers: Vec<Entry>,
    pub unreadable: Vec<(Text, Unknown)>,
}

/// The room on one filesystem, counted as `df` does.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Space {
    pub device: u64,
    pub total: u64,
    pub free: u64,
}

/// What deleting a git repository would lose.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GitWork {
    pub unsaved: Option<String>,
    /// Linked worktrees that need this repository.
    pub worktrees: Vec<Text>,
}
