//! What one job does. This is the only place that asks a provider to remove.

use crate::os::System;
use std::sync::Arc;
use std::time::Duration;

use super::gate::Gate;
use super::journal::Journal;
use super::run::Run;
use super::tasks::Phase;
use crate::model::{HashMap, Hook, Outcome, Removal};
use crate::os::{self, Deadline};
use crate::providers::records::io::{Owner, Owners};
use crate::providers::{
    Deletion, Glance, Occasion, OneByOne, Permits, RemovalOutcome, Ticket, records,
};
use crate::verify::Permit;

/// One phase for some resources of one lane.
pub struct Work<'p> {
    pub phase: Phase,
    pub items: Vec<Item<'p>>,
    pub fresh_until: Duration,
}

pub struct Item<'p> {
    pub resource: usize,
    /// From a second look.
    pub ticket: Option<Ticket>,
    /// For a removal.
    pub permit: Option<Permit<'p>>,
    pub glances: Vec<Arc<Glance>>,
    /// For a removal: the records that own it, and that must still be as they were planned.
    pub owners: Vec<usize>,
}

impl Work<'_> {
    fn resources(&self) -> Vec<usize> {
        self.items.iter().map(|item| item.resource).collect()
    }
}

impl Item<'_> {
    fn deletion<'a>(&'a self, run: &Run<'a>) -> Deletion<'a> {
        let planned = run.deletion(self.resource);
        Deletion {
            ticket: self.ticket.as_ref().or(planned.ticket),
            ..planned
        }
    }
}

/// `None` lets a resource go on to its next phase.
pub fn work(
    system: &System,
    run: &Run,
    id: &str,
    journal: &Journal,
    gate: &Gate,
    work: &Work,
) -> Vec<Option<RemovalOutcome>> {
    let hooks = |key: &str, hooks_of: fn(&Removal) -> &[Hook]| {
        let run_hooks = |item: &Item| {
            let hooks = item
                .deletion(run)
                .resource
                .removal()
                .map_or(&[][..], hooks_of);
            let failure = hooks
                .iter()
                .find_map(|hook| os::hook(system, &hook.run, &run.world.local.folder).err());
            failure.map(|why| Outcome::Failed(format!("{key} {why}")).into())
        };
        work.items.iter().map(run_hooks).collect()
    };
    match work.phase {
        // A hook often stops or moves something, so none starts for what is leased. Its jobs have one item.
        Phase::Before if let Some(refusal) = gate.peek(&work.resources()).remove(0) => {
            vec![Some(refusal.into())]
        }
        Phase::Before => hooks("before_delete", |removal| &removal.before),
        Phase::Check => {
            let deletions: Vec<_> = work.items.iter().map(|item| item.deletion(run)).collect();
            let outcomes = records::io::check(&run.world.local, &deletions).into_iter();
            outcomes
                .map(|outcome| outcome.map(RemovalOutcome::from))
                .collect()
        }
        Phase::Remove => remove(run, id, &Passage { journal, gate }, work),
        Phase::After => hooks("after_delete", |removal| &removal.after),
    }
}

fn remove(run: &Run, id: &str, passage: &Passage, work: &Work) -> Vec<Option<RemovalOutcome>> {
    let Passage { journal, gate } = passage;
    let undo = |item: &Item| Some((item.resource, records::io::undo(item.deletion(run))?));
    journal.note_undos(work.items.iter().filter_map(undo));
    journal.note_begun(work.items.iter().map(|item| item.resource));

    // The deletions are all of one lane, and so of one provider.
    if records::io::removes_one_by_one(work.items[0].deletion(run)) {
        return remove_admitted(run, id, passage, work, Vec::new());
    }
    let resources = work.resources();
    let refusals = gate.enter(&resources);
    let attempts = remove_admitted(run, id, passage, work, refusals.clone());
    let admitted = resources
        .into_iter()
        .zip(&attempts)
        .zip(refusals)
        .filter(|(_, refusal)| refusal.is_none());
    passage
        .leave(admitted.filter_map(|((resource, attempt), _)| Some((resource, attempt.as_ref()?))));
    attempts
}

/// The way through the gate.
struct Passage<'a> {
    journal: &'a Journal<'a>,
    gate: &'a Gate<'a>,
}

impl Passage<'_> {
    fn leave<'o>(&self, attempts: impl Iterator<Item = (usize, &'o RemovalOutcome)> + Clone) {
        let outcomes = attempts.map(|(resource, attempt)| (resource, attempt.outcome()));
        let gone = outcomes
            .clone()
            .filter(|(_, outcome)| outcome.is_some_and(Outcome::is_done));
        self.journal.note_done(gone.map(|(resource, _)| resource));
        self.gate.leave(outcomes);
    }
}

impl OneByOne for Passage<'_> {
    fn awaited(&self) -> Vec<usize> {
        self.gate.awaited()
    }

    fn remove(
        &self,
        resource: usize,
        timeout: Duration,
        run: &dyn Fn(Option<std::fs::File>) -> RemovalOutcome,
    ) -> RemovalOutcome {
        if let Some(refusal) = self.gate.enter(&[resource]).remove(0) {
            return refusal.into();
        }
        let attempt = run(self.gate.input_for_a_command(timeout));
        self.leave([(resource, &attempt)].into_iter());
        attempt
    }
}

/// `refusals` has what becomes of each item that the gate has turned away.
fn remove_admitted(
    run: &Run,
    id: &str,
    passage: &Passage,
    work: &Work,
    mut refusals: Vec<Option<Outcome>>,
) -> Vec<Option<RemovalOutcome>> {
    refusals.resize(work.items.len(), None);
    let admitted = || {
        work.items
            .iter()
            .zip(&refusals)
            .filter(|(_, refusal)| refusal.is_none())
            .map(|(item, _)| item)
    };
    let owner = |thing: usize, record: usize| {
        let record = run.deletion(record);
        Some(Owner {
            thing,
            name: record.resource.name().clone(),
            ticket: record.of_record()?.clone(),
        })
    };
    let owners = admitted().flat_map(|item| {
        item.owners
            .iter()
            .filter_map(|record| owner(item.resource, *record))
    });
    let (owners, mut revived) = Owners::look(&run.world.local, owners.collect());
    // What is being stopped may need its store's lock in order to exit.
    if admitted().any(|item| {
        item.deletion(run)
            .resource
            .removal()
            .is_some_and(|it| it.drain.is_some())
    }) {
        owners.let_go();
    }
    let occasion = Occasion {
        plan: run.plan,
        run: id,
        fresh: Deadline {
            clock: run.world.local.clock.clone(),
            at: work.fresh_until,
        },
        follows_commands: run.has_commands,
        owners: owners.into(),
        one_by_one: passage,
    };
    let mut news = HashMap::default();
    let mut has_news = |glance: &Arc<Glance>| {
        (!glance.is_slow || run.has_commands)
            && *news
                .entry(Arc::as_ptr(glance))
                .or_insert_with(|| glance.has_news(run.world))
    };
    let mut attempts = vec![Some(RemovalOutcome::Outdated); work.items.len()];
    let (mut places, mut permitted) = (Vec::new(), Vec::new());
    for (place, (item, refusal)) in work.items.iter().zip(&refusals).enumerate() {
        if let Some(outcome) = refusal.clone().or_else(|| revived.remove(&item.resource)) {
            attempts[place] = Some(outcome.into());
        } else if let Some(permit) = item
            .permit
            .as_ref()
            .filter(|_| !item.glances.iter().any(&mut has_news))
        {
            places.push(place);
            permitted.push((permit, item.deletion(run).ticket));
        }
    }
    if let Some((first, _)) = permitted.first() {
        let provider = run.rulebook.settings.provider_of(first.resource().kind());
        let removed = provider.remove(Permits {
            world: run.world,
            occasion: &occasion,
            all: &permitted,
        });
        for (place, attempt) in places.into_iter().zip(removed.0) {
            attempts[place] = Some(attempt);
        }
    }
    occasion.owners.let_go();
    attempts
}
