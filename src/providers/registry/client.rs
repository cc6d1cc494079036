//! Requests to one registry, with its login, its redirects, its pages and its wish that lapse should wait.

use std::collections::HashSet;
use std::sync::{Condvar, Mutex, OnceLock};
use std::time::{Duration, Instant};

use hyper::header::{self, HeaderValue};
use hyper::{Method, Request, StatusCode};
use serde_json::Value;
use url::{Position, Url};

use super::error::Error;
use super::login::{Challenge, Login};
use super::{Address, credentials, manifest};
use crate::provider::Host;
use crate::providers::http::{self, Reply};

/// How many requests are under way at once.
pub const AT_ONCE: usize = 16;
/// How often a request is sent again: after a 429, and after a failure that may pass.
const MOST_PAUSES: u32 = 8;
const MOST_RETRIES: u32 = 2;
const LONGEST_PAUSE: Duration = Duration::from_secs(120);
const MOST_REDIRECTS: usize = 5;
const MOST_PAGES: usize = 10_000;

pub struct Client {
    pub address: Address,
    pub timeout: Duration,
    pub login: Login,
    http: OnceLock<Result<http::Client, Error>>,
    /// How the registry has answered a first request with no login.
    greeting: OnceLock<Result<Option<Challenge>, Error>>,
    /// Set once it has stopped answering, so that a thousand requests do not each wait.
    down: OnceLock<Error>,
    /// After a 429, no request is sent before this.
    pause_ends: Mutex<Instant>,
    under_way: (Mutex<usize>, Condvar),
}

/// One request to the registry's API.
pub struct Call<'c> {
    pub method: Method,
    /// Below `/v2/`.
    pub path: String,
    /// What a token has to allow.
    pub scope: String,
    /// Asked right before it is sent. A no is [`Error::Stale`].
    pub is_wanted: &'c dyn Fn() -> bool,
}

impl std::fmt::Display for Call<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.method, self.path)
    }
}

pub fn header_of<'r>(reply: &'r Reply, name: &str) -> Option<&'r str> {
    reply
        .headers()
        .get(name)
        .into_iter()
        .flat_map(HeaderValue::to_str)
        .next()
}

/// The first item of a refusal's `errors`. A proxy's own page has none.
pub fn error_of(reply: &Reply) -> Option<Value> {
    let bodies = serde_json::from_slice::<Value>(reply.body()).into_iter();
    bodies
        .map(|body| body["errors"][0].clone())
        .find(Value::is_object)
}

/// What `Retry-After` asks for, as seconds or as a date.
fn pause_of(reply: &Reply) -> Option<Duration> {
    let text = header_of(reply, "retry-after")?.trim();
    let until = |date: jiff::ZonedDateTime| date.timestamp().duration_since(jiff::Timestamp::now());
    let date = jiff::fmt::rfc2822::parse(text).map(until);
    let date = date.map(|left| left.max(jiff::SignedDuration::ZERO).unsigned_abs());
    text.parse()
        .map(Duration::from_secs)
        .into_iter()
        .chain(date)
        .next()
}

/// The target of `Link: <…>; rel="next"`.
fn next_page(reply: &Reply) -> Option<&str> {
    let headers = reply.headers().get_all(header::LINK).into_iter();
    let links = headers
        .flat_map(HeaderValue::to_str)
        .flat_map(|it| it.split('<').skip(1));
    let mut links = links.filter_map(|it| it.split_once('>'));
    Some(
        links
            .find(|(_, rest)| rest.to_lowercase().contains("next"))?
            .0,
    )
}

impl Client {
    /// Sends nothing yet.
    pub fn new(address: Address, timeout: Duration) -> Self {
        Self {
            address,
            timeout,
            login: Login::default(),
            http: OnceLock::new(),
            greeting: OnceLock::new(),
            down: OnceLock::new(),
            pause_ends: Mutex::new(Instant::now()),
            under_way: Default::default(),
        }
    }

    /// Any status is a reply.
    pub fn call(&self, host: Host, call: &Call) -> Result<Reply, Error> {
        let url = self.address.url.join(&call.path).map_err(Error::other)?;
        self.call_at(host, call, url)
    }

    /// Hands each page of a list to `take`. Returns the first reply instead, if that is a refusal.
    pub fn pages(
        &self,
        host: Host,
        call: &Call,
        mut take: impl FnMut(Value) -> Option<()>,
    ) -> Result<Option<Reply>, Error> {
        let malformed = |how| Error::Malformed(call.to_string(), how);
        let mut url = self.address.url.join(&call.path).map_err(Error::other)?;
        let mut seen = HashSet::new();
        while seen.insert(url.clone()) && seen.len() <= MOST_PAGES {
            let reply = self.call_at(host, call, url.clone())?;
            match (reply.status(), seen.len()) {
                (StatusCode::OK, _) => {}
                (_, 1) => return Ok(Some(reply)),
                _ => {
                    return Err(self.refusal(host, format_args!("a later page of {call}"), &reply));
                }
            }
            let page =
                serde_json::from_slice(reply.body()).map_err(|_| malformed("is not JSON"))?;
            take(page).ok_or_else(|| malformed("is not the list that a registry sends"))?;
            let Some(next) = next_page(&reply) else {
                return Ok(None);
            };
            // Behind a proxy, a registry may name a host that only the proxy knows. No other host gets the login.
            let next = url
                .join(next)
                .map_err(|_| malformed("names a next page that is no URL"))?;
            url.set_path(next.path());
            url.set_query(next.query());
        }
        Err(malformed("has pages that do not end"))
    }

    pub fn refusal(&self, host: Host, what: impl std::fmt::Display, reply: &Reply) -> Error {
        let error = error_of(reply).unwrap_or(Value::Null);
        let words = ["message", "code"]
            .into_iter()
            .find_map(|key| error[key].as_str());
        let words = words.filter(|it| !it.is_empty() && !self.login.shows_a_secret(it));
        let mut said = words.map_or(String::new(), |it| format!(": {it:.200}"));
        if matches!(
            reply.status(),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN
        ) {
            said += &format!("; {}", self.login_advice(host));
        }
        Error::Refused {
            what: what.to_string(),
            status: reply.status(),
            said,
        }
    }

    fn request(
        method: &Method,
        url: &Url,
        login: Option<&HeaderValue>,
    ) -> Result<Request<Vec<u8>>, Error> {
        let mut request = Request::builder()
            .method(method)
            .uri(&url[..Position::AfterQuery]);
        request = request.header(header::ACCEPT, manifest::ACCEPT);
        if let Some(login) = login {
            request = request.header(header::AUTHORIZATION, login);
        }
        request.body(Vec::new()).map_err(Error::other)
    }

    /// A registry may show less to a stranger without saying so. So lapse asks first how to log in, as Docker does.
    fn greet(&self, host: Host) -> Result<Option<Challenge>, Error> {
        let reply = self.follow(
            host,
            (&Method::GET, &|| true),
            self.address.url.clone(),
            None,
        )?;
        match reply.status() {
            StatusCode::OK | StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Ok(Challenge::of(&reply).map(|it| match it {
                    // Its scope is that of this request, or an example.
                    Challenge::Bearer { realm, service, .. } => Challenge::Bearer {
                        realm,
                        service,
                        scope: None,
                    },
                    Challenge::Basic => it,
                }))
            }
            _ => Err(self
                .refusal(host, "GET /v2/", &reply)
                .advising(&[400, 404], "check its `url`")),
        }
    }

    fn call_at(&self, host: Host, call: &Call, url: Url) -> Result<Reply, Error> {
        let challenge = self.greeting.get_or_init(|| self.greet(host)).clone()?;
        let how = (&call.method, call.is_wanted);
        let mut login = self.authorization(host, (challenge.as_ref(), &call.scope), None)?;
        let mut reply = self.follow(host, how, url.clone(), login.as_ref())?;
        // A token may have run out, or may need another scope.
        if let Some(challenge) =
            Challenge::of(&reply).filter(|_| reply.status() == StatusCode::UNAUTHORIZED)
        {
            let refused = login.take();
            login = self.authorization(host, (Some(&challenge), &call.scope), refused.as_ref())?;
            if login != refused {
                reply = self.follow(host, how, url, login.as_ref())?;
            }
        }
        Ok(reply)
    }

    /// Follows a read's redirects, which mostly lead to a store of blobs. Only the registry gets the login, and only it
    /// may ask for one.
    fn follow(
        &self,
        host: Host,
        (method, is_wanted): (&Method, &dyn Fn() -> bool),
        mut url: Url,
        login: Option<&HeaderValue>,
    ) -> Result<Reply, Error> {
        for _ in 0..=MOST_REDIRECTS {
            let is_own = url.origin() == self.address.url.origin();
            let request = Self::request(method, &url, login.filter(|_| is_own))?;
            let mut reply = self.send_patiently(host, &request, is_wanted)?;
            let target = header_of(&reply, "location")
                .filter(|_| reply.status().is_redirection() && method.is_safe());
            let Some(target) = target else {
                if !is_own {
                    reply.headers_mut().remove(header::WWW_AUTHENTICATE);
                }
                return Ok(reply);
            };
            url = url
                .join(target)
                .map_err(|_| Error::other("a redirect names no URL"))?;
        }
        Err(Error::other("its redirects do not end"))
    }

    /// Sends a request again after a 429. A read is also sent again after a failure that may pass.
    pub fn send_patiently(
        &self,
        host: Host,
        request: &Request<Vec<u8>>,
        is_wanted: &dyn Fn() -> bool,
    ) -> Result<Reply, Error> {
        let (mut pauses, mut retries) = (0, 0);
        loop {
            let sent = self.send(host, request, is_wanted);
            let may_pass = match &sent {
                Ok(reply) if reply.status() == StatusCode::TOO_MANY_REQUESTS => {
                    let pause = pause_of(reply).unwrap_or(Duration::from_secs(1 << pauses.min(3)));
                    pauses += 1;
                    if pause <= LONGEST_PAUSE && pauses <= MOST_PAUSES {
                        let mut ends = self.pause_ends.lock().expect("no holder panics");
                        *ends = (*ends).max(Instant::now() + pause);
                        continue;
                    }
                    let words = format_args!(
                        "it has too many requests (429), and wants lapse to wait {} s more",
                        pause.as_secs()
                    );
                    return Err(self.down.get_or_init(|| Error::other(words)).clone());
                }
                Ok(reply) => matches!(reply.status().as_u16(), 500 | 502..=504),
                Err(error) => matches!(error, Error::Http(http::Error::Unreachable(_))),
            };
            retries += 1;
            if !may_pass || !request.method().is_safe() || retries > MOST_RETRIES {
                return sent;
            }
            host.sleep(Duration::from_millis(100) * retries * retries);
        }
    }

    fn send(
        &self,
        host: Host,
        request: &Request<Vec<u8>>,
        is_wanted: &dyn Fn() -> bool,
    ) -> Result<Reply, Error> {
        let connect = || {
            let authorities = credentials::authorities(host, &self.address.host)?;
            Ok(http::Client::new(authorities, |name| host.variable(name))?)
        };
        let http = self
            .http
            .get_or_init(connect)
            .as_ref()
            .map_err(Error::clone)?;
        let _turn = self.wait_for_a_turn(host)?;
        if !is_wanted() {
            return Err(Error::Stale);
        }
        // A deletion that has begun is seen to its end.
        let is_over = || request.method().is_safe() && host.is_cancelled();
        let send = |mut request: Request<Vec<u8>>| {
            let agent = HeaderValue::from_static(concat!("lapse/", env!("CARGO_PKG_VERSION")));
            request.headers_mut().insert(header::USER_AGENT, agent);
            http.send(request, self.timeout, is_over)
        };
        let reply = send(request.clone());
        // A query may be a signature that grants access.
        let (method, path) = (request.method(), request.uri().path());
        tracing::debug!(%method, path, status = ?reply.as_ref().map(Reply::status), "registry request");
        // One slow request does not stop the others, but a registry that answers nothing does.
        if let Err(error @ http::Error::TimedOut(_)) = &reply
            && self.greeting.get().is_some()
            && self.down.get().is_none()
            && send(Self::request(&Method::GET, &self.address.url, None)?).is_err()
        {
            self.down.get_or_init(|| error.clone().into());
        }
        Ok(reply?)
    }

    fn wait_for_a_turn(&self, host: Host) -> Result<Turn<'_>, Error> {
        let (count, freed) = &self.under_way;
        let full = |count: &mut usize| *count >= AT_ONCE;
        *freed
            .wait_while(count.lock().expect("no holder panics"), full)
            .expect("no holder panics") += 1;
        let turn = Turn(self);
        loop {
            let left = self
                .pause_ends
                .lock()
                .expect("no holder panics")
                .saturating_duration_since(Instant::now());
            if let Some(error) = self.down.get() {
                return Err(error.clone());
            } else if left.is_zero() {
                return Ok(turn);
            } else if !host.sleep(left) {
                return Err(http::Error::Interrupted.into());
            }
        }
    }
}

struct Turn<'c>(&'c Client);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let (count, freed) = &self.0.under_way;
        *count.lock().expect("no holder panics") -= 1;
        freed.notify_one();
    }
}
