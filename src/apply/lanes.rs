//! Which ready tasks may start now, and which of them make one job.

use std::collections::VecDeque;

use super::tasks::{Phase, Tasks};
use crate::model::*;

/// How many files of one folder make one job.
const FILES_PER_JOB: usize = 64;

/// Tasks that wait on the same thing share a lane, and with it a limit on how many run at once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lane<'p> {
    Disk,
    Engine,
    /// Waiting for something to exit costs nothing, so all wait side by side.
    Drain,
    Command,
    /// One edit at a time, which takes every entry that is ready.
    Store(&'p StoreAddress, Phase),
}

impl<'p> Lane<'p> {
    fn of(resource: &'p Resource, phase: Phase) -> Self {
        let removal = resource.removal();
        match (phase, removal.and_then(|removal| removal.entry.as_ref())) {
            (Phase::Before | Phase::After, _) | (Phase::Remove, Some(EntryRemoval { command: Some(_), .. })) => {
                Self::Command
            }
            (_, Some(entry)) => Self::Store(&entry.store, phase),
            _ if removal.is_some_and(|removal| removal.drain.is_some()) => Self::Drain,
            _ if matches!(resource.identity, Identity::Path { .. }) => Self::Disk,
            _ => Self::Engine,
        }
    }

    fn width(self) -> usize {
        match self {
            // Deleting files that hold data waits on the disk, not on a core.
            Self::Disk => 16,
            Self::Engine | Self::Command => 8,
            Self::Drain => 256,
            Self::Store(..) => 1,
        }
    }
}

/// Tasks of one lane and phase that are done together.
pub struct Job<'p> {
    pub lane: Lane<'p>,
    pub tasks: Vec<usize>,
}

#[derive(Default)]
struct Queue {
    ready: VecDeque<usize>,
    running: usize,
}

pub struct Lanes<'p> {
    plan: &'p Plan,
    tasks: &'p Tasks,
    queues: HashMap<Lane<'p>, Queue>,
    /// The lanes that may have a job to start.
    stirred: VecDeque<Lane<'p>>,
}

impl<'p> Lanes<'p> {
    pub fn new(plan: &'p Plan, tasks: &'p Tasks) -> Self {
        Self { plan, tasks, queues: HashMap::default(), stirred: VecDeque::new() }
    }

    pub fn add(&mut self, task: usize) {
        let lane = Lane::of(&self.plan.resources[self.tasks.get(task).resource], self.tasks.get(task).phase);
        let ready = &mut self.queues.entry(lane).or_default().ready;
        if ready.is_empty() {
            self.stirred.push_back(lane);
        }
        ready.push_back(task);
    }

    /// A job, which takes up room in its lane until [`Self::end`].
    pub fn start(&mut self) -> Option<Job<'p>> {
        loop {
            let lane = *self.stirred.front()?;
            match self.take_ready(lane) {
                Some(tasks) => return Some(Job { lane, tasks }),
                None => self.stirred.pop_front(),
            };
        }
    }

    pub fn end(&mut self, lane: Lane<'p>) {
        self.queues.entry(lane).or_default().running -= 1;
        self.stirred.push_back(lane);
    }

    /// The resources whose turn comes next in a lane.
    pub fn next_in(&self, lane: Lane<'p>) -> impl Iterator<Item = usize> {
        self.queues[&lane].ready.iter().map(|task| self.tasks.get(*task).resource)
    }

    fn take_ready(&mut self, lane: Lane<'p>) -> Option<Vec<usize>> {
        let queue = self.queues.get_mut(&lane).filter(|queue| queue.running < lane.width())?;
        let resource = |task: &usize| &self.plan.resources[self.tasks.get(*task).resource];
        let first = resource(queue.ready.front()?);
        let count = match lane {
            Lane::Store(..) => queue.ready.len(),
            Lane::Disk if first.kind == Kind::File => {
                let is_sibling = |task: &&usize| {
                    resource(task).kind == Kind::File && parent_of(&resource(task).name) == parent_of(&first.name)
                };
                let share = (queue.ready.len() / lane.width()).clamp(1, FILES_PER_JOB);
                queue.ready.iter().take(share).take_while(is_sibling).count()
            }
            _ => 1,
        };
        queue.running += 1;
        Some(queue.ready.drain(..count).collect())
    }
}
