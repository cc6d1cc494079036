//! One request to any server, and its whole reply. It follows no redirect.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::{Request, Response};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy;
use hyper_util::rt::TokioExecutor;

use super::proxy::{self, Way};
use super::tls::{self, Certificate};
use super::{Runtime, read_body, root_cause, unless};
use crate::model::{MAX_REPLY_BYTES, plainly};
use crate::policy::show_duration;

pub type Reply = Response<Vec<u8>>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("no answer within {}", show_duration(*.0))]
    TimedOut(Duration),
    #[error("{0}")]
    Unreachable(String),
    #[error("a reply is larger than the limit of {} MiB", MAX_REPLY_BYTES >> 20)]
    TooLarge,
    #[error("interrupted")]
    Interrupted,
}

pub struct Client {
    pool: legacy::Client<HttpsConnector<Way>, Full<Bytes>>,
    runtime: Runtime,
}

impl Client {
    /// It trusts the system's authorities and these. `variable` gives the environment, which may name a proxy.
    pub fn new(
        mut authorities: Vec<Certificate>,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, Error> {
        authorities.extend(rustls_native_certs::load_native_certs().certs);
        let tls = Arc::new(tls::trusting(authorities).with_no_client_auth());
        let way = proxy::way(proxy::Proxies::new(None, variable), tls.clone());
        Ok(Self {
            pool: legacy::Client::builder(TokioExecutor::new())
                .build(HttpsConnector::from((way, tls))),
            runtime: Runtime::start().map_err(|error| Error::Unreachable(plainly(error)))?,
        })
    }

    /// Gives up after `timeout`, or as soon as `is_over` says so.
    pub fn send(
        &self,
        request: Request<Vec<u8>>,
        timeout: Duration,
        is_over: impl Fn() -> bool,
    ) -> Result<Reply, Error> {
        let exchange = async {
            let reply = self.pool.request(request.map(Into::into)).await;
            let (head, body) = reply
                .map_err(|it| Error::Unreachable(root_cause(&it)))?
                .into_parts();
            let body = read_body(body)
                .await
                .map_err(|it| Error::Unreachable(root_cause(&it)))?;
            Ok(Response::from_parts(head, body.ok_or(Error::TooLarge)?))
        };
        let timed = async { tokio::time::timeout(timeout, exchange).await };
        self.runtime
            .block_on(unless(is_over, timed))
            .ok_or(Error::Interrupted)?
            .map_err(|_| Error::TimedOut(timeout))?
    }
}
