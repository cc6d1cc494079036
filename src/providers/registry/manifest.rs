//! What lapse keeps of a manifest and of its config.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use sha2::{Digest, Sha256};

/// With any type left out, a registry answers 404, or with another manifest than the one that the tag names.
pub const ACCEPT: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json, \
    application/vnd.oci.artifact.manifest.v1+json, application/vnd.docker.distribution.manifest.v1+prettyjws, \
    application/json";

const IMAGE_CONFIGS: [&str; 2] = [
    "application/vnd.oci.image.config.v1+json",
    "application/vnd.docker.container.image.v1+json",
];

pub struct Manifest {
    pub is_an_index: bool,
    /// The digests of an index's manifests.
    pub children: Vec<String>,
    /// The digest of what it is about, if it is a referrer.
    pub subject: Option<String>,
    /// The digest and size of itself, its config and its layers.
    pub blobs: Vec<(String, u64)>,
    /// It can be run. An attestation, a chart and an index cannot.
    pub is_an_image: bool,
    /// From an image's config, and from the annotations of anything else.
    pub created: Option<Timestamp>,
    /// Its annotations, and its config's labels.
    pub labels: BTreeMap<String, String>,
}

#[derive(Deserialize)]
pub struct Descriptor {
    pub digest: String,
    #[serde(default, rename = "mediaType")]
    media_type: String,
    #[serde(default)]
    size: u64,
}

/// Go writes an empty list or table as null.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Body {
    schema_version: Option<u8>,
    media_type: Option<String>,
    manifests: Option<Vec<Descriptor>>,
    config: Option<Descriptor>,
    #[serde(alias = "blobs")]
    layers: Option<Vec<Descriptor>>,
    subject: Option<Descriptor>,
    annotations: Option<BTreeMap<String, String>>,
}

pub fn is_a_digest(text: &str) -> bool {
    let is_made_of = |text: &str, is_fit: fn(&u8) -> bool| {
        !text.is_empty() && text.as_bytes().iter().all(is_fit)
    };
    text.split_once(':').is_some_and(|(algorithm, digits)| {
        is_made_of(algorithm, u8::is_ascii_alphanumeric)
            && is_made_of(digits, u8::is_ascii_hexdigit)
    })
}

pub fn digest_of(bytes: &[u8]) -> String {
    let digits = Sha256::digest(bytes)
        .into_iter()
        .map(|byte| format!("{byte:02x}"));
    std::iter::once("sha256:".into()).chain(digits).collect()
}

/// Whether these are not the bytes that the digest names. Only SHA-256 is checked.
pub fn is_damaged(bytes: &[u8], digest: &str) -> bool {
    digest.starts_with("sha256:") && digest_of(bytes) != digest
}

/// A reproducible build has a fixed date, such as 1970, which says nothing.
fn date(text: Option<&str>) -> Option<Timestamp> {
    let earliest = Timestamp::constant(946_684_800, 0);
    text?.parse().into_iter().find(|time| *time >= earliest)
}

impl Body {
    /// `None` if it is no manifest.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes)
            .into_iter()
            .find(|body: &Self| {
                let mut named = body
                    .manifests
                    .iter()
                    .flatten()
                    .chain(&body.config)
                    .chain(&body.subject);
                (body.schema_version.is_some() || body.media_type.is_some())
                    && named.all(|it| is_a_digest(&it.digest))
            })
    }

    /// The digest of Docker's first format leaves out a signature that is part of its text.
    pub fn is_signed_within(&self) -> bool {
        self.schema_version == Some(1)
    }

    /// The digest of its config, if that is an image's.
    pub fn image_config(&self) -> Option<&str> {
        let is_of_an_image = |it: &&Descriptor| IMAGE_CONFIGS.contains(&&it.media_type[..]);
        Some(&self.config.as_ref().filter(is_of_an_image)?.digest)
    }

    /// `config` is the text of [`Self::image_config`], unless the registry has lost it.
    pub fn into_manifest(self, (digest, size): (&str, usize), config: Option<&[u8]>) -> Manifest {
        let config = config.into_iter().flat_map(serde_json::from_slice).next();
        let config: serde_json::Value = config.unwrap_or_default();
        let is_an_image =
            self.is_signed_within() || (self.image_config().is_some() && config["os"] != "unknown");
        let mut labels = self.annotations.unwrap_or_default();
        let created = match is_an_image {
            true => date(config["created"].as_str()),
            false => date(
                labels
                    .get("org.opencontainers.image.created")
                    .map(String::as_str),
            ),
        };
        let own = config["config"]["Labels"].as_object().into_iter().flatten();
        labels.extend(own.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.into()))));
        let blobs = self.layers.into_iter().flatten().chain(self.config);
        Manifest {
            is_an_index: self.manifests.is_some()
                || self.media_type.is_some_and(|it| it.contains(".index.")),
            children: self
                .manifests
                .into_iter()
                .flatten()
                .map(|it| it.digest)
                .collect(),
            subject: self.subject.map(|it| it.digest),
            blobs: blobs
                .map(|it| (it.digest, it.size))
                .chain([(digest.into(), size as u64)])
                .collect(),
            is_an_image,
            created,
            labels,
        }
    }
}
