//! One apply at a time for a policy, with no need of free space.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::State;
use crate::model::{Time, digest};
use crate::state::StateError;

/// Held until dropped, or until the process dies.
pub struct Lock {
    files: Vec<File>,
}

pub enum LockError {
    /// Another apply has a lock on this file.
    Busy(File),
    Io(io::Error),
}

fn taken(file: File, attempt: Result<(), TryLockError>) -> Result<File, LockError> {
    match attempt {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(LockError::Busy(file)),
        Err(TryLockError::Error(error)) => Err(LockError::Io(error)),
    }
}

impl State {
    /// Locks an empty file beside the database. Where even that cannot be made, it locks the policy
    /// itself, which every other apply holds shared.
    ///
    /// A policy with no name has a state for each path that it is reached by: as a file, as its
    /// folder, or through a link. So it also takes a lock for each of its `files`.
    pub fn try_lock(&self, policy: &Path, files: &[PathBuf]) -> Result<Lock, LockError> {
        let mut lock = self.lock_own(policy)?;
        let mut real: Vec<PathBuf> = files
            .iter()
            .filter_map(|file| file.canonicalize().ok())
            .collect();
        real.sort();
        real.dedup();
        for file in real.iter().filter(|_| self.name.is_none()) {
            let name = format!(
                "file-{}.lock",
                &digest(file.as_os_str().as_encoded_bytes())[..16]
            );
            // Where it cannot be made, the policy itself has been locked, or at least its own lock.
            if let Ok(file) = self.open_lock(&self.folder.join(name)) {
                let attempt = file.try_lock();
                lock.files.push(taken(file, attempt)?);
            }
        }
        Ok(lock)
    }

    /// Notes that an apply could not save what it has seen. The note is the lock file's mtime, which needs
    /// no room.
    pub fn mark_missed_apply(&self) {
        // If not even this can be done, the apply has already warned that it cannot write its state.
        let _ = self
            .open_lock(&self.file("lock"))
            .and_then(|file| file.set_modified(std::time::SystemTime::now()));
    }

    /// No apply has been missed since this time.
    pub fn missed_apply(&self) -> Result<Option<Time>, StateError> {
        match self.file("lock").metadata() {
            Ok(meta) => Ok(Some(Time::from_seconds(
                meta.mtime(),
                meta.mtime_nsec() as u32,
            ))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(self.failure("lock", error)),
        }
    }

    fn open_lock(&self, path: &Path) -> io::Result<File> {
        self.make_folder()?;
        self.make_file(path, 0o644)?;
        File::options().append(true).open(path)
    }

    fn lock_own(&self, policy: &Path) -> Result<Lock, LockError> {
        let policy = File::open(policy).map_err(LockError::Io)?;
        let Ok(own) = self.open_lock(&self.file("lock")) else {
            let attempt = policy.try_lock();
            return Ok(Lock {
                files: vec![taken(policy, attempt)?],
            });
        };
        let (exclusive, shared) = (own.try_lock(), policy.try_lock_shared());
        let own = taken(own, exclusive)?;
        match taken(policy, shared) {
            Ok(policy) => Ok(Lock {
                files: vec![own, policy],
            }),
            // The policy's filesystem has no locks, so no apply can be relying on one there.
            Err(LockError::Io(_)) => Ok(Lock { files: vec![own] }),
            Err(busy) => Err(busy),
        }
    }
}
