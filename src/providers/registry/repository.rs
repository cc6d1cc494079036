//! Reads one repository: its tags, and every manifest that those lead to.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use hyper::{Method, StatusCode};
use serde_json::Value;

use super::client::{AT_ONCE, Call, Client, error_of, header_of};
use super::error::Error;
use super::items::Contents;
use super::manifest::{self, Body, Manifest};
use super::remove::Removal;
use crate::provider::Host;
use crate::providers::http::Reply;

/// An index may lead to others, and a hostile registry could go on for ever.
const DEEPEST: usize = 64;

/// What one run has learnt of one repository.
#[derive(Default)]
pub struct Memo {
    /// By their digest. A manifest never changes, so a second look only asks where each tag points.
    manifests: Mutex<HashMap<String, Arc<Manifest>>>,
    /// The digest that each tag had last.
    tags: Mutex<HashMap<String, String>>,
    has_referrers: OnceLock<bool>,
    /// By the digest: each deletion that has begun.
    pub removals: Mutex<HashMap<String, Arc<Mutex<Removal>>>>,
}

pub struct Repository<'r> {
    pub host: Host<'r>,
    pub client: Arc<Client>,
    pub name: &'r str,
    pub memo: Arc<Memo>,
}

fn reading(path: String, scope: String) -> Call<'static> {
    Call {
        method: Method::GET,
        path,
        scope,
        is_wanted: &|| true,
    }
}

/// A tag, or one part of a repository's name. Such text is safe in a URL.
fn is_a_word(text: &str) -> bool {
    let is_fit = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    text.chars().all(is_fit) && !text.trim_matches('.').is_empty()
}

/// The strings of a list in a page. An empty list may be null.
fn strings(page: &Value, key: &str) -> Option<Vec<String>> {
    match page.get(key)? {
        Value::Null => Some(Vec::new()),
        list => list
            .as_array()?
            .iter()
            .map(|it| it.as_str().map(Into::into))
            .collect(),
    }
}

/// The names of all repositories. It asks for no size of page, since a size over the registry's limit is an error.
pub fn catalog(host: Host, client: &Client) -> Result<Vec<String>, Error> {
    let (call, mut names) = (
        reading("_catalog".into(), "registry:catalog:*".into()),
        Vec::new(),
    );
    let take = |page: Value| strings(&page, "repositories").map(|more| names.extend(more));
    let refusal = match client.pages(host, &call, take) {
        Ok(None) => return Ok(names),
        Ok(Some(reply)) => client.refusal(host, call, &reply),
        Err(error) => error,
    };
    Err(refusal.advising(
        &[401, 403, 404, 405],
        "`repos` with no wildcard needs no catalog",
    ))
}

impl<'r> Repository<'r> {
    pub fn new(
        host: Host<'r>,
        client: Arc<Client>,
        name: &'r str,
        memo: Arc<Memo>,
    ) -> Result<Self, Error> {
        match name.split('/').all(is_a_word) {
            true => Ok(Self {
                host,
                client,
                name,
                memo,
            }),
            false => Err(Error::other("that is no repository's name")),
        }
    }

    pub fn reading(&self, path: &str) -> Call<'static> {
        reading(
            format!("{}/{path}", self.name),
            format!("repository:{}:pull", self.name),
        )
    }

    /// `None` if there is no such repository.
    pub fn read(&self) -> Result<Option<Contents>, Error> {
        let Some(names) = self.tag_names()? else {
            return Ok(None);
        };
        let (mut tags, missing) = self.resolve(names)?;
        if !missing.is_empty() {
            // Somebody may be deleting those. If not, nothing tells what they would hold.
            self.host.sleep(Duration::from_millis(500));
            let names = self.tag_names()?.unwrap_or_default();
            let (more, missing) = self.resolve(&names & &missing)?;
            if let Some(tag) = missing.first() {
                return Err(Error::other(format_args!(
                    "it lists the tag {tag} but has no manifest for it; push any image as that tag to fix it"
                )));
            }
            tags.extend(more);
        }
        let manifests = self.all_from(tags.values().cloned().collect())?;
        Ok(Some(Contents { tags, manifests }))
    }

    /// A manifest that no tag leads to, if it exists, with all that it leads to.
    pub fn read_untagged(&self, digest: &str) -> Result<Contents, Error> {
        let exists = manifest::is_a_digest(digest) && self.digest_of(digest)?.is_some();
        Ok(Contents {
            tags: BTreeMap::new(),
            manifests: self.all_from(exists.then(|| digest.into()).into_iter().collect())?,
        })
    }

    /// The digest that a tag, or a digest, names now.
    pub fn digest_of(&self, reference: &str) -> Result<Option<String>, Error> {
        let call = Call {
            method: Method::HEAD,
            ..self.reading(&format!("manifests/{reference}"))
        };
        let reply = self.client.call(self.host, &call)?;
        match (reply.status(), stated_digest(&reply)) {
            (StatusCode::OK, Some(digest)) => Ok(Some(digest.into())),
            (StatusCode::NOT_FOUND, _) => Ok(None),
            // The answer to a GET has the digest, or the reason.
            _ => self.fetch(reference),
        }
    }

    fn tag_names(&self) -> Result<Option<BTreeSet<String>>, Error> {
        let (call, mut names) = (self.reading("tags/list"), BTreeSet::new());
        let take = |page: Value| {
            let more = strings(&page, "tags").filter(|all| all.iter().all(|it| is_a_word(it)));
            more.map(|more| names.extend(more))
        };
        match self.client.pages(self.host, &call, take)? {
            None => Ok(Some(names)),
            Some(reply) if is_absent(&reply) => Ok(None),
            Some(reply) => Err(self.client.refusal(self.host, call, &reply)),
        }
    }

    /// The digest of each tag; and those that have none, although this run is not deleting them.
    fn resolve(
        &self,
        names: BTreeSet<String>,
    ) -> Result<(BTreeMap<String, String>, BTreeSet<String>), Error> {
        let names = Vec::from_iter(names);
        let last = |tag: &str| {
            self.memo
                .tags
                .lock()
                .expect("no holder panics")
                .get(tag)
                .cloned()
        };
        let digests = self.host.each(&names, AT_ONCE, |tag| match last(tag) {
            Some(_) => self.digest_of(tag),
            None => self.fetch(tag),
        })?;
        let (mut tags, mut missing) = (BTreeMap::new(), BTreeSet::new());
        let removals = self.memo.removals.lock().expect("no holder panics");
        for (tag, digest) in names.into_iter().zip(digests) {
            match digest {
                Some(digest) => drop(tags.insert(tag, digest)),
                None if last(&tag).is_some_and(|it| removals.contains_key(&it)) => {}
                None => drop(missing.insert(tag)),
            }
        }
        self.memo
            .tags
            .lock()
            .expect("no holder panics")
            .extend(tags.clone());
        Ok((tags, missing))
    }

    fn known(&self, digest: &str) -> Option<Arc<Manifest>> {
        self.memo
            .manifests
            .lock()
            .expect("no holder panics")
            .get(digest)
            .cloned()
    }

    /// Reads a manifest and its config into the memo, and returns its digest.
    fn fetch(&self, reference: &str) -> Result<Option<String>, Error> {
        let call = self.reading(&format!("manifests/{reference}"));
        let Some(reply) = self.get(&call)? else {
            return Ok(None);
        };
        let malformed = |how| Error::Malformed(call.to_string(), how);
        let body = Body::parse(reply.body()).ok_or_else(|| malformed("is no manifest"))?;
        let stated = Some(reference)
            .filter(|it| manifest::is_a_digest(it))
            .or(stated_digest(&reply));
        if stated.is_some_and(|it| manifest::is_damaged(reply.body(), it))
            && !body.is_signed_within()
        {
            return Err(malformed("does not fit its digest"));
        }
        let digest = stated.map_or_else(|| manifest::digest_of(reply.body()), Into::into);
        if self.known(&digest).is_none() {
            let config = body
                .image_config()
                .map(|it| self.blob(it))
                .transpose()?
                .flatten();
            let manifest = body.into_manifest((&digest, reply.body().len()), config.as_deref());
            self.memo
                .manifests
                .lock()
                .expect("no holder panics")
                .insert(digest.clone(), manifest.into());
        }
        Ok(Some(digest))
    }

    fn blob(&self, digest: &str) -> Result<Option<Vec<u8>>, Error> {
        let call = self.reading(&format!("blobs/{digest}"));
        match self.get(&call)?.map(Reply::into_body) {
            Some(bytes) if manifest::is_damaged(&bytes, digest) => Err(Error::Malformed(
                call.to_string(),
                "does not fit its digest",
            )),
            bytes => Ok(bytes),
        }
    }

    fn get(&self, call: &Call) -> Result<Option<Reply>, Error> {
        match self.client.call(self.host, call)? {
            reply if reply.status() == StatusCode::OK => Ok(Some(reply)),
            reply if is_absent(&reply) => Ok(None),
            reply => Err(self.client.refusal(self.host, call, &reply)),
        }
    }

    /// These manifests with their children and referrers, at any depth. A child that is gone holds nothing, and is left out.
    fn all_from(
        &self,
        mut next: BTreeSet<String>,
    ) -> Result<BTreeMap<String, Arc<Manifest>>, Error> {
        let (mut all, mut seen) = (BTreeMap::new(), next.clone());
        for _ in 0..DEEPEST {
            let digests = Vec::from_iter(std::mem::take(&mut next));
            let Some(first) = digests.first() else {
                return Ok(all);
            };
            // One request tells whether the others are worth sending.
            if self.memo.has_referrers.get().is_none() {
                let has_them = self.referrers(first)?.is_some();
                self.memo.has_referrers.get_or_init(|| has_them);
            }
            let read = |digest: &String| {
                if self.known(digest).is_none() {
                    self.fetch(digest)?;
                }
                let Some(manifest) = self.known(digest) else {
                    return Ok::<_, Error>(None);
                };
                let asks = self.memo.has_referrers.get() == Some(&true);
                let referrers = if asks { self.referrers(digest)? } else { None };
                Ok(Some((
                    digest.clone(),
                    manifest,
                    referrers.unwrap_or_default(),
                )))
            };
            for (digest, manifest, referrers) in self
                .host
                .each(&digests, AT_ONCE, read)?
                .into_iter()
                .flatten()
            {
                let more = manifest.children.iter().cloned().chain(referrers);
                next.extend(more.filter(|it| seen.insert(it.clone())));
                all.insert(digest, manifest);
            }
        }
        Err(Error::other(format_args!(
            "it has indexes within indexes, more than {DEEPEST} deep"
        )))
    }

    /// `None` if the registry has no referrers API. Clients then keep the referrers under a tag.
    fn referrers(&self, digest: &str) -> Result<Option<Vec<String>>, Error> {
        let (call, mut all) = (self.reading(&format!("referrers/{digest}")), Vec::new());
        let take = |page: Value| {
            let listed = page.as_object()?.get("manifests").and_then(Value::as_array);
            for it in listed.into_iter().flatten() {
                all.push(
                    it["digest"]
                        .as_str()
                        .filter(|it| manifest::is_a_digest(it))?
                        .to_owned(),
                );
            }
            Some(())
        };
        match self.client.pages(self.host, &call, take)? {
            None => Ok(Some(all)),
            Some(reply)
                if reply.status().is_client_error()
                    || reply.status() == StatusCode::NOT_IMPLEMENTED =>
            {
                Ok(None)
            }
            Some(reply) => Err(self.client.refusal(self.host, call, &reply)),
        }
    }
}

fn stated_digest(reply: &Reply) -> Option<&str> {
    header_of(reply, "docker-content-digest").filter(|it| manifest::is_a_digest(it))
}

/// Whether the registry itself says that there is no such thing. A proxy's 404 says nothing.
fn is_absent(reply: &Reply) -> bool {
    reply.status() == StatusCode::NOT_FOUND && error_of(reply).is_some()
}
