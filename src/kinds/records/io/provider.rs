//! Answers the family's questions, and removes its resources.
#![deny(clippy::wildcard_enum_match_arm)]

use std::collections::HashSet;

use super::{json, stores};
use crate::kinds::contract::{Absence, Attempt, Batch, Deletion, Lane, Occasion};
use crate::kinds::inventory::{Asker, Inventory};
use crate::kinds::local::Local;
use crate::kinds::records::graph::Ticket;
use crate::kinds::records::keys::Settings;
use crate::kinds::records::readings::{Answer, Question, Store};
use crate::kinds::{Permitted, contract, probes};
use crate::model::{
    Asked, Doubt, Identity, Outcome, Pending, Plan, Report, Resource, Serial, Undo, Unknown,
    Version, Warning, parent_of,
};
use crate::os;

pub struct Io;

/// The records among `deletions`. A lane has either records or processes.
fn entries<'p>(deletions: &[Deletion<'p, Ticket>]) -> Vec<stores::Planned<'p>> {
    deletions
        .iter()
        .filter_map(|deletion| Some((deletion.ticket?, deletion.resource.is_forced())))
        .collect()
}

/// The pid of a process, and its start in clock ticks.
#[expect(clippy::disallowed_methods, reason = "`None` fails the deletion")]
fn process_of(resource: &Resource) -> Option<(u32, u64)> {
    let Serial::Numbers(pid, ticks, _) = resource.identity.serial else {
        return None;
    };
    Some((u32::try_from(pid).ok()?, ticks))
}

fn stop(resource: &Resource) -> Outcome {
    let Some(((pid, ticks), drain)) =
        process_of(resource).zip(resource.removal().and_then(|removal| removal.drain))
    else {
        return Outcome::Failed("the plan does not say how to remove it".into());
    };
    match os::stop(pid, ticks, drain) {
        Ok(()) => Outcome::Deleted(None),
        Err(error) => Outcome::Failed(error.to_string()),
    }
}

impl contract::Io for Io {
    type Settings = Settings;
    type Question = Question;
    type Answer = Answer;
    type Ticket = Ticket;

    fn new(_: &Settings, _: &Local) -> Self {
        Self
    }

    fn is_remote_by_policy(&self) -> bool {
        false
    }

    fn answer(
        &self,
        local: &Local,
        _: &Inventory,
        questions: &[&Question],
    ) -> Vec<Result<Answer, Unknown>> {
        let answer = |question: &&Question| match question {
            Question::JsonStore(asked) => {
                let asked = asked.clone();
                let (file, lock) = (asked.file.clone(), asked.lock.clone());
                let read = move || json::read(&asked.file, asked.lock.as_ref(), &asked.layout);
                let read = stores::beside(&file, lock.as_ref(), read);
                read.map_err(|error| Doubt::Unreadable.because(error))?
                    .map(Answer::JsonStore)
            }
            Question::CommandStore(asked) => {
                stores::read_commands(asked, &local.folder).map(Answer::CommandStore)
            }
            Question::Ledger(asked) => Ok(Answer::Ledger(Store::Entries(
                local.state.records(&asked.rule)?,
            ))),
            Question::KeptFields(_) => Err(Doubt::Invalid.because("a host has all its fields")),
            Question::LedgerRules(_) => Ok(Answer::LedgerRules(local.state.ledger_rules()?)),
        };
        questions.iter().map(answer).collect()
    }

    fn refresh(&self) {}

    /// Removes the copies of stores that a crash has left.
    fn remember(&self, local: &Local, asker: &Asker, _: &Plan) -> Result<Option<Warning>, Pending> {
        let folders = asker.readings().iter().filter_map(|(question, _)| {
            let crate::kinds::Question::Records(Question::JsonStore(asked)) = question else {
                return None;
            };
            parent_of(&asked.file)
        });
        for folder in folders.collect::<HashSet<_>>() {
            crate::kinds::files::io::tidy(folder, local);
        }
        Ok(None)
    }

    fn begin(&self, _: &Local, _: &Plan, _: &str) {}

    fn end(&self, _: &Local, _: &Plan, _: &Report) {}

    fn lane(deletion: Deletion<Ticket>) -> Lane {
        match deletion.ticket {
            None => Lane::DRAIN,
            // One edit, or one round of commands, at a time. It takes every entry that is ready.
            Some(Ticket { lane, .. }) => Lane {
                name: "store",
                instance: Some(lane.clone()),
                width: 1,
                batch: Batch::All,
            },
        }
    }

    /// A look reads a store whole, however many of its entries it is about.
    fn cost_of_look(_: Deletion<Ticket>) -> u64 {
        0
    }

    fn expected(
        &self,
        _: &Local,
        Deletion { resource, .. }: Deletion<Ticket>,
    ) -> (Identity, Option<Version>) {
        (resource.identity.clone(), Some(resource.version.clone()))
    }

    fn absence(asker: &Asker, resource: &Resource) -> Asked<Absence> {
        let Some((pid, ticks)) = process_of(resource) else {
            return Ok(Absence::ChangedOrGone);
        };
        let lives = asker
            .ask(probes::readings::ask::Pid { pid })?
            .as_ref()
            .is_some_and(|process| process.ticks == ticks);
        Ok(if lives {
            Absence::StillThere
        } else {
            Absence::Gone
        })
    }

    fn check(&self, local: &Local, deletions: &[Deletion<Ticket>]) -> Vec<Option<Outcome>> {
        stores::check(local, &entries(deletions))
    }

    fn undo(deletion: Deletion<Ticket>) -> Option<Undo> {
        deletion
            .ticket
            .map(|ticket| stores::as_planned(ticket).into_undo())
    }

    fn remove(
        &self,
        local: &Local,
        occasion: &Occasion,
        permitted: &[Permitted<Ticket>],
    ) -> Vec<Attempt> {
        let deletions = &Vec::from_iter(permitted.iter().map(Permitted::deletion));
        match entries(deletions).as_slice() {
            [] => deletions
                .iter()
                .map(|deletion| stop(deletion.resource).into())
                .collect(),
            entries => stores::remove(local, entries, &occasion.fresh),
        }
    }

    fn went_with(_: &Resource, _: &Resource) -> bool {
        false
    }
}
