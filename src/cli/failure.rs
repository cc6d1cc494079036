//! Why a command stopped before it changed anything.

use lapse::ErrorKind;

use super::Exit;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Lapse(#[from] lapse::Error),
    /// With what to do about it.
    #[error("{0}")]
    Usage(String),
    #[error("not confirmed; nothing was deleted")]
    NotConfirmed,
    #[error("interrupted; nothing was deleted")]
    Interrupted,
}

impl Failure {
    pub fn usage(message: impl std::fmt::Display) -> Self {
        Self::Usage(message.to_string())
    }

    pub fn is_interrupt(&self) -> bool {
        matches!(self, Self::Interrupted)
            || matches!(self, Self::Lapse(error) if error.kind() == ErrorKind::Cancelled)
    }

    pub(super) fn exit(&self) -> Exit {
        if self.is_interrupt() {
            Exit::Incomplete
        } else {
            Exit::Refused
        }
    }

    /// Its words, once an earlier round has deleted.
    pub fn in_later_round(&self) -> String {
        match self {
            _ if self.is_interrupt() => "it was interrupted".into(),
            Self::NotConfirmed => "the next plan was not confirmed".into(),
            _ => self.to_string(),
        }
    }
}

/// A system error as a phrase: `permission denied`.
pub fn plainly(error: &std::io::Error) -> String {
    let text = error.to_string();
    text.split_once(" (os error")
        .map_or(text.clone(), |(phrase, _)| phrase.to_lowercase())
}
