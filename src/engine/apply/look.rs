//! The second look: the same planner on new readings, bound to what was shown.
//!
//! A look at some resources is given just those, and what the first plan has before or with them.
//! So it costs what it looks at, however large the plan is.
//!
//! `destroy` reads a store's entries only once, because a program that it stops may remove its own entry as it
//! exits. It still checks again whether what the records own is in use, but not whether it was written to.

use std::cell::LazyCell;
use std::sync::Arc;
use std::time::Duration;

use super::floors::Floors;
use super::run::Run;
use crate::engine::observe::{Interrupted, Observer};
use crate::model::{
    Answered, HashMap, HashSet, Identity, Kind, Naming, Outcome, Plan, Reading, Resource, SOURCE,
    Version, all_answered,
};
use crate::plan::{Bound, Focus, Selection, Shown};
use crate::providers::{
    Absence, Answer, Glance, Glances, Inventory, Lifetime, Planned, Question, Speed, Ticket,
};
use crate::verify::FRESH;
use crate::verify::{Timing, Verifier};

pub struct Looker<'a> {
    run: Run<'a>,
    inventory: Inventory,
    /// Each link between two deletions as its end and its start, sorted.
    links_in: Vec<(usize, usize)>,
    floors: Floors,
    glances: Glances,
    pub verifier: Verifier<'a>,
}

/// What a look has found.
pub struct LookResult {
    /// Those that are not to be deleted after all.
    pub dropped: Vec<(usize, Outcome)>,
    /// For some of the others, a ticket with what this look has seen.
    pub tickets: Vec<(usize, Ticket)>,
    pub timing: Timing,
    /// It has walked or probed, and so would have taken longer for more resources.
    pub grows: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Care {
    Usual,
    /// Something has changed after the last look at it. A probe may have done that, so this look
    /// walks after its probes.
    WalkLast,
}

impl<'a> Looker<'a> {
    pub fn new(run: Run<'a>, inventory: Inventory, glances: Glances) -> Self {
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
            floors: Floors::of(run.plan),
            glances,
            verifier: Verifier::new(run.plan),
        }
    }

    /// The quick readings that the latest look at a deletion rests on.
    pub fn glances(&self, resource: usize) -> Vec<Arc<Glance>> {
        let own = self.glances.get(&resource).into_iter().flatten();
        own.chain(self.floors.glances(resource)).cloned().collect()
    }

    /// Judges the whole plan again, floors and ceilings too, before anything has been deleted.
    pub fn look_at_all(&mut self) -> Result<LookResult, Interrupted> {
        let plan = self.run.plan;
        let judged: Vec<usize> = plan.deletions().map(|(index, _)| index).collect();
        let (fresh, taken) = self.plan_again(
            Arc::new(self.bound_to_all(|index| as_planned(&plan.resources[index]))),
            Care::Usual,
        )?;
        let identities = plan.deletions().map(|(_, resource)| resource.identity());
        let places: Vec<_> = find_each(identities, &fresh.plan.resources).collect();
        self.floors = Floors::of_later(&fresh.plan, found(&judged, &places));
        self.compare(&judged, &places, fresh, taken)
    }

    /// Judges some deletions again.
    pub fn look(
        &mut self,
        judged: &[usize],
        care: Care,
        outcomes: &[Option<Outcome>],
    ) -> Result<LookResult, Interrupted> {
        let bound = Arc::new(self.bound_to(judged, outcomes));
        let (fresh, taken) = self.plan_again(bound.clone(), care)?;
        let focus = bound.focus.as_ref().expect("it is bound to a focus");
        let resources = &fresh.plan.resources;
        let is_there =
            |place: Option<usize>| place.is_some_and(|place| resources[place].is_listed());
        let do_floors_stand = find_each(focus.picked.iter(), resources).all(is_there);
        let places: Vec<_> = find_each(focus.judged.iter(), resources).collect();
        let mut findings = self.compare(judged, &places, fresh, taken)?;
        if !do_floors_stand {
            findings.dropped.extend(self.pick_anew(outcomes)?);
        }
        Ok(findings)
    }

    /// Weighs the floors again, which takes the whole policy. Returns what stays after all.
    fn pick_anew(
        &mut self,
        outcomes: &[Option<Outcome>],
    ) -> Result<Vec<(usize, Outcome)>, Interrupted> {
        tracing::debug!("a newer one that its rule was keeping has gone");
        let Run { plan, world, .. } = self.run;
        let run = self.run;
        let expected = |index: usize| run.deletion(index).expected(&world.local);
        let fresh = self
            .plan_again(Arc::new(self.bound_to_all(expected)), Care::Usual)?
            .0
            .plan;
        let open = plan
            .deletions()
            .map(|(index, _)| index)
            .filter(|index| outcomes[*index].is_none());
        let open: Vec<usize> = open.collect();
        let identities: Vec<Identity> = open.iter().map(|index| expected(*index).0).collect();
        let places: Vec<_> = find_each(identities.iter(), &fresh.resources).collect();
        self.floors = Floors::of_later(&fresh, found(&open, &places));
        // What that plan lacks is left to its own look, which can tell why.
        let stays = |(index, place): (usize, usize)| {
            Some((index, fresh.resources[place].decision.instead()?))
        };
        Ok(found(&open, &places).filter_map(stays).collect())
    }

    /// `places` says where the fresh plan has each that is `judged`.
    fn compare(
        &mut self,
        judged: &[usize],
        places: &[Option<usize>],
        mut fresh: Planned,
        taken: Duration,
    ) -> Result<LookResult, Interrupted> {
        let timing = Timing {
            taken,
            ended: self.run.stopwatch(),
        };
        let going = found(judged, places).filter(|(_, place)| fresh.plan.resources[*place].goes());
        let refused = self.verifier.examine(&fresh.plan, going, timing);
        let mut findings = LookResult {
            dropped: refused
                .into_iter()
                .map(|(index, refusal)| (index, refusal.into()))
                .collect(),
            tickets: Vec::new(),
            timing,
            grows: self
                .has_looked_closely(judged.iter().map(|it| self.run.plan.resources[*it].kind())),
        };
        for (index, place) in found(judged, places) {
            self.glances
                .extend(fresh.glances.remove(&place).map(|glances| (index, glances)));
            let resource = &fresh.plan.resources[place];
            findings
                .dropped
                .extend(resource.decision.instead().map(|outcome| (index, outcome)));
            if resource.kind().renews_ticket() {
                findings
                    .tickets
                    .extend(fresh.tickets.remove(&place).map(|ticket| (index, ticket)));
            }
        }
        self.note_what_has_gone(&mut findings.dropped)?;
        let missing = judged
            .iter()
            .zip(places)
            .filter(|(_, place)| place.is_none());
        let missing: Vec<usize> = missing.map(|(index, _)| *index).collect();
        if !missing.is_empty() {
            findings
                .dropped
                .extend(self.explain_missing(&missing, &fresh.plan)?);
        }
        Ok(findings)
    }

    /// A look reuses the first search, so it still has a path that has gone since. That path seems to be in use
    /// if its inode has passed to a file that is.
    fn note_what_has_gone(&mut self, dropped: &mut [(usize, Outcome)]) -> Result<(), Interrupted> {
        let resources = &self.run.plan.resources;
        let mut paths: Vec<_> = dropped
            .iter_mut()
            .filter(|(index, outcome)| {
                resources[*index].kind().is_path() && matches!(outcome, Outcome::Skipped(_))
            })
            .collect();
        let absences = self.absences(&paths.iter().map(|(index, _)| *index).collect::<Vec<_>>())?;
        for (path, absence) in paths.iter_mut().zip(absences) {
            if matches!(absence, Reading::Known(Absence::Gone)) {
                path.1 = Outcome::AlreadyGone;
            }
        }
        Ok(())
    }

    fn absences(&mut self, of: &[usize]) -> Result<Vec<Reading<Absence>>, Interrupted> {
        let resources = &self.run.plan.resources;
        Observer::Host(self.run.world).settle(&mut self.inventory, |asker| {
            all_answered(
                of.iter()
                    .map(|index| Absence::of(asker, &resources[*index]).answered()),
            )
        })
    }

    /// The whole plan, each deletion as it is `expected` to be.
    fn bound_to_all(&self, expected: impl Fn(usize) -> (Identity, Option<Version>)) -> Bound {
        let shown = |(index, resource): (usize, &Resource)| {
            let (identity, version) = expected(index);
            Some((
                identity,
                Shown {
                    version,
                    ..Shown::of(resource)?
                },
            ))
        };
        Bound {
            shown: self.run.plan.deletions().filter_map(shown).collect(),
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
        let expected = |index: usize| self.run.deletion(index).expected(&self.run.world.local);
        let mut shown = crate::model::IndexMap::default();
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

        let mut focus = Focus {
            picked: self.floors.picked_instead_of(judged),
            ..Focus::default()
        };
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

    /// If not, the latest look has only listed engines, clusters, registries or stores. That takes as long for one
    /// resource as for all.
    fn has_looked_closely(&self, mut judged: impl Iterator<Item = Kind>) -> bool {
        let is_close = |(question, reading): (&Question, _)| {
            matches!(question.effects().speed, Speed::Walks | Speed::Probes)
                && question.lifetime(reading) != Lifetime::Run
        };
        judged.any(Kind::is_path) || self.inventory.iter().any(is_close)
    }

    /// Also returns the stopwatch when its readings were taken.
    fn plan_again(
        &mut self,
        bound: Arc<Bound>,
        care: Care,
    ) -> Result<(Planned, Duration), Interrupted> {
        let Run {
            rulebook,
            world,
            selection,
            zone,
            ..
        } = self.run;
        let has_focus = bound.focus.is_some();
        let selection = Selection {
            bound: Some(bound),
            // The gate sees to those. A look would stop a family half way, while the lease waits for its end.
            ignores_leases: true,
            ..selection.clone()
        };
        let lasts =
            |question: &Question, reading: &Reading<Answer>| match question.lifetime(reading) {
                Lifetime::Run => has_focus,
                Lifetime::Destroy => has_focus && selection.destroy.is_some(),
                Lifetime::Look | Lifetime::Checked => false,
            };
        let plan = |inventory: &mut Inventory| {
            Observer::Host(world).plan(
                rulebook,
                inventory,
                &selection,
                world.local.clock.now(),
                zone,
            )
        };

        let start = self.run.stopwatch();
        world.refresh();
        self.inventory
            .forget(|question, reading| !lasts(question, reading));
        let fresh = plan(&mut self.inventory)?;
        let end = self.run.stopwatch();
        let judged = selection.focus().into_iter().flat_map(|it| &it.judged);
        let was_slow = end.saturating_sub(start) > FRESH / 2
            && self.has_looked_closely(judged.map(|it| it.kind));
        if !has_focus || (!was_slow && care == Care::Usual) {
            return Ok((fresh, start));
        }

        // Probes and walks come last. If they were slow, the readings before them have aged, and are
        // taken once more.
        drop(fresh);
        world.refresh();
        self.inventory.forget(|question, reading| {
            let is_probe = question.effects().speed == Speed::Probes;
            let is_checked = question.lifetime(reading) == Lifetime::Checked && care == Care::Usual;
            !lasts(question, reading) && !is_probe && !is_checked
        });
        Ok((plan(&mut self.inventory)?, end))
    }

    /// What to make of resources that the new plan does not have. A failure to look is not "already
    /// gone".
    fn explain_missing(
        &mut self,
        missing: &[usize],
        fresh: &Plan,
    ) -> Result<Vec<(usize, Outcome)>, Interrupted> {
        let resources = &self.run.plan.resources;
        let absences = self.absences(missing)?;
        let names: HashSet<_> = fresh
            .resources
            .iter()
            .map(|resource| {
                (
                    resource.kind(),
                    resource.name(),
                    resource.identity().endpoint,
                )
            })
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
                && names.contains(&(planned.kind(), planned.name(), planned.identity().endpoint));
            let outcome = match (absence.need(), hidden_by) {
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
    (resource.identity(), Some(resource.version()))
}

/// Each of `indices` that has a place, with that place.
fn found<'a>(
    indices: &'a [usize],
    places: &'a [Option<usize>],
) -> impl Iterator<Item = (usize, usize)> + Clone + 'a {
    indices
        .iter()
        .zip(places)
        .filter_map(|(index, place)| Some((*index, (*place)?)))
}

/// The place of the resource with each identity. The two lists are mostly in the same order, so a map
/// is made only once one is not just after the one before.
fn find_each(
    identities: impl Iterator<Item = impl std::borrow::Borrow<Identity>>,
    resources: &[Resource],
) -> impl Iterator<Item = Option<usize>> {
    let places = LazyCell::new(|| {
        let places = resources
            .iter()
            .enumerate()
            .map(|(place, resource)| (resource.identity(), place));
        places.collect::<HashMap<Identity, usize>>()
    });
    let mut next = 0;
    identities.map(move |identity| {
        let identity = identity.borrow();
        let is_next = resources
            .get(next)
            .is_some_and(|resource| resource.identity() == *identity);
        let place = if is_next {
            next
        } else {
            *places.get(identity)?
        };
        next = place + 1;
        Some(place)
    })
}
