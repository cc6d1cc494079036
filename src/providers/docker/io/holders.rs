//! Which of a registry's images an engine's containers and services need.

use super::Engine;
use crate::model::{HashMap, Unknown};
use crate::providers::Local;
use crate::providers::docker::keys::EngineSettings;
use crate::providers::docker::readings::{Answer, Image, Question, ask};
use crate::providers::images::{Holder, Mentions};

/// A container needs the tag that it was made from, and every digest that its image is known by.
pub fn image_holders(
    local: &Local,
    address: &str,
    hosts: &[String],
) -> Result<Vec<Holder>, Unknown> {
    let settings = EngineSettings {
        host: Some(address.into()),
        ..EngineSettings::default()
    };
    let engine = local
        .host()
        .shared(address, || Engine::new(local, settings));
    engine.refresh();
    let ask = |question| engine.answer(local, &question);
    let (Answer::Services(services), Answer::Containers(containers), Answer::Images(images)) = (
        ask(Question::Services(ask::Services {}))?,
        ask(Question::Containers(ask::Containers { inspected: true }))?,
        ask(Question::Images(ask::Images {}))?,
    ) else {
        unreachable!("each question has its own answer")
    };
    let images: HashMap<&str, &Image> = images.iter().map(|it| (&it.id[..], it)).collect();
    let mut holders = Vec::new();
    for container in &containers {
        let mut mentions = Mentions::new(hosts);
        let digests = images
            .get(&container.image_id[..])
            .into_iter()
            .flat_map(|it| &it.digests);
        for name in [&container.image]
            .into_iter()
            .chain(&container.mounted_images)
            .chain(digests)
        {
            mentions.read("image", name);
        }
        // On the containerd store an image's id is its digest, and all that is left of it once its tag has moved.
        mentions.runs(&container.image_id);
        holders.extend(mentions.of(|| format!("container {}", container.name), &container.id));
    }
    for service in &services {
        let mut mentions = Mentions::new(hosts);
        service
            .images
            .iter()
            .for_each(|name| mentions.read("image", name));
        holders.extend(mentions.of(|| format!("service {}", service.name), &service.id));
    }
    Ok(holders)
}
