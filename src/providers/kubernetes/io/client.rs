//! Requests to one API server. `kube` has the configuration, the credentials and the connections; the
//! replies are read here, since it takes some failures for an absent object.

use crate::os::System;
use std::path::PathBuf;
use std::time::Duration;

use hyper::{Method, Request, StatusCode, header};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::Value;

use super::super::keys::ClusterSettings;
use crate::model::{Doubt, Unknown, plainly};
use crate::policy::show_duration;
use crate::providers::runtime::Runtime;

/// How often a request is sent while the server says that it has too many.
const MOST_TRIES: u32 = 6;
const LONGEST_PAUSE: Duration = Duration::from_secs(10);

pub struct Client {
    pub system: System,
    runtime: Runtime,
    kube: kube::Client,
    pub timeout: Duration,
    pub address: String,
}

pub struct Reply {
    pub status: StatusCode,
    pub body: Value,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("the cluster at {0} gave no answer within {1}")]
    TimedOut(String, String),
    #[error("cannot reach the cluster at {0} ({1})")]
    Unreachable(String, String),
    #[error("a reply of the cluster at {0} is larger than the limit of {limit} MiB", limit = crate::model::MAX_REPLY_BYTES >> 20)]
    TooLarge(String),
    #[error("the cluster at {0} answered {1} with something that is not JSON")]
    Garbled(String, StatusCode),
}

/// The innermost cause says most: `connection refused`.
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let last = std::iter::successors(Some(error), |error| error.source()).last();
    plainly(std::io::Error::other(last.unwrap_or(error).to_string()))
}

async fn configuration(
    system: &System,
    settings: &ClusterSettings,
) -> Result<kube::Config, Unknown> {
    let Some(context) = &settings.context else {
        let outside = |error: String| {
            Doubt::Unreadable.because(format_args!(
                "`in_cluster` is set, but lapse is not in a pod with an account ({error})"
            ))
        };
        let variable = |name| {
            system
                .env
                .text(name)
                .ok_or_else(|| outside(format!("{name} is not set")))
        };
        let (host, port) = (
            variable("KUBERNETES_SERVICE_HOST")?,
            variable("KUBERNETES_SERVICE_PORT")?,
        );
        let host = if host.contains(':') {
            format!("[{host}]")
        } else {
            host
        };
        let url = format!("https://{host}:{port}");
        let mut config =
            kube::Config::incluster_dns().map_err(|error| outside(error.to_string()))?;
        config.cluster_url = url
            .trim_end_matches(":443")
            .parse()
            .map_err(|_| outside(format!("{url} is no address")))?;
        return Ok(config);
    };
    // As kubectl does, it merges the files of `KUBECONFIG`.
    let listed = system
        .env
        .get("KUBECONFIG")
        .map(|list| std::env::split_paths(list).collect());
    let paths: Vec<PathBuf> = match &settings.kubeconfig {
        Some(path) => vec![path.path().into()],
        None => listed
            .unwrap_or_else(|| vec![system.env.home().unwrap_or_default().join(".kube/config")]),
    };
    let mut paths = paths.iter().filter(|path| !path.as_os_str().is_empty());
    let file = paths.try_fold(Kubeconfig::default(), |all, path| {
        all.merge(Kubeconfig::read_from(path)?)
    });
    // A parser's message may quote the file, with its credentials, so only its first line is shown.
    let unusable = |error: kube::config::KubeconfigError| {
        Doubt::Unreadable.because(format_args!(
            "cannot use the kubeconfig: {}",
            error.to_string().lines().next().unwrap_or_default()
        ))
    };
    let file = file.map_err(unusable)?;
    let names: Vec<&str> = file
        .contexts
        .iter()
        .map(|context| &context.name[..])
        .collect();
    if !names.contains(&&context[..]) {
        return Err(Doubt::Invalid.because(format_args!(
            "the kubeconfig has no context {context}; it has: {}",
            names.join(", ")
        )));
    }
    let options = KubeConfigOptions {
        context: Some(context.clone()),
        ..KubeConfigOptions::default()
    };
    kube::Config::from_custom_kubeconfig(file, &options)
        .await
        .map_err(unusable)
}

impl Client {
    /// Sends nothing yet.
    pub fn new(system: &System, settings: &ClusterSettings) -> Result<Self, Unknown> {
        let runtime =
            Runtime::start().map_err(|error| Doubt::Unreadable.because(plainly(error)))?;
        let (kube, address) = runtime.block_on(async {
            let mut config = configuration(system, settings).await?;
            config.default_retry = false;
            let address = config
                .cluster_url
                .to_string()
                .trim_end_matches('/')
                .to_owned();
            let unusable = |error| {
                Doubt::Unreadable.because(format_args!(
                    "cannot use the cluster's credentials ({})",
                    root_cause(&error)
                ))
            };
            Ok::<_, Unknown>((kube::Client::try_from(config).map_err(unusable)?, address))
        })?;
        Ok(Self {
            system: system.clone(),
            runtime,
            kube,
            timeout: settings.timeout,
            address,
        })
    }

    /// Any status is a reply. Only 429 is tried again, since the server has then done nothing.
    #[expect(clippy::disallowed_methods, reason = "it only sets a pause")]
    pub fn send(
        &self,
        method: &Method,
        path: &str,
        accept: &str,
        body: Option<&Value>,
    ) -> Result<Reply, Failure> {
        let mut tries = 0;
        loop {
            let (parts, bytes) = self.send_once(method, path, accept, body)?;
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
            return match serde_json::from_slice(&bytes) {
                Ok(body) => Ok(Reply {
                    status: parts.status,
                    body,
                }),
                // A proxy in between has its own pages for errors.
                Err(_) if !parts.status.is_success() => Ok(Reply {
                    status: parts.status,
                    body: Value::Null,
                }),
                Err(_) => Err(Failure::Garbled(self.address.clone(), parts.status)),
            };
        }
    }

    fn send_once(
        &self,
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
            let (parts, body) = self.kube.send(request).await?.into_parts();
            Ok::<_, kube::Error>((parts, crate::providers::runtime::read_body(body).await?))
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
