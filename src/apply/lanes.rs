//! Which ready tasks may start now, and which of them make one job.

use std::collections::VecDeque;

use super::run::Run;
use super::tasks::{Phase, Task, Tasks};
use crate::kinds::{Batch, Lane, Providers};
use crate::model::{HashMap, Resource, parent_of};

/// How many neighbours in one folder make one job.
const SIBLINGS_PER_JOB: usize = 64;

/// Tasks of one lane and phase that are done together.
pub struct Job {
    /// The number of its lane.
    pub lane: usize,
    pub tasks: Vec<usize>,
}

struct Queue {
    lane: Lane,
    ready: VecDeque<usize>,
    running: usize,
}

pub struct Lanes<'p> {
    run: Run<'p>,
    tasks: &'p Tasks,
    queues: Vec<Queue>,
    /// Checks have a lane beside that of the removals that they are for.
    numbers: HashMap<(Lane, bool), usize>,
    /// The lanes that may have a job to start.
    to_try: VecDeque<usize>,
}

impl<'p> Lanes<'p> {
    pub fn new(run: Run<'p>, tasks: &'p Tasks) -> Self {
        Self {
            run,
            tasks,
            queues: Vec::new(),
            numbers: HashMap::default(),
            to_try: VecDeque::new(),
        }
    }

    pub fn add(&mut self, task: usize) {
        let Task { resource, phase } = self.tasks.get(task);
        let own = || Providers::lane(self.run.deletion(resource));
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
                    running: 0,
                });
                self.queues.len() - 1
            });
        let ready = &mut self.queues[number].ready;
        if ready.is_empty() {
            self.to_try.push_back(number);
        }
        ready.push_back(task);
    }

    /// A job, which takes up room in its lane until [`Self::end`].
    pub fn start(&mut self) -> Option<Job> {
        loop {
            let lane = *self.to_try.front()?;
            match self.take_ready(lane) {
                Some(tasks) => return Some(Job { lane, tasks }),
                None => self.to_try.pop_front(),
            };
        }
    }

    pub fn end(&mut self, lane: usize) {
        self.queues[lane].running -= 1;
        self.to_try.push_back(lane);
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
            running,
        } = &mut self.queues[number];
        let resource = |task: &usize| &self.run.plan.resources[self.tasks.get(*task).resource];
        let first = resource(ready.front().filter(|_| *running < lane.width)?);
        let count = match lane.batch {
            Batch::All => ready.len(),
            Batch::Siblings(kind) if first.kind() == kind => {
                let is_sibling = |other: &&Resource| {
                    other.kind() == kind && parent_of(&other.name) == parent_of(&first.name)
                };
                let share = (ready.len() / lane.width).clamp(1, SIBLINGS_PER_JOB);
                ready
                    .iter()
                    .take(share)
                    .map(resource)
                    .take_while(is_sibling)
                    .count()
            }
            Batch::Siblings(_) | Batch::One => 1,
        };
        *running += 1;
        Some(ready.drain(..count).collect())
    }
}
