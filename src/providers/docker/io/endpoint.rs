//! Which engine is named: by the policy, `DOCKER_HOST`, the current context, or by default.

use crate::os::System;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::model::{Doubt, Text, Unknown, without_bom};
use crate::os::shares;
use crate::providers::docker::readings::Endpoint;

const DEFAULT_SOCKET: &str = "unix:///var/run/docker.sock";

#[derive(Clone)]
pub struct Address {
    pub url: String,
    /// The folder with `ca.pem`, `cert.pem` and `key.pem`, if the engine speaks TLS.
    #[cfg_attr(not(feature = "docker"), allow(dead_code))]
    pub certificates: Option<PathBuf>,
}

/// `None` if the file does not exist.
fn read_json(system: &System, path: &Path) -> Result<Option<Value>, Unknown> {
    match shares::through(system, &Text::of_path(path), |path| {
        std::fs::read_to_string(path.path())
    }) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Ok(text) if text.trim().is_empty() => Ok(None),
        other => other
            .and_then(|text| Ok(serde_json::from_str(without_bom(&text))?))
            .map_err(|error| Unknown::cannot_read(path.display(), error)),
    }
}

/// Adds Docker's default port to a `tcp://` address that has none.
fn with_port(url: String, tls: bool) -> String {
    match url
        .strip_prefix("tcp://")
        .map(|rest| rest.trim_end_matches('/'))
    {
        Some(host) if host.ends_with(']') || !host.contains(':') => {
            format!("tcp://{host}:{}", if tls { 2376 } else { 2375 })
        }
        _ => url,
    }
}

impl Address {
    pub fn resolve(system: &System, from_policy: Option<&str>) -> Result<Self, Unknown> {
        let env = |name| system.env.text(name);
        let config = env("DOCKER_CONFIG")
            .map(PathBuf::from)
            .or_else(|| Some(system.env.home()?.join(".docker")))
            .unwrap_or_else(|| "/.docker".into());
        if let Some(url) = from_policy
            .map(str::to_owned)
            .or_else(|| env("DOCKER_HOST"))
        {
            let tls = url.starts_with("https://")
                || env("DOCKER_TLS_VERIFY")
                    .or_else(|| env("DOCKER_TLS"))
                    .is_some();
            return Ok(Self {
                url: with_port(url, tls),
                certificates: tls.then(|| env("DOCKER_CERT_PATH").map_or(config, PathBuf::from)),
            });
        }
        let context = match env("DOCKER_CONTEXT") {
            None => read_json(system, &config.join("config.json"))?
                .and_then(|config| Some(config["currentContext"].as_str()?.to_owned())),
            named => named,
        };
        let Some(context) = context.filter(|name| !matches!(name.as_str(), "" | "default")) else {
            return Ok(Self {
                url: DEFAULT_SOCKET.into(),
                certificates: None,
            });
        };
        let id: String = Sha256::digest(&context)
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        let meta = read_json(
            system,
            &config.join("contexts/meta").join(&id).join("meta.json"),
        )?;
        let url =
            meta.and_then(|meta| Some(meta["Endpoints"]["docker"]["Host"].as_str()?.to_owned()));
        let url = url.ok_or_else(|| {
            Doubt::Unreadable.because(format_args!(
                "the Docker context `{context}` does not exist in {}",
                config.display()
            ))
        })?;
        let folder = config.join("contexts/tls").join(id).join("docker");
        let has_tls = folder
            .try_exists()
            .map_err(|error| Unknown::cannot_read(folder.display(), error))?;
        let certificates = has_tls.then_some(folder);
        Ok(Self {
            url: with_port(url, certificates.is_some()),
            certificates,
        })
    }

    pub fn socket(&self) -> Option<&str> {
        self.url.strip_prefix("unix://")
    }

    pub fn endpoint(&self) -> Endpoint {
        // A loopback port may be a tunnel to another machine, but it counts as local. At worst,
        // that keeps a path here that has the same name as one that a container mounts there.
        let host = self
            .url
            .split_once("://")
            .filter(|(scheme, _)| *scheme != "ssh")
            .map_or("", |(_, rest)| rest);
        let loopback = ["localhost:", "127.", "[::1]"]
            .iter()
            .any(|prefix| host.starts_with(prefix));
        Endpoint {
            address: self.url.clone(),
            local: self.socket().is_some() || loopback,
            absent: self
                .socket()
                .is_some_and(|path| matches!(Path::new(path).try_exists(), Ok(false))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_with_no_port_gets_dockers() {
        assert_eq!(with_port("tcp://engine".into(), false), "tcp://engine:2375");
        assert_eq!(with_port("tcp://[::1]".into(), true), "tcp://[::1]:2376");
        assert_eq!(with_port("tcp://engine:9".into(), true), "tcp://engine:9");
    }
}
