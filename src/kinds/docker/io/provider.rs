//! Answers the family's questions, and removes its resources.
#![deny(clippy::wildcard_enum_match_arm)]

use std::sync::Arc;

use super::client::Engine;
use crate::kinds::contract::Attempt;
use crate::kinds::contract::Occasion;
use crate::kinds::contract::{Absence, Batch, Deletion, Lane};
use crate::kinds::docker::graph::{LastUse, Ticket};
use crate::kinds::docker::keys::Settings;
use crate::kinds::docker::readings::{Answer, Memory, Question, ask};
use crate::kinds::inventory::{Asker, Inventory};
use crate::kinds::local::Local;
use crate::kinds::{contract, files};
use crate::model::Report;
use crate::model::Undo;
use crate::model::{
    Answered, Asked, Doubt, Identity, Outcome, Pending, Plan, Reading, Resource, Time, Version,
    Warning, WarningCode,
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
    fn answer_one(&self, local: &Local, question: &Question) -> Reading<Answer> {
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
            Question::EngineSpace(_) => engine.space().map(Answer::EngineSpace),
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
    ) -> Reading<u64> {
        let is_here = self.engine.is_on_this_machine()?;
        let walked = folder
            .as_ref()
            .filter(|_| is_here)
            .map(|folder| files::io::walk_one(folder, None, &local.touched));
        match walked.filter(|tree| tree.unreadable.is_none()) {
            Some(tree) => Ok(tree.bytes),
            None if *insist => self.engine.volume_size(name),
            None => Err(Doubt::Unreadable.because("its folder cannot be read")),
        }
    }
}

fn sightings(asker: &Asker, now: Time) -> Asked<Memory> {
    let images = asker.ask(ask::Images {});
    let volumes = asker.ask(ask::Volumes {});
    Ok(LastUse::read(asker, now)?.memory(images?, volumes?))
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
    ) -> Vec<Reading<Answer>> {
        questions
            .iter()
            .map(|question| self.answer_one(local, question))
            .collect()
    }

    fn refresh(&self) {
        self.engine.refresh();
    }

    /// Saves each image's and volume's first sight and last use, before the containers that tell
    /// are deleted.
    fn remember(
        &self,
        local: &Local,
        asker: &Asker,
        now: Time,
    ) -> Result<Option<Warning>, Pending> {
        let has_answered = asker.at_hand(ask::Containers { inspected: true }).is_some();
        let Some(endpoint) = asker.at_hand(ask::Endpoint {}).filter(|_| has_answered) else {
            return Ok(None);
        };
        let saved = sightings(asker, now)
            .answered()?
            .and_then(|memory| Ok(local.state.save_memory(&endpoint.address, &memory)?));
        Ok(saved.err().map(|cause| {
            WarningCode::StateNotSaved.says(format_args!(
                "the use of images and volumes was not saved: {cause}"
            ))
        }))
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

    fn remove(&self, _: &Local, _: &Occasion, deletions: &[Deletion<Ticket>]) -> Vec<Attempt> {
        deletions
            .iter()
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
