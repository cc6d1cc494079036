//! When images and volumes were last used: what the engine says now, and what earlier applies
//! remember.
//!
//! If an apply finds a volume due but held by a stopped container, that counts as a use too.

use crate::model::{Asked, HashMap, Time};
use crate::providers::docker::readings::{
    Image, Memory, Sighting, Volume, ask, listed_digest, listed_name,
};
use crate::providers::inventory::Asker;

pub struct LastUse<'a> {
    now: Time,
    memory: &'a Memory,
    /// By image id or volume name.
    used: HashMap<&'a str, Time>,
    /// The engine's recent events, with each name spelled as the engine lists an image's.
    events: Vec<(String, Time)>,
}

impl<'a> LastUse<'a> {
    pub fn read(asker: &Asker<'a>, now: Time) -> Asked<Self> {
        let engine = asker.ask(ask::Endpoint {})?.address.clone();
        let memory = asker.ask(ask::Memory { engine });
        let events = asker.ask(ask::Events {})?;
        let mut used: HashMap<&str, Time> = events
            .iter()
            .map(|(name, time)| (name.as_str(), *time))
            .collect();
        for container in asker.ask(ask::Containers { inspected: true })? {
            let last = if container.running {
                now
            } else {
                container
                    .finished
                    .max(container.started)
                    .unwrap_or(container.created)
            };
            for key in container.volumes.iter().chain([&container.image_id]) {
                used.entry(key)
                    .and_modify(|time| *time = last.max(*time))
                    .or_insert(last);
            }
        }
        let events = events
            .iter()
            .map(|(name, time)| {
                (
                    listed_digest(name).unwrap_or_else(|| listed_name(name)),
                    *time,
                )
            })
            .collect();
        Ok(Self {
            now,
            memory: memory?,
            used,
            events,
        })
    }

    pub fn of_image(&self, image: &Image) -> Time {
        self.latest(self.image(image), image.created.max(image.tagged))
    }

    /// When it was last built, pulled or tagged.
    pub fn arrival_of(&self, image: &Image) -> Time {
        let unused = Sighting {
            used: None,
            ..self.image(image)
        };
        self.latest(unused, image.created.max(image.tagged))
    }

    pub fn of_volume(&self, volume: &Volume) -> Time {
        self.latest(self.volume(volume), volume.created)
    }

    /// `None` if it was never seen in use.
    pub fn mounted(&self, volume: &Volume) -> Option<Time> {
        self.volume(volume).used
    }

    /// What to remember of all that the engine has now.
    pub fn memory(&self, images: &[Image], volumes: &[Volume]) -> Memory {
        let images = images
            .iter()
            .map(|image| (image.id.clone(), self.image(image)));
        let volumes = volumes
            .iter()
            .map(|volume| (volume.name.to_string(), self.volume(volume)));
        Memory {
            saved: Some(self.now),
            sightings: images.chain(volumes).collect(),
        }
    }

    /// `stated` is when the engine says that the object arrived.
    fn sighting(&self, key: &str, stated: Option<Time>, also_used: Option<Time>) -> Sighting {
        let arrived = match self.memory.saved {
            // What was there at the very first apply counts from its own times, if it has any.
            None => stated.is_none().then_some(self.now),
            Some(saved) => stated.filter(|stated| *stated > saved).or(Some(self.now)),
        };
        let remembered = self.memory.sightings.get(key).copied().unwrap_or(Sighting {
            arrived,
            used: None,
        });
        Sighting {
            used: remembered
                .used
                .max(self.used.get(key).copied())
                .max(also_used),
            ..remembered
        }
    }

    fn image(&self, image: &Image) -> Sighting {
        let tags: Vec<_> = image.tags.iter().map(|tag| listed_name(tag)).collect();
        let names_it = |name: &String| {
            image.has_id(name.trim_end_matches(":latest"))
                || tags.contains(name)
                || image.digests.contains(name)
        };
        let by_events = self
            .events
            .iter()
            .filter(|(name, _)| names_it(name))
            .map(|(_, time)| *time)
            .max();
        let mut sighting = self.sighting(&image.id, image.tagged, by_events);
        if self.memory.saved.is_none() && image.created.is_some() {
            sighting.arrived = None;
        }
        sighting
    }

    fn volume(&self, volume: &Volume) -> Sighting {
        self.sighting(&volume.name.to_string(), volume.created, None)
    }

    fn latest(&self, sighting: Sighting, stated: Option<Time>) -> Time {
        sighting
            .arrived
            .max(sighting.used)
            .max(stated)
            .unwrap_or(self.now)
    }
}
