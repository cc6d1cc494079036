//! The connection: an agreed API version on every path, and a time-out on every whole request.

use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use bollard::{API_DEFAULT_VERSION, Docker};
use futures_util::TryStreamExt;
use futures_util::future::{Either, select};
use serde::de::DeserializeOwned;
use tokio::runtime::Runtime;

use super::endpoint::Address;
use super::{replies, ssh};
use crate::model::*;
use crate::policy::{DockerSettings, show_duration};
use crate::providers::system::interrupt;

/// The newest API whose replies lapse is written for.
const API_MINOR: u32 = 47;
/// In seconds. bollard's own time-out covers only a response's headers, so lapse brings its own.
const NEVER: u64 = 1 << 30;

pub struct Engine {
    settings: DockerSettings,
    address: OnceLock<Reading<Address>>,
    runtime: OnceLock<Result<Runtime, String>>,
    client: Mutex<Option<Client>>,
    /// Why a look timed out. Until the next round of looks, the others do not wait as well.
    down: Mutex<Option<Unknown>>,
    /// `/system/df` walks every volume and refuses a second caller, so one answer serves a round of looks.
    pub(super) usage: Mutex<Option<Reading<std::sync::Arc<replies::DiskUsage>>>>,
}

#[derive(Clone)]
pub(super) struct Client {
    pub docker: Docker,
    prefix: String,
}

#[derive(Debug)]
pub(super) enum Failure {
    /// The engine answered with this status and message.
    Status(u16, String),
    TimedOut(Duration),
    Other(String),
}

impl From<bollard::errors::Error> for Failure {
    fn from(error: bollard::errors::Error) -> Self {
        if let bollard::errors::Error::DockerResponseServerError { status_code, message } = error {
            return Self::Status(status_code, message.trim().chars().take(500).collect());
        }
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        Self::Other(causes.last().map_or_else(String::new, |cause| plainly(std::io::Error::other(cause.to_string()))))
    }
}

impl Failure {
    /// An engine that refuses an API version as too new or too old names the nearest that it speaks.
    fn nearest_api(&self) -> Option<u32> {
        let Self::Status(400, message) = self else { return None };
        let (_, rest) = message.split_once("supported API version is 1.")?;
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Status(status, message) => write!(f, "it answered {status}: {message}"),
            Self::TimedOut(span) => write!(f, "timed out after {}", show_duration(*span)),
            Self::Other(why) => f.write_str(why),
        }
    }
}

/// `None` for what the engine does not have.
pub(super) fn if_present<T>(result: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match result {
        Err(Failure::Status(404, _)) => Ok(None),
        other => other.map(Some),
    }
}

/// Makes each request go to the path that `rewrite` makes of its own.
fn rerouted(docker: Docker, rewrite: impl Fn(&str) -> String + Send + Sync + 'static) -> Docker {
    docker.with_request_modifier(move |mut request| {
        let mut parts = request.uri().clone().into_parts();
        parts.path_and_query = parts.path_and_query.and_then(|path| rewrite(path.as_str()).parse().ok());
        if let Ok(uri) = parts.try_into() {
            *request.uri_mut() = uri;
        }
        request
    })
}

impl Client {
    /// The body of any GET. bollard's models reject states that they do not know and lose `df` on older engines,
    /// so replies are read with lapse's own, through the one call that hands a body over unparsed.
    pub async fn stream(&self, path: &str, mut take: impl AsyncFnMut(&[u8])) -> Result<(), Failure> {
        let path = format!("{}{path}", self.prefix);
        let docker = rerouted(self.docker.clone(), move |_| path.clone());
        let mut body = std::pin::pin!(docker.export_container("-"));
        while let Some(chunk) = body.try_next().await? {
            take(&chunk).await;
        }
        Ok(())
    }

    pub async fn bytes(&self, path: &str) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::new();
        self.stream(path, async |chunk| bytes.extend(chunk)).await?;
        Ok(bytes)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        serde_json::from_slice(&self.bytes(path).await?)
            .map_err(|error| Failure::Other(format!("its reply to {path} cannot be read: {error}")))
    }

    async fn connect(address: &Address) -> Result<Self, Failure> {
        let (url, version) = (address.url.as_str(), API_DEFAULT_VERSION);
        let docker = match (url.split_once("://").map(|(scheme, _)| scheme), &address.certificates) {
            (Some("unix"), _) => Docker::connect_with_unix(url, NEVER, version)?,
            (Some("ssh"), _) => ssh::connect(url, NEVER)?,
            (Some("tcp" | "https"), Some(folder)) => Docker::connect_with_ssl(
                url,
                &folder.join("key.pem"),
                &folder.join("cert.pem"),
                &folder.join("ca.pem"),
                NEVER,
                version,
            )?,
            (Some("tcp" | "http"), _) => Docker::connect_with_http(url, NEVER, version)?,
            _ => return Err(Failure::Other("its address must start with unix://, tcp:// or ssh://".into())),
        };
        let speaking = |minor: u32| Self {
            prefix: format!("/v1.{minor}"),
            docker: rerouted(docker.clone(), move |path| format!("/v1.{minor}{path}")),
        };
        // `/version` would tell too, but the engine starts several programs to answer it.
        let client = speaking(API_MINOR);
        match client.bytes("/_ping").await {
            Ok(_) => Ok(client),
            Err(failure) => failure.nearest_api().map(speaking).ok_or(failure),
        }
    }
}

impl Engine {
    /// Connects at the first request.
    pub fn new(settings: DockerSettings) -> Self {
        Self {
            settings,
            address: OnceLock::new(),
            runtime: OnceLock::new(),
            client: Mutex::default(),
            down: Mutex::default(),
            usage: Mutex::default(),
        }
    }

    pub(super) fn address(&self) -> Reading<&Address> {
        self.address.get_or_init(|| Address::resolve(self.settings.host.as_deref())).as_ref().map_err(Unknown::clone)
    }

    /// Whether the policy, and not the person who runs it, points lapse at another machine.
    pub fn is_remote_by_policy(&self) -> bool {
        self.settings.host.as_ref().is_some_and(|host| !host.starts_with("unix://"))
    }

    pub fn endpoint(&self) -> Reading<Endpoint> {
        self.address().map(Address::endpoint)
    }

    pub(super) fn timeout(&self) -> Duration {
        self.settings.timeout
    }

    /// Starts a new round of looks.
    pub fn refresh(&self) {
        *self.down.lock().expect("no holder panics") = None;
        *self.usage.lock().expect("no holder panics") = None;
    }

    /// Runs requests to their end, or for as long as `limit` allows.
    pub(super) fn call<T>(
        &self,
        limit: Duration,
        requests: impl AsyncFnOnce(&Client) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let start =
            || tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().map_err(plainly);
        let runtime = self.runtime.get_or_init(start).as_ref().map_err(|why| Failure::Other(why.clone()))?;
        let address = self.address().map_err(|unknown| Failure::Other(unknown.to_string()))?;
        let connected = self.client.lock().expect("no holder panics").clone();
        let client = match connected {
            Some(client) => client,
            None => runtime.block_on(within(self.timeout(), interruptible(Client::connect(address))))?,
        };
        *self.client.lock().expect("no holder panics") = Some(client.clone());
        runtime.block_on(within(limit, requests(&client)))
    }

    /// A reading of the engine, which an interrupt cuts short.
    pub(super) fn look<T>(&self, requests: impl AsyncFnOnce(&Client) -> Result<T, Failure>) -> Reading<T> {
        let address = self.address()?;
        self.down.lock().expect("no holder panics").clone().map_or(Ok(()), Err)?;
        self.call(self.timeout(), async |client| interruptible(requests(client)).await).map_err(|failure| {
            let unknown =
                Doubt::Unreadable.because(format_args!("cannot read the Docker engine at {} ({failure})", address.url));
            if matches!(failure, Failure::TimedOut(_)) {
                *self.down.lock().expect("no holder panics") = Some(unknown.clone());
            }
            unknown
        })
    }
}

pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    tokio::time::timeout(limit, work).await.unwrap_or(Err(Failure::TimedOut(limit)))
}

/// Ends `work` once `is_over` says so.
pub(super) async fn until<T>(
    is_over: impl Fn() -> bool,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    let watch = async {
        while !is_over() {
            tokio::time::sleep(interrupt::TICK).await;
        }
    };
    match select(std::pin::pin!(work), std::pin::pin!(watch)).await {
        Either::Left((result, _)) => result,
        Either::Right(_) => Err(Failure::Other("interrupted".into())),
    }
}

pub(super) async fn interruptible<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    until(interrupt::requested, work).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_names_the_api_to_speak() {
        for (message, minor) in [
            ("client version 1.47 is too new. Maximum supported API version is 1.41", Some(41)),
            ("client version 1.47 is too old. Minimum supported API version is 1.50, please upgrade", Some(50)),
            ("Client sent an HTTP request to an HTTPS server.", None),
        ] {
            assert_eq!(Failure::Status(400, message.into()).nearest_api(), minor, "{message}");
        }
    }
}
