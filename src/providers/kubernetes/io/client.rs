//! Requests to one API server. `kube` has the configuration and signs the requests; the
//! replies are read here, since it takes some failures for an absent object.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hyper::{Method, Request, StatusCode, header};
use kube::config::ExecConfig;
use serde_json::Value;

use super::super::keys::ClusterSettings;
use super::config::configuration;
use super::{connection, plugin};
use crate::model::{Doubt, Time, Unknown, plainly};
use crate::os::{self, System};
use crate::policy::show_duration;
use crate::providers::http::{Runtime, read_body, root_cause};

/// How often a request is sent while the server says that it has too many.
const MOST_TRIES: u32 = 6;
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub struct Client {
    pub system: System,
    runtime: Runtime,
    config: kube::Config,
    plugin: Option<ExecConfig>,
    /// A failure lasts for the run, or each request would wait for a plugin that hangs.
    login: Mutex<Option<Result<Arc<Login>, Failure>>>,
    pub timeout: Duration,
    pub address: String,
    /// The namespaces in which lapse may write no Event.
    pub takes_no_events: Mutex<BTreeSet<String>>,
}

/// The connections that have one set of credentials.
struct Login {
    kube: kube::Client,
    expires: Option<Time>,
}

pub struct Reply {
    pub status: StatusCode,
    pub body: Vec<u8>,
}

impl Reply {
    /// Null if it is not JSON, as a proxy's page for an error is not.
    #[expect(
        clippy::disallowed_methods,
        reason = "no caller takes null for an answer"
    )]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error("the cluster at {0} gave no answer within {1}")]
    TimedOut(String, String),
    #[error("cannot reach the cluster at {0} ({1})")]
    Unreachable(String, String),
    #[error("a reply of the cluster at {0} is larger than the limit of {limit} MiB", limit = crate::model::MAX_REPLY_BYTES >> 20)]
    TooLarge(String),
    #[error("cannot log in to the cluster: {0}")]
    NoLogin(String),
}

impl Client {
    /// Sends nothing yet.
    pub fn new(system: &System, settings: &ClusterSettings) -> Result<Self, Unknown> {
        let runtime =
            Runtime::start().map_err(|error| Doubt::Unreadable.because(plainly(error)))?;
        let mut config = runtime.block_on(configuration(system, settings))?;
        let client = Self {
            system: system.clone(),
            runtime,
            plugin: plugin::take(&mut config.auth_info),
            login: Mutex::default(),
            timeout: settings.timeout,
            address: config.cluster_url.to_string().trim_end_matches('/').into(),
            config,
            takes_no_events: Mutex::default(),
        };
        // The files of a certificate or a token are read now, under the caller's time-out. A plugin has its own.
        if client.plugin.is_none() {
            client
                .login(None)
                .map_err(|failure| Doubt::Unreadable.because(failure))?;
        }
        Ok(client)
    }

    /// The present login, or a new one if that has expired or is the one that the server has `refused`.
    fn login(&self, refused: Option<&Arc<Login>>) -> Result<Arc<Login>, Failure> {
        let mut present = self.login.lock().expect("no thread panics with it");
        let is_spent = |login: &Arc<Login>| {
            refused.is_some_and(|it| Arc::ptr_eq(it, login))
                || login.expires.is_some_and(|end| end <= os::now())
        };
        present.take_if(|login| matches!(login, Ok(login) if is_spent(login)));
        let log_in = || {
            let mut config = self.config.clone();
            let run =
                |plugin| plugin::log_in(&self.system, plugin, self.timeout, &mut config.auth_info);
            let expires = self
                .plugin
                .as_ref()
                .map(run)
                .transpose()
                .map_err(Failure::NoLogin)?
                .flatten();
            // With a clock that is off, each request would run the plugin. A 401 still does.
            let expires = expires.filter(|end| *end > os::now());
            let kube = self
                .runtime
                .block_on(async { connection::connect(&config, &self.system.env) });
            let kube = kube.map_err(|error| Failure::NoLogin(root_cause(&*error)))?;
            Ok(Arc::new(Login { kube, expires }))
        };
        present.get_or_insert_with(log_in).clone()
    }

    /// Any status is a reply. A request is tried again only where the server has done nothing: after 429, and after
    /// 401 if a plugin can give new credentials.
    #[expect(clippy::disallowed_methods, reason = "it only sets a pause")]
    pub fn send(
        &self,
        method: &Method,
        path: &str,
        accept: &str,
        body: Option<&Value>,
    ) -> Result<Reply, Failure> {
        let (mut tries, mut refused) = (0, None);
        loop {
            let login = self.login(refused.as_ref())?;
            let (parts, bytes) = self.send_once(&login.kube, method, path, accept, body)?;
            if parts.status == StatusCode::UNAUTHORIZED
                && self.plugin.is_some()
                && refused.replace(login).is_none()
            {
                continue;
            }
            tries += 1;
            let asked = parts
                .headers
                .get(header::RETRY_AFTER)
                .and_then(|value| value.to_str().ok()?.parse().ok());
            let pause = Duration::from_secs(asked.unwrap_or(1)).min(LONGEST_PAUSE);
            if parts.status == StatusCode::TOO_MANY_REQUESTS
                && tries < MOST_TRIES
                && self.system.cancel.sleep(pause)
            {
                continue;
            }
            return Ok(Reply {
                status: parts.status,
                body: bytes,
            });
        }
    }

    fn send_once(
        &self,
        kube: &kube::Client,
        method: &Method,
        path: &str,
        accept: &str,
        body: Option<&Value>,
    ) -> Result<(hyper::http::response::Parts, Vec<u8>), Failure> {
        let unreachable = |error: &(dyn std::error::Error + 'static)| {
            Failure::Unreachable(self.address.clone(), root_cause(error))
        };
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::ACCEPT, accept);
        let request = request
            .header(header::CONTENT_TYPE, "application/json")
            .header(
                header::USER_AGENT,
                concat!("lapse/", env!("CARGO_PKG_VERSION")),
            );
        let body = body
            .map(|body| body.to_string().into_bytes())
            .unwrap_or_default();
        let request = request
            .body(body.into())
            .map_err(|error| unreachable(&error))?;
        let exchange = async {
            let (parts, body) = kube.send(request).await?.into_parts();
            Ok::<_, kube::Error>((parts, read_body(body).await?))
        };
        let timed = self
            .runtime
            .block_on(async { tokio::time::timeout(self.timeout, exchange).await });
        let (parts, bytes) = timed
            .map_err(|_| Failure::TimedOut(self.address.clone(), show_duration(self.timeout)))?
            .map_err(|error| unreachable(&error))?;
        Ok((
            parts,
            bytes.ok_or_else(|| Failure::TooLarge(self.address.clone()))?,
        ))
    }
}
