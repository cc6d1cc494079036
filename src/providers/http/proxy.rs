//! Which proxy leads to a server, by the rules of Go's programs, such as kubectl.

use std::net::IpAddr;
use std::sync::Arc;

use hyper::Uri;
use hyper::rt::{Read, Write};
use hyper_rustls::HttpsConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

use super::Resolver;

#[derive(Clone)]
pub struct Proxies {
    named: Option<String>,
    http: Option<String>,
    https: Option<String>,
    exempt: Option<String>,
}

impl Proxies {
    /// A proxy that is `named` for the server is used whatever the environment says. One from the environment is
    /// never used for this machine's own loopback.
    pub fn new(named: Option<String>, variable: impl Fn(&str) -> Option<String>) -> Self {
        let variable = |name: &str| variable(name).or_else(|| variable(&name.to_lowercase()));
        Self {
            named,
            http: variable("HTTP_PROXY"),
            https: variable("HTTPS_PROXY"),
            exempt: variable("NO_PROXY"),
        }
    }

    pub fn choose(&self, server: &Uri) -> Result<Option<Intercept>, &'static str> {
        let (proxy, port) = match server.scheme_str() {
            Some("http") => (&self.http, 80),
            _ => (&self.https, 443),
        };
        let is_listed = |list: &String| is_listed(server, server.port_u16().unwrap_or(port), list);
        let is_exempt = is_loopback(server) || self.exempt.as_ref().is_some_and(is_listed);
        let intercept = |proxy: &String| Matcher::builder().all(proxy).build().intercept(server);
        // The address is not quoted, since it may have a password.
        let unusable = "the proxy's address is not an http, https or socks5 URL";
        let chosen = self
            .named
            .as_ref()
            .or(proxy.as_ref().filter(|_| !is_exempt));
        chosen
            .map(|proxy| intercept(proxy).ok_or(unusable))
            .transpose()
    }
}

pub trait Stream: Read + Write + Connection + Send + Unpin {}

impl<T: Read + Write + Connection + Send + Unpin> Stream for T {}

impl Connection for Box<dyn Stream> {
    fn connected(&self) -> Connected {
        (**self).connected()
    }
}

/// Opens a connection to a server, on which TLS has not begun.
pub type Way = BoxCloneSyncService<Uri, Box<dyn Stream>, BoxError>;

/// `tls` is for a proxy that speaks it.
pub fn way(proxies: Proxies, tls: Arc<rustls::ClientConfig>) -> Way {
    let mut direct = HttpConnector::new_with_resolver(Resolver);
    direct.enforce_http(false);
    direct.set_nodelay(true);
    Way::new(tower::service_fn(move |server: Uri| {
        let (chosen, direct, tls) = (proxies.choose(&server), direct.clone(), tls.clone());
        async move {
            let Some(proxy) = chosen? else {
                return Ok(Box::new(direct.oneshot(server).await?) as Box<dyn Stream>);
            };
            let address = proxy.uri().clone();
            if address
                .scheme_str()
                .is_some_and(|scheme| scheme.starts_with("socks"))
            {
                let mut socks = SocksV5::new(address, direct);
                if let Some((user, password)) = proxy.raw_auth() {
                    socks = socks.with_auth(user.into(), password.into());
                }
                return Ok(Box::new(socks.oneshot(server).await?) as _);
            }
            let mut tunnel = Tunnel::new(address, HttpsConnector::from((direct, tls)));
            if let Some(header) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(header.clone());
            }
            Ok::<_, BoxError>(Box::new(tunnel.oneshot(server).await?) as _)
        }
    }))
}

fn is_loopback(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || matches!(host.parse::<IpAddr>(), Ok(address) if address.is_loopback())
}

/// The matcher knows neither `host:port` nor `*.domain`, which Go does.
fn is_listed(server: &Uri, port: u16, list: &str) -> bool {
    let (list, port) = (list.to_lowercase(), format!(":{port}"));
    let entries: Vec<&str> = list
        .split(',')
        .map(str::trim)
        .map(|entry| entry.strip_suffix(&port).unwrap_or(entry))
        .collect();
    let plain: Vec<&str> = entries
        .iter()
        .map(|entry| entry.trim_start_matches('*'))
        .collect();
    entries.contains(&"*")
        || Matcher::builder()
            .all("http://proxy")
            .no(plain.join(","))
            .build()
            .intercept(server)
            .is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy(server: &str, named: Option<&str>, no_proxy: &str) -> Option<String> {
        let env = crate::os::Environment::from_iter([
            ("https_proxy", "env.test:3128"),
            ("NO_PROXY", no_proxy),
        ]);
        let proxies = Proxies::new(named.map(Into::into), |name| env.text(name));
        let chosen = proxies.choose(&server.parse().unwrap()).unwrap();
        chosen.map(|it| it.uri().to_string())
    }

    #[test]
    fn the_environment_names_a_proxy_for_all_that_it_does_not_exempt() {
        let server = "https://api.k.test:6443";
        for list in [
            "",
            ",",
            "other.test",
            "k.test:443",
            "pi.k.test",
            "10.0.0.0/8",
        ] {
            assert_eq!(
                proxy(server, None, list).as_deref(),
                Some("http://env.test:3128/"),
                "{list}"
            );
        }
        for list in ["*", "k.test", ".k.test", "*.k.test", "a, API.k.test:6443,"] {
            assert_eq!(proxy(server, None, list), None, "{list}");
        }
        for (server, list) in [
            ("https://10.1.2.3", "10.0.0.0/8"),
            ("https://10.1.2.3", "*"),
            ("https://127.0.0.1:1", ""),
            ("https://[::1]", ""),
            ("http://k.test", ""),
        ] {
            assert_eq!(proxy(server, None, list), None, "{server}");
        }
    }

    #[test]
    fn a_named_proxy_is_used_whatever_the_environment_says() {
        assert_eq!(
            proxy("https://127.0.0.1", Some("socks5://own.test:1080"), "*").as_deref(),
            Some("socks5://own.test:1080/")
        );
    }
}
