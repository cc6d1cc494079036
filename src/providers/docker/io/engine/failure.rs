//! How a request to the engine fails. This is the only place that reads the engine's error
//! messages.

use crate::model::number_in;
use std::path::PathBuf;
use std::time::Duration;

use tower::BoxError;

use crate::model::Unknown;
use crate::os::OsError;
use crate::policy::show_duration;
use crate::providers::http::root_cause;

/// A proxy in front of the engine may answer with a whole page.
const MAX_MESSAGE_CHARS: usize = 500;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("it answered {status}: {message}")]
    Refused { status: u16, message: String },
    #[error("timed out after {}", show_duration(*.0))]
    TimedOut(Duration),
    #[error("interrupted")]
    Interrupted,
    #[error("{0}")]
    NoAddress(Unknown),
    #[error("its address must start with unix://, tcp:// or ssh://")]
    UnknownScheme,
    #[error("Socket not found: {0}")]
    NoSocket(String),
    #[error("cannot load the system's certificates")]
    SystemCertificates,
    #[error("cannot read {} ({})", .0.display(), .1)]
    UnreadableCertificate(PathBuf, OsError),
    #[error("{} is not a PEM certificate", .0.display())]
    InvalidCertificate(PathBuf),
    #[error(transparent)]
    NoRuntime(OsError),
    #[error("{}", root_cause(&**.0))]
    Connection(BoxError),
    #[error("its reply to {path} cannot be read: {cause}")]
    InvalidReply {
        path: String,
        cause: serde_json::Error,
    },
    #[error("its reply is larger than the limit of {} MiB", crate::model::MAX_REPLY_BYTES >> 20)]
    TooLarge,
    #[error("it is not a Docker object")]
    NotDocker,
    #[error("BuildKit still needs it")]
    CacheInUse,
}

/// A reason for a refusal that only the engine's words give away.
#[derive(Clone, Copy)]
pub enum Refusal {
    /// Podman does not stop a paused container.
    Paused,
    /// The container cannot be removed because the engine is removing it already.
    BeingRemoved,
    /// The container cannot be removed because it runs.
    Running,
    /// A command cannot be run in the container because it has stopped, or has crashed and waits for its restart.
    NotRunning,
    /// Another client is asking for `/system/df`.
    DiskUsageBusy,
    /// A 404 alone may also be about an exec, or come from a proxy.
    NoContainer,
    /// The engine is in no swarm, or is only a worker.
    NoManager,
}

impl Failure {
    pub fn refused(status: u16, message: &str) -> Self {
        Self::Refused {
            status,
            message: message.trim().chars().take(MAX_MESSAGE_CHARS).collect(),
        }
    }

    /// Whether the engine blames itself, and not the request.
    pub fn is_internal(&self) -> bool {
        matches!(self, Self::Refused { status: 500, .. })
    }

    /// Whether the engine says that it has no such object. A proxy's 404 page says nothing of the kind.
    pub fn is_not_found(&self) -> bool {
        let Self::Refused {
            status: 404,
            message,
        } = self
        else {
            return false;
        };
        let message = message.to_lowercase();
        let has = |words: &[&str]| words.iter().any(|word| message.contains(word));
        let names_an_object = has(&[
            "container",
            "image",
            "network",
            "volume",
            "exec",
            "content",
            "manifest",
            "snapshot",
        ]);
        names_an_object && has(&["no such", "not found", "not known"]) && !has(&["<", "/v1."])
    }

    /// One message can fit several reasons ("running or paused containers cannot be removed"), so a
    /// caller asks about those that its own request can meet.
    pub fn is(&self, refusal: Refusal) -> bool {
        let Self::Refused { status, message } = self else {
            return false;
        };
        let is_conflict = *status == 409;
        match refusal {
            Refusal::Paused => message.contains("paused"),
            Refusal::BeingRemoved => is_conflict && message.contains("in progress"),
            Refusal::Running => is_conflict && message.contains("running"),
            Refusal::NotRunning => {
                is_conflict
                    && (message.contains("is not running") || message.contains("is restarting"))
            }
            Refusal::NoContainer => {
                self.is_not_found() && message.to_lowercase().contains("no such container")
            }
            Refusal::NoManager => message.contains("not a swarm manager"),
            Refusal::DiskUsageBusy => message.contains("already running"),
        }
    }

    /// An engine that refuses an API version as too new or too old names the nearest that it
    /// speaks.
    pub fn nearest_api(&self) -> Option<u32> {
        let Self::Refused {
            status: 400,
            message,
        } = self
        else {
            return None;
        };
        let (_, rest) = message.split_once("supported API version is 1.")?;
        number_in(rest.split(|c: char| !c.is_ascii_digit()).next()?)
    }
}

impl From<hyper::Error> for Failure {
    fn from(error: hyper::Error) -> Self {
        Self::Connection(error.into())
    }
}

/// `None` for what the engine does not have.
pub fn if_present<T>(result: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match result {
        Err(failure) if failure.is_not_found() => Ok(None),
        other => other.map(Some),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_names_the_api_to_speak() {
        for (message, minor) in [
            (
                "client version 1.47 is too new. Maximum supported API version is 1.41",
                Some(41),
            ),
            (
                "client version 1.47 is too old. Minimum supported API version is 1.50, please upgrade",
                Some(50),
            ),
            ("Client sent an HTTP request to an HTTPS server.", None),
        ] {
            assert_eq!(
                Failure::refused(400, message).nearest_api(),
                minor,
                "{message}"
            );
        }
    }
}
