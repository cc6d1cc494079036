//! What `lapse scan` has found on one filesystem.

use super::{Space, Text, Time, Unknown};

pub struct Census {
    pub at: Time,
    pub mount_point: Text,
    pub space: Space,
    /// The scanned folder, with the largest of what is in it.
    pub top: Branch,
    /// Largest first.
    pub found: Vec<Finding>,
    /// What `lapse clean` would free.
    pub cleaned_bytes: u64,
    /// Largest first.
    pub deleted_but_open: Vec<DeletedFile>,
    /// The folders that could not be read, so that all the totals are too low.
    pub unreadable: Unreadable,
    /// What else could not be looked at, a line for each.
    pub gaps: Vec<String>,
    pub coverage: Option<Coverage>,
}

/// A folder or a file, with all that is below it.
#[derive(Debug, Default)]
pub struct Branch {
    pub path: Text,
    pub is_folder: bool,
    pub bytes: u64,
    /// Only the larger ones, largest first.
    pub children: Vec<Branch>,
}

/// Something that lapse recognises.
#[derive(Clone, Debug)]
pub struct Finding {
    /// `npm dependencies`, `rotated logs`, `image`.
    pub what: &'static str,
    /// The name of its entry in the catalogue.
    pub entry: Option<String>,
    /// An absolute path, or a Docker name. Several logs go by their folder.
    pub name: Text,
    pub bytes: u64,
    pub fate: Fate,
    /// Its name is the folder of what it is about.
    pub is_several: bool,
    pub since: Option<Time>,
    /// In words.
    pub held_by: Vec<String>,
    /// The address of a rule of the policy that matches it.
    pub rule: Option<String>,
}

/// What `lapse clean` does with a finding.
#[derive(Clone, Copy, Debug)]
pub enum Fate {
    Deleted,
    Trashed,
    Kept,
    /// It never takes such a thing. This command leads to what does.
    LeftTo(&'static str),
}

impl Fate {
    pub fn goes(self) -> bool {
        matches!(self, Self::Deleted | Self::Trashed)
    }
}

pub struct DeletedFile {
    pub name: Text,
    pub bytes: u64,
    pub pid: u32,
    pub command: Text,
}

#[derive(Default)]
pub struct Unreadable {
    pub count: usize,
    /// The first few by name.
    pub examples: Vec<(Text, Unknown)>,
}

/// What a policy makes of the scanned bytes.
#[derive(Default)]
pub struct Coverage {
    pub policy: String,
    pub due: u64,
    pub held: u64,
    /// Also what a floor, the trash or a rule that is off keeps.
    pub young: u64,
    pub unknown: u64,
    pub uncovered: u64,
}
