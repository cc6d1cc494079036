//! The engine of a policy's test.

#![deny(clippy::wildcard_enum_match_arm)]

use super::keys::{BUILD_CACHE, CONTAINER, IMAGE, NETWORK, VOLUME};
use super::readings::{
    CacheRecord, Container, Endpoint, Folder, Image, Layer, Memory, Network, Storage, Uses, Volume,
    listed_name,
};
use super::{Answer, Question, Settings};
use crate::model::{Doubt, HashMap, Text, Unknown, digest};
use crate::policy::keys::SIZE;
use crate::policy::{Invalid, Key, Policy, Shape, Thing, ThingKind};
use crate::providers::described::{DescribedHost, TestedThing};

const LABELS: Key = Key::new("labels", Shape::Values, "Its labels.");
const USED: Key = Key::new(
    "used",
    Shape::Text,
    "How long ago it was last used. Default: its age.",
);

pub const THINGS: &[ThingKind] = &[
    ThingKind {
        key: Key::new(
            "container",
            Shape::Text,
            "A container. Its age is from when it stopped, or started if it runs.",
        ),
        resource: Some(CONTAINER),
        options: &[
            Key::new("running", Shape::Flag, "It runs."),
            Key::new(
                "created",
                Shape::Text,
                "How long ago it was created. Default: its age.",
            ),
            Key::new("image", Shape::Text, "The name that it was created from."),
            Key::new("mounts", Shape::Texts, "The paths that it mounts."),
            Key::new("volumes", Shape::Texts, "The volumes that it mounts."),
            Key::new("networks", Shape::Texts, "The networks that it is on."),
            LABELS,
            SIZE,
        ],
    },
    ThingKind {
        key: Key::new("network", Shape::Text, "A network."),
        resource: Some(NETWORK),
        options: &[LABELS],
    },
    ThingKind {
        key: Key::new("volume", Shape::Text, "A volume."),
        resource: Some(VOLUME),
        options: &[
            Key::new(
                "anonymous",
                Shape::Flag,
                "The engine has named it. The test's name is only for the test.",
            ),
            LABELS,
            SIZE,
            USED,
        ],
    },
    ThingKind {
        key: Key::new("image", Shape::Text, "One tag of an image."),
        resource: Some(IMAGE),
        options: &[
            Key::new(
                "dangling",
                Shape::Flag,
                "It has no tag. The test's name is only for the test.",
            ),
            Key::new(
                "same_as",
                Shape::Text,
                "An earlier tag of the same image, which describes it.",
            ),
            Key::new(
                "parent",
                Shape::Text,
                "An earlier image that it is built on.",
            ),
            LABELS,
            SIZE,
            USED,
        ],
    },
    ThingKind {
        key: Key::new("build_cache", Shape::Text, "A record of the build cache."),
        resource: Some(BUILD_CACHE),
        options: &[
            Key::new("in_use", Shape::Flag, "A build is using it."),
            SIZE,
        ],
    },
    ThingKind {
        key: Key::new(
            "docker",
            Shape::Text,
            "`\"down\"`: the engine does not answer. Its data is in `/var/lib/docker`, or in `[docker] data`.",
        ),
        resource: None,
        options: &[],
    },
];

#[derive(Default)]
pub struct Given {
    containers: Vec<Container>,
    networks: Vec<Network>,
    volumes: Vec<Volume>,
    images: Vec<Image>,
    cache: Vec<CacheRecord>,
    /// By a container's id or a volume's name.
    sizes: HashMap<Text, u64>,
    uses: Uses,
    /// The engine's name for each anonymous volume, by the test's.
    anonymous: HashMap<String, String>,
    /// Each image's id, by the test's name for it as the engine would list that.
    image_ids: HashMap<String, String>,
    data: Option<Text>,
    is_down: bool,
}

/// 64 digits, as the engine's ids have.
pub fn id_of(name: &str) -> String {
    digest(name).repeat(2)
}

impl Given {
    pub fn read(&mut self, settings: &Settings, _: &Policy, thing: &Thing) -> Option<TestedThing> {
        self.data = settings
            .engine
            .as_ref()
            .and_then(|engine| engine.data.clone());
        let Some(kind) = thing.kind.resource else {
            let is_down = |word: &str| match word {
                "down" => Ok(true),
                _ => Err(Invalid::new("an engine is up unless a test says otherwise")
                    .help("write docker = \"down\"")),
            };
            self.is_down = thing.field.parsed(is_down)?;
            return None;
        };
        let mut name = thing.field.text()?;
        let time = thing.ago("age").unwrap_or(thing.now);
        if kind == CONTAINER {
            self.add_container(&name, thing);
        } else if kind == NETWORK {
            self.networks.push(Network {
                id: id_of(&name),
                name: name.as_str().into(),
                labels: thing.labels("labels"),
                created: Some(time),
                ..Network::default()
            });
        } else if kind == VOLUME {
            name = self.add_volume(name, thing);
        } else if kind == IMAGE {
            name = self.add_image(&name, thing)?;
        } else {
            let in_use = thing.table.flag("in_use");
            self.cache.push(CacheRecord {
                id: name.clone(),
                in_use,
                bytes: thing.size(),
                created: Some(time),
                used: Some(time),
                ..CacheRecord::default()
            });
        }
        Some(TestedThing::named(kind, name))
    }

    pub fn answer(&self, host: &DescribedHost, question: &Question) -> Result<Answer, Unknown> {
        if self.is_down && question.effects().uses_network {
            return Err(Doubt::Unreadable.because("the engine is down"));
        }
        let size = |key: Text| self.sizes.get(&key).copied().unwrap_or(0);
        Ok(match question {
            Question::Endpoint(_) => Answer::Endpoint(Endpoint {
                address: "docker".into(),
                local: true,
                absent: false,
            }),
            Question::Containers(_) => Answer::Containers(
                self.containers
                    .iter()
                    .map(|it| self.linked(it, host))
                    .collect(),
            ),
            Question::HadBinds(_) => Answer::HadBinds(false),
            Question::Networks(_) => Answer::Networks(self.networks.clone()),
            Question::Volumes(_) => Answer::Volumes(self.volumes.clone()),
            Question::Images(_) => Answer::Images(self.images.clone()),
            Question::BuildCache(_) => Answer::BuildCache(self.cache.clone()),
            Question::Events(_) => Answer::Events(self.uses.clone()),
            Question::ContainerSize(asked) => Answer::ContainerSize(size(asked.id.as_str().into())),
            Question::VolumeSize(asked) => Answer::VolumeSize(size(asked.name.clone())),
            Question::ContainerLog(_) => Answer::ContainerLog(0),
            Question::EngineSpace(_) => {
                let path = self
                    .data
                    .clone()
                    .unwrap_or_else(|| "/var/lib/docker".into());
                let folder = Ok(Folder {
                    space: host.things.files.disk_of(&path).1,
                    path,
                });
                Answer::EngineSpace(Storage {
                    is_containerd: false,
                    layers: folder.clone().into(),
                    rest: folder.into(),
                })
            }
            Question::Exec(asked) => Answer::Exec(!asked.tries.keeping),
            Question::Services(_) => Answer::Services(Vec::new()),
            Question::LastBinds(_) => Answer::LastBinds([].into()),
            Question::Memory(_) => Answer::Memory(Memory::default()),
        })
    }
}

impl Given {
    fn add_container(&mut self, name: &str, thing: &Thing) {
        let time = thing.ago("age").unwrap_or(thing.now);
        let running = thing.table.flag("running");
        self.sizes.insert(id_of(name).into(), thing.size());
        self.containers.push(Container {
            id: id_of(name),
            name: name.into(),
            labels: thing.labels("labels"),
            image: thing
                .table
                .get("image")
                .and_then(|field| field.text())
                .unwrap_or("image".into()),
            running,
            state: if running { "running" } else { "exited" }.into(),
            created: thing.ago("created").unwrap_or(time),
            started: Some(time),
            finished: (!running).then_some(time),
            networks: thing.texts("networks"),
            volumes: thing.texts("volumes"),
            binds: thing.table.each("mounts", |field| field.absolute_path()),
            ..Container::default()
        });
    }

    /// A container may name what the test gives only after it.
    fn linked(&self, container: &Container, host: &DescribedHost) -> Container {
        let mut container = container.clone();
        container.image_id = self
            .image_ids
            .get(&listed_name(&container.image))
            .cloned()
            .unwrap_or_default();
        for volume in &mut container.volumes {
            *volume = self.anonymous.get(volume).unwrap_or(volume).clone();
        }
        container.binds = container
            .binds
            .iter()
            .map(|path| host.things.files.real(path))
            .collect();
        container
    }

    /// Returns the engine's name for it.
    fn add_volume(&mut self, mut name: String, thing: &Thing) -> String {
        if thing.table.flag("anonymous") {
            name = self
                .anonymous
                .entry(name)
                .or_insert_with_key(|name| id_of(name))
                .clone();
        }
        self.sizes.insert(name.as_str().into(), thing.size());
        self.uses
            .extend(thing.ago("used").map(|time| (name.clone(), time)));
        let created = Some(thing.ago("age").unwrap_or(thing.now));
        self.volumes.push(Volume {
            name: name.as_str().into(),
            labels: thing.labels("labels"),
            created,
            ..Volume::default()
        });
        name
    }

    fn earlier_image(&self, thing: &Thing, key: &str) -> Option<usize> {
        let field = thing.table.get(key)?;
        let id = self.image_ids.get(&listed_name(&field.text()?));
        let place = self.images.iter().position(|image| Some(&image.id) == id);
        place.or_else(|| field.wrong("no earlier image has this name", "give that one first"))
    }

    /// Returns the name that a plan has for it.
    fn add_image(&mut self, name: &str, thing: &Thing) -> Option<String> {
        let tag = listed_name(name);
        if thing.table.has("same_as") {
            thing.table.refuse(
                &["age", "dangling", "parent", "labels", "size", "used"],
                "beside `same_as`",
            );
            let place = self.earlier_image(thing, "same_as")?;
            self.images[place].tags.push(tag.clone());
            self.image_ids
                .insert(tag.clone(), self.images[place].id.clone());
            return Some(tag);
        }
        let id = format!("sha256:{}", id_of(&tag));
        let time = Some(thing.ago("age").unwrap_or(thing.now));
        let parent = self
            .earlier_image(thing, "parent")
            .map(|place| self.images[place].clone())
            .unwrap_or_default();
        let layer = Layer {
            chain: id.clone(),
            bytes: thing.size(),
            unpacked: thing.size(),
            created: time,
        };
        let tags = Vec::from_iter((!thing.table.flag("dangling")).then(|| tag.clone()));
        let listed = tags.first().unwrap_or(&id).clone();
        self.uses
            .extend(thing.ago("used").map(|time| (id.clone(), time)));
        self.image_ids.insert(tag, id.clone());
        self.images.push(Image {
            id,
            tags,
            labels: thing.labels("labels"),
            created: time,
            tagged: time,
            parents: Vec::from_iter((!parent.id.is_empty()).then_some(parent.id)),
            layers: parent.layers.into_iter().chain([layer]).collect(),
            ..Image::default()
        });
        Some(listed)
    }
}
