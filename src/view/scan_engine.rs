//! The engine's part of a scan. A policy that matches everything and deletes nothing has the planner
//! work out each size, age and holder.

use crate::Error;
use crate::model::census::{Fate, Finding};
use crate::model::{Reading, Resource, Text, Unknown};
use crate::plan::{Purpose, Selection};
use crate::providers::Inventory;
use crate::providers::docker::readings::{Container, Storage, ask};

/// A container is never due, so that it holds what it needs whether or not it runs.
const EVERYTHING: &str = r#"
version = 1
docker = { timeout = "10s" }
containers.all = { all = true, retention = "100y" }
images.all = { all = true, retention = "immediate" }
volumes.all = { all = true, retention = "immediate" }
build_cache.all = { all = true, retention = "immediate" }
"#;

#[derive(Default)]
pub struct OnEngine {
    /// Those that live on the scanned filesystem.
    pub found: Vec<Finding>,
    pub containers: Vec<Container>,
    /// The engine's folders on that filesystem.
    pub folders: Vec<Text>,
    /// Why there is nothing to tell, or not all.
    pub gap: Option<String>,
}

pub fn look(clean: &crate::Lapse, device: u64) -> Result<OnEngine, Error> {
    let lapse = super::scan::of_own_policy(clean, EVERYTHING)?;
    let session = lapse.session()?;
    let observer = session.observer();
    let mut inventory = Inventory::default();
    let mut on_engine = OnEngine::default();
    let endpoint = observer.ask(&mut inventory, ask::Endpoint {})?;
    let storage: Result<Storage, Unknown> = match endpoint {
        Reading::Known(endpoint) if endpoint.absent || !endpoint.local => return Ok(on_engine),
        Reading::Known(_) => observer.ask(&mut inventory, ask::EngineSpace {})?.need(),
        Reading::Unknown(cause) => Err(cause),
    };
    let storage = match storage {
        Ok(storage) => storage,
        Err(cause) => {
            return Ok(OnEngine {
                gap: Some(format!("Docker is left out: {cause}.")),
                ..on_engine
            });
        }
    };
    let [layers, rest] = [storage.layers, storage.rest].map(|folder| match folder {
        Reading::Known(folder) => (folder.space.device == device).then_some(folder.path),
        Reading::Unknown(cause) => {
            on_engine.gap = Some(format!("Docker is left out: {cause}."));
            None
        }
    });
    match observer.ask(&mut inventory, ask::Containers { inspected: true })? {
        Reading::Known(containers) => on_engine.containers = containers,
        Reading::Unknown(cause) => {
            on_engine.gap = Some(format!("What containers mount is left out: {cause}."))
        }
    }
    if layers.is_none() && rest.is_none() {
        return Ok(on_engine);
    }

    let selection = Selection {
        purpose: Purpose::Count,
        ..Selection::default()
    };
    let plan = session.plan(observer, &mut inventory, &selection)?.plan;
    for (_, resource) in plan.listed() {
        let (what, folder) = match resource.kind().word() {
            "container" => ("container, with its log", layers.as_ref().or(rest.as_ref())),
            "image" => ("image", layers.as_ref()),
            "build_cache" => (BUILD_CACHE, layers.as_ref()),
            "volume" => ("volume", rest.as_ref()),
            _ => {
                on_engine.gap = resource
                    .decision
                    .evidence()
                    .map(|it| format!("A part of Docker is left out: {}.", it.detail));
                continue;
            }
        };
        if folder.is_some() {
            add(&mut on_engine.found, what, resource);
        }
    }
    on_engine.folders.extend(layers.into_iter().chain(rest));
    Ok(on_engine)
}

const BUILD_CACHE: &str = "build cache";

/// The records of the build cache are one finding, since their ids say nothing.
fn add(found: &mut Vec<Finding>, what: &'static str, resource: &Resource) {
    let bytes = resource.bytes.unwrap_or(0);
    let is_young = resource.is_young();
    let evidence = resource.decision.evidence().filter(|_| !is_young);
    match found
        .last_mut()
        .filter(|last| what == BUILD_CACHE && last.what == what)
    {
        Some(cache) => {
            cache.bytes += bytes;
            cache.since = cache.since.max(resource.since);
        }
        None => found.push(Finding {
            what,
            name: if what == BUILD_CACHE {
                "build_cache".into()
            } else {
                resource.name().clone()
            },
            bytes,
            entry: None,
            fate: Fate::LeftTo(match resource.kind().word() {
                "container" => "lapse clean --only containers",
                "image" => "lapse clean --only images",
                "volume" => "lapse clean --only volumes",
                _ => "lapse clean --only build_cache",
            }),
            is_several: false,
            since: resource.since,
            held_by: evidence
                .filter(|_| what != BUILD_CACHE)
                .map(|it| it.detail.clone())
                .into_iter()
                .collect(),
            rule: None,
        }),
    }
}
