//! The connections to an API server, direct or through a proxy.

use hyper::Uri;
use hyper_util::rt::TokioExecutor;
use kube::client::{Body, ConfigExt};
use tower::{BoxError, ServiceBuilder};

use crate::os::Environment;
use crate::providers::http::proxy::{self, Proxies};

/// It has to be called in the runtime.
pub fn connect(config: &kube::Config, env: &Environment) -> Result<kube::Client, BoxError> {
    let named = config.proxy_url.as_ref().map(Uri::to_string);
    let proxies = Proxies::new(named, |name| env.text(name));
    proxies.choose(&config.cluster_url)?;
    let way = proxy::way(proxies, config.rustls_client_config()?.into());
    let connector = config.rustls_https_connector_with_connector(way)?;
    let pool = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .build::<_, Body>(connector);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(pool);
    Ok(kube::Client::new(service, ""))
}
