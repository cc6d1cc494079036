//! What `docker login` has stored for a registry, and the authorities that Docker trusts for it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::pem::PemObject;
use serde_json::Value;

use super::error::Error;
use crate::provider::Host;
use crate::providers::http::tls::Certificate;

/// It has no `Debug`, so that it cannot reach a log.
pub enum Credentials {
    Password {
        user: String,
        password: String,
    },
    /// It is exchanged for a token.
    Identity(String),
    Token(String),
}

const HUB_KEY: &str = "https://index.docker.io/v1/";

pub fn is_docker_hub(host: &str) -> bool {
    ["docker.io", "index.docker.io", "registry-1.docker.io"].contains(&host)
}

fn config_folder(host: Host) -> PathBuf {
    let named = host.variable("DOCKER_CONFIG").map(PathBuf::from);
    named.unwrap_or_else(|| host.home().unwrap_or_else(|| "/".into()).join(".docker"))
}

pub fn config_file(host: Host) -> PathBuf {
    config_folder(host).join("config.json")
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::other(format_args!("cannot read {}: {cause}", path.display()))
}

/// The entry of `auths` or `credHelpers` for a host. Its key may be a whole URL.
fn entry<'c>(table: &'c Value, registry: &str) -> Option<&'c Value> {
    let is_it = |key: &str| {
        let host = key
            .rsplit("://")
            .next()
            .and_then(|it| it.split('/').next())
            .unwrap_or(key);
        let host = host.trim_end_matches(":443");
        host.eq_ignore_ascii_case(registry) || (is_docker_hub(host) && is_docker_hub(registry))
    };
    let fitting = table.as_object()?.iter().filter(|(key, _)| is_it(key));
    Some(fitting.min_by_key(|(key, _)| *key != registry)?.1)
}

fn filled(value: &Value) -> Option<String> {
    value
        .as_str()
        .filter(|text| !text.is_empty())
        .map(Into::into)
}

/// As Docker does, it asks the registry's own helper, or else the helper for all, and then the file itself.
pub fn find(host: Host, registry: &str, timeout: Duration) -> Result<Option<Credentials>, Error> {
    let path = config_file(host);
    let text = match host.read(&path, |path| std::fs::read_to_string(path)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        other => other.map_err(|error| unreadable(&path, error))?,
    };
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() {
        return Ok(None);
    }
    let config: Value = serde_json::from_str(text).map_err(|error| unreadable(&path, error))?;
    let stored = entry(&config["auths"], registry);
    let helper = entry(&config["credHelpers"], registry).unwrap_or(&config["credsStore"]);
    if let Some(helper) = filled(helper) {
        let key = if is_docker_hub(registry) {
            HUB_KEY
        } else {
            registry
        };
        if let Some(found) = ask_helper(host, &format!("docker-credential-{helper}"), key, timeout)?
        {
            return Ok(Some(found));
        }
    }
    let Some(stored) = stored else {
        return Ok(None);
    };
    let token = filled(&stored["registrytoken"]).map(Credentials::Token);
    if let Some(token) = token.or(filled(&stored["identitytoken"]).map(Credentials::Identity)) {
        return Ok(Some(token));
    }
    let pair = match filled(&stored["auth"]) {
        Some(encoded) => {
            let damaged = || {
                unreadable(
                    &path,
                    format_args!("the `auth` of {registry} is not USER:PASSWORD in base64"),
                )
            };
            let decoded = BASE64_STANDARD
                .decode(encoded.trim())
                .map_err(|_| damaged())?;
            let decoded = String::from_utf8_lossy(&decoded);
            let (user, password) = decoded.split_once(':').ok_or_else(damaged)?;
            Some((user.into(), password.into()))
        }
        None => filled(&stored["username"]).zip(filled(&stored["password"])),
    };
    Ok(pair.map(|(user, password)| Credentials::Password { user, password }))
}

fn ask_helper(
    host: Host,
    program: &str,
    key: &str,
    timeout: Duration,
) -> Result<Option<Credentials>, Error> {
    let failed = |how: &dyn std::fmt::Display| {
        Error::other(format_args!("the credential helper {program} {how}"))
    };
    let output = host
        .run((program, &["get"]), key, timeout)
        .map_err(|it| failed(&it))?;
    if !output.is_success() {
        let has_none = String::from_utf8_lossy(output.stdout()).contains("credentials not found");
        return if has_none {
            Ok(None)
        } else {
            Err(failed(&output))
        };
    }
    let reply: Value =
        serde_json::from_slice(output.stdout()).map_err(|_| failed(&"printed no JSON"))?;
    let with_secret = |password| match reply["Username"].as_str().unwrap_or("") {
        "<token>" => Credentials::Identity(password),
        user => Credentials::Password {
            user: user.into(),
            password,
        },
    };
    Ok(filled(&reply["Secret"]).map(with_secret))
}

/// Those in `SSL_CERT_FILE`, and each `*.crt` in a `certs.d/HOST` of Docker's.
pub fn authorities(host: Host, registry: &str) -> Result<Vec<Certificate>, Error> {
    let mut files = Vec::from_iter(host.variable("SSL_CERT_FILE").map(PathBuf::from));
    for folder in ["/etc/docker".into(), config_folder(host)] {
        let folder = folder.join("certs.d").join(registry);
        let list = |path: &Path| path.read_dir()?.map(|it| Ok(it?.path())).collect();
        let paths: Vec<PathBuf> = match host.read(&folder, list) {
            // With one authority less, lapse only trusts less.
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::NotFound | ErrorKind::PermissionDenied
                ) =>
            {
                continue;
            }
            other => other.map_err(|error| unreadable(&folder, error))?,
        };
        files.extend(
            paths
                .into_iter()
                .filter(|it| it.extension().is_some_and(|it| it == "crt")),
        );
    }
    let mut all = Vec::new();
    for path in files {
        let pem = host
            .read(&path, |path| std::fs::read(path))
            .map_err(|error| unreadable(&path, error))?;
        let own: Result<Vec<_>, _> = Certificate::pem_slice_iter(&pem).collect();
        all.extend(own.map_err(|_| unreadable(&path, "it is no certificate in PEM"))?);
    }
    Ok(all)
}
