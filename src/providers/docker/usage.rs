//! Which of a registry's images an engine's containers and services need.

use super::readings::{Answer, Image, Question, ask};
use crate::model::{HashMap, Unknown};
use crate::providers::images::{Mentions, Usage};

/// A container needs the tag that it was made from, and every digest that its image is known by. One that was made from
/// an id needs all that image's tags.
pub fn usage(
    hosts: &[String],
    answer: impl Fn(&Question) -> Result<Answer, Unknown>,
) -> Result<Usage, Unknown> {
    let (Answer::Services(services), Answer::Containers(containers), Answer::Images(images)) = (
        answer(&Question::Services(ask::Services {}))?,
        answer(&Question::Containers(ask::Containers { inspected: true }))?,
        answer(&Question::Images(ask::Images {}))?,
    ) else {
        unreachable!("each question has its own answer")
    };
    let images: HashMap<&str, &Image> = images.iter().map(|it| (&it.id[..], it)).collect();
    let of_containers = containers.iter().map(|container| {
        let mut mentions = Mentions::new(
            hosts,
            format!("container {}", container.name),
            &container.id,
        );
        let image = images.get(&container.image_id[..]);
        let digests = image.into_iter().flat_map(|it| &it.digests);
        let tags = image
            .filter(|it| it.has_id(&container.image))
            .into_iter()
            .flat_map(|it| &it.tags);
        for name in [&container.image]
            .into_iter()
            .chain(&container.mounted_images)
            .chain(digests)
            .chain(tags)
        {
            mentions.read("image", name);
        }
        // On the containerd store an image's id is its digest, and all that is left of it once its tag has moved.
        mentions.runs(&container.image_id);
        mentions
    });
    let of_services = services.iter().map(|service| {
        let mut mentions = Mentions::new(hosts, format!("service {}", service.name), &service.id);
        service
            .images
            .iter()
            .for_each(|name| mentions.read("image", name));
        mentions
    });
    Ok(of_containers.chain(of_services).collect())
}
