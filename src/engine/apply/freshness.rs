//! When each deletion was last looked at, and which to look at together. Times are readings of the run's stopwatch.
//!
//! A look is good for five seconds, and has a fixed cost, such as listing an engine. So it takes along about as many
//! upcoming deletions as will be done in that time. If 1,000 files went since the last look, the next covers 4,000.
//!
//! Two things stretch the five seconds, so that a slow host still gets its deletions done. If a look's probes or
//! walks are slow, its other readings are repeated afterwards, and the probes' answers count from when the last one
//! ended. If even those other readings take over two and a half seconds, they stay fresh for twice as long as they
//! took.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::look::LookResult;
use super::run::Run;
use crate::model::{HashMap, HashSet, Link, Need, Resource};
use crate::verify::FRESH;

/// The fewest and the most resources that a second look takes along. The most bounds its memory.
const LOOK_AHEAD: RangeInclusive<usize> = 32..=32_768;
/// About how many files one look may walk.
const LOOK_FILES: u64 = 300_000;

#[derive(Clone, Copy)]
enum Seen {
    Never,
    FreshUntil(Duration),
    /// It is settled, or its removal is under way, so no look can change what becomes of it.
    PastLooking,
}

pub struct Freshness<'p> {
    run: Run<'p>,
    seen: Vec<Seen>,
    /// The deletions that a look may take along early, in the order of their steps.
    upcoming: VecDeque<usize>,
    /// What goes together with each resource, and so has to be looked at with it.
    companions: HashMap<usize, Vec<usize>>,
    passed_since_look: usize,
    /// How many the last look could have judged while it was fresh.
    affordable: usize,
    /// When each running `before_delete` began.
    hooks_started: HashMap<usize, Duration>,
}

impl<'p> Freshness<'p> {
    pub fn new(run: Run<'p>, taken: Option<Duration>) -> Self {
        let plan = run.plan;
        let mut companions: HashMap<usize, Vec<usize>> = HashMap::default();
        let mut edited = HashSet::default();
        for edge in &plan.edges {
            if plan.resources[edge.from].goes()
                && edge.link.holds()
                && (!edge.orders || edge.link == Link::PartOf)
            {
                companions.entry(edge.to).or_default().push(edge.from);
            }
            if matches!(edge.link, Link::Needs(Need { edits_it: true, .. })) {
                edited.insert(edge.to);
            }
        }
        // What earlier deletions edit is not yet the thing that is to be deleted, so it cannot be
        // looked at early.
        let mut upcoming: Vec<usize> = plan
            .deletions()
            .map(|(index, _)| index)
            .filter(|index| !edited.contains(index))
            .collect();
        upcoming.sort_by_key(|index| plan.resources[*index].step());
        let seen = |resource: &Resource| {
            let taken = taken.filter(|_| !resource.kind().is_unguarded);
            taken.map_or(Seen::Never, |taken| Seen::FreshUntil(taken + FRESH))
        };
        let seen = plan.resources.iter().map(seen).collect();
        Self {
            run,
            seen,
            upcoming: upcoming.into(),
            companions,
            passed_since_look: 0,
            affordable: usize::MAX,
            hooks_started: HashMap::default(),
        }
    }

    pub fn is_stale(&self, resource: usize, now: Duration) -> bool {
        match self.seen[resource] {
            Seen::Never => true,
            Seen::FreshUntil(time) => now >= time,
            Seen::PastLooking => false,
        }
    }

    pub fn is_pending(&self, resource: usize) -> bool {
        !matches!(self.seen[resource], Seen::PastLooking)
    }

    /// When the look at the first of `resources` goes stale.
    pub fn deadline(&self, resources: impl Iterator<Item = usize>) -> Duration {
        let of_one = |resource: usize| match self.seen[resource] {
            Seen::Never => Duration::ZERO,
            Seen::FreshUntil(time) => time,
            Seen::PastLooking => Duration::MAX,
        };
        resources.map(of_one).min().unwrap_or_default()
    }

    /// Notes a look that began at `start`.
    pub fn saw(&mut self, resources: &[usize], start: Duration, look: &LookResult) {
        let (timing, until) = (look.timing, look.timing.fresh_until());
        for &resource in resources {
            if self.is_pending(resource) {
                self.seen[resource] = Seen::FreshUntil(until);
            }
        }
        let share_of_fresh = timing.ended.saturating_sub(start).div_duration_f64(FRESH);
        self.affordable = match look.grows {
            true => (resources.len() as f64 / share_of_fresh.max(f64::EPSILON)) as usize,
            false => usize::MAX,
        };
    }

    /// Notes that a removal has not been done after all, and needs another look.
    pub fn reopen(&mut self, resource: usize) {
        self.passed_since_look = self.passed_since_look.saturating_sub(1);
        self.seen[resource] = Seen::Never;
    }

    /// Notes that a resource's hook starts.
    pub fn start_hook(&mut self, resource: usize, now: Duration) {
        self.hooks_started.insert(resource, now);
    }

    /// A look that was taken while a long hook ran has missed what that hook did later, and what
    /// its processes use.
    pub fn end_hook(&mut self, resource: usize, now: Duration) {
        let was_long = self
            .hooks_started
            .remove(&resource)
            .is_some_and(|start| now.saturating_sub(start) >= FRESH);
        if was_long || self.run.plan.resources[resource].kind().is_unguarded {
            for &stale in [resource]
                .iter()
                .chain(self.companions.get(&resource).into_iter().flatten())
            {
                if self.is_pending(stale) {
                    self.seen[stale] = Seen::Never;
                }
            }
        }
    }

    /// Notes that no look can change what becomes of it.
    pub fn pass(&mut self, resource: usize) {
        self.passed_since_look += usize::from(self.is_pending(resource));
        self.seen[resource] = Seen::PastLooking;
    }

    /// `needed`, and about as much as will be deleted while the look is fresh. Those that are
    /// `ready` come first.
    pub fn focus(
        &mut self,
        mut needed: Vec<usize>,
        ready: impl Iterator<Item = usize>,
        now: Duration,
    ) -> Vec<usize> {
        let most = (4 * std::mem::take(&mut self.passed_since_look))
            .min(self.affordable)
            .clamp(*LOOK_AHEAD.start(), *LOOK_AHEAD.end());
        let mut ahead: Vec<usize> = ready
            .filter(|resource| self.is_stale(*resource, now))
            .take(most)
            .collect();
        ahead.extend(self.next_upcoming(most, now));

        let mut taken: HashSet<usize> = needed.iter().copied().collect();
        let mut files = 0;
        for resource in ahead {
            if taken.contains(&resource) {
                continue;
            }
            files += self.run.deletion(resource).cost_of_look();
            if files > LOOK_FILES {
                break;
            }
            taken.insert(resource);
            needed.push(resource);
        }
        let mut next = 0;
        while let Some(companions) = needed
            .get(next)
            .map(|resource| self.companions.get(resource))
        {
            next += 1;
            needed.extend(
                companions
                    .into_iter()
                    .flatten()
                    .filter(|other| self.is_pending(**other) && taken.insert(**other)),
            );
        }
        needed
    }

    /// The first `most` upcoming deletions that are stale. Those that are past looking are dropped
    /// on the way, so that all the looks of a run together pass each of them once.
    fn next_upcoming(&mut self, most: usize, now: Duration) -> Vec<usize> {
        let mut pending = Vec::new();
        let mut stale = Vec::new();
        while stale.len() < most
            && let Some(resource) = self.upcoming.pop_front()
        {
            if self.is_pending(resource) {
                pending.push(resource);
            }
            if self.is_stale(resource, now) {
                stale.push(resource);
            }
        }
        for resource in pending.into_iter().rev() {
            self.upcoming.push_front(resource);
        }
        stale
    }
}
