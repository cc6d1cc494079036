//! What one job does. This is the only place that asks a provider to remove.

use std::sync::Arc;
use std::time::Duration;

use super::journal::Journal;
use super::run::Run;
use super::tasks::Phase;
use crate::kinds::{Attempt, Deletion, Glance, Occasion, Permitted, Providers, Ticket};
use crate::model::{HashMap, Hook, Outcome, Removal};
use crate::os::{self, Deadline};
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
    fn deletion<'a>(&'a self, run: &Run<'a>) -> Deletion<'a, Ticket> {
        let planned = run.deletion(self.resource);
        Deletion {
            ticket: self.ticket.as_ref().or(planned.ticket),
            ..planned
        }
    }
}

/// `None` lets a resource go on to its next phase.
pub fn work(run: &Run, id: &str, journal: &Journal, work: &Work) -> Vec<Option<Attempt>> {
    let hooks = |key: &str, hooks_of: fn(&Removal) -> &[Hook]| {
        let run_hooks = |item: &Item| {
            let hooks = item
                .deletion(run)
                .resource
                .removal()
                .map_or(&[][..], hooks_of);
            let failure = hooks
                .iter()
                .find_map(|hook| os::hook(&hook.run, &run.providers.local.folder).err());
            failure.map(|why| Outcome::Failed(format!("{key} {why}")).into())
        };
        work.items.iter().map(run_hooks).collect()
    };
    match work.phase {
        Phase::Before => hooks("before_delete", |removal| &removal.before),
        Phase::Check => {
            let deletions: Vec<_> = work.items.iter().map(|item| item.deletion(run)).collect();
            let outcomes = run.providers.check(&deletions).into_iter();
            outcomes.map(|outcome| outcome.map(Attempt::from)).collect()
        }
        Phase::Remove => remove(run, id, journal, work),
        Phase::After => hooks("after_delete", |removal| &removal.after),
    }
}

fn remove(run: &Run, id: &str, journal: &Journal, work: &Work) -> Vec<Option<Attempt>> {
    let undo = |item: &Item| Some((item.resource, Providers::undo(item.deletion(run))?));
    journal.note_undos(work.items.iter().filter_map(undo));
    journal.note_begun(work.items.iter().map(|item| item.resource));

    let occasion = Occasion {
        plan: run.plan,
        run: id,
        fresh: Deadline {
            clock: run.providers.local.clock.clone(),
            at: work.fresh_until,
        },
        follows_commands: run.has_commands,
    };
    let mut news = HashMap::default();
    let mut has_news = |glance: &Arc<Glance>| {
        (!glance.is_slow || run.has_commands)
            && *news
                .entry(Arc::as_ptr(glance))
                .or_insert_with(|| glance.has_news(run.providers))
    };
    let mut attempts = vec![Some(Attempt::Outdated); work.items.len()];
    let (places, permitted): (Vec<usize>, Vec<Permitted<Ticket>>) = (0..)
        .zip(&work.items)
        .filter(|(_, item)| !item.glances.iter().any(&mut has_news))
        .filter_map(|(place, item)| {
            let ticket = item.deletion(run).ticket;
            Some((
                place,
                Permitted {
                    permit: item.permit.as_ref()?,
                    ticket,
                },
            ))
        })
        .unzip();
    if !permitted.is_empty() {
        for (place, attempt) in places
            .into_iter()
            .zip(run.providers.remove(&occasion, &permitted))
        {
            attempts[place] = Some(attempt);
        }
    }
    attempts
}
