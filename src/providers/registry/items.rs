//! A repository's tags and manifests as lapse's items. No I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::keys::{MANIFEST, TAG};
use super::manifest::Manifest;
use crate::provider::{Facts, Item};

/// `sha256:` and twelve digits, as Docker shows a digest.
const SHORT_DIGEST: usize = 19;

pub struct Contents {
    /// The digest of each.
    pub tags: BTreeMap<String, String>,
    /// By their digest.
    pub manifests: BTreeMap<String, Arc<Manifest>>,
}

impl Contents {
    /// A tag's id is `team/app:pr-1@sha256:…`, so one that is pushed again is another item. A manifest's is `team/app@sha256:…`.
    pub fn items(&self, registry: &str, repo: &str) -> Vec<Item> {
        let tagged: BTreeSet<&String> = self.tags.values().collect();
        let untagged = self.manifests.keys().filter(|it| !tagged.contains(it));
        let tags = self
            .tags
            .iter()
            .map(|(tag, digest)| (Some(&tag[..]), digest));
        let item = |(tag, digest): (Option<&str>, &String)| {
            let manifest = self.manifests.get(digest)?;
            Some(
                self.item(repo, tag, digest, manifest)
                    .value("registry", registry),
            )
        };
        tags.chain(untagged.map(|it| (None, it)))
            .filter_map(item)
            .collect()
    }

    fn item(&self, repo: &str, tag: Option<&str>, digest: &str, manifest: &Manifest) -> Item {
        let whole = |digest: &str| format!("{repo}@{digest}");
        let within = self.within(manifest);
        let facts = |id| Facts {
            id,
            version: digest.into(),
            used: created(manifest, &within),
            bytes: Some(0),
            alive: None,
        };
        let mut item = match tag {
            Some(tag) => Item::new(
                &TAG,
                format!("{repo}:{tag}"),
                facts(format!("{repo}:{tag}@{digest}")),
            )
            .name_for(whole(digest)),
            None => Item::new(
                &MANIFEST,
                whole(digest.get(..SHORT_DIGEST).unwrap_or(digest)),
                facts(whole(digest)),
            ),
        };
        // An index has the labels of its images, and its own annotations win.
        let images = within.iter().copied().filter(|it| it.is_an_image);
        for (key, value) in images.chain([manifest]).flat_map(|it| &it.labels) {
            item = item.label(key, value);
        }
        let subject = manifest
            .subject
            .clone()
            .or_else(|| self.subject_by_name(tag?, digest, manifest));
        if let Some(subject) = subject {
            item = item.follows(whole(&subject));
        }
        let item = manifest
            .children
            .iter()
            .map(|it| whole(it))
            .fold(item, Item::uses);
        let item = manifest
            .blobs
            .iter()
            .fold(item, |item, (blob, bytes)| item.shares(blob, *bytes));
        item.value("digest", digest)
    }

    /// An index's children, at any depth.
    fn within<'c>(&'c self, manifest: &'c Manifest) -> Vec<&'c Manifest> {
        let (mut all, mut seen, mut to_visit) = (Vec::new(), BTreeSet::new(), vec![manifest]);
        while let Some(next) = to_visit.pop() {
            let new = next.children.iter().filter(|it| seen.insert(*it));
            let first = all.len();
            all.extend(new.filter_map(|it| self.manifests.get(it)).map(Arc::as_ref));
            to_visit.extend(&all[first..]);
        }
        all
    }

    /// What a tag such as `sha256-HEX.sig` is about. With no ending it stands in for the referrers API, unless it is just
    /// an image that some tool has tagged by a digest.
    fn subject_by_name(&self, tag: &str, digest: &str, manifest: &Manifest) -> Option<String> {
        let (digits, ending) = tag.strip_prefix("sha256-")?.split_at_checked(64)?;
        let subject = format!("sha256:{digits}");
        let mut children = manifest
            .children
            .iter()
            .filter_map(|it| self.manifests.get(it));
        let lists_referrers =
            manifest.is_an_index && children.all(|it| it.subject.as_ref() == Some(&subject));
        let is_about_it = ending.starts_with('.') || (ending.is_empty() && lists_referrers);
        (is_about_it && super::manifest::is_a_digest(&subject) && subject != digest)
            .then_some(subject)
    }
}

/// An index is as young as its newest image. If one of them has no date, that one may be the newest.
fn created(manifest: &Manifest, within: &[&Manifest]) -> Option<Timestamp> {
    let images = within
        .iter()
        .filter(|it| it.is_an_image && it.subject.is_none());
    let dates: Vec<Timestamp> = images.map(|it| it.created).collect::<Option<_>>()?;
    dates.into_iter().max().or(manifest.created)
}
