//! What came of a look at the world: a value, the cause of not knowing, or that nobody has looked
//! yet.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Text;

/// A value that is known, or why it is not.
///
/// It has no `ok()`, `unwrap_or` or `Default`, so a failure to look cannot become an empty list or a
/// `false` by accident. Code either says what each case means, or passes the failure on with
/// [`Self::need`] and `?`. For the `Result` that this gives, `clippy.toml` bans the same shortcuts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[must_use]
pub enum Reading<T> {
    #[serde(rename = "Ok")]
    Known(T),
    #[serde(rename = "Err")]
    Unknown(Unknown),
}

impl<T> Reading<T> {
    /// For `?`: whatever needs the value is unknown without it.
    pub fn need(self) -> Result<T, Unknown> {
        match self {
            Self::Known(value) => Ok(value),
            Self::Unknown(cause) => Err(cause),
        }
    }

    pub fn as_ref(&self) -> Reading<&T> {
        match self {
            Self::Known(value) => Reading::Known(value),
            Self::Unknown(cause) => Reading::Unknown(cause.clone()),
        }
    }

    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Reading<U> {
        self.need().map(change).into()
    }
}

impl<T> From<Result<T, Unknown>> for Reading<T> {
    fn from(result: Result<T, Unknown>) -> Self {
        result.map_or_else(Self::Unknown, Self::Known)
    }
}

/// A question has been noted, and has no answer yet. The caller answers it and tries again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pending;

/// A [`Reading`] that may also be [`Pending`], so that `?` passes both on.
pub type Asked<T> = Result<T, Missing>;

#[derive(Clone, Debug)]
pub enum Missing {
    Pending,
    Unknown(Unknown),
}

impl From<Pending> for Missing {
    fn from(_: Pending) -> Self {
        Self::Pending
    }
}

impl From<Unknown> for Missing {
    fn from(unknown: Unknown) -> Self {
        Self::Unknown(unknown)
    }
}

pub trait Answered<T> {
    /// Parts "not asked yet" from "unknown": `asked.answered()?` is a plain reading.
    fn answered(self) -> Result<Reading<T>, Pending>;
}

impl<T> Answered<T> for Asked<T> {
    fn answered(self) -> Result<Reading<T>, Pending> {
        match self {
            Ok(value) => Ok(Reading::Known(value)),
            Err(Missing::Unknown(unknown)) => Ok(Reading::Unknown(unknown)),
            Err(Missing::Pending) => Err(Pending),
        }
    }
}

/// Like `collect`, but goes on past what is pending, so that one round of questions serves all the
/// items.
pub fn all_answered<T, All: FromIterator<T>>(
    items: impl IntoIterator<Item = Result<T, Pending>>,
) -> Result<All, Pending> {
    let mut items = items.into_iter();
    let all = items.by_ref().collect::<Result<All, Pending>>();
    items.for_each(drop);
    all
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unknown {
    pub doubt: Doubt,
    pub cause: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Doubt {
    Unreadable,
    /// lapse may not read or write a part of the resource. Unlike other doubts this one lasts, so
    /// no ceiling counts on the resource ever going.
    Barred,
    /// The snapshot has no such reading, so nothing says how the host would answer.
    Uncovered,
    ProbeFailed,
    EmptyReading,
    Invalid,
}

impl Doubt {
    pub fn because(self, cause: impl fmt::Display) -> Unknown {
        Unknown {
            doubt: self,
            cause: cause.to_string().into(),
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Unreadable | Self::Barred => "unreadable",
            Self::Uncovered => "not-in-snapshot",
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

impl Unknown {
    /// As [`Self::cannot_read`], for a part of what may be deleted.
    pub fn cannot_enter(what: impl fmt::Display, error: impl Into<std::io::Error>) -> Self {
        let error = error.into();
        let doubt = match error.kind() {
            std::io::ErrorKind::PermissionDenied => Doubt::Barred,
            _ => Doubt::Unreadable,
        };
        Self {
            doubt,
            ..Self::cannot_read(what, error)
        }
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
