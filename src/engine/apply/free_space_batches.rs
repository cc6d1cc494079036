//! Lets the deletions that are only for free space go a few at a time, and measures in between.
//!
//! All other deletions go first. Then, for as long as a target is unmet, the next evictions are let
//! go as one *batch*. The first batch has one, and each is small enough that it would not meet the target
//! even if it freed four times its estimate. So the last batches have one again, and the run ends within
//! one resource of its target. The rest are spared.
//!
//! Some filesystems report freed space late. lapse makes btrfs commit, and waits up to six seconds for any other. A
//! move to the trash or an edit of a store needs a little space, so one that the disk refuses is tried again after
//! the other deletions.

use crate::os::System;
use std::time::{Duration, Instant};

use crate::model::{Disk, Eviction, Goal, Measured, Outcome, Plan, Space, Unknown};
use crate::os::disk;

/// By how much an estimate may be too low, unless it has been seen to be worse.
const MARGIN: u64 = 4;
/// How long deleted space may take to come free. ZFS, the slowest that cannot be hurried, commits
/// every five seconds.
const PATIENCE: Duration = Duration::from_secs(6);

pub struct FreeSpaceBatches<'p>(Vec<DiskProgress<'p>>);

#[derive(Default)]
pub struct FreeSpaceBatch {
    pub going: Vec<usize>,
    pub dropped: Vec<(usize, Outcome)>,
}

/// One disk, while the run goes on.
struct DiskProgress<'p> {
    system: &'p System,
    disk: &'p Disk,
    before: Space,
    now: Result<Space, Unknown>,
    waiting: &'p [Eviction],
    /// How many evictions have been let go.
    released: usize,
    /// For each goal: the disk's room at the last checkpoint, and how much the deletions were
    /// expected to have freed by then.
    caught_up: Vec<(Space, u64)>,
    /// A wait has been in vain, so this filesystem is not late: the space is just not coming.
    has_given_up: bool,
}

impl<'p> FreeSpaceBatches<'p> {
    pub fn start(system: &'p System, plan: &'p Plan) -> Self {
        let progress = |disk: &'p Disk| {
            let now = disk::space_for(system, &disk.pool.path);
            let before = now.clone().unwrap_or(disk.pool.space);
            let caught_up = vec![(before, 0); disk.goals.len()];
            DiskProgress {
                system,
                disk,
                before,
                now,
                waiting: &disk.evictions,
                released: 0,
                caught_up,
                has_given_up: false,
            }
        };
        Self(plan.disks.iter().map(progress).collect())
    }

    /// The deletions that wait for a batch.
    pub fn held_back(&self) -> impl Iterator<Item = usize> {
        let evictions = self.0.iter().flat_map(|progress| progress.waiting);
        evictions.flat_map(|eviction| &eviction.resources).copied()
    }

    /// Measures, once all that was let go has been done. `None` if nothing waits any more.
    pub fn next_batch(&mut self, outcomes: &[Option<Outcome>]) -> Option<FreeSpaceBatch> {
        let mut batch = FreeSpaceBatch::default();
        for progress in &mut self.0 {
            progress.measure(outcomes);
            progress.add_to(&mut batch, outcomes);
        }
        let is_empty = batch.going.is_empty() && batch.dropped.is_empty();
        (!is_empty && !self.0[0].system.is_cancelled()).then_some(batch)
    }

    pub fn finish(self) -> Vec<Measured> {
        let measured = |progress: DiskProgress| Measured {
            before: progress.before,
            after: progress.now,
        };
        self.0.into_iter().map(measured).collect()
    }
}

impl DiskProgress<'_> {
    fn measure(&mut self, outcomes: &[Option<Outcome>]) {
        let path = &self.disk.pool.path;
        let expected: Vec<u64> = self
            .disk
            .goals
            .iter()
            .map(|goal| goal.expected(outcomes, Outcome::frees))
            .collect();
        self.now = disk::space_for(self.system, path);
        if self.is_behind(&expected) {
            // If that fails, the space only comes later.
            let _ = disk::release_deleted(self.system, path);
            self.now = disk::space_for(self.system, path);
        }
        let start = Instant::now();
        while self.is_behind(&expected)
            && !self.has_given_up
            && self.system.cancel.sleep(crate::os::TICK)
        {
            self.now = disk::space_for(self.system, path);
            self.has_given_up = start.elapsed() > PATIENCE;
        }
        for ((goal, caught_up), expected) in self
            .disk
            .goals
            .iter()
            .zip(&mut self.caught_up)
            .zip(expected)
        {
            if let Ok(now) = self.now
                && expected - caught_up.1 >= goal.noticeable()
            {
                *caught_up = (now, expected);
            }
        }
    }

    /// Whether an unmet goal still lacks over a quarter of what the latest deletions should have freed.
    fn is_behind(&self, expected: &[u64]) -> bool {
        let Ok(now) = self.now else {
            return false;
        };
        let mut goals = self.disk.goals.iter().zip(&self.caught_up).zip(expected);
        goals.any(|((goal, (then, expected_then)), expected)| {
            let due = expected - expected_then;
            !goal.is_met(self.before, now)
                && due >= goal.noticeable()
                && goal.gain(*then, now) < due - due / 4
        })
    }

    fn add_to(&mut self, batch: &mut FreeSpaceBatch, outcomes: &[Option<Outcome>]) {
        let now = match self.now.clone() {
            Ok(now) => now,
            Err(cause) => {
                let all = std::mem::take(&mut self.waiting)
                    .iter()
                    .flat_map(|eviction| &eviction.resources);
                return batch
                    .dropped
                    .extend(all.map(|index| (*index, Outcome::Abandoned(cause.to_string()))));
            }
        };
        let goals = &self.disk.goals;
        let margin = |goal: &Goal| {
            let seen = goal.gain(self.before, now) / goal.expected(outcomes, Outcome::frees).max(1);
            MARGIN.max(2 * seen)
        };
        let margins: Vec<u64> = goals.iter().map(margin).collect();
        let levels: Vec<u64> = goals
            .iter()
            .map(|goal| goal.level(self.before, now))
            .collect();
        // Where each figure would be if all in this batch freed far more than its estimate.
        let mut highest = levels.clone();
        let mut room = self.released.max(1);
        while let Some((eviction, rest)) = self.waiting.split_first() {
            let resources = eviction.resources.iter().copied();
            if !self.is_needed(eviction, &levels) {
                batch
                    .dropped
                    .extend(resources.map(|index| (index, Outcome::Spared)));
            } else if room > 0 && self.is_needed(eviction, &highest) {
                for ((goal, highest), margin) in goals.iter().zip(&mut highest).zip(&margins) {
                    let estimate: u64 = resources
                        .clone()
                        .filter_map(|index| goal.estimates.get(&index).copied())
                        .fold(0, u64::saturating_add);
                    *highest = highest.saturating_add(estimate.saturating_mul(*margin));
                }
                batch.going.extend(resources);
                self.released += 1;
                room -= 1;
            } else {
                break;
            }
            self.waiting = rest;
        }
    }

    /// Whether one of the eviction's rules has a target above these figures, one for each goal.
    fn is_needed(&self, eviction: &Eviction, levels: &[u64]) -> bool {
        self.disk.goals.iter().zip(levels).any(|(goal, level)| {
            goal.targets
                .iter()
                .any(|(rule, target)| level < target && eviction.rules.contains(rule))
        })
    }
}
