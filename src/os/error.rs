//! An error of the operating system, as part of one of lapse's messages.

use std::io::{self, ErrorKind};

use rustix::io::Errno;

use crate::model::plainly;

/// `None` for what is missing.
pub fn if_there<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// Shown as a phrase: `permission denied`, and not `Permission denied (os error 13)`.
#[derive(Debug, thiserror::Error)]
#[error("{}", plainly(io::Error::other(.0.to_string())))]
pub struct OsError(pub io::Error);

impl OsError {
    pub fn is_out_of_space(&self) -> bool {
        matches!(
            self.0.kind(),
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded
        )
    }
}

impl From<io::Error> for OsError {
    fn from(error: io::Error) -> Self {
        Self(error)
    }
}

impl From<Errno> for OsError {
    fn from(error: Errno) -> Self {
        Self(error.into())
    }
}
