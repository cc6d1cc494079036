//! HTTP to the engine, over a Unix socket, TCP, TLS or ssh.

use crate::os::System;
use std::path::Path;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::{Response, Uri};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::rt::TokioExecutor;
use tower::BoxError;

use super::super::endpoint::Address;
use super::failure::Failure;
use super::{ssh, tls};
use crate::providers::http::Resolver;

pub type Request = hyper::Request<Full<Bytes>>;
pub type Reply = BoxFuture<'static, Result<Response<Incoming>, BoxError>>;

#[derive(Clone)]
pub struct Transport {
    /// The scheme and host of every request.
    origin: String,
    send: Arc<dyn Fn(Request) -> Reply + Send + Sync>,
}

impl Transport {
    pub fn to(system: &System, address: &Address) -> Result<Self, Failure> {
        let (scheme, place) = address
            .url
            .split_once("://")
            .ok_or(Failure::UnknownScheme)?;
        let mut tcp = HttpConnector::new_with_resolver(Resolver);
        match (scheme, &address.certificates) {
            ("unix", _) if matches!(Path::new(place).try_exists(), Ok(false)) => {
                Err(Failure::NoSocket(place.into()))
            }
            ("unix", _) => {
                let origin = Uri::from(hyperlocal::Uri::new(place, "/"));
                Ok(Self::over(
                    hyperlocal::UnixConnector,
                    origin.to_string().trim_end_matches('/').into(),
                ))
            }
            ("ssh", _) => Ok(Self {
                origin: "http://docker".into(),
                send: Arc::new(ssh::sender(system, &address.url)),
            }),
            ("tcp" | "https", Some(folder)) => {
                tcp.enforce_http(false);
                let connector = HttpsConnector::from((tcp, tls::config(folder)?));
                Ok(Self::over(connector, format!("https://{}", host_of(place))))
            }
            ("tcp" | "http", _) => Ok(Self::over(tcp, format!("http://{}", host_of(place)))),
            _ => Err(Failure::UnknownScheme),
        }
    }

    /// Each request gets a connection of its own, so none is sent on one that the engine has closed
    /// meanwhile.
    fn over(connector: impl Connect + Clone + Send + Sync + 'static, origin: String) -> Self {
        let client = Client::builder(TokioExecutor::new())
            .pool_max_idle_per_host(0)
            .build(connector);
        Self {
            origin,
            send: Arc::new(move |request| client.request(request).err_into().boxed()),
        }
    }

    /// Sends a request to `path`, whatever its own URI says.
    pub fn send(&self, path: &str, mut request: Request) -> Reply {
        let method = request.method().clone();
        let path = path.to_owned();
        let transport = self.clone();
        Box::pin(async move {
            *request.uri_mut() = format!("{}{path}", transport.origin).parse()?;
            tracing::debug!(%method, path, "Docker request");
            let reply = (transport.send)(request).await;
            match &reply {
                Ok(response) => {
                    tracing::debug!(%method, path, status = response.status().as_u16(), "Docker replied")
                }
                Err(error) => tracing::debug!(%method, path, %error, "Docker request failed"),
            }
            reply
        })
    }
}

/// The host and port of an address, without any path after them.
fn host_of(place: &str) -> &str {
    place.split_once('/').map_or(place, |(host, _)| host)
}
