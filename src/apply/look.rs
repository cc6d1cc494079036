//! The second look: the same planner on new readings, bound to what was shown.

use std::sync::Arc;
use std::time::Instant;

use super::Run;
use super::freshness::FRESH;
use crate::model::*;
use crate::observe::{Interrupted, Observer};
use crate::plan::{Bound, Selection, Shown};
use crate::providers::system::now;

pub struct Looker<'a> {
    pub run: &'a Run<'a>,
    pub plan: &'a Plan,
    pub inventory: Inventory,
}

/// Searches only nominate candidates, and may take long, so a second look keeps them and reads each candidate anew.
fn lasts(question: &Question, reading: &Reading<Answer>, destroying: bool) -> bool {
    match (question, reading) {
        // `destroy` has decided on its entries, and an owner that it stops may well drop its own on the way out.
        (_, Ok(Answer::JsonStore(_) | Answer::CommandStore(_) | Answer::Ledger(_))) => destroying,
        (_, Ok(Answer::Owned(located))) => located.entry.is_some(),
        (Question::Scan(_) | Question::Trash(_) | Question::Real(_) | Question::Host(_) | Question::Listing(_), _) => {
            true
        }
        _ => false,
    }
}

impl Looker<'_> {
    /// Judges `focus` again, or with none the whole plan. Returns those that are not to be deleted after all.
    pub fn look(
        &mut self,
        focus: Option<&[usize]>,
        outcomes: &[Option<Outcome>],
    ) -> Result<Vec<(usize, Outcome)>, Interrupted> {
        let Run { policy, providers, selection, zone } = self.run;
        let still_planned =
            self.plan.deletions().filter(|(index, _)| outcomes[*index].as_ref().is_none_or(Outcome::is_done));
        // A search still has a store that lapse has since replaced, so that one is known by both its identities.
        let identities = |resource: &Resource| {
            [(resource.identity.clone(), resource.version.clone()), providers.touched.as_now(resource)]
        };
        let shown = |(_, resource): (usize, &Resource)| {
            identities(resource).map(|(identity, version)| {
                let is_pinned = focus.is_some() && resource.removal().is_some_and(|removal| removal.pinned);
                Some((identity, Shown { version: (!is_pinned).then_some(version), ..Shown::of(resource)? }))
            })
        };
        let bound = Bound {
            shown: still_planned.flat_map(shown).flatten().collect(),
            focus: focus.map(|focus| {
                focus
                    .iter()
                    .flat_map(|index| identities(&self.plan.resources[*index]))
                    .map(|(identity, _)| identity)
                    .collect()
            }),
        };
        let selection = Selection { bound: Some(Arc::new(bound)), ..(*selection).clone() };
        let observer = Observer::Host(providers);

        let start = Instant::now();
        providers.engine.refresh();
        self.inventory
            .forget(|question, reading| focus.is_none() || !lasts(question, reading, selection.destroy.is_some()));
        let mut fresh = observer.plan(policy, &mut self.inventory, &selection, now(), zone)?;
        // Slow probes come last, by when the readings before them have aged.
        if focus.is_some()
            && start.elapsed() > FRESH / 2
            && self.inventory.iter().any(|(question, _)| question.is_slow_probe())
        {
            self.inventory.forget(|question, reading| {
                !lasts(question, reading, selection.destroy.is_some()) && !question.is_slow_probe()
            });
            fresh = observer.plan(policy, &mut self.inventory, &selection, now(), zone)?;
        }

        let by_identity: HashMap<_, _> =
            fresh.resources.iter().map(|resource| (&resource.identity, resource)).collect();
        let by_name: HashSet<_> = fresh.resources.iter().map(|resource| (resource.kind, &resource.name)).collect();
        let is_source =
            |resource: &&Resource| resource.is_unknown() && matches!(resource.kind, Kind::Source | Kind::Record);
        let unread: Vec<_> = fresh.resources.iter().filter(is_source).collect();
        let mut dropped = Vec::new();
        for index in focus.map_or_else(|| self.plan.deletions().map(|(index, _)| index).collect(), <[usize]>::to_vec) {
            let planned = &self.plan.resources[index];
            let outcome =
                match by_identity.get(&providers.touched.as_now(planned).0).map(|resource| resource.decision.instead())
                {
                    Some(None) => continue,
                    Some(Some(outcome)) => outcome,
                    None if planned.kind != Kind::Record && by_name.contains(&(planned.kind, &planned.name)) => {
                        Outcome::Skipped("it was replaced since the plan".into())
                    }
                    None => self.absent(planned, &unread)?,
                };
            dropped.push((index, outcome));
        }
        Ok(dropped)
    }

    /// What to make of a resource that the new plan does not have. A failure to look is not "already gone".
    fn absent(&mut self, planned: &Resource, unread: &[&Resource]) -> Result<Outcome, Interrupted> {
        let observer = Observer::Host(self.run.providers);
        // An unknown record may have lost sight of what it owns.
        let may_hide_it = |other: &&&Resource| {
            (other.kind == Kind::Source || planned.kind != Kind::Record)
                && other.rules.iter().any(|rule| planned.rules.contains(rule))
        };
        let blind = unread.iter().find(may_hide_it).and_then(|other| Some(other.decision.evidence()?.detail.clone()));
        let exists = match &planned.identity {
            Identity::Path { path, .. } => {
                observer.ask(&mut self.inventory, ask::Stat { path: path.clone() })?.map(|entry| entry.is_some())
            }
            Identity::Process { pid, ticks } => observer
                .ask(&mut self.inventory, ask::Pid { pid: *pid })?
                .map(|process| process.is_some_and(|process| process.ticks == *ticks)),
            Identity::Record(_) if blind.is_none() => {
                return Ok(Outcome::Skipped("its entry has changed or gone since the plan".into()));
            }
            _ => blind.as_ref().map_or(Ok(false), |cause| Err(Doubt::Unreadable.because(cause))),
        };
        Ok(match (exists, blind) {
            (Ok(false), _) => Outcome::Deleted(None),
            (Err(unknown), _) => Outcome::Abandoned(unknown.to_string()),
            (Ok(true), Some(cause)) => Outcome::Abandoned(cause),
            (Ok(true), None) => Outcome::Skipped("the policy no longer selects it".into()),
        })
    }
}
