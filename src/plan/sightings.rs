//! When images and volumes were last used: what the engine says now, and what earlier applies remember.

use super::Questions;
use super::asker::Asker;
use super::world::World;
use crate::model::*;
use crate::policy::Since;

pub struct LastUse<'a>(Reading<Known<'a>>);

struct Known<'a> {
    now: Time,
    memory: &'a Memory,
    /// By image id or volume name.
    used: HashMap<&'a str, Time>,
    /// The same events, with each name spelled as the engine lists an image's.
    events: Vec<(String, Time)>,
}

impl<'a> LastUse<'a> {
    pub fn read(world: &World<'a>) -> Self {
        let needed = world.policy.rules.iter().any(|rule| matches!(rule.since, Since::Used));
        Self(if needed {
            Known::read(&world.asker, world.now)
        } else {
            Err(Doubt::Invalid.because("no rule counts from use"))
        })
    }

    pub fn of_image(&self, image: &Image) -> Reading<Time> {
        let known = self.0.as_ref().map_err(Unknown::clone)?;
        Ok(known.latest(known.image(image), image.created.max(image.tagged)))
    }

    pub fn of_volume(&self, volume: &Volume) -> Reading<Time> {
        let known = self.0.as_ref().map_err(Unknown::clone)?;
        Ok(known.latest(known.volume(volume), volume.created))
    }
}

impl<'a> Known<'a> {
    fn read(asker: &Asker<'a>, now: Time) -> Reading<Self> {
        let memory = asker.ask(ask::Memory { engine: asker.ask(ask::Endpoint {})?.address.clone() });
        let (events, containers) = (asker.ask(ask::Events {})?, asker.ask(ask::Containers { inspected: true })?);
        let mut used: HashMap<&str, Time> = events.iter().map(|(name, time)| (name.as_str(), *time)).collect();
        for container in containers {
            let last = if container.running {
                now
            } else {
                container.finished.max(container.started).unwrap_or(container.created)
            };
            for key in container.volumes.iter().chain([&container.image_id]) {
                used.entry(key).and_modify(|time| *time = last.max(*time)).or_insert(last);
            }
        }
        Ok(Self {
            now,
            memory: memory?,
            used,
            events: events.iter().map(|(name, time)| (listed_name(name), *time)).collect(),
        })
    }

    /// `stated` is when the engine says that it arrived.
    fn sighting(&self, key: &str, stated: Option<Time>, also_used: Option<Time>) -> Sighting {
        let first = Sighting {
            arrived: match self.memory.saved {
                // What was there at the very first apply counts from its own times, if it has any.
                None => stated.is_none().then_some(self.now),
                Some(saved) => stated.filter(|stated| *stated > saved).or(Some(self.now)),
            },
            used: None,
        };
        let Sighting { arrived, used } = self.memory.sightings.get(key).copied().unwrap_or(first);
        Sighting { arrived, used: used.max(self.used.get(key).copied()).max(also_used) }
    }

    fn image(&self, image: &Image) -> Sighting {
        let tags: Vec<_> = image.tags.iter().map(|tag| listed_name(tag)).collect();
        let is_it = |name: &String| image.has_id(name.trim_end_matches(":latest")) || tags.contains(name);
        let by_events = self.events.iter().filter(|(name, _)| is_it(name)).map(|(_, time)| *time).max();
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
        sighting.arrived.max(sighting.used).max(stated).unwrap_or(self.now)
    }
}

/// What an apply remembers of the engine's images and volumes, before it deletes the containers that tell.
pub fn sightings(inventory: &Inventory, now: Time) -> Result<Reading<Memory>, Questions> {
    let asker = Asker::new(inventory);
    let (known, images, volumes) = (Known::read(&asker, now), asker.ask(ask::Images {}), asker.ask(ask::Volumes {}));
    asker.settled()?;
    Ok(known.and_then(|known| {
        let images = images?.iter().map(|image| (image.id.clone(), known.image(image)));
        let volumes = volumes?.iter().map(|volume| (volume.name.to_string(), known.volume(volume)));
        Ok(Memory { saved: Some(now), sightings: images.chain(volumes).collect() })
    }))
}
