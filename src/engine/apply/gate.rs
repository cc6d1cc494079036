//! An apply's half of what makes a lease atomic. See `crate::leases`.
//!
//! A family is *open* from just before its first removal. While it is, leases on it wait, and do not stop it. It closes once it is
//! all gone, or as soon as it is clear that nothing of it has been lost, or that a part will stay.
//!
//! A lease does not wait for an apply's hooks or its other deletions, with three exceptions:
//!
//! - Up to 64 small paths are removed together, and a store's entries are cut out together. In a store behind
//!   commands, the `delete`s that are running end first, and the leased entry is next.
//! - The order may put a hook between two parts of one thing, as when a record's folder has a `before_delete` and
//!   its container has to go first.
//! - While an apply cannot write to its state, leases wait for all the deletions that it has begun.

use std::sync::{Mutex, MutexGuard};

use super::families::Families;
use crate::leases::{LockedOut, Mark, Stage, Underway, Watch, Writer};
use crate::model::{HashMap, HashSet, Lease, Outcome};
use crate::providers::Local;

pub struct Gate<'p> {
    local: &'p Local,
    pub families: &'p Families<'p>,
    inner: Mutex<Inner>,
}

struct Inner {
    /// `None` if they are overruled.
    leases: Option<Watch>,
    underway: Writer,
    /// By its number. A family that has not come to the gate, or is all gone, has none.
    progress: HashMap<usize, Progress>,
    /// The families that were leased while they were open.
    awaited: HashSet<usize>,
}

#[derive(Default)]
struct Progress {
    /// While it is open, the number of its mark.
    mark: Option<u64>,
    /// How many of its removals are going on.
    in_hand: usize,
    gone: HashSet<usize>,
    /// A removal has failed, perhaps part way.
    is_damaged: bool,
    /// A member is to stay.
    is_broken: bool,
}

impl<'p> Gate<'p> {
    pub fn new(local: &'p Local, families: &'p Families<'p>, leases: Option<Watch>) -> Self {
        let inner = Inner {
            leases,
            underway: Underway::new(local.state.clone()).writer(),
            progress: HashMap::default(),
            awaited: HashSet::default(),
        };
        Self {
            local,
            families,
            inner: inner.into(),
        }
    }

    fn inner(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().expect("no holder panics")
    }

    /// What is still to be removed, and is not being removed now, of the families that a lease is waiting for.
    pub fn awaited(&self) -> Vec<usize> {
        let Inner {
            leases,
            underway,
            progress,
            awaited,
        } = &mut *self.inner();
        if let Some(news) = leases.as_mut().map(Watch::news).filter(|it| !it.is_empty()) {
            let open = progress
                .iter()
                .filter_map(|(family, it)| Some((*family, underway.mark(it.mark?))));
            let (families, marks): (Vec<usize>, Vec<&Mark>) = open.unzip();
            awaited.extend(
                families
                    .into_iter()
                    .zip(Mark::leased(marks, &news))
                    .filter_map(|(family, lease)| lease.map(|_| family)),
            );
        }
        awaited.retain(|family| progress.get(family).is_some_and(|it| it.mark.is_some()));
        let idle = awaited
            .iter()
            .map(|family| (self.families.members(family), &progress[family]))
            .filter(|(_, it)| it.in_hand == 0);
        idle.flat_map(|(members, it)| {
            members
                .iter()
                .copied()
                .filter(|member| !it.gone.contains(member))
        })
        .collect()
    }

    /// See [`Writer::input_for_a_command`]. `None` on a full disk.
    pub fn input_for_a_command(&self, timeout: std::time::Duration) -> Option<std::fs::File> {
        self.inner().underway.input_for_a_command(timeout).ok()
    }

    /// Whether a lease on its family would have to wait, so that it should go next.
    pub fn is_open(&self, resource: usize) -> bool {
        let family = self.families.number(resource);
        self.families.size(family) > 1
            && self
                .inner()
                .progress
                .get(&family)
                .is_some_and(|it| it.mark.is_some())
    }

    /// The families of `resources` that are not open, each once, with their marks.
    fn closed(&self, inner: &Inner, resources: &[usize]) -> (Vec<usize>, Vec<Mark>) {
        let mut families: Vec<usize> = resources
            .iter()
            .map(|it| self.families.number(*it))
            .collect();
        families.sort_unstable();
        families.dedup();
        families.retain(|family| {
            inner
                .progress
                .get(family)
                .is_none_or(|it| it.mark.is_none())
        });
        let marks = families
            .iter()
            .map(|family| self.families.mark(*family))
            .collect();
        (families, marks)
    }

    /// What becomes of each of `families` that is leased.
    fn leased(
        &self,
        inner: &mut Inner,
        families: &[usize],
        marks: &[Mark],
    ) -> HashMap<usize, Outcome> {
        let Some(watch) = inner.leases.as_mut().filter(|_| !marks.is_empty()) else {
            return HashMap::default();
        };
        let families = families.iter().copied();
        let now = self.local.clock.now();
        let why = |lease: &Lease| {
            if lease.holds_at(now) {
                lease.to_string()
            } else {
                "it has been leased since the plan".into()
            }
        };
        match watch.leases() {
            Ok(leases) if leases.is_empty() => HashMap::default(),
            Ok(leases) => families
                .zip(Mark::leased(marks, leases))
                .filter_map(|(family, lease)| Some((family, Outcome::Skipped(why(lease?)))))
                .collect(),
            Err(error) => families
                .map(|family| {
                    (
                        family,
                        Outcome::Abandoned(format!("it may be leased: {error}")),
                    )
                })
                .collect(),
        }
    }

    fn for_each(
        &self,
        resources: &[usize],
        leased: &HashMap<usize, Outcome>,
    ) -> Vec<Option<Outcome>> {
        resources
            .iter()
            .map(|it| leased.get(&self.families.number(*it)).cloned())
            .collect()
    }

    /// As [`Self::enter`], but it opens nothing. For a step that loses nothing, such as a hook.
    pub fn peek(&self, resources: &[usize]) -> Vec<Option<Outcome>> {
        let inner = &mut *self.inner();
        let (families, marks) = self.closed(inner, resources);
        self.for_each(resources, &self.leased(inner, &families, &marks))
    }

    /// `None` for each that may be removed now. Each of those has to [`Self::leave`].
    pub fn enter(&self, resources: &[usize]) -> Vec<Option<Outcome>> {
        let inner = &mut *self.inner();
        let (families, marks) = self.closed(inner, resources);
        let (numbers, leased) = match inner.underway.ask(&marks) {
            Ok(numbers) => (numbers, self.leased(inner, &families, &marks)),
            Err(LockedOut) => {
                let refusal = Outcome::Abandoned(
                    "the state cannot be written, and another program keeps its folder locked"
                        .into(),
                );
                (
                    0..0,
                    families
                        .iter()
                        .map(|family| (*family, refusal.clone()))
                        .collect(),
                )
            }
        };
        let (mut admitted, mut ended) = (Vec::new(), Vec::new());
        for (family, number) in families.into_iter().zip(numbers) {
            match leased.contains_key(&family) {
                true => ended.push(number),
                false => admitted.push(
                    *inner
                        .progress
                        .entry(family)
                        .or_default()
                        .mark
                        .insert(number),
                ),
            }
        }
        inner.underway.note(Stage::Admitted, admitted, ended);
        for family in resources
            .iter()
            .map(|it| self.families.number(*it))
            .filter(|it| !leased.contains_key(it))
        {
            inner.progress.entry(family).or_default().in_hand += 1;
        }
        self.for_each(resources, &leased)
    }

    /// A removal that is to be tried again has no outcome.
    pub fn leave<'o>(&self, attempts: impl Iterator<Item = (usize, Option<&'o Outcome>)>) {
        self.note(attempts, 1);
    }

    /// For a member that was settled without a removal, as by a second look.
    pub fn settle(&self, resource: usize, outcome: &Outcome) {
        let family = self.families.number(resource);
        if self.families.size(family) > 1
            && (!outcome.is_done()
                || self.inner().progress.contains_key(&family)
                || *outcome == Outcome::AlreadyGone)
        {
            self.note([(resource, Some(outcome))].into_iter(), 0);
        }
    }

    fn note<'o>(&self, news: impl Iterator<Item = (usize, Option<&'o Outcome>)>, leaving: usize) {
        let inner = &mut *self.inner();
        let (mut ended, mut stuck) = (Vec::new(), Vec::new());
        for (resource, outcome) in news {
            let family = self.families.number(resource);
            let size = self.families.size(family);
            let progress = inner.progress.entry(family).or_default();
            progress.in_hand -= leaving;
            match outcome {
                Some(outcome) if outcome.is_done() && size > 1 => {
                    _ = progress.gone.insert(resource)
                }
                Some(outcome) => {
                    progress.is_damaged |= matches!(outcome, Outcome::Failed(_));
                    // What an interrupt leaves, the next lease or apply can finish.
                    progress.is_broken |= !self.local.is_cancelled();
                }
                None => {}
            }
            if progress.in_hand > 0 {
                continue;
            }
            if size == 1 || progress.gone.len() == size {
                ended.extend(inner.progress.remove(&family).and_then(|it| it.mark));
            } else if progress.gone.is_empty() && !progress.is_damaged {
                ended.extend(progress.mark.take());
            } else if progress.is_broken {
                stuck.extend(progress.mark.take());
            }
        }
        inner.underway.note(Stage::Stuck, stuck, ended);
    }
}
