//! One of an engine's objects.

use crate::model::{Kind, Text};
use crate::providers::docker::keys::{BUILD_CACHE, CONTAINER, IMAGE, NETWORK, SERVICE, VOLUME};
use crate::providers::docker::readings::{
    BUILT_IN_NETWORKS, CacheRecord, Container, Image, Labels, Network, Service, Volume,
};

#[derive(Clone, Copy)]
pub enum Object<'a> {
    Container(&'a Container),
    Network(&'a Network),
    Volume(&'a Volume),
    /// One tag of an image, or an image that has none.
    Image(&'a Image, Option<&'a str>),
    Cache(&'a CacheRecord),
    Service(&'a Service),
    /// A container of an engine that does not answer. All that is known is what it once mounted.
    LastSeen,
}

impl<'a> Object<'a> {
    pub fn kind(self) -> Kind {
        match self {
            Self::Container(_) | Self::LastSeen => CONTAINER,
            Self::Network(_) => NETWORK,
            Self::Volume(_) => VOLUME,
            Self::Image(..) => IMAGE,
            Self::Cache(_) => BUILD_CACHE,
            Self::Service(_) => SERVICE,
        }
    }

    pub fn name(self) -> Text {
        match self {
            Self::Container(Container { name, .. })
            | Self::Network(Network { name, .. })
            | Self::Service(Service { name, .. })
            | Self::Volume(Volume { name, .. }) => name.clone(),
            Self::Image(image, _) => self.image_name().unwrap_or(&image.id).into(),
            Self::Cache(record) => record.id.as_str().into(),
            Self::LastSeen => Text::default(),
        }
    }

    /// A volume has no id but its name.
    pub fn id(self) -> Text {
        match self {
            Self::Container(Container { id, .. })
            | Self::Network(Network { id, .. })
            | Self::Image(Image { id, .. }, _)
            | Self::Service(Service { id, .. })
            | Self::Cache(CacheRecord { id, .. }) => id.as_str().into(),
            Self::Volume(volume) => volume.name.clone(),
            Self::LastSeen => Text::default(),
        }
    }

    /// `None` for what cannot have labels.
    pub fn labels(self) -> Option<&'a Labels> {
        match self {
            Self::Container(Container { labels, .. })
            | Self::Network(Network { labels, .. })
            | Self::Volume(Volume { labels, .. })
            | Self::Image(Image { labels, .. }, _) => Some(labels),
            Self::Cache(_) | Self::Service(_) | Self::LastSeen => None,
        }
    }

    /// The name of the image that it is, or was created from.
    pub fn image_name(self) -> Option<&'a str> {
        match self {
            Self::Container(container) => Some(&container.image),
            Self::Image(image, tag) => tag.or(image.digests.first().map(String::as_str)),
            Self::Network(_)
            | Self::Volume(_)
            | Self::Cache(_)
            | Self::Service(_)
            | Self::LastSeen => None,
        }
    }

    /// An anonymous volume, or an image that its engine calls dangling.
    pub fn is_nameless(self) -> bool {
        match self {
            Self::Volume(volume) => volume.is_anonymous(),
            Self::Image(image, tag) => tag.is_none() && !image.is_kept_by_digest,
            Self::Container(_)
            | Self::Network(_)
            | Self::Cache(_)
            | Self::Service(_)
            | Self::LastSeen => false,
        }
    }

    /// One of the networks that every engine has, which no plan needs to list.
    pub fn is_built_in(self) -> bool {
        matches!(self, Self::Network(network) if BUILT_IN_NETWORKS.iter().any(|name| name.as_bytes() == &network.name[..]))
    }

    /// Why no policy may delete it, if that is so.
    pub fn reservation(self) -> Option<String> {
        const OWNERS: [(&str, &str); 3] = [
            ("com.docker.swarm.", "swarm"),
            ("com.docker.stack.", "a swarm stack"),
            ("io.kubernetes.", "Kubernetes"),
        ];
        let by_label = |key: &String| {
            let (_, owner) = OWNERS.iter().find(|(prefix, _)| key.starts_with(prefix))?;
            Some(format!("{owner} owns it, by its label {key}"))
        };
        match self {
            _ if self.is_built_in() => Some("the engine owns it".into()),
            Self::Network(Network {
                is_config_only: true,
                ..
            }) => Some("it is config-only, and other networks take their settings from it".into()),
            Self::Network(Network { reserved: true, .. })
            | Self::Volume(Volume { reserved: true, .. }) => Some("swarm owns it".into()),
            Self::Container(_)
            | Self::Network(_)
            | Self::Volume(_)
            | Self::Image(..)
            | Self::Cache(_)
            | Self::Service(_)
            | Self::LastSeen => self.labels()?.keys().find_map(by_label),
        }
    }

    /// Whether `digits` is its id, whole or cut to twelve digits or more.
    pub fn has_id(self, digits: &[u8]) -> bool {
        (!matches!(self, Self::Volume(_)) || self.is_nameless()) && is_id(digits, &self.id())
    }
}

pub fn is_id(typed: &[u8], id: &[u8]) -> bool {
    let [typed, id] = [typed, id].map(|id| id.strip_prefix(b"sha256:").unwrap_or(id));
    typed.len() >= 12
        && id
            .get(..typed.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(typed))
}
