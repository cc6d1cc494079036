//! The connection: an agreed API version on every path, and a time-out on every whole request.

use crate::os::System;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use hyper::body::Incoming;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::super::endpoint::Address;
use super::failure::Failure;
use super::replies;
use super::transport::{Request, Transport};
use crate::model::{Doubt, HashMap, Unknown};
use crate::providers::docker::keys::EngineSettings;
use crate::providers::docker::readings::Endpoint;
use crate::providers::http::{Runtime, read_body, unless};
use hyper::Method;

/// The newest API whose replies lapse is written for.
const API_MINOR: u32 = 47;
/// The milliseconds to wait before each further try of a read.
const PAUSES: [u64; 7] = [0, 10, 20, 40, 80, 160, 320];

pub struct Engine {
    pub(super) system: System,
    pub(super) settings: EngineSettings,
    address: OnceLock<Result<Address, Unknown>>,
    runtime: OnceLock<Runtime>,
    client: Mutex<Option<Client>>,
    /// Set when a request times out. Until [`Self::refresh`], further readings fail at once rather
    /// than wait too.
    down: Mutex<Option<Unknown>>,
    /// `/system/df` is slow and refuses a second caller, so its answer for each type of object is kept until
    /// [`Self::refresh`].
    pub(super) usage:
        Mutex<HashMap<&'static str, Result<std::sync::Arc<replies::DiskUsage>, Unknown>>>,
    pub(super) info: OnceLock<replies::Info>,
}

/// lapse has its own requests and reply types. Those of the `bollard` crate reject states that they
/// do not know, lose `df` on older engines, and read a reply of any size.
#[derive(Clone)]
pub(super) struct Client {
    transport: Transport,
    /// The agreed API version, as the start of a path.
    prefix: String,
    /// How long one request may take.
    timeout: Duration,
}

impl Client {
    async fn connect(
        system: &System,
        address: &Address,
        timeout: Duration,
    ) -> Result<Self, Failure> {
        let transport = Transport::to(system, address)?;
        let speaking = |api_minor: u32| Self {
            transport: transport.clone(),
            prefix: format!("/v1.{api_minor}"),
            timeout,
        };
        let client = speaking(API_MINOR);
        // `/version` would name the API too, but the engine starts several programs to answer it.
        match client.bytes("/_ping").await {
            Ok(_) => Ok(client),
            Err(failure) => Ok(speaking(failure.nearest_api().ok_or(failure)?)),
        }
    }

    /// Sends a GET, and returns the body of a successful reply before it has been read.
    pub async fn open(&self, path: &str) -> Result<Incoming, Failure> {
        self.request(Method::GET, path, Request::default()).await
    }

    /// As [`Self::open`], for a POST of this document.
    pub async fn post(&self, path: &str, document: &Value) -> Result<Incoming, Failure> {
        let mut request = Request::new(document.to_string().into());
        let json = HeaderValue::from_static("application/json");
        request.headers_mut().insert(CONTENT_TYPE, json);
        self.request(Method::POST, path, request).await
    }

    /// Sends a request that changes something, and returns its reply.
    pub async fn change(&self, method: Method, path: &str) -> Result<Vec<u8>, Failure> {
        whole(self.request(method, path, Request::default()).await?).await
    }

    async fn request(
        &self,
        method: Method,
        path: &str,
        mut request: Request,
    ) -> Result<Incoming, Failure> {
        *request.method_mut() = method;
        let response = self
            .transport
            .send(&format!("{}{path}", self.prefix), request)
            .await
            .map_err(Failure::Connection)?;
        let status = response.status();
        // That is the answer to stopping a container that has stopped.
        if status.is_success() || status == hyper::StatusCode::NOT_MODIFIED {
            return Ok(response.into_body());
        }
        let body = whole(response.into_body()).await?;
        let message = match serde_json::from_slice::<replies::Error>(&body) {
            Ok(error) => error.message,
            Err(_) => String::from_utf8_lossy(&body).into_owned(),
        };
        Err(Failure::refused(status.as_u16(), &message))
    }

    pub async fn bytes(&self, path: &str) -> Result<Vec<u8>, Failure> {
        whole(self.open(path).await?).await
    }

    /// Reads one object, which may have gone.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        self.read_again_if(Failure::is_internal, path).await
    }

    /// Reads what cannot have gone, such as a list. There, "not found" is about a member that went meanwhile.
    pub async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        let may_pass = |failure: &Failure| failure.is_internal() || failure.is_not_found();
        self.read_again_if(may_pass, path).await
    }

    /// The engine fails a read if another client removes a part of what it is reading. Each version and image store
    /// has its own words for that, such as "layer does not exist" or "consistency error", so the words are not read.
    async fn read_again_if<T: DeserializeOwned>(
        &self,
        may_pass: impl Fn(&Failure) -> bool,
        path: &str,
    ) -> Result<T, Failure> {
        let (start, mut pauses) = (Instant::now(), PAUSES.into_iter());
        loop {
            let failure = match self.bytes(path).await {
                Ok(body) => return parse(path, &body),
                Err(failure) => failure,
            };
            match pauses.next().map(Duration::from_millis) {
                // A later try could run into the time-out, which would hide the engine's own words.
                Some(pause) if may_pass(&failure) && start.elapsed() + pause < self.timeout / 4 => {
                    tokio::time::sleep(pause).await
                }
                _ => return Err(failure),
            }
        }
    }
}

pub(super) async fn whole(body: Incoming) -> Result<Vec<u8>, Failure> {
    read_body(body).await?.ok_or(Failure::TooLarge)
}

pub(super) fn parse<T: DeserializeOwned>(path: &str, body: &[u8]) -> Result<T, Failure> {
    serde_json::from_slice(body).map_err(|cause| Failure::InvalidReply {
        path: path.into(),
        cause,
    })
}

impl Engine {
    /// Connects at the first request.
    pub fn new(system: &System, settings: EngineSettings) -> Self {
        Self {
            system: system.clone(),
            settings,
            address: OnceLock::new(),
            runtime: OnceLock::new(),
            client: Mutex::default(),
            down: Mutex::default(),
            usage: Mutex::default(),
            info: OnceLock::new(),
        }
    }

    pub(super) fn address(&self) -> Result<&Address, Unknown> {
        self.address
            .get_or_init(|| Address::resolve(&self.system, self.settings.host.as_deref()))
            .as_ref()
            .map_err(Unknown::clone)
    }

    /// Whether the policy, and not the person who runs it, points lapse at another machine.
    pub fn is_remote_by_policy(&self) -> bool {
        self.settings
            .host
            .as_ref()
            .is_some_and(|host| !host.starts_with("unix://"))
    }

    pub fn endpoint(&self) -> Result<Endpoint, Unknown> {
        self.address().map(Address::endpoint)
    }

    pub(super) fn timeout(&self) -> Duration {
        self.settings.timeout
    }

    /// Forgets the last time-out and disk usage, so that the next reading asks the engine again.
    pub fn refresh(&self) {
        *self.down.lock().expect("no holder panics") = None;
        self.usage.lock().expect("no holder panics").clear();
    }

    fn runtime(&self) -> Result<&Runtime, Failure> {
        if let Some(runtime) = self.runtime.get() {
            return Ok(runtime);
        }
        // A failure is not kept: the next request may find the descriptors that this one lacked.
        let started = Runtime::start().map_err(|error| Failure::NoRuntime(error.into()))?;
        Ok(self.runtime.get_or_init(|| started))
    }

    /// Runs requests to their end, or for as long as `limit` allows.
    pub(super) fn call<T>(
        &self,
        limit: Duration,
        requests: impl AsyncFnOnce(&Client) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let runtime = self.runtime()?;
        let address = self.address().map_err(Failure::NoAddress)?;
        let connected = self.client.lock().expect("no holder panics").clone();
        let client = match connected {
            Some(client) => client,
            None => runtime.block_on(within(
                self.timeout(),
                interruptible(
                    &self.system,
                    Client::connect(&self.system, address, self.timeout()),
                ),
            ))?,
        };
        *self.client.lock().expect("no holder panics") = Some(client.clone());
        runtime.block_on(within(limit, requests(&client)))
    }

    /// A reading of the engine, which an interrupt cuts short.
    pub(super) fn look<T>(
        &self,
        requests: impl AsyncFnOnce(&Client) -> Result<T, Failure>,
    ) -> Result<T, Unknown> {
        let address = self.address()?;
        if let Some(timed_out) = self.down.lock().expect("no holder panics").clone() {
            return Err(timed_out);
        }
        self.call(self.timeout(), async |client| {
            interruptible(&self.system, requests(client)).await
        })
        .map_err(|failure| {
            let unknown = Doubt::Unreadable.because(format_args!(
                "cannot read the Docker engine at {} ({failure})",
                address.url
            ));
            if matches!(failure, Failure::TimedOut(_)) {
                *self.down.lock().expect("no holder panics") = Some(unknown.clone());
            }
            unknown
        })
    }
}

pub(super) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    tokio::time::timeout(limit, work)
        .await
        .map_err(|_| Failure::TimedOut(limit))?
}

/// Ends `work` once `is_over` says so.
pub(super) async fn until<T>(
    is_over: impl Fn() -> bool,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    unless(is_over, work).await.ok_or(Failure::Interrupted)?
}

pub(super) async fn interruptible<T>(
    system: &System,
    work: impl Future<Output = Result<T, Failure>>,
) -> Result<T, Failure> {
    until(|| system.is_cancelled(), work).await
}
