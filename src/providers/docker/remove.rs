//! Removing one object: by identity, never forced, and taking nothing along.

use std::time::Duration;

use bollard::query_parameters::{
    PruneBuildOptions, RemoveContainerOptions, RemoveImageOptions, RemoveVolumeOptions, StopContainerOptions,
};

use super::client::{Client, Engine};
use super::failure::{Failure, Refusal, if_present};
use super::look::disk_usage;
use super::{inventory, replies};
use crate::model::*;

impl Engine {
    pub fn remove(&self, resource: &Resource) -> Outcome {
        let drain = resource.removal().and_then(|removal| removal.drain);
        let removed = self.call(self.timeout() + drain.unwrap_or_default(), async |client| {
            match (resource.kind, &resource.identity) {
                (Kind::Container, Identity::Docker(id)) => container(client, &id.to_string(), drain).await,
                (Kind::Network, Identity::Docker(id)) => network(client, &id.to_string(), resource).await,
                (Kind::Volume, Identity::Docker(name)) => volume(client, &name.to_string(), resource).await,
                (Kind::BuildCache, Identity::Docker(id)) => cache_record(client, &id.to_string()).await,
                (_, Identity::Image { id, tag }) => {
                    image(client, &id.to_string(), tag.as_ref().map(Text::to_string)).await
                }
                _ => Err(Failure::NotDocker),
            }
        });
        match if_present(removed).map(Option::flatten) {
            Ok(None) => Outcome::Deleted(None),
            Ok(Some(why)) => Outcome::Skipped(why.into()),
            Err(failure) => Outcome::Failed(format!("the engine did not remove it ({failure})")),
        }
    }
}

/// Why it was left alone, if it was.
type Left = Result<Option<&'static str>, Failure>;

async fn container(client: &Client, id: &str, drain: Option<Duration>) -> Left {
    if let Some(drain) = drain {
        let seconds = i32::try_from(drain.as_millis().div_ceil(1000)).unwrap_or(i32::MAX);
        let stop =
            || client.docker.stop_container(id, Some(StopContainerOptions { t: Some(seconds), ..Default::default() }));
        match stop().await.map_err(Failure::from) {
            // Docker wakes a paused container to stop it. Podman has to be told.
            Err(failure) if failure.is(Refusal::Paused) => {
                client.docker.unpause_container(id).await?;
                stop().await?
            }
            other => other?,
        }
    }
    loop {
        match client.docker.remove_container(id, None::<RemoveContainerOptions>).await.map_err(Failure::from) {
            // It was started with `--rm`, and the engine is removing it already.
            Err(failure) if failure.is(Refusal::BeingRemoved) => tokio::time::sleep(Duration::from_millis(25)).await,
            Err(failure) if drain.is_none() && failure.is(Refusal::Running) => {
                return Ok(Some("it has been started since the plan"));
            }
            other => return other.map(|()| None),
        }
    }
}

/// Podman can derive a network's id from its name, so there only the creation time tells it from a namesake.
async fn network(client: &Client, id: &str, resource: &Resource) -> Left {
    let now = inventory::network(client.get(&format!("/networks/{id}")).await?);
    if now.created.map_or(Version::None, Version::Time) != resource.version {
        return Ok(Some("it was made anew since the plan"));
    }
    client.docker.remove_network(id).await?;
    Ok(None)
}

/// A volume has no id, so its creation time has to tell it from a namesake.
async fn volume(client: &Client, name: &str, resource: &Resource) -> Left {
    let now = inventory::volume(client.get(&format!("/volumes/{name}")).await?);
    let may_differ = resource.removal().is_some_and(|removal| removal.forced || removal.pinned);
    if !may_differ && now.created.map_or(Version::None, Version::Time) != resource.version {
        return Ok(Some("it was written to or made anew since the plan"));
    }
    client.docker.remove_volume(name, None::<RemoveVolumeOptions>).await?;
    Ok(None)
}

async fn image(client: &Client, id: &str, tag: Option<String>) -> Left {
    let remove = async |name: &str| {
        let options = RemoveImageOptions { force: false, noprune: true, ..Default::default() };
        if_present(client.docker.remove_image(name, Some(options), None).await.map_err(Failure::from)).map(|_| None)
    };
    let now: replies::Image = client.get(&format!("/images/{}/json", tag.as_deref().unwrap_or(id))).await?;
    match tag {
        Some(_) if now.id != id => Ok(Some("the tag has moved to another image")),
        Some(tag) => remove(&tag).await,
        None if now.repo_tags.iter().flatten().any(|tag| tag != "<none>:<none>" && !tag.contains('@')) => {
            Ok(Some("it has been tagged since the plan"))
        }
        None => {
            // By id, the engine refuses an image that several repositories have digests for.
            for digest in now.repo_digests.iter().flatten().skip(1) {
                remove(digest).await?;
            }
            remove(id).await
        }
    }
}

/// The engine answers 200 whether or not it removed the record, so the reply has to name it.
async fn cache_record(client: &Client, id: &str) -> Left {
    let options = PruneBuildOptions {
        all: Some(true),
        filters: Some([("id".to_owned(), vec![id.to_owned()])].into()),
        ..Default::default()
    };
    let pruned = client.docker.prune_build(Some(options)).await?.caches_deleted;
    if pruned.iter().flatten().any(|gone| gone == id)
        || !disk_usage(client).await?.build_cache.iter().flatten().any(|record| record.id == id)
    {
        return Ok(None);
    }
    Err(Failure::CacheInUse)
}
