//! Readings of the engine's objects and their sizes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde::de::DeserializeOwned;

use super::binds::View;
use super::client::{Client, Engine};
use super::failure::{Failure, Refusal, if_present};
use super::{inventory, replies};
use crate::model::{Doubt, HashMap, Text, Unknown};
use crate::providers::docker::readings::{
    Answer, CacheRecord, Container, Image, Network, Question, Service, Volume, ask,
};

/// How many requests are under way at once.
const AT_ONCE: usize = 8;
/// How many requests share one time-out.
const PER_LOOK: usize = 256;

impl Engine {
    /// The reply to each path; `None` for what went away meanwhile.
    fn each<T: DeserializeOwned>(
        &self,
        paths: impl Iterator<Item = String>,
    ) -> Result<Vec<Option<T>>, Unknown> {
        let mut replies = Vec::new();
        for some in paths.collect::<Vec<_>>().chunks(PER_LOOK) {
            let all = async |client: &Client| {
                stream::iter(some)
                    .map(async |path| if_present(client.get(path).await))
                    .buffered(AT_ONCE)
                    .try_collect::<Vec<_>>()
                    .await
            };
            replies.extend(self.look(all)?);
        }
        Ok(replies)
    }

    pub(super) fn read<T: DeserializeOwned>(&self, path: &str) -> Result<T, Unknown> {
        self.look(async |client| client.list(path).await)
    }

    pub fn containers(&self, inspected: bool) -> Result<Vec<Container>, Unknown> {
        let listed: Vec<replies::ContainerSummary> = self.read("/containers/json?all=1")?;
        let view = View::new(&self.system, &listed)?;
        let mut containers: Vec<_> = match inspected {
            true => self
                .each(
                    listed
                        .iter()
                        .map(|summary| format!("/containers/{}/json", summary.id)),
                )?
                .into_iter()
                .flatten()
                .map(inventory::container)
                .collect(),
            false => listed.into_iter().map(inventory::summary).collect(),
        };
        containers.sort_by(|a, b| a.name.cmp(&b.name));
        resolve_shares(&mut containers);
        let mounters = containers
            .iter_mut()
            .map(|it| (&it.volumes[..], &mut it.binds));
        self.resolve_binds(&view, mounters.collect())?;
        Ok(containers)
    }

    pub fn services(&self) -> Result<Vec<Service>, Unknown> {
        let ask = async |client: &Client| match client.list("/services").await {
            Err(failure) if failure.is(Refusal::NoManager) => Ok(Vec::new()),
            other => other,
        };
        // Podman has no such request, and a proxy may forbid it.
        let listed: Vec<replies::Service> = self.look(ask).or_else(|cause| {
            let swarm = self
                .read::<replies::Info>("/info")
                .map_err(|_| cause.clone())?
                .swarm;
            let may_manage = swarm.is_some_and(|it| {
                it.control_available == Some(true)
                    || it.local_node_state.as_deref() == Some("locked")
            });
            if may_manage {
                Err(cause)
            } else {
                Ok(Vec::new())
            }
        })?;
        let mut services: Vec<Service> = listed.into_iter().map(inventory::service).collect();
        services.sort_by(|a, b| a.name.cmp(&b.name));
        if !services.is_empty() {
            let view = View::new(&self.system, &self.read::<Vec<_>>("/containers/json")?)?;
            let mounters = services
                .iter_mut()
                .map(|it| (&it.volumes[..], &mut it.binds));
            self.resolve_binds(&view, mounters.collect())?;
        }
        Ok(services)
    }

    /// Turns each mounter's binds into this machine's paths, and adds the folders that its volumes are
    /// only names for.
    fn resolve_binds(
        &self,
        view: &View,
        mounters: Vec<(&[String], &mut Vec<Text>)>,
    ) -> Result<(), Unknown> {
        if !self.endpoint()?.local {
            mounters.into_iter().for_each(|(_, binds)| binds.clear());
            return Ok(());
        }
        let any_volume = mounters.iter().any(|(volumes, _)| !volumes.is_empty());
        let volumes = if any_volume {
            self.read::<replies::Volumes>("/volumes")?.volumes
        } else {
            None
        };
        let bound: HashMap<_, _> = volumes
            .iter()
            .flatten()
            .filter_map(|volume| Some((&volume.name, inventory::bound_folder(volume)?)))
            .collect();
        for (volumes, binds) in mounters {
            binds.extend(volumes.iter().filter_map(|name| bound.get(name)).cloned());
            let each = binds
                .iter()
                .map(|source| view.spellings(&self.system, source));
            *binds = each.collect::<Result<Vec<_>, _>>()?.concat();
            binds.sort();
            binds.dedup();
        }
        Ok(())
    }

    pub fn networks(&self) -> Result<Vec<Network>, Unknown> {
        let mut networks: Vec<_> = self
            .read::<Vec<_>>("/networks")?
            .into_iter()
            .map(inventory::network)
            .collect();
        networks.sort_by(|a, b| (&a.name, &a.id).cmp(&(&b.name, &b.id)));
        Ok(networks)
    }

    pub fn volumes(&self) -> Result<Vec<Volume>, Unknown> {
        let replies::Volumes { volumes, warnings } = self.read("/volumes")?;
        // If a volume driver does not answer, the engine only warns and leaves that driver's
        // volumes out.
        if let Some(warning) = warnings.iter().flatten().next() {
            return Err(Doubt::Unreadable.because(format_args!(
                "the Docker engine could not list all volumes ({warning})"
            )));
        }
        let mut volumes: Vec<_> = volumes
            .into_iter()
            .flatten()
            .map(inventory::volume)
            .collect();
        volumes.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(volumes)
    }

    pub fn images(&self) -> Result<Vec<Image>, Unknown> {
        let listed: Vec<replies::Listed> = self.read("/images/json?all=1")?;
        let totals: BTreeMap<String, Option<i64>> = listed
            .into_iter()
            .map(|listed| (listed.id, listed.size))
            .collect();
        let images =
            self.each::<replies::Image>(totals.keys().map(|id| format!("/images/{id}/json")))?;
        let mut images: Vec<(replies::Image, bool)> = images
            .into_iter()
            .flatten()
            .map(|image| (image, false))
            .collect();
        for (image, needs_history) in &mut images {
            let total = totals
                .get(&image.id)
                .copied()
                .flatten()
                .unwrap_or(0)
                .max(0)
                .unsigned_abs();
            // On the containerd store, an image's own size is only that of its compressed layers.
            *needs_history = inventory::layers(image).len() > 1 || total > image.size;
            image.size = image.size.max(total);
        }
        let needing = images.iter().filter(|(_, needs_history)| *needs_history);
        let mut histories = self
            .each::<Option<Vec<_>>>(
                needing.map(|(image, _)| format!("/images/{}/history", image.id)),
            )?
            .into_iter();
        let with_history = images.into_iter().filter_map(|(image, needs_history)| {
            Some((
                image,
                if needs_history {
                    // It is null for an image whose config has none.
                    histories.next()??.unwrap_or_default()
                } else {
                    Vec::new()
                },
            ))
        });
        let mut images = inventory::images(with_history.collect());
        self.note_kept_by_digest(&mut images)?;
        Ok(images)
    }

    /// The classic store calls an image that has only a digest dangling, and the containerd store does
    /// not.
    fn note_kept_by_digest(&self, images: &mut [Image]) -> Result<(), Unknown> {
        const DANGLING: &str = "/images/json?all=1&filters=%7B%22dangling%22%3A%5B%22true%22%5D%7D";
        let untagged: Vec<&mut Image> = images
            .iter_mut()
            .filter(|it| it.tags.is_empty() && !it.digests.is_empty())
            .collect();
        if !untagged.is_empty() {
            let dangling: Vec<replies::Listed> = self.read(DANGLING)?;
            for image in untagged {
                image.is_kept_by_digest = dangling.iter().all(|listed| listed.id != image.id);
            }
        }
        Ok(())
    }

    /// What does not change while the engine runs.
    pub(super) fn info(&self) -> Result<&replies::Info, Unknown> {
        if let Some(info) = self.info.get() {
            return Ok(info);
        }
        let info = self.read("/info")?;
        Ok(self.info.get_or_init(|| info))
    }

    fn disk_usage(&self, of: &'static str) -> Result<Arc<replies::DiskUsage>, Unknown> {
        let ask = || {
            self.look(async |client| disk_usage(client, of).await)
                .map(Arc::new)
        };
        self.usage
            .lock()
            .expect("no holder panics")
            .entry(of)
            .or_insert_with(ask)
            .clone()
    }

    pub fn build_cache(&self) -> Result<Vec<CacheRecord>, Unknown> {
        let mut records: Vec<_> = self
            .disk_usage("build-cache")?
            .build_cache
            .iter()
            .flatten()
            .map(inventory::cache_record)
            .collect();
        records.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(records)
    }

    /// The size of its writable layer. One that has gone meanwhile takes no room.
    pub fn container_size(&self, id: &str) -> Result<u64, Unknown> {
        let reply = self
            .each::<replies::Container>([format!("/containers/{id}/json?size=1")].into_iter())?
            .pop()
            .flatten();
        reply
            .map_or(Some(0), |container| container.size_rw)
            .ok_or_else(|| Doubt::Unreadable.because("the engine does not know its size"))
    }

    /// The engine's own count, which walks every volume.
    #[expect(clippy::disallowed_methods, reason = "it ends as an error")]
    pub fn volume_size(&self, name: &Text) -> Result<u64, Unknown> {
        let usage = self.disk_usage("volume")?;
        let size = usage
            .volumes
            .iter()
            .flatten()
            .find(|volume| volume.name.as_bytes() == &name[..])
            .and_then(|volume| volume.usage_data.as_ref());
        size.and_then(|usage| u64::try_from(usage.size).ok())
            .ok_or_else(|| Doubt::Unreadable.because("the engine does not know its size"))
    }
}

/// The engine serves one such request at a time, so this retries while another client has one under
/// way.
pub(super) async fn disk_usage(client: &Client, of: &str) -> Result<replies::DiskUsage, Failure> {
    loop {
        match client.list(&format!("/system/df?type={of}")).await {
            Err(failure) if failure.is(Refusal::DiskUsageBusy) => {
                tokio::time::sleep(Duration::from_millis(100)).await
            }
            other => return other,
        }
    }
}

/// Replaces the names and short ids in `shares` with full ids. The engine keeps `--volumes-from` as
/// it was typed.
fn resolve_shares(containers: &mut [Container]) {
    let known: Vec<_> = containers
        .iter()
        .map(|container| (container.name.to_string(), container.id.clone()))
        .collect();
    for shared in containers
        .iter_mut()
        .flat_map(|container| &mut container.shares)
    {
        if let Some((_, id)) = known
            .iter()
            .find(|(name, _)| name == shared)
            .or_else(|| known.iter().find(|(_, id)| id.starts_with(&**shared)))
        {
            shared.clone_from(id);
        }
    }
}

impl Engine {
    pub fn answer(
        &self,
        local: &crate::providers::Local,
        question: &Question,
    ) -> Result<Answer, Unknown> {
        Ok(match question {
            Question::Containers(asked) => Answer::Containers(self.containers(asked.inspected)?),
            Question::Services(_) => Answer::Services(self.services()?),
            Question::Networks(_) => Answer::Networks(self.networks()?),
            Question::Volumes(_) => Answer::Volumes(self.volumes()?),
            Question::Images(_) => Answer::Images(self.images()?),
            Question::BuildCache(_) => Answer::BuildCache(self.build_cache()?),
            Question::Events(_) => Answer::Events(self.recent_uses()?),
            Question::ContainerSize(asked) => {
                Answer::ContainerSize(self.container_size(&asked.id)?)
            }
            Question::VolumeSize(asked) => Answer::VolumeSize(self.walk_volume(local, asked)?),
            Question::ContainerLog(asked) => {
                Answer::ContainerLog(self.container_log(local, &asked.id)?)
            }
            Question::EngineSpace(_) => Answer::EngineSpace(self.storage()?),
            Question::Exec(asked) => Answer::Exec(self.exec(asked)?),
            Question::Endpoint(_)
            | Question::HadBinds(_)
            | Question::LastBinds(_)
            | Question::Memory(_) => {
                unreachable!("it is not a question for the engine")
            }
        })
    }

    /// A walk counts blocks, as `df` does. The engine counts apparent sizes, and of every volume at
    /// once.
    fn walk_volume(
        &self,
        local: &crate::providers::Local,
        ask::VolumeSize {
            name,
            folder,
            insist,
        }: &ask::VolumeSize,
    ) -> Result<u64, Unknown> {
        let is_here = self.is_on_this_machine()?;
        let walked = folder
            .as_ref()
            .filter(|_| is_here)
            .map(|folder| crate::providers::files::io::walk_one(folder, None, local));
        match walked.filter(|tree| tree.unreadable.is_none() && tree.entries > 0) {
            Some(tree) => Ok(tree.bytes),
            None if *insist => self.volume_size(name),
            None => Err(crate::model::Doubt::Unreadable.because("its folder cannot be read")),
        }
    }
}
