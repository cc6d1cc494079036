//! The API server's discovery, lists and deletions, and what each of its replies means.

use std::collections::HashSet;
use std::fmt::Write;

use super::client::Failure;
use hyper::{Method, StatusCode};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::time::Instant;

use super::super::digest::{Fields, digest, needs_only_metadata, termination};
use super::super::graph::{Ticket, waiting_for};
use super::super::readings::{Discovery, Object, Type, ask};
use super::client::{Client, Reply};
use crate::model::{Doubt, Outcome, Time, Unknown};

pub(super) const JSON: &str = "application/json";
/// A server that lacks the first form answers with the second.
const METADATA: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const DISCOVERY: &str =
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";

/// How many objects a page has: at first, at least and at most.
const PAGE: (usize, usize, usize) = (250, 25, 2000);
/// The size that later pages aim at. Eight lists are read at once, each with a whole page in memory.
const PAGE_BYTES: usize = 4 << 20;
/// A list may have this many pages, and take this many times the time-out of one.
const MOST_PAGES: usize = 10_000;
const MOST_TIMEOUTS: u32 = 10;
/// How often a list is begun, if it keeps expiring between its pages.
const MOST_STARTS: usize = 3;

fn encoded(text: &str) -> String {
    text.bytes().fold(String::new(), |mut out, byte| {
        let _ = if byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte) {
            write!(out, "{}", char::from(byte))
        } else {
            write!(out, "%{byte:02X}")
        };
        out
    })
}

/// A name as one part of a path. An empty one, or a dot, would name the whole collection.
fn segment(name: &str) -> Result<String, Unknown> {
    if name.trim_matches('.').is_empty() || name.contains('/') {
        return Err(Doubt::Invalid.because(format_args!("`{name}` is not an object's name")));
    }
    Ok(encoded(name))
}

fn collection(of: &Type, namespace: Option<&str>) -> Result<String, Unknown> {
    let root = if of.group.is_empty() {
        "api".into()
    } else {
        format!("apis/{}", of.group)
    };
    let place = namespace
        .map(segment)
        .transpose()?
        .map(|name| format!("/namespaces/{name}"))
        .unwrap_or_default();
    Ok(format!("/{root}/{}{place}/{}", of.version, of.plural))
}

/// `list pods in ci`, in the words of a role.
fn right(verb: &str, resource: &str, namespace: Option<&str>) -> String {
    format!(
        "{verb} {resource}{}",
        namespace.map_or(" across the cluster".into(), |name| format!(" in {name}"))
    )
}

fn refusal(reply: &Reply, what: &str) -> Unknown {
    let (status, body) = (&reply.status, reply.json());
    let cause = match *status {
        StatusCode::UNAUTHORIZED => "the cluster does not accept lapse's credentials (401)".into(),
        StatusCode::FORBIDDEN
            if body["message"]
                .as_str()
                .is_some_and(|message| message.contains("cannot ")) =>
        {
            format!("lapse lacks the right to {what} (403); `lapse rbac` prints the role")
        }
        _ => format!(
            "cannot {what} ({status}{})",
            body["message"]
                .as_str()
                .map(|message| format!(": {message:.300}"))
                .unwrap_or_default()
        ),
    };
    let doubt = if *status == StatusCode::FORBIDDEN {
        Doubt::Barred
    } else {
        Doubt::Unreadable
    };
    doubt.because(cause)
}

/// A 404 for a kind that is missing names no object.
fn says_missing(reply: &Reply, name: &str) -> bool {
    reply.status == StatusCode::NOT_FOUND && reply.json()["details"]["name"] == name
}

fn malformed(what: &str) -> Unknown {
    Doubt::Unreadable.because(format_args!(
        "cannot {what}: the reply is not what an API server sends"
    ))
}

/// What a deletion came to.
pub enum Deleted {
    Settled(Outcome),
    /// The object is no longer as the look has seen it.
    Conflict,
}

impl Client {
    fn get(&self, path: &str, accept: &str) -> Result<Reply, Unknown> {
        self.send(&Method::GET, path, accept, None)
            .map_err(|failure| Doubt::Unreadable.because(failure))
    }

    pub fn discovery(&self) -> Result<Discovery, Unknown> {
        let mut discovery = Discovery::default();
        for path in ["/api", "/apis"] {
            let reply = self.get(path, DISCOVERY)?;
            if !reply.status.is_success() {
                return Err(refusal(&reply, "read the cluster's discovery"));
            }
            let body = reply.json();
            if body.is_null() {
                return Err(malformed("read the cluster's discovery"));
            } else if body["kind"] != "APIGroupDiscoveryList" {
                return Err(Doubt::Unreadable.because(
                    "the cluster has no aggregated discovery, which came with Kubernetes 1.30",
                ));
            }
            let groups = Groups::deserialize(&body)
                .map_err(|_| malformed("read the cluster's discovery"))?;
            for group in groups.items.into_iter().flatten() {
                if group.has_lost_its_types() {
                    return Err(malformed("read the cluster's discovery"));
                }
                add_group(&mut discovery, group);
            }
        }
        Ok(discovery)
    }

    pub fn namespace(&self, name: &str) -> Result<Option<Object>, Unknown> {
        let what = right("get", "namespaces", Some(name));
        let reply = self.get(&format!("/api/v1/namespaces/{}", segment(name)?), JSON)?;
        if says_missing(&reply, name) {
            return Ok(None);
        } else if !reply.status.is_success() {
            return Err(refusal(&reply, &what));
        }
        let built_in = Discovery::built_in();
        digest(
            built_in.resolve("Namespace")?,
            &reply.json(),
            &Default::default(),
            &mut Fields::default(),
        )
        .map(Some)
        .ok_or_else(|| malformed(&what))
    }

    /// Sorted by name.
    pub fn objects(
        &self,
        ask::Objects {
            of,
            namespace,
            wanted,
        }: &ask::Objects,
    ) -> Result<Vec<Object>, Unknown> {
        let accept = if needs_only_metadata(of, wanted) {
            METADATA
        } else {
            JSON
        };
        let mut fields = Fields::default();
        let read = |object: &Value| digest(of, object, wanted, &mut fields);
        let mut objects = self.list(of, namespace.as_deref(), accept, read)?;
        objects.sort_by(|a, b| (&a.name, &a.namespace).cmp(&(&b.name, &b.namespace)));
        Ok(objects)
    }

    /// What `read` makes of each object. It returns `None` for one that is malformed.
    pub(super) fn list<T>(
        &self,
        of: &Type,
        namespace: Option<&str>,
        accept: &str,
        mut read: impl FnMut(&Value) -> Option<T>,
    ) -> Result<Vec<T>, Unknown> {
        let (what, path) = (
            right("list", &of.resource(), namespace),
            collection(of, namespace)?,
        );
        // The token that comes with a 410 can miss objects, so the list starts again.
        for _ in 0..MOST_STARTS {
            if let Some(objects) = self.pages(&path, accept, &what, &mut read)? {
                return Ok(objects);
            }
        }
        Err(Doubt::Unreadable.because(format_args!("cannot {what}: the list keeps expiring (410)")))
    }

    /// `None` if the list has expired.
    fn pages<T>(
        &self,
        path: &str,
        accept: &str,
        what: &str,
        read: &mut impl FnMut(&Value) -> Option<T>,
    ) -> Result<Option<Vec<T>>, Unknown> {
        let (mut objects, mut token) = (Vec::new(), String::new());
        let (start, mut page, mut seen) = (Instant::now(), PAGE.0, HashSet::new());
        loop {
            let reply = match self.send(
                &Method::GET,
                &format!("{path}?limit={page}&continue={}", encoded(&token)),
                accept,
                None,
            ) {
                Err(Failure::TooLarge(_)) if page > PAGE.1 => {
                    page = PAGE.1;
                    continue;
                }
                other => other.map_err(|failure| Doubt::Unreadable.because(failure))?,
            };
            if reply.status == StatusCode::GONE {
                return Ok(None);
            } else if !reply.status.is_success() {
                return Err(refusal(&reply, what));
            }
            // A server that goes round in circles repeats a token, or at least an object.
            let mut is_new = true;
            let read = |object: &Value| {
                is_new &= seen.insert(object["metadata"]["uid"].as_str()?.to_owned());
                read(object)
            };
            let (more, next) = page_of(&reply.body, read).ok_or_else(|| malformed(what))?;
            page = (PAGE_BYTES * more.len() / reply.body.len()).clamp(PAGE.1, PAGE.2);
            is_new &= seen.insert(format!("token {next}"));
            objects.extend(more);
            if next.is_empty() {
                return Ok(Some(objects));
            } else if !is_new
                || seen.len() - objects.len() > MOST_PAGES
                || start.elapsed() > MOST_TIMEOUTS * self.timeout
                || self.system.is_cancelled()
            {
                return Err(
                    Doubt::Unreadable.because(format_args!("cannot {what}: the list does not end"))
                );
            }
            token = next;
        }
    }

    pub fn delete(
        &self,
        Ticket {
            of,
            namespace,
            name,
            uid,
            resource_version,
            ..
        }: &Ticket,
    ) -> Result<Deleted, Unknown> {
        let path = format!(
            "{}/{}",
            collection(of, namespace.as_deref())?,
            segment(name)?
        );
        // By default a Job would leave its pods behind.
        let options = json!({
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            "propagationPolicy": "Background",
            "preconditions": { "uid": uid, "resourceVersion": resource_version },
        });
        let reply = self
            .send(&Method::DELETE, &path, JSON, Some(&options))
            .map_err(|failure| Doubt::Unreadable.because(failure))?;
        let what = right("delete", &of.resource(), namespace.as_deref());
        match reply.status {
            StatusCode::CONFLICT => Ok(Deleted::Conflict),
            _ if says_missing(&reply, name) => Ok(Deleted::Settled(Outcome::AlreadyGone)),
            status if status.is_success() => match reply.json() {
                Value::Null => Err(malformed(&what)),
                body => Ok(Deleted::Settled(outcome(of, &body))),
            },
            _ => Err(refusal(&reply, &what)),
        }
    }

    /// Leaves an Event for a deletion, unless the cluster has refused one in that namespace.
    pub fn report(&self, ticket: &Ticket, now: Time) -> Result<(), Unknown> {
        let Ticket {
            of,
            namespace,
            name,
            uid,
            grounds,
            ..
        } = ticket;
        // That is where Kubernetes has the Events of what is in no namespace.
        let place = namespace.as_deref().unwrap_or("default");
        let refusals = || {
            self.takes_no_events
                .lock()
                .expect("no thread panics with it")
        };
        if of.kind == "Event" || refusals().contains(place) {
            return Ok(());
        }
        let version = [&of.group[..], &of.version].join("/");
        let event = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": { "generateName": "lapse-" },
            "involvedObject": { "apiVersion": version.trim_start_matches('/'), "kind": of.kind, "namespace": namespace, "name": name, "uid": uid },
            "type": "Normal",
            "reason": "Deleted",
            "message": format!("lapse deleted it under the rule {grounds}"),
            "source": { "component": "lapse" },
            "firstTimestamp": now.to_string(),
            "lastTimestamp": now.to_string(),
            "count": 1,
        });
        let path = format!("/api/v1/namespaces/{}/events", segment(place)?);
        let reply = self
            .send(&Method::POST, &path, JSON, Some(&event))
            .map_err(|failure| Doubt::Unreadable.because(failure))?;
        if reply.status == StatusCode::FORBIDDEN {
            refusals().insert(place.into());
        } else if !reply.status.is_success() {
            return Err(refusal(&reply, &right("create", "events", Some(place))));
        }
        Ok(())
    }
}

/// Its objects are parsed one at a time, since a parsed page takes ten times the room.
#[derive(Deserialize)]
struct Page<'b> {
    kind: String,
    metadata: PageMetadata,
    /// Go writes an empty list as null.
    #[serde(borrow, deserialize_with = "Option::deserialize")]
    items: Option<Vec<&'b RawValue>>,
}

#[derive(Deserialize)]
struct PageMetadata {
    #[serde(default, rename = "continue")]
    next: String,
}

/// The objects of one page, and the token of the next. `None` if it is not a page.
#[expect(
    clippy::disallowed_methods,
    reason = "`None` makes the whole list unknown"
)]
fn page_of<T>(body: &[u8], mut read: impl FnMut(&Value) -> Option<T>) -> Option<(Vec<T>, String)> {
    let page = serde_json::from_slice(body)
        .ok()
        .filter(|page: &Page| page.kind.ends_with("List"))?;
    let one = |item: &RawValue| read(&serde_json::from_str(item.get()).ok()?);
    let objects = page
        .items
        .into_iter()
        .flatten()
        .map(one)
        .collect::<Option<_>>()?;
    Some((objects, page.metadata.next))
}

/// The reply to a deletion is a status, or the object. That has a time of deletion even if it is gone.
fn outcome(of: &Type, body: &Value) -> Outcome {
    let has_grace = body["metadata"]["deletionGracePeriodSeconds"]
        .as_u64()
        .is_some_and(|seconds| seconds > 0);
    match termination(body).map(|termination| waiting_for(&termination)) {
        Some(Some(waiting)) => Outcome::Terminating(waiting),
        Some(None) if of.is_namespace() => {
            Outcome::Terminating("the cluster is emptying it".into())
        }
        Some(None) if has_grace => Outcome::Terminating("its containers are being stopped".into()),
        Some(None) | None => Outcome::Deleted,
    }
}

#[derive(Deserialize)]
struct Groups {
    #[serde(deserialize_with = "Option::deserialize")]
    items: Option<Vec<Group>>,
}

#[derive(Deserialize)]
struct Group {
    #[serde(default)]
    metadata: GroupName,
    /// In the order of their preference.
    versions: Vec<GroupVersion>,
}

impl Group {
    /// A group that every cluster has is never empty. Taken at its word, the cluster would have no pods, say,
    /// and so nothing would be in use.
    fn has_lost_its_types(&self) -> bool {
        let is_empty = |it: &GroupVersion| it.resources.is_empty() && !it.is_stale();
        let is_this = |it: &Type| it.group == self.metadata.name;
        self.versions.iter().all(is_empty) && Discovery::built_in().types.iter().any(is_this)
    }
}

/// The core group has none.
#[derive(Default, Deserialize)]
struct GroupName {
    #[serde(default)]
    name: String,
}

#[derive(Deserialize)]
struct GroupVersion {
    version: String,
    freshness: Option<String>,
    #[serde(default)]
    resources: Vec<ApiResource>,
}

impl GroupVersion {
    fn is_stale(&self) -> bool {
        self.freshness.as_deref() == Some("Stale")
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ApiResource {
    resource: String,
    /// What has only subresources has none.
    response_kind: Option<ResponseKind>,
    scope: String,
    #[serde(deserialize_with = "Option::deserialize")]
    verbs: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct ResponseKind {
    kind: String,
}

fn add_group(discovery: &mut Discovery, group: Group) {
    let name = group.metadata.name;
    for version in group.versions {
        if version.is_stale() {
            discovery.stale.push(name.clone());
        }
        for resource in version.resources {
            let has = |verb: &str| resource.verbs.iter().flatten().any(|own| own == verb);
            let is_known = |known: &Type| known.group == name && known.plural == resource.resource;
            if !has("list") || !has("delete") || discovery.types.iter().any(is_known) {
                continue;
            }
            match resource.response_kind {
                Some(ResponseKind { kind }) => discovery.types.push(Type {
                    group: name.clone(),
                    version: version.version.clone(),
                    kind,
                    plural: resource.resource,
                    is_namespaced: resource.scope == "Namespaced",
                }),
                None => discovery.stale.push(name.clone()),
            }
        }
    }
}
