//! The second look: the same planner on new readings, bound to what was shown.
//!
//! A look at some resources is given just those, and what the first plan has before or with them.
//! So it costs what it looks at, however large the plan is.

use std::cell::LazyCell;
use std::sync::Arc;

use super::freshness::FRESH;
use super::run::Run;
use crate::kinds::{Absence, Answer, Inventory, Lifetime, Providers, Question, Speed};
use crate::model::{
    Answered, HashMap, HashSet, Identity, Kind, Naming, Outcome, Plan, Reading, Resource, SOURCE,
    Text, Version, all_answered,
};
use crate::observe::{Interrupted, Observer};
use crate::plan::{Bound, Focus, Selection, Shown};

pub struct Looker<'a> {
    run: Run<'a>,
    inventory: Inventory,
    /// Each link between two deletions as its end and its start, sorted.
    links_in: Vec<(usize, usize)>,
}

impl<'a> Looker<'a> {
    pub fn new(run: Run<'a>, inventory: Inventory) -> Self {
        let Plan {
            resources, edges, ..
        } = run.plan;
        let between_deletions = edges
            .iter()
            .filter(|edge| resources[edge.from].goes() && resources[edge.to].goes());
        let mut links_in: Vec<_> = between_deletions.map(|edge| (edge.to, edge.from)).collect();
        links_in.sort_unstable();
        Self {
            run,
            inventory,
            links_in,
        }
    }

    /// Judges `focus` again, or with none the whole plan. Returns those that are not to be deleted
    /// after all.
    pub fn look(
        &mut self,
        focus: Option<&[usize]>,
        outcomes: &[Option<Outcome>],
    ) -> Result<Vec<(usize, Outcome)>, Interrupted> {
        let plan = self.run.plan;
        let everything = || plan.deletions().map(|(index, _)| index).collect();
        let judged: Vec<usize> = focus.map_or_else(everything, <[usize]>::to_vec);
        let bound = Arc::new(match focus {
            Some(focus) => self.bound_to(focus, outcomes),
            None => self.bound_to_all(),
        });
        let fresh = self.plan_again(bound.clone())?;
        let found: Vec<Option<&Resource>> = match &bound.focus {
            Some(focus) => find_each(focus.judged.iter(), &fresh.resources).collect(),
            None => {
                let planned = plan.deletions().map(|(_, resource)| &resource.identity);
                find_each(planned, &fresh.resources).collect()
            }
        };

        let mut dropped = Vec::new();
        let mut missing = Vec::new();
        for (index, found) in judged.into_iter().zip(found) {
            match found {
                Some(resource) => {
                    dropped.extend(resource.decision.instead().map(|outcome| (index, outcome)))
                }
                None => missing.push(index),
            }
        }
        if !missing.is_empty() {
            dropped.extend(self.explain_missing(&missing, &fresh)?);
        }
        Ok(dropped)
    }

    /// The whole plan. Nothing has been deleted yet, so nothing may differ from it.
    fn bound_to_all(&self) -> Bound {
        let shown = |resource: &Resource| Some((resource.identity.clone(), Shown::of(resource)?));
        Bound {
            shown: self.run.plan.resources.iter().filter_map(shown).collect(),
            focus: None,
        }
    }

    /// The deletions that are `judged` and those that are related to them, as this run has left
    /// them.
    fn bound_to(&self, judged: &[usize], outcomes: &[Option<Outcome>]) -> Bound {
        let related = self.related(judged, outcomes);
        tracing::debug!(
            judged = judged.len(),
            related = related.len(),
            "a second look"
        );
        let resources = &self.run.plan.resources;
        let expected = |index: usize| self.run.providers.expected(self.run.deletion(index));
        let mut shown = HashMap::default();
        shown.reserve(judged.len() + related.len());
        let mut show = |index: usize, (identity, version): (Identity, Option<Version>), stands| {
            let is_to_go = outcomes[index].as_ref().is_none_or(Outcome::is_done);
            if let Some(as_shown) = Shown::of(&resources[index]).filter(|_| is_to_go) {
                shown.insert(
                    identity.clone(),
                    Shown {
                        version,
                        stands,
                        ..as_shown
                    },
                );
            }
            identity
        };

        let mut focus = Focus::default();
        for index in related {
            // The first search still has a file that lapse has since replaced, so that one is known
            // by both identities.
            show(index, as_planned(&resources[index]), true);
            focus.related.push(show(index, expected(index), true));
        }
        focus.judged = judged
            .iter()
            .map(|index| show(*index, expected(*index), false))
            .collect();
        Bound {
            shown,
            focus: Some(focus),
        }
    }

    /// The deletions that hold or precede those that are `judged`, and so on. Paths that are gone
    /// are left out, since a new reading will not have them; a store that `destroy` does not read
    /// again still has its removed entries.
    fn related(&self, judged: &[usize], outcomes: &[Option<Outcome>]) -> Vec<usize> {
        if self.links_in.is_empty() {
            return Vec::new();
        }
        let is_gone_path = |index: usize| {
            self.run.plan.resources[index].kind().is_path()
                && outcomes[index].as_ref().is_some_and(Outcome::is_done)
        };
        let mut seen: HashSet<usize> = judged.iter().copied().collect();
        let mut to_visit = judged.to_vec();
        let mut related = Vec::new();
        while let Some(index) = to_visit.pop() {
            let first = self.links_in.partition_point(|(to, _)| *to < index);
            for &(_, from) in self.links_in[first..]
                .iter()
                .take_while(|(to, _)| *to == index)
            {
                if !is_gone_path(from) && seen.insert(from) {
                    related.push(from);
                    to_visit.push(from);
                }
            }
        }
        related
    }

    fn plan_again(&mut self, bound: Arc<Bound>) -> Result<Plan, Interrupted> {
        let Run {
            rulebook,
            providers,
            selection,
            zone,
            ..
        } = self.run;
        let has_focus = bound.focus.is_some();
        let selection = Selection {
            bound: Some(bound),
            ..selection.clone()
        };
        let lasts =
            |question: &Question, reading: &Reading<Answer>| match question.lifetime(reading) {
                Lifetime::Run => has_focus,
                Lifetime::Destroy => has_focus && selection.destroy.is_some(),
                Lifetime::Look => false,
            };
        let plan = |inventory: &mut Inventory| {
            Observer::Host(providers).plan(
                rulebook,
                inventory,
                &selection,
                providers.local.clock.now(),
                zone,
            )
        };

        let start = self.run.stopwatch();
        providers.refresh();
        self.inventory
            .forget(|question, reading| !lasts(question, reading));
        let fresh = plan(&mut self.inventory)?.plan;

        // Probes come last. If they were slow, the readings before them have aged, and are taken
        // once more.
        let is_probe = |question: &Question| question.effects().speed == Speed::Probes;
        let was_slow = self.run.stopwatch().saturating_sub(start) > FRESH / 2;
        if has_focus
            && was_slow
            && self
                .inventory
                .iter()
                .any(|(question, _)| is_probe(question))
        {
            self.inventory
                .forget(|question, reading| !lasts(question, reading) && !is_probe(question));
            return Ok(plan(&mut self.inventory)?.plan);
        }
        Ok(fresh)
    }

    /// What to make of resources that the new plan does not have. A failure to look is not "already
    /// gone".
    fn explain_missing(
        &mut self,
        missing: &[usize],
        fresh: &Plan,
    ) -> Result<Vec<(usize, Outcome)>, Interrupted> {
        let resources = &self.run.plan.resources;
        let absences: Vec<Reading<Absence>> =
            Observer::Host(self.run.providers).settle(&mut self.inventory, |asker| {
                all_answered(
                    missing
                        .iter()
                        .map(|index| Providers::absence(asker, &resources[*index]).answered()),
                )
            })?;
        let names: HashSet<(Kind, &Text)> = fresh
            .resources
            .iter()
            .map(|resource| (resource.kind(), &resource.name))
            .collect();
        // A source that could not be read may have it, and an unknown owner may have lost sight of
        // it.
        let is_owner = |resource: &Resource| {
            resource.rules.iter().any(|rule| {
                let rule = self.run.rulebook.policy.rule(*rule);
                rule.kind.resource == resource.kind() && !rule.owns.is_empty()
            })
        };
        let unread: Vec<&Resource> = fresh
            .resources
            .iter()
            .filter(|resource| {
                resource.is_unknown() && (resource.kind() == SOURCE || is_owner(resource))
            })
            .collect();

        let outcome = |(index, absence): (&usize, Reading<Absence>)| {
            let planned = &resources[*index];
            let may_hide_it = |other: &&&Resource| {
                other.kind() != planned.kind()
                    && other.rules.iter().any(|rule| planned.rules.contains(rule))
            };
            let hidden_by = unread
                .iter()
                .find(may_hide_it)
                .and_then(|other| other.decision.instead());
            let is_replaced = planned.kind().naming != Naming::Shared
                && names.contains(&(planned.kind(), &planned.name));
            let outcome = match (absence, hidden_by) {
                _ if is_replaced => Outcome::Skipped("it was replaced since the plan".into()),
                (Err(cause), _) => Outcome::Abandoned(cause.to_string()),
                (Ok(Absence::Gone), _) | (Ok(Absence::NotListed), None) => Outcome::AlreadyGone,
                (
                    Ok(Absence::StillThere | Absence::NotListed | Absence::ChangedOrGone),
                    Some(unknown),
                ) => unknown,
                (Ok(Absence::StillThere), None) => {
                    Outcome::Skipped("the policy no longer selects it".into())
                }
                (Ok(Absence::ChangedOrGone), None) => {
                    Outcome::Skipped("its entry has changed or gone since the plan".into())
                }
            };
            (*index, outcome)
        };
        Ok(missing.iter().zip(absences).map(outcome).collect())
    }
}

fn as_planned(resource: &Resource) -> (Identity, Option<Version>) {
    (resource.identity.clone(), Some(resource.version.clone()))
}

/// The resource with each identity. The two lists are mostly in the same order, so a map is made
/// only once one is not just after the one before.
fn find_each<'r, 'i>(
    identities: impl Iterator<Item = &'i Identity>,
    resources: &'r [Resource],
) -> impl Iterator<Item = Option<&'r Resource>> {
    let places = LazyCell::new(|| {
        let places = resources
            .iter()
            .enumerate()
            .map(|(place, resource)| (&resource.identity, place));
        places.collect::<HashMap<&Identity, usize>>()
    });
    let mut next = 0;
    identities.map(move |identity| {
        let is_next = resources
            .get(next)
            .is_some_and(|resource| resource.identity == *identity);
        let place = if is_next {
            next
        } else {
            *places.get(identity)?
        };
        next = place + 1;
        Some(&resources[place])
    })
}
