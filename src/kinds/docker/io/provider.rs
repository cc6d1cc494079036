//! Answers the family's questions, and removes its resources.
#![deny(clippy::wildcard_enum_match_arm)]

use std::sync::Arc;

use super::client::Engine;
use crate::kinds::contract::{Absence, Attempt, Batch, Deletion, Lane, Occasion};
use crate::kinds::docker::graph::{LastUse, Ticket};
use crate::kinds::docker::keys::{Settings, VOLUME};
use crate::kinds::docker::readings::{Answer, Binds, Memory, Question, ask};
use crate::kinds::inventory::{Asker, Inventory};
use crate::kinds::local::Local;
use crate::kinds::{Permitted, contract, files};
use crate::model::{
    Answered, Asked, Decision, Doubt, Identity, Keeping, Outcome, Pending, Plan, Report, Resource,
    Undo, Unknown, Version, Warning,
};

const ENGINE: Lane = Lane {
    name: "engine",
    instance: None,
    width: 8,
    batch: Batch::One,
};

pub struct Io {
    pub engine: Arc<Engine>,
}

impl Io {
    fn answer_one(&self, local: &Local, question: &Question) -> Result<Answer, Unknown> {
        let engine = &self.engine;
        match question {
            Question::Endpoint(_) => engine.endpoint().map(Answer::Endpoint),
            Question::Containers(asked) => {
                engine.containers(asked.inspected).map(Answer::Containers)
            }
            Question::Services(_) => engine.services().map(Answer::Services),
            Question::Networks(_) => engine.networks().map(Answer::Networks),
            Question::Volumes(_) => engine.volumes().map(Answer::Volumes),
            Question::Images(_) => engine.images().map(Answer::Images),
            Question::BuildCache(_) => engine.build_cache().map(Answer::BuildCache),
            Question::Events(_) => engine.recent_uses().map(Answer::Events),
            Question::ContainerSize(asked) => {
                engine.container_size(&asked.id).map(Answer::ContainerSize)
            }
            Question::VolumeSize(asked) => self.volume_size(local, asked).map(Answer::VolumeSize),
            Question::ContainerLog(asked) => engine
                .container_log(local, &asked.id)
                .map(Answer::ContainerLog),
            Question::EngineSpace(_) => engine.storage().map(Answer::EngineSpace),
            Question::HadBinds(_) => Ok(Answer::HadBinds(local.state.had_binds()?)),
            Question::LastBinds(_) => Ok(Answer::LastBinds(local.state.last_binds()?)),
            Question::Exec(asked) => engine.exec(asked).map(Answer::Exec),
            Question::Memory(asked) => Ok(Answer::Memory(local.state.memory(&asked.engine)?)),
        }
    }

    /// A walk counts blocks, as `df` does. The engine counts apparent sizes, and of every volume at
    /// once.
    fn volume_size(
        &self,
        local: &Local,
        ask::VolumeSize {
            name,
            folder,
            insist,
        }: &ask::VolumeSize,
    ) -> Result<u64, Unknown> {
        let is_here = self.engine.is_on_this_machine()?;
        let walked = folder
            .as_ref()
            .filter(|_| is_here)
            .map(|folder| files::io::walk_one(folder, None, &local.touched));
        match walked.filter(|tree| tree.unreadable.is_none() && tree.entries > 0) {
            Some(tree) => Ok(tree.bytes),
            None if *insist => self.engine.volume_size(name),
            None => Err(Doubt::Unreadable.because("its folder cannot be read")),
        }
    }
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
            .entry(volume.name.to_string())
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

impl contract::Io for Io {
    type Settings = Settings;
    type Question = Question;
    type Answer = Answer;
    type Ticket = Ticket;

    fn new(settings: &Settings, _: &Local) -> Self {
        Self {
            engine: Arc::new(Engine::new(settings.engine.clone().unwrap_or_default())),
        }
    }

    fn is_remote_by_policy(&self) -> bool {
        self.engine.is_remote_by_policy()
    }

    fn answer(
        &self,
        local: &Local,
        _: &Inventory,
        questions: &[&Question],
    ) -> Vec<Result<Answer, Unknown>> {
        questions
            .iter()
            .map(|question| self.answer_one(local, question))
            .collect()
    }

    fn refresh(&self) {
        self.engine.refresh();
    }

    /// Saves each image's and volume's first sight and last use, before the containers that tell
    /// are deleted. Also saves the binds, for a day when the engine is down.
    fn remember(
        &self,
        local: &Local,
        asker: &Asker,
        plan: &Plan,
    ) -> Result<Option<Warning>, Pending> {
        let Some(endpoint) = asker.at_hand(ask::Endpoint {}) else {
            return Ok(None);
        };
        let binds = binds(asker).filter(|_| endpoint.local);
        let failure =
            binds.and_then(|binds| local.state.save_binds(&endpoint.address, &binds).err());
        if asker.at_hand(ask::Containers { inspected: true }).is_some() {
            let saved = sightings(asker, plan)
                .answered()?
                .need()
                .and_then(|memory| Ok(local.state.save_memory(&endpoint.address, &memory)?));
            if let Err(cause) = saved {
                return Ok(Some(Warning::of_state(
                    "the use of images and volumes was not saved",
                    cause,
                )));
            }
        }
        Ok(failure.map(|error| Warning::of_state("what containers mount was not saved", error)))
    }

    fn begin(&self, _: &Local, _: &Plan, _: &str) {}

    fn end(&self, _: &Local, _: &Plan, _: &Report) {}

    fn lane(deletion: Deletion<Ticket>) -> Lane {
        if deletion
            .resource
            .removal()
            .is_some_and(|removal| removal.drain.is_some())
        {
            Lane::DRAIN
        } else {
            ENGINE
        }
    }

    /// A look lists the whole engine, however many of its objects it is about.
    fn cost_of_look(_: Deletion<Ticket>) -> u64 {
        0
    }

    fn expected(
        &self,
        _: &Local,
        Deletion {
            resource, ticket, ..
        }: Deletion<Ticket>,
    ) -> (Identity, Option<Version>) {
        (
            resource.identity.clone(),
            ticket.is_none().then(|| resource.version.clone()),
        )
    }

    fn absence(_: &Asker, _: &Resource) -> Asked<Absence> {
        Ok(Absence::NotListed)
    }

    fn check(&self, _: &Local, deletions: &[Deletion<Ticket>]) -> Vec<Option<Outcome>> {
        vec![None; deletions.len()]
    }

    fn undo(_: Deletion<Ticket>) -> Option<Undo> {
        None
    }

    fn remove(&self, _: &Local, _: &Occasion, permitted: &[Permitted<Ticket>]) -> Vec<Attempt> {
        permitted
            .iter()
            .map(Permitted::deletion)
            .map(|deletion| {
                self.engine
                    .remove(deletion.resource, deletion.ticket.is_some())
                    .into()
            })
            .collect()
    }

    fn went_with(_: &Resource, _: &Resource) -> bool {
        false
    }
}
