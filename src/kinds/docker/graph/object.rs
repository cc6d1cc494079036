//! One of an engine's objects.

use crate::kinds::docker::keys::{BUILD_CACHE, CONTAINER, IMAGE, NETWORK, VOLUME};
use crate::kinds::docker::readings::{CacheRecord, Container, Image, Labels, Network, Volume};
use crate::model::{Kind, Text};

#[derive(Clone, Copy)]
pub enum Object<'a> {
    Container(&'a Container),
    Network(&'a Network),
    Volume(&'a Volume),
    /// One tag of an image, or an image that has none.
    Image(&'a Image, Option<&'a str>),
    Cache(&'a CacheRecord),
}

impl<'a> Object<'a> {
    pub fn kind(self) -> Kind {
        match self {
            Self::Container(_) => CONTAINER,
            Self::Network(_) => NETWORK,
            Self::Volume(_) => VOLUME,
            Self::Image(..) => IMAGE,
            Self::Cache(_) => BUILD_CACHE,
        }
    }

    pub fn name(self) -> Text {
        match self {
            Self::Container(Container { name, .. })
            | Self::Network(Network { name, .. })
            | Self::Volume(Volume { name, .. }) => name.clone(),
            Self::Image(image, tag) => tag.unwrap_or(&image.id).into(),
            Self::Cache(record) => record.id.as_str().into(),
        }
    }

    /// A volume has no id but its name.
    pub fn id(self) -> Text {
        match self {
            Self::Container(Container { id, .. })
            | Self::Network(Network { id, .. })
            | Self::Image(Image { id, .. }, _)
            | Self::Cache(CacheRecord { id, .. }) => id.as_str().into(),
            Self::Volume(volume) => volume.name.clone(),
        }
    }

    /// `None` for what cannot have labels.
    pub fn labels(self) -> Option<&'a Labels> {
        match self {
            Self::Container(Container { labels, .. })
            | Self::Network(Network { labels, .. })
            | Self::Volume(Volume { labels, .. })
            | Self::Image(Image { labels, .. }, _) => Some(labels),
            Self::Cache(_) => None,
        }
    }

    /// The name of the image that it is, or was created from.
    pub fn image_name(self) -> Option<&'a str> {
        match self {
            Self::Container(container) => Some(&container.image),
            Self::Image(_, tag) => tag,
            Self::Network(_) | Self::Volume(_) | Self::Cache(_) => None,
        }
    }

    /// An anonymous volume, or an image with no tag.
    pub fn is_nameless(self) -> bool {
        match self {
            Self::Volume(volume) => volume.is_anonymous(),
            Self::Image(_, tag) => tag.is_none(),
            Self::Container(_) | Self::Network(_) | Self::Cache(_) => false,
        }
    }

    /// Whether Docker itself, swarm or Kubernetes owns it.
    pub fn is_reserved(self) -> bool {
        const ORCHESTRATED: [&str; 3] =
            ["com.docker.swarm.", "com.docker.stack.", "io.kubernetes."];
        let is_orchestrated =
            |key: &String| ORCHESTRATED.iter().any(|prefix| key.starts_with(prefix));
        let is_built_in = match self {
            Self::Network(Network { reserved, .. }) | Self::Volume(Volume { reserved, .. }) => {
                *reserved
            }
            Self::Container(_) | Self::Image(..) | Self::Cache(_) => false,
        };
        is_built_in
            || self
                .labels()
                .is_some_and(|labels| labels.keys().any(is_orchestrated))
    }
}
