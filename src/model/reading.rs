//! What came of a look at the world: a value, or the cause of not knowing.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Text;

/// A value that is known, or why it is not. A failure to look never becomes an empty list or a `false`.
pub type Reading<T> = Result<T, Unknown>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unknown {
    pub doubt: Doubt,
    pub cause: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Doubt {
    Unreadable,
    ProbeFailed,
    EmptyReading,
    Invalid,
}

impl Doubt {
    pub fn because(self, cause: impl fmt::Display) -> Unknown {
        Unknown { doubt: self, cause: cause.to_string().into() }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Unreadable => "unreadable",
            Self::ProbeFailed => "probe-failed",
            Self::EmptyReading => "empty-reading",
            Self::Invalid => "invalid",
        }
    }
}

impl Unknown {
    pub fn cannot_read(what: impl fmt::Display, error: impl Into<std::io::Error>) -> Self {
        Doubt::Unreadable.because(format_args!("cannot read {what} ({})", plainly(error)))
    }
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

/// A system error as a phrase: `permission denied`.
pub fn plainly(error: impl Into<std::io::Error>) -> String {
    let text = error.into().to_string();
    match text.split_once(" (os error") {
        Some((phrase, _)) => phrase.to_lowercase(),
        None => text,
    }
}
