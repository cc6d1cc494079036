//! What a request has to show, as the registry's challenge asks: a password, or a token from the service that it names.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::{self, HeaderValue};
use hyper::{Method, Request};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::client::Client;
use super::credentials::{self, Credentials};
use super::error::Error;
use crate::provider::Host;
use crate::providers::http::Reply;

#[derive(Clone)]
pub enum Challenge {
    Basic,
    Bearer {
        realm: String,
        service: Option<String>,
        scope: Option<String>,
    },
}

impl Challenge {
    /// `None` if the reply has none that lapse can meet.
    pub fn of(reply: &Reply) -> Option<Self> {
        let headers = reply
            .headers()
            .get_all(header::WWW_AUTHENTICATE)
            .into_iter();
        let texts = headers.flat_map(HeaderValue::to_str);
        let known = texts
            .flat_map(http_auth::parse_challenges)
            .flatten()
            .filter_map(|it| {
                let value = |name: &str| {
                    let (_, value) = it
                        .params
                        .iter()
                        .find(|(own, _)| own.eq_ignore_ascii_case(name))?;
                    Some(value.to_unescaped())
                };
                match &it.scheme.to_lowercase()[..] {
                    "basic" => Some(Self::Basic),
                    "bearer" => Some(Self::Bearer {
                        realm: value("realm")?,
                        service: value("service"),
                        scope: value("scope"),
                    }),
                    _ => None,
                }
            });
        known.min_by_key(|it| matches!(it, Self::Basic))
    }
}

#[derive(Default)]
pub struct Login {
    credentials: OnceLock<Result<Option<Credentials>, Error>>,
    /// The `Authorization` for each scope.
    headers: Mutex<HashMap<String, Arc<Mutex<Option<HeaderValue>>>>>,
    /// All that has been sent, so that no message repeats it.
    secrets: Mutex<Vec<String>>,
}

impl Login {
    pub fn shows_a_secret(&self, text: &str) -> bool {
        let secrets = self.secrets.lock().expect("no holder panics");
        secrets.iter().any(|it| text.contains(it))
    }

    fn note_secret(&self, secret: &str) {
        self.secrets
            .lock()
            .expect("no holder panics")
            .push(secret.into());
    }

    fn header(&self, scheme: &str, secret: &str) -> Result<HeaderValue, Error> {
        self.note_secret(secret);
        let header = HeaderValue::try_from(format!("{scheme} {secret}"));
        let mut header =
            header.map_err(|_| Error::other("a token has characters that no header can hold"))?;
        header.set_sensitive(true);
        Ok(header)
    }

    fn basic(&self, user: &str, password: &str) -> Result<HeaderValue, Error> {
        self.note_secret(password);
        self.header(
            "Basic",
            &BASE64_STANDARD.encode(format!("{user}:{password}")),
        )
    }
}

impl Client {
    fn credentials(&self, host: Host) -> Result<Option<&Credentials>, Error> {
        let find = || credentials::find(host, &self.address.host, self.timeout);
        let found = self.login.credentials.get_or_init(find).as_ref();
        found.map(Option::as_ref).map_err(Clone::clone)
    }

    /// What to do after a 401 or a 403.
    pub fn login_advice(&self, host: Host) -> String {
        let (registry, file) = (&self.address.host, credentials::config_file(host));
        match self.credentials(host) {
            Ok(Some(_)) => format!(
                "the credentials for {registry} from {} are wrong, or lack this right",
                file.display()
            ),
            Ok(None) => format!(
                "{} has no credentials for it; run `docker login {registry}`",
                file.display()
            ),
            Err(error) => error.to_string(),
        }
    }

    /// The `Authorization` for a scope. If that is the one which the registry has just `refused`, it gets a new one.
    pub fn authorization(
        &self,
        host: Host,
        (challenge, scope): (Option<&Challenge>, &str),
        refused: Option<&HeaderValue>,
    ) -> Result<Option<HeaderValue>, Error> {
        let slot = self
            .login
            .headers
            .lock()
            .expect("no holder panics")
            .entry(scope.into())
            .or_default()
            .clone();
        let mut slot = slot.lock().expect("no holder panics");
        if let Some(challenge) = challenge.filter(|_| slot.is_none() || slot.as_ref() == refused) {
            *slot = match (challenge, self.credentials(host)?) {
                (_, Some(Credentials::Token(token))) => Some(self.login.header("Bearer", token)?),
                (Challenge::Basic, Some(Credentials::Password { user, password })) => {
                    Some(self.login.basic(user, password)?)
                }
                (Challenge::Basic, _) => None,
                (
                    Challenge::Bearer {
                        realm,
                        service,
                        scope: asked,
                    },
                    credentials,
                ) => {
                    let scopes = asked
                        .as_deref()
                        .unwrap_or(scope)
                        .split(' ')
                        .map(|it| ("scope", it));
                    let query = service.iter().map(|it| ("service", &it[..])).chain(scopes);
                    Some(self.token(host, realm, query.collect(), credentials)?)
                }
            };
        }
        Ok(slot.clone())
    }

    /// It follows no redirect, since that would take the credentials elsewhere.
    fn token(
        &self,
        host: Host,
        realm: &str,
        query: Vec<(&str, &str)>,
        credentials: Option<&Credentials>,
    ) -> Result<HeaderValue, Error> {
        let mut url = match Url::parse(realm) {
            Ok(url) if ["https", self.address.url.scheme()].contains(&url.scheme()) => url,
            Ok(_) | Err(_) => {
                return Err(Error::other(
                    "it names a token service with no https URL, which gets no credentials",
                ));
            }
        };
        let what = format!(
            "the token service at {}",
            url.origin().ascii_serialization()
        );
        let (mut request, mut body) = (Request::builder(), String::new());
        if let Some(Credentials::Identity(token)) = credentials {
            self.login.note_secret(token);
            let grant = [
                ("grant_type", "refresh_token"),
                ("client_id", "lapse"),
                ("refresh_token", token),
            ];
            body = form_urlencoded::Serializer::new(body)
                .extend_pairs(query)
                .extend_pairs(grant)
                .finish();
            request = request
                .method(Method::POST)
                .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        } else {
            url.query_pairs_mut().extend_pairs(query);
        }
        if let Some(Credentials::Password { user, password }) = credentials {
            request = request.header(header::AUTHORIZATION, self.login.basic(user, password)?);
        }
        let request = request
            .uri(url.as_str())
            .body(body.into_bytes())
            .map_err(Error::other)?;
        let reply = self.send_patiently(host, &request, &|| true)?;
        if !reply.status().is_success() {
            return Err(self.refusal(host, what, &reply));
        }
        let no_token = || Error::Malformed(what.clone(), "has no token");
        let reply: Value = serde_json::from_slice(reply.body()).map_err(|_| no_token())?;
        let mut tokens = ["token", "access_token"]
            .into_iter()
            .filter_map(|key| reply[key].as_str());
        self.login.header(
            "Bearer",
            tokens.find(|it| !it.is_empty()).ok_or_else(no_token)?,
        )
    }
}
