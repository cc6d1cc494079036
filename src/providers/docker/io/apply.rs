//! Answers the provider's questions, and removes its resources.
#![deny(clippy::wildcard_enum_match_arm)]

use super::Engine;
use crate::model::{
    Answered, Asked, Decision, Keeping, Pending, Plan, Resource, Unknown, Warning, WarningCode,
};
use crate::providers::docker::graph::LastUse;
use crate::providers::docker::keys::{EngineSettings, VOLUME};
use crate::providers::docker::readings::{Answer, Binds, Memory, Question, ask};
use crate::providers::images::Usage;
use crate::providers::inventory::Asker;
use crate::providers::local::Local;

pub fn answer(engine: &Engine, local: &Local, question: &Question) -> Result<Answer, Unknown> {
    #[expect(clippy::wildcard_enum_match_arm, reason = "the engine has the rest")]
    Ok(match question {
        Question::Endpoint(_) => Answer::Endpoint(engine.endpoint()?),
        Question::HadBinds(_) => Answer::HadBinds(local.state.had_binds()?),
        Question::LastBinds(_) => Answer::LastBinds(local.state.last_binds()?),
        Question::Memory(asked) => Answer::Memory(local.state.memory(&asked.engine)?),
        _ => engine.answer(local, question)?,
    })
}

/// Of an engine in a `used_by`, which need not be the policy's own.
pub fn usage_at(local: &Local, address: &str, hosts: &[String]) -> Result<Usage, Unknown> {
    let settings = EngineSettings {
        host: Some(address.into()),
        ..EngineSettings::default()
    };
    let engine = local
        .host()
        .shared(address, || Engine::new(local, settings));
    engine.refresh();
    crate::providers::docker::usage(hosts, |question| engine.answer(local, question))
}

fn sightings(asker: &Asker, plan: &Plan) -> Asked<Memory> {
    let images = asker.ask(ask::Images {});
    let volumes = asker.ask(ask::Volumes {});
    let mut memory = LastUse::read(asker, plan.at)?.memory(images?, volumes?);
    // A stopped container dates its volumes by its last run, so that both can go together. But a volume
    // that it has kept from going must not go the moment that it is created anew.
    let is_kept_volume = |resource: &&Resource| {
        resource.kind() == VOLUME
            && matches!(
                resource.decision,
                Decision::Keep {
                    reason: Keeping::InUse,
                    ..
                }
            )
    };
    for volume in plan.resources.iter().filter(is_kept_volume) {
        memory
            .sightings
            .entry(volume.name().to_string())
            .or_default()
            .used = Some(plan.at);
    }
    // What was noted under a wrong clock must not stay young until that time comes.
    for sighting in memory.sightings.values_mut() {
        for time in [&mut sighting.arrived, &mut sighting.used]
            .into_iter()
            .flatten()
        {
            *time = plan.at.min(*time);
        }
    }
    Ok(memory)
}

/// What a local engine's containers and services mount, if it has answered.
fn binds(asker: &Asker) -> Option<Binds> {
    let containers = [true, false]
        .into_iter()
        .find_map(|inspected| asker.at_hand(ask::Containers { inspected }))?;
    let containers = containers
        .iter()
        .map(|container| (&container.name, &container.binds));
    let services = asker
        .at_hand(ask::Services {})?
        .iter()
        .map(|service| (&service.name, &service.binds));
    let mut binds = Binds::new();
    for (name, sources) in containers.chain(services) {
        binds.extend(sources.iter().map(|source| (name.clone(), source.clone())));
    }
    binds.sort();
    Some(binds)
}

/// Saves each image's and volume's first sight and last use, before the containers that tell
/// are deleted. Also saves the binds, for a day when the engine is down.
pub fn remember(local: &Local, asker: &Asker, plan: &Plan) -> Result<Option<Warning>, Pending> {
    let Some(endpoint) = asker.at_hand(ask::Endpoint {}) else {
        return Ok(None);
    };
    let binds = binds(asker).filter(|_| endpoint.local);
    let failure = binds.and_then(|binds| local.state.save_binds(&endpoint.address, &binds).err());
    if asker.at_hand(ask::Containers { inspected: true }).is_some() {
        const UNSAVED: &str = "the use of images and volumes was not saved";
        let engine = endpoint.address.clone();
        let saved = match sightings(asker, plan).answered()?.need() {
            Ok(memory) => local
                .state
                .save_memory(&engine, &memory)
                .map_err(Unknown::from),
            // The state could be read, so it is the engine that has failed.
            Err(cause) if asker.at_hand(ask::Memory { engine }).is_some() => {
                let complaint = WarningCode::StateNotSaved.says(format_args!("{UNSAVED}: {cause}"));
                return Ok(Some(complaint.help("apply again once the engine answers")));
            }
            Err(cause) => Err(cause),
        };
        if let Err(cause) = saved {
            return Ok(Some(Warning::of_state(UNSAVED, cause)));
        }
    }
    Ok(failure.map(|error| Warning::of_state("what containers mount was not saved", error)))
}
