//! Answers the provider's questions, and removes its resources.
#![deny(clippy::wildcard_enum_match_arm)]

use crate::os::System;
use std::collections::HashSet;

use super::{json, stores};
use crate::model::{Asked, Doubt, Outcome, Resource, Serial, Undo, Unknown, parent_of};
use crate::os;
use crate::providers::inventory::Asker;
use crate::providers::local::Local;
use crate::providers::probes;
use crate::providers::records::readings::{Answer, Question, Store};
use crate::providers::{Absence, Deletion, Occasion, RemovalOutcome};

/// The records among `deletions`. A lane has either records or processes.
fn entries<'p>(deletions: &[Deletion<'p>]) -> Vec<stores::Planned<'p>> {
    deletions
        .iter()
        .filter_map(|deletion| Some((deletion.of_record()?, deletion.resource.is_forced())))
        .collect()
}

/// The pid of a process, and its start in clock ticks.
#[expect(clippy::disallowed_methods, reason = "`None` fails the deletion")]
fn process_of(resource: &Resource) -> Option<(u32, u64)> {
    let Serial::Numbers(pid, ticks, _) = resource.identity().serial else {
        return None;
    };
    Some((u32::try_from(pid).ok()?, ticks))
}

fn stop(system: &System, resource: &Resource) -> Outcome {
    let Some(((pid, ticks), drain)) =
        process_of(resource).zip(resource.removal().and_then(|removal| removal.drain))
    else {
        return Outcome::Failed("the plan does not say how to remove it".into());
    };
    match os::stop(system, pid, ticks, drain) {
        Ok(()) => Outcome::Deleted,
        Err(error) => Outcome::Failed(error.to_string()),
    }
}

pub fn answer(local: &Local, question: &Question) -> Result<Answer, Unknown> {
    match question {
        Question::JsonStore(asked) => {
            let asked = asked.clone();
            let (file, lock) = (asked.file.clone(), asked.lock.clone());
            let read = move |local: &Local| {
                json::read(local, &asked.file, asked.lock.as_ref(), &asked.layout)
            };
            let read = stores::beside(local, &file, lock.as_ref(), read);
            read.map_err(|error| Doubt::Unreadable.because(error))?
                .map(Answer::JsonStore)
        }
        Question::CommandStore(asked) => {
            stores::read_commands(local, asked, &local.folder).map(Answer::CommandStore)
        }
        Question::Ledger(asked) => Ok(Answer::Ledger(Store::Entries(
            local.state.records(&asked.rule, None)?,
        ))),
        Question::LedgerEntry(asked) => Ok(Answer::LedgerEntry(Store::Entries(
            local.state.records(&asked.rule, Some(&asked.id))?,
        ))),
        Question::KeptFields(_) => Err(Doubt::Invalid.because("a host has all its fields")),
        Question::LedgerRules(_) => Ok(Answer::LedgerRules(local.state.ledger_rules()?)),
    }
}

/// Removes the copies of stores that a crash has left.
pub fn remove_stray_copies(local: &Local, asker: &Asker) {
    let folders = asker.readings().iter().filter_map(|(question, _)| {
        let crate::providers::Question::Records(Question::JsonStore(asked)) = question else {
            return None;
        };
        parent_of(&asked.file)
    });
    for folder in folders.collect::<HashSet<_>>() {
        crate::providers::files::io::tidy(folder, local);
    }
}

pub fn absence(asker: &Asker, resource: &Resource) -> Asked<Absence> {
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

/// Looks at records just before what they own is deleted. `None` for each that may go ahead. The deletions
/// are of one lane, so all are records or none is.
pub fn check(local: &Local, deletions: &[Deletion]) -> Vec<Option<Outcome>> {
    match entries(deletions).as_slice() {
        [] => vec![None; deletions.len()],
        entries => stores::check(local, entries),
    }
}

/// Whether it is removed by a command of its own, which may be slow. Such removals go through [`Occasion::one_by_one`].
pub fn removes_one_by_one(deletion: Deletion) -> bool {
    deletion
        .of_record()
        .is_some_and(|ticket| ticket.command.is_some())
}

/// How to put the resource back. History has this before the removal starts.
pub fn undo(deletion: Deletion) -> Option<Undo> {
    deletion
        .of_record()
        .map(|ticket| stores::as_planned(ticket).into_undo())
}

pub fn remove(local: &Local, occasion: &Occasion, deletions: &[Deletion]) -> Vec<RemovalOutcome> {
    match entries(deletions).as_slice() {
        [] => deletions
            .iter()
            .map(|deletion| stop(local, deletion.resource).into())
            .collect(),
        entries => stores::remove(
            local,
            entries,
            &Vec::from_iter(deletions.iter().map(|it| it.index)),
            occasion,
        ),
    }
}
