//! Removing one object: by identity, never forced, and taking nothing along.

use std::time::Duration;

use hyper::Method;

use super::client::{Client, Engine};
use super::failure::{Failure, Refusal, if_present};
use super::look::disk_usage;
use super::{inventory, replies};
use crate::model::{Identity, Outcome, Resource, Version};
use crate::providers::docker::keys::{BUILD_CACHE, CONTAINER, IMAGE, NETWORK, VOLUME};

impl Engine {
    /// `may_be_written` says that a volume's times prove nothing, since a container that the plan
    /// stops has it mounted.
    pub fn remove(&self, resource: &Resource, may_be_written: bool) -> Outcome {
        let drain = resource.removal().and_then(|removal| removal.drain);
        let Identity {
            kind,
            alias,
            serial,
            ..
        } = &resource.identity();
        let id = &serial.to_string();
        let removed =
            self.call(
                self.timeout() + drain.unwrap_or_default(),
                async |client| match *kind {
                    kind if kind == CONTAINER => container(client, id, drain).await,
                    kind if kind == NETWORK => network(client, id, resource).await,
                    kind if kind == VOLUME => {
                        volume(client, id, resource, may_be_written || resource.is_forced()).await
                    }
                    kind if kind == IMAGE => {
                        image(client, id, (!alias.is_empty()).then(|| alias.to_string())).await
                    }
                    kind if kind == BUILD_CACHE => cache_record(client, id).await,
                    _ => Err(Failure::NotDocker),
                },
            );
        match if_present(removed) {
            Ok(None) => Outcome::AlreadyGone,
            Ok(Some(None)) => Outcome::Deleted,
            Ok(Some(Some(why))) => Outcome::Skipped(why.into()),
            Err(failure) => Outcome::Failed(format!("the engine did not remove it ({failure})")),
        }
    }
}

/// Why it was left alone, if it was.
type Left = Result<Option<&'static str>, Failure>;

async fn container(client: &Client, id: &str, drain: Option<Duration>) -> Left {
    if let Some(drain) = drain {
        let seconds = drain.as_millis().div_ceil(1000).min(i32::MAX as u128);
        let path = format!("/containers/{id}/stop?t={seconds}");
        let stop = || client.change(Method::POST, &path);
        match stop().await {
            // Docker wakes a paused container to stop it. Podman has to be told.
            Err(failure) if failure.is(Refusal::Paused) => {
                client
                    .change(Method::POST, &format!("/containers/{id}/unpause"))
                    .await?;
                stop().await?
            }
            other => other?,
        };
    }
    loop {
        match client
            .change(Method::DELETE, &format!("/containers/{id}"))
            .await
        {
            // It was started with `--rm`, and the engine is removing it already.
            Err(failure) if failure.is(Refusal::BeingRemoved) => {
                tokio::time::sleep(Duration::from_millis(25)).await
            }
            Err(failure) if drain.is_none() && failure.is(Refusal::Running) => {
                return Ok(Some("it has been started since the plan"));
            }
            // Stopping it was enough to remove it.
            other if drain.is_some() => return if_present(other).map(|_| None),
            other => return other.map(|_| None),
        }
    }
}

/// Podman can derive a network's id from its name, so there only the creation time tells it from a
/// namesake.
async fn network(client: &Client, id: &str, resource: &Resource) -> Left {
    let now = inventory::network(client.get(&format!("/networks/{id}")).await?);
    if now.created.map_or(Version::None, Version::Time) != resource.version() {
        return Ok(Some("it was made again since the plan"));
    }
    client
        .change(Method::DELETE, &format!("/networks/{id}"))
        .await?;
    Ok(None)
}

/// A volume has no id, so its creation time has to tell it from a namesake.
async fn volume(client: &Client, name: &str, resource: &Resource, may_differ: bool) -> Left {
    let now = inventory::volume(client.get(&format!("/volumes/{name}")).await?);

    if !may_differ && now.created.map_or(Version::None, Version::Time) != resource.version() {
        return Ok(Some("it was written to or made again since the plan"));
    }
    client
        .change(Method::DELETE, &format!("/volumes/{name}"))
        .await?;
    Ok(None)
}

async fn image(client: &Client, id: &str, tag: Option<String>) -> Left {
    let remove = async |name: &str| {
        let path = format!("/images/{name}?force=false&noprune=true");
        if_present(client.change(Method::DELETE, &path).await).map(|_| None)
    };
    let now: replies::Image = client
        .get(&format!("/images/{}/json", tag.as_deref().unwrap_or(id)))
        .await?;
    match tag {
        Some(_) if now.id != id => Ok(Some("the tag has moved to another image")),
        Some(tag) => remove(&tag).await,
        None if now
            .repo_tags
            .iter()
            .flatten()
            .any(|tag| tag != "<none>:<none>" && !tag.contains('@')) =>
        {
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
    // The filter is `{"id":["ID"]}`.
    let path = format!("/build/prune?all=true&filters=%7B%22id%22%3A%5B%22{id}%22%5D%7D");
    let pruned =
        super::client::parse::<replies::Pruned>(&path, &client.change(Method::POST, &path).await?)?
            .caches_deleted;
    if pruned.iter().flatten().any(|gone| gone == id)
        || !disk_usage(client, "build-cache")
            .await?
            .build_cache
            .iter()
            .flatten()
            .any(|record| record.id == id)
    {
        return Ok(None);
    }
    Err(Failure::CacheInUse)
}
