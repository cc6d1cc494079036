//! Which ready tasks may start now, and which of them make one job.

use std::collections::VecDeque;
use std::time::Instant;

use super::gate::Gate;
use super::run::Run;
use super::tasks::{Phase, Task, Tasks};
use crate::model::{HashMap, Resource, parent_of};
use crate::providers::{Batch, Lane};

/// How many removals make one job, unless the lane takes all at once.
const MOST_PER_JOB: usize = 64;
/// About how many files the removals of a [`Batch::Light`] job may have between them.
const LIGHT: u64 = 5_000;

/// A job of [`Batch::All`] costs much the same however few it takes, as the edit of a large store does. So while
/// other lanes make more ready, its lane rests for this many times as long as the job took.
const REST: u32 = 10;

/// Tasks of one lane and phase that are done together.
pub struct Job {
    /// The number of its lane.
    pub lane: usize,
    pub tasks: Vec<usize>,
}

struct Queue {
    lane: Lane,
    ready: VecDeque<usize>,
    /// The most that have been ready at once, since none was.
    longest: usize,
    running: usize,
    /// When its latest job started, or if that has ended, when the next may.
    clock: Instant,
}

pub struct Lanes<'p> {
    run: Run<'p>,
    tasks: &'p Tasks,
    gate: &'p Gate<'p>,
    queues: Vec<Queue>,
    /// Checks have a lane beside that of the removals that they are for.
    numbers: HashMap<(Lane, bool), usize>,
    /// The lanes that may have a job to start.
    to_try: VecDeque<usize>,
    resting: Vec<usize>,
    running: usize,
}

impl<'p> Lanes<'p> {
    pub fn new(run: Run<'p>, tasks: &'p Tasks, gate: &'p Gate<'p>) -> Self {
        Self {
            gate,
            run,
            tasks,
            queues: Vec::new(),
            numbers: HashMap::default(),
            to_try: VecDeque::new(),
            resting: Vec::new(),
            running: 0,
        }
    }

    pub fn add(&mut self, task: usize) {
        let Task { resource, phase } = self.tasks.get(task);
        let own = || self.run.deletion(resource).lane(&self.run.world.local);
        let lane = match phase {
            Phase::Before | Phase::After => Lane::COMMANDS,
            Phase::Check => Lane {
                width: 1,
                batch: Batch::All,
                ..own()
            },
            Phase::Remove => own(),
        };
        let number = *self
            .numbers
            .entry((lane, phase == Phase::Check))
            .or_insert_with_key(|(lane, _)| {
                self.queues.push(Queue {
                    lane: lane.clone(),
                    ready: VecDeque::new(),
                    longest: 0,
                    running: 0,
                    clock: Instant::now(),
                });
                self.queues.len() - 1
            });
        let Queue { ready, longest, .. } = &mut self.queues[number];
        if ready.is_empty() {
            self.to_try.push_back(number);
            *longest = 0;
        }
        // A lease may be waiting for the rest of a family.
        if phase != Phase::After && self.gate.is_open(resource) {
            ready.push_front(task);
        } else {
            ready.push_back(task);
        }
        *longest = ready.len().max(*longest);
    }

    /// A job, which takes up room in its lane until [`Self::end`].
    pub fn start(&mut self) -> Option<Job> {
        loop {
            let is_idle = self.running == 0 && self.to_try.is_empty();
            let is_awaited = || !self.gate.awaited().is_empty();
            let is_rested = |lane: &mut usize| {
                is_idle || self.queues[*lane].clock <= Instant::now() || is_awaited()
            };
            self.to_try.extend(self.resting.extract_if(.., is_rested));
            let lane = *self.to_try.front()?;
            let ready = if self.resting.contains(&lane) {
                None
            } else {
                self.take_ready(lane)
            };
            match ready {
                Some(tasks) => {
                    self.running += 1;
                    self.queues[lane].clock = Instant::now();
                    return Some(Job { lane, tasks });
                }
                None => self.to_try.pop_front(),
            };
        }
    }

    pub fn end(&mut self, lane: usize) {
        let queue = &mut self.queues[lane];
        (queue.running, self.running) = (queue.running - 1, self.running - 1);
        if queue.lane.batch == Batch::All {
            queue.clock = Instant::now() + REST * queue.clock.elapsed();
            self.resting.push(lane);
        } else {
            self.to_try.push_back(lane);
        }
    }

    /// When a lane that rests may start again, or it is time to see whether a lease waits for it.
    pub fn next_wake(&self) -> Option<Instant> {
        self.resting
            .iter()
            .map(|lane| {
                self.queues[*lane]
                    .clock
                    .min(Instant::now() + crate::os::TICK)
            })
            .min()
    }

    /// The resources whose turn comes next in a lane.
    pub fn next_in(&self, lane: usize) -> impl Iterator<Item = usize> {
        self.queues[lane]
            .ready
            .iter()
            .map(|task| self.tasks.get(*task).resource)
    }

    fn take_ready(&mut self, number: usize) -> Option<Vec<usize>> {
        let Queue {
            lane,
            ready,
            longest,
            running,
            ..
        } = &mut self.queues[number];
        let resource = |task: &usize| &self.run.plan.resources[self.tasks.get(*task).resource];
        let first = resource(ready.front().filter(|_| *running < lane.width)?);
        let count = match lane.batch {
            Batch::All => ready.len(),
            Batch::Siblings => {
                let is_sibling =
                    |other: &&Resource| parent_of(other.name()) == parent_of(first.name());
                let share = (ready.len() / lane.width).clamp(1, MOST_PER_JOB);
                ready
                    .iter()
                    .take(share)
                    .map(resource)
                    .take_while(is_sibling)
                    .count()
            }
            // Each job reads the processes, so the jobs do not get smaller towards the end.
            Batch::Light => {
                let share = (*longest / lane.width).clamp(1, MOST_PER_JOB);
                let mut files = 0;
                let fits = |task: &&usize| {
                    files += self
                        .run
                        .deletion(self.tasks.get(**task).resource)
                        .cost_of_look();
                    files <= LIGHT
                };
                let count = ready.iter().take(share).take_while(fits).count().max(1);
                // The members of a unit get their last look together.
                let unit = |task: &usize| {
                    Some(
                        self.run
                            .plan
                            .units
                            .of(self.tasks.get(*task).resource)?
                            .members[0],
                    )
                };
                let last = unit(&ready[count - 1]);
                count
                    + ready
                        .range(count..)
                        .take_while(|task| last.is_some() && unit(task) == last)
                        .count()
            }
            Batch::One => 1,
        };
        *running += 1;
        Some(ready.drain(..count).collect())
    }
}
