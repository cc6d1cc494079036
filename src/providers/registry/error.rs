//! Why a registry could not be read or changed. No message has a secret in it.

use hyper::StatusCode;

use crate::provider::Failure;
use crate::providers::http;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}{advice}", advice = advice(.0))]
    Http(#[from] http::Error),
    #[error("{what} gave {status}{said}")]
    Refused {
        what: String,
        status: StatusCode,
        /// The registry's own words, after a colon.
        said: String,
    },
    /// It completes `the reply to WHAT`.
    #[error("the reply to {0} {1}")]
    Malformed(String, &'static str),
    #[error("{0}")]
    Other(String),
    /// A deletion has waited for so long that it needs another look.
    #[error("the registry keeps asking lapse to wait")]
    Stale,
}

fn advice(error: &http::Error) -> &'static str {
    match error {
        http::Error::Unreachable(cause)
            if cause.contains("UnknownIssuer") || cause.contains("CaUsedAsEndEntity") =>
        {
            "; put its authority in /etc/docker/certs.d/HOST/ca.crt, or name that file in SSL_CERT_FILE"
        }
        http::Error::Unreachable(cause) if cause.contains("corrupt message") => {
            "; if it has no TLS, its `url` starts with http://"
        }
        _ => "",
    }
}

impl Error {
    pub fn other(words: impl std::fmt::Display) -> Self {
        Self::Other(words.to_string())
    }

    /// Adds what to do about it, if it is a refusal with one of these statuses.
    pub fn advising(self, statuses: &[u16], advice: &str) -> Self {
        match &self {
            Self::Refused { status, .. } if statuses.contains(&status.as_u16()) => {
                Self::other(format_args!("{self}; {advice}"))
            }
            _ => self,
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::other(failure)
    }
}
