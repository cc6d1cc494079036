//! What one job does. This is the only place that asks a provider to remove.

use std::time::Duration;

use super::journal::Journal;
use super::run::Run;
use super::tasks::Phase;
use crate::kinds::{Attempt, Deletion, Occasion, Providers, Ticket};
use crate::model::{Invocation, Outcome, Removal};
use crate::os::{self, Deadline};

/// One phase for some resources of one lane.
pub struct Work {
    pub phase: Phase,
    /// Each with its ticket from a second look, if it has one.
    pub resources: Vec<(usize, Option<Ticket>)>,
    pub fresh_until: Duration,
}

/// `None` lets a resource go on to its next phase.
pub fn work(run: &Run, id: &str, journal: &Journal, work: &Work) -> Vec<Option<Attempt>> {
    let deletions: Vec<Deletion<Ticket>> = work
        .resources
        .iter()
        .map(|(index, later)| {
            let planned = run.deletion(*index);
            Deletion {
                ticket: later.as_ref().or(planned.ticket),
                ..planned
            }
        })
        .collect();
    let local = &run.providers.local;
    let hooks = |key: &str, hooks_of: fn(&Removal) -> &[Invocation]| {
        let run_hooks = |deletion: &Deletion<Ticket>| {
            let hooks = deletion.resource.removal().map_or(&[][..], hooks_of);
            let failure = hooks
                .iter()
                .find_map(|hook| os::hook(hook, &local.folder).err());
            failure.map(|why| Outcome::Failed(format!("{key} {why}")).into())
        };
        deletions.iter().map(run_hooks).collect()
    };
    match work.phase {
        Phase::Before => hooks("before_delete", |removal| &removal.before),
        Phase::Check => {
            let outcomes = run.providers.check(&deletions).into_iter();
            outcomes.map(|outcome| outcome.map(Attempt::from)).collect()
        }
        Phase::Remove => {
            let undos = work.resources.iter().zip(&deletions);
            journal.note_undos(
                undos.filter_map(|((index, _), it)| Some((*index, Providers::undo(*it)?))),
            );
            let fresh = Deadline {
                clock: local.clock.clone(),
                at: work.fresh_until,
            };
            let occasion = Occasion {
                plan: run.plan,
                run: id,
                fresh,
            };
            run.providers
                .remove(&occasion, &deletions)
                .into_iter()
                .map(Some)
                .collect()
        }
        Phase::After => hooks("after_delete", |removal| &removal.after),
    }
}
