//! The only maker of a [`Permit`], without which no provider removes anything.
//!
//! The planner is thousands of lines long. This module checks its deletions again with none of its
//! code, so that a reader can believe lapse's promises after reading one page. A resource gets a
//! permit only if:
//!
//! 1. the plan that was confirmed shows its deletion;
//! 2. each source that reaches it is complete, and the look at them is fresh;
//! 3. nothing that stays holds it, and the holders that have to go first are gone;
//! 4. all that it takes along was shown too, and passes the same checks.
//!
//! A *look* is a plan: the confirmed one at first, and later ones when its readings have gone stale.
//! [`Verifier::examine`] checks what a look says, and [`Verifier::permit`] what depends on the moment.
#![deny(clippy::disallowed_methods)]

use std::cell::OnceCell;
use std::time::Duration;

use crate::model::{Cause, HashSet, Identity, Naming, Outcome, Plan, Resource, Text, below};

/// How long a reading is fresh.
pub const FRESH: Duration = Duration::from_secs(5);

/// When a look, by the run's stopwatch, took its oldest reading and when it ended.
#[derive(Clone, Copy)]
pub struct Timing {
    pub taken: Duration,
    pub ended: Duration,
}

impl Timing {
    /// Readings that took over half of [`FRESH`] count for twice as long as they took. Otherwise a
    /// run on a slow host would do nothing but look.
    pub fn fresh_until(self) -> Duration {
        self.taken + FRESH.max(2 * self.ended.saturating_sub(self.taken))
    }
}

/// Leave to remove one resource, now.
pub struct Permit<'p> {
    index: usize,
    resource: &'p Resource,
}

impl<'p> Permit<'p> {
    /// Of the resource, in the confirmed plan.
    pub fn index(&self) -> usize {
        self.index
    }

    pub fn resource(&self) -> &'p Resource {
        self.resource
    }
}

/// Why there is no permit. All but [`Self::Stale`] mean a bug in the planner or the executor.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("it was not checked again in time")]
    Stale,
    #[error("the plan did not show it")]
    NotShown,
    #[error("it was not inspected, or has a hold")]
    NotClear,
    #[error("it is in doubt: {0}")]
    InDoubt(Text),
    #[error("{0} holds it, and is not gone")]
    Held(Text),
    #[error("it would take {0} along")]
    TakesAlong(Text),
}

impl From<Refusal> for Outcome {
    fn from(refusal: Refusal) -> Self {
        Self::Abandoned(format!(
            "lapse's own check refused this deletion, since {refusal}; please report this bug"
        ))
    }
}

/// What makes a resource of a later look the one that was shown. A path goes by its name, since lapse
/// itself replaces a store's file; the removal compares its inode.
#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    Path(&'static str, &'a Text),
    Other(Box<Identity>),
}

fn key(resource: &Resource) -> Key<'_> {
    if resource.kind().is_path() {
        Key::Path(resource.kind().word(), resource.name())
    } else {
        Key::Other(resource.identity().into())
    }
}

pub struct Verifier<'p> {
    shown: &'p Plan,
    deletions: OnceCell<HashSet<Key<'p>>>,
    /// Each deletion with one that has to be done before it, sorted.
    waits: Vec<(usize, usize)>,
    /// For each resource, the millisecond of the stopwatch up to which a look has cleared it.
    cleared_until: Vec<u32>,
}

impl<'p> Verifier<'p> {
    pub fn new(shown: &'p Plan) -> Self {
        let mut waits: Vec<_> = shown.order().map(|edge| (edge.to, edge.from)).collect();
        waits.sort_unstable();
        Self {
            shown,
            deletions: OnceCell::new(),
            waits,
            cleared_until: vec![0; shown.resources.len()],
        }
    }

    /// Clears the deletions that `look` bears out, and returns the others. Each of `judged` is an
    /// index into the confirmed plan, and the place where `look` has that resource.
    pub fn examine(
        &mut self,
        look: &Plan,
        judged: impl Iterator<Item = (usize, usize)> + Clone,
        timing: Timing,
    ) -> Vec<(usize, Refusal)> {
        let mut refused = Vec::new();
        let mut refused_places = HashSet::default();
        // What is refused stays, and so may hold more.
        loop {
            let staying = Staying::new(look, |place| {
                refused_places.contains(&place) || !self.goes(&look.resources[place])
            });
            let open = judged
                .clone()
                .filter(|(_, place)| !refused_places.contains(place));
            let check = |(index, place)| {
                Some((
                    index,
                    place,
                    self.check(index, look, place, &staying).err()?,
                ))
            };
            let more: Vec<_> = open.filter_map(check).collect();
            if more.is_empty() {
                break;
            }
            drop(staying);
            for (index, place, refusal) in more {
                refused_places.insert(place);
                refused.push((index, refusal));
            }
        }
        let until = timing.fresh_until().as_millis().min(u32::MAX.into()) as u32;
        for (index, place) in judged {
            self.cleared_until[index] = if refused_places.contains(&place) {
                0
            } else {
                until
            };
        }
        refused
    }

    /// Whether a resource of a look is to go, and was shown to.
    fn goes(&self, resource: &Resource) -> bool {
        let shown = || self.shown.deletions().map(|(_, it)| key(it)).collect();
        resource.goes() && self.deletions.get_or_init(shown).contains(&key(resource))
    }

    fn check(
        &self,
        index: usize,
        look: &Plan,
        place: usize,
        staying: &Staying<impl Fn(usize) -> bool>,
    ) -> Result<(), Refusal> {
        let (shown, seen) = (&self.shown.resources[index], &look.resources[place]);
        if !shown.goes() || !seen.goes() || key(shown) != key(seen) {
            return Err(Refusal::NotShown);
        }
        let grounds = &look.grounds;
        let is_owned = || grounds.owned.contains(&place);
        if let Some(doubt) = grounds.gaps.covering(seen.kind(), seen.name(), is_owned) {
            return Err(Refusal::InDoubt(doubt.cause.clone()));
        }
        if grounds.is_clear.get(place) != Some(&true) {
            return Err(Refusal::NotClear);
        }
        if let Some(holder) = staying.holder_of(place) {
            return Err(Refusal::Held(holder.clone()));
        }
        // An emptied folder is removed only if it is empty by then.
        if seen.kind().naming == Naming::Path
            && seen.cause() != Some(Cause::Emptied)
            && let Some(inner) = staying.path_inside(seen.name())
        {
            return Err(Refusal::TakesAlong(inner.clone()));
        }
        Ok(())
    }

    /// `outcomes` has what this run has done so far, and `now` is its stopwatch.
    pub fn permit(
        &self,
        index: usize,
        outcomes: &[Option<Outcome>],
        now: Duration,
    ) -> Result<Permit<'p>, Refusal> {
        if now.as_millis() >= self.cleared_until[index].into() {
            return Err(Refusal::Stale);
        }
        let first = self.waits.partition_point(|(waiting, _)| *waiting < index);
        let own = self.waits[first..]
            .iter()
            .take_while(|(waiting, _)| *waiting == index);
        for &(_, before) in own {
            if !outcomes[before].as_ref().is_some_and(Outcome::is_done) {
                return Err(Refusal::Held(self.shown.resources[before].name().clone()));
            }
        }
        Ok(Permit {
            index,
            resource: &self.shown.resources[index],
        })
    }
}

/// The resources of a look that stay, for finding those that hold another or lie inside it.
struct Staying<'l, Stays> {
    look: &'l Plan,
    stays: Stays,
    /// Each held resource with a holder that stays, sorted.
    held: Vec<(usize, usize)>,
    /// The places of the paths that lie inside another, sorted by name.
    inner_paths: Vec<usize>,
}

impl<'l, Stays: Fn(usize) -> bool> Staying<'l, Stays> {
    fn new(look: &'l Plan, stays: Stays) -> Self {
        let holding = look
            .edges
            .iter()
            .filter(|edge| edge.link.holds() && stays(edge.from));
        let mut held: Vec<_> = holding.map(|edge| (edge.to, edge.from)).collect();
        held.sort_unstable();

        // This goes by names and not by links, in case the graph lacks one.
        let name = |place: usize| look.resources[place].name();
        let is_path = |place: &usize| look.resources[*place].kind().naming == Naming::Path;
        let mut inner_paths: Vec<usize> = (0..look.resources.len()).filter(is_path).collect();
        inner_paths.sort_by_key(|place| name(*place));
        let mut outermost: Option<&Text> = None;
        inner_paths.retain(|place| {
            let is_inner = outermost.is_some_and(|folder| below(name(*place), folder).is_some());
            if !is_inner {
                outermost = Some(name(*place));
            }
            is_inner
        });
        Self {
            look,
            stays,
            held,
            inner_paths,
        }
    }

    fn holder_of(&self, place: usize) -> Option<&'l Text> {
        let first = self.held.partition_point(|(held, _)| *held < place);
        let (_, holder) = self.held.get(first).filter(|(held, _)| *held == place)?;
        Some(self.look.resources[*holder].name())
    }

    fn path_inside(&self, folder: &Text) -> Option<&'l Text> {
        let name = |place: &usize| self.look.resources[*place].name();
        let first = self
            .inner_paths
            .partition_point(|place| name(place) <= folder);
        self.inner_paths[first..]
            .iter()
            .take_while(|place| below(name(place), folder).is_some())
            .find(|place| (self.stays)(**place))
            .map(name)
    }
}
