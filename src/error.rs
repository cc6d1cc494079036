//! Why a call stopped before it changed anything.

use std::fmt::{self, Display};

use crate::engine::observe::Interrupted;
use crate::policy::Mistakes;
use crate::state::StateError;

/// Why a call stopped. It has deleted nothing then. A deletion that fails is no error, but an
/// [`Outcome`](crate::Outcome) in the report.
///
/// `Display` says what went wrong and what to do about it.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    pub(crate) mistakes: Option<Box<Mistakes>>,
}

/// What sort of [`Error`] it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The policy cannot be read, or has mistakes.
    Policy,
    /// An argument does not fit the policy or the call.
    Usage,
    /// The policy, or what was to be restored or purged, does not exist.
    NotFound,
    /// Another apply of this policy has the lock.
    Busy,
    /// A limit of `[guard]` refuses the plan.
    Refused,
    /// The plan to apply was made for another host, policy or time.
    Outdated,
    /// The ledger's group was destroyed, and takes no entry until it is reopened.
    GroupClosed,
    /// The state, a stored file or the host could not be read or written.
    Io,
    /// See [`Cancel`](crate::Cancel).
    Cancelled,
}

impl ErrorKind {
    pub(crate) fn says(self, message: impl Display) -> Error {
        Error {
            kind: self,
            message: message.to_string(),
            mistakes: None,
        }
    }
}

impl Error {
    /// For a program to act on.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn usage(message: impl Display) -> Self {
        ErrorKind::Usage.says(message)
    }

    pub(crate) fn io(message: impl Display) -> Self {
        ErrorKind::Io.says(message)
    }

    pub(crate) fn cancelled() -> Self {
        ErrorKind::Cancelled.says("interrupted; nothing was deleted")
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message.fmt(f)
    }
}

impl std::error::Error for Error {}

impl From<Mistakes> for Error {
    fn from(mistakes: Mistakes) -> Self {
        let error = ErrorKind::Policy.says(anstream::adapter::strip_str(&mistakes.render()));
        Self {
            mistakes: Some(mistakes.into()),
            ..error
        }
    }
}

impl From<Interrupted> for Error {
    fn from(_: Interrupted) -> Self {
        Self::cancelled()
    }
}

impl From<StateError> for Error {
    fn from(error: StateError) -> Self {
        Self::io(error)
    }
}
