//! One apply at a time for a policy, with no need of free space.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

use super::State;

/// Held until dropped, or until the process dies.
pub struct Lock {
    _files: Vec<File>,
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
    pub fn try_lock(&self, policy: &Path) -> Result<Lock, LockError> {
        let policy = File::open(policy).map_err(LockError::Io)?;
        let own = self.make_folder().and_then(|()| {
            File::options()
                .append(true)
                .create(true)
                .open(self.file("lock"))
        });
        let Ok(own) = own else {
            let attempt = policy.try_lock();
            return Ok(Lock {
                _files: vec![taken(policy, attempt)?],
            });
        };
        let (exclusive, shared) = (own.try_lock(), policy.try_lock_shared());
        let own = taken(own, exclusive)?;
        match taken(policy, shared) {
            Ok(policy) => Ok(Lock {
                _files: vec![own, policy],
            }),
            // The policy's filesystem has no locks, so no apply can be relying on one there.
            Err(LockError::Io(_)) => Ok(Lock { _files: vec![own] }),
            Err(busy) => Err(busy),
        }
    }
}
