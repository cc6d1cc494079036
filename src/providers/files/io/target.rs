//! One path to remove, and what can go wrong.

use crate::os::System;
use rustix::io::Errno;

use super::emptier::MAX_DEPTH;
use super::parent::Parent;
use crate::model::{FileId, Outcome, Text, Time, last_part, parent_of, plainly};
use crate::os::OsError;
use crate::os::sys::{self, Meta, if_present};
use crate::providers::RemovalOutcome;
use crate::providers::files::graph::GitEntry;
use crate::providers::files::readings::TrashLabel;

pub struct Target {
    /// In the plan.
    pub index: usize,
    pub path: Text,
    pub file: FileId,
    pub born: Option<Time>,
    /// A file's mtime, or the newest ctime in a folder, at the latest look. `None` if it may change.
    pub seen: Option<Time>,
    /// How many of the folders above it can keep it by being used.
    pub holding_folders: usize,
    /// The same for all the members of a unit.
    pub unit: Option<usize>,
    pub method: Method,
    /// Of the worktrees at or in it.
    pub git_entries: Vec<GitEntry>,
}

pub enum Method {
    Whole,
    /// As [`Self::Whole`], for a leftover or a part of the trash, which has no name to lose.
    Discarded,
    IfEmpty,
    /// A folder in the trash that has nothing but a label.
    BareSlot,
    /// Into the trash in this fixed folder.
    Quarantine(Text, Box<TrashLabel>),
}

#[derive(Debug, thiserror::Error)]
pub enum RemoveError {
    #[error(transparent)]
    Os(OsError),
    #[error(
        "cannot move it to the trash ({0}); a rule without `quarantine` would delete it outright"
    )]
    Quarantine(OsError),
    #[error("cannot remove {name} ({cause})")]
    Entry { name: Text, cause: OsError },
    #[error(
        "the folder is gone, but git's entry {entry} is not ({cause}); run `git worktree prune`"
    )]
    GitEntry { entry: Text, cause: OsError },
    #[error("{0} is a mount point")]
    MountPoint(Text),
    #[error("its folders nest more than {MAX_DEPTH} deep, on a filesystem that cannot move them")]
    TooDeep,
    #[error("{cause}; the rest is in {rest}")]
    Partial { cause: Box<RemoveError>, rest: Text },
}

impl From<Errno> for RemoveError {
    fn from(error: Errno) -> Self {
        Self::Os(error.into())
    }
}

impl From<RemoveError> for Outcome {
    fn from(error: RemoveError) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<RemoveError> for RemovalOutcome {
    fn from(error: RemoveError) -> Self {
        match &error {
            RemoveError::Quarantine(cause) if cause.is_out_of_space() => {
                Self::NoRoom(error.to_string())
            }
            _ => Self::Settled(error.into()),
        }
    }
}

pub fn replaced() -> Outcome {
    Outcome::Skipped("it was replaced since the plan".into())
}

/// What becomes of a path whose folder cannot be reached.
pub fn unreached(error: Errno) -> Outcome {
    match error {
        Errno::NOENT => Outcome::AlreadyGone,
        Errno::NOTDIR | Errno::LOOP => Outcome::Skipped("a folder above it was replaced".into()),
        error => Outcome::Failed(format!("cannot open its folder ({})", plainly(error))),
    }
}

/// What came of one `unlinkat`.
pub fn unlinked(result: rustix::io::Result<()>) -> Outcome {
    match result {
        Ok(()) => Outcome::Deleted,
        Err(Errno::NOENT) => Outcome::AlreadyGone,
        Err(Errno::NOTEMPTY | Errno::EXIST) => Outcome::Skipped("it is not empty any more".into()),
        Err(error) => RemoveError::from(error).into(),
    }
}

impl Target {
    pub fn name(&self) -> &[u8] {
        last_part(&self.path)
    }

    pub fn folder(&self) -> &[u8] {
        parent_of(&self.path).unwrap_or(b"/")
    }

    /// The file in `parent`, if it is still the one that was planned.
    pub fn find(&self, system: &System, parent: &Parent) -> Result<Meta, Outcome> {
        let found = if_present(sys::meta(&parent.open, self.name())).map_err(RemoveError::from)?;
        let meta = found.ok_or(Outcome::AlreadyGone)?;
        if meta.is(self.file, self.born) && !meta.is_mounted_on(system, &parent.meta) {
            Ok(meta)
        } else {
            Err(replaced())
        }
    }
}
