//! What one job does. This is the only place that asks a provider to remove.

use crate::os::System;
use std::sync::Arc;
use std::time::Duration;

use super::journal::Journal;
use super::run::Run;
use super::tasks::Phase;
use crate::model::{HashMap, Hook, Outcome, Removal};
use crate::os::{self, Deadline};
use crate::providers::{Deletion, Glance, Occasion, Permits, RemovalOutcome, Ticket, records};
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
        Phase::Before => hooks("before_delete", |removal| &removal.before),
        Phase::Check => {
            let deletions: Vec<_> = work.items.iter().map(|item| item.deletion(run)).collect();
            let outcomes = records::io::check(&run.world.local, &deletions).into_iter();
            outcomes
                .map(|outcome| outcome.map(RemovalOutcome::from))
                .collect()
        }
        Phase::Remove => remove(run, id, journal, work),
        Phase::After => hooks("after_delete", |removal| &removal.after),
    }
}

fn remove(run: &Run, id: &str, journal: &Journal, work: &Work) -> Vec<Option<RemovalOutcome>> {
    let undo = |item: &Item| Some((item.resource, records::io::undo(item.deletion(run))?));
    journal.note_undos(work.items.iter().filter_map(undo));
    journal.note_begun(work.items.iter().map(|item| item.resource));

    let occasion = Occasion {
        plan: run.plan,
        run: id,
        fresh: Deadline {
            clock: run.world.local.clock.clone(),
            at: work.fresh_until,
        },
        follows_commands: run.has_commands,
    };
    let mut news = HashMap::default();
    let mut has_news = |glance: &Arc<Glance>| {
        (!glance.is_slow || run.has_commands)
            && *news
                .entry(Arc::as_ptr(glance))
                .or_insert_with(|| glance.has_news(run.world))
    };
    let mut attempts = vec![Some(RemovalOutcome::Outdated); work.items.len()];
    let (places, permitted): (Vec<usize>, Vec<_>) = (0..)
        .zip(&work.items)
        .filter(|(_, item)| !item.glances.iter().any(&mut has_news))
        .filter_map(|(place, item)| {
            let ticket = item.deletion(run).ticket;
            Some((place, (item.permit.as_ref()?, ticket)))
        })
        .unzip();
    // The deletions are all of one lane, and so of one provider.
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
    attempts
}
