//! Walks the graph of tasks, each after a fresh look. A failure skips what had to wait; the rest goes on.

use std::time::Instant;

use super::freshness::Freshness;
use super::lanes::{Job, Lanes};
use super::look::Looker;
use super::pool::with_pool;
use super::tasks::{Phase, Tasks};
use super::work::Worker;
use super::{Readings, Run};
use crate::model::*;
use crate::providers::fs::Remover;
use crate::providers::system::interrupt;

/// How many jobs run at once in all lanes together.
const MOST_JOBS: usize = 320;

struct Executor<'p, 'e> {
    plan: &'p Plan,
    tasks: &'p Tasks,
    /// How many tasks each still waits for.
    waits: Vec<u32>,
    lanes: Lanes<'p>,
    freshness: Freshness<'p>,
    looker: Looker<'p>,
    report: Report,
    observe: &'e mut dyn FnMut(Event),
}

pub fn execute(run: &Run, plan: &Plan, readings: Readings, id: &str, observe: &mut dyn FnMut(Event)) -> Report {
    let tasks = Tasks::new(plan);
    let (mut waits, mut lanes) = (vec![0; tasks.len()], Lanes::new(plan, &tasks));
    (0..tasks.len()).flat_map(|task| tasks.waiting_on(task)).for_each(|task| waits[task] += 1);
    (0..tasks.len()).filter(|task| waits[*task] == 0).for_each(|task| lanes.add(task));
    let mut executor = Executor {
        plan,
        tasks: &tasks,
        waits,
        lanes,
        freshness: Freshness::new(plan, readings.taken),
        looker: Looker { run, plan, inventory: readings.inventory },
        report: Report { run: id.into(), outcomes: vec![None; plan.resources.len()], ..Report::default() },
        observe,
    };
    // While a person read the plan, anything may have changed, floors and ceilings too.
    if readings.taken.is_none() {
        executor.look(None);
    }
    executor.walk(&Worker { plan, providers: run.providers, remover: Remover::new(&run.providers.touched), run: id });
    executor.report.interrupted = interrupt::requested();
    let why = if executor.report.interrupted { "lapse was interrupted" } else { "lapse could not start a thread" };
    for (index, _) in plan.deletions() {
        if executor.report.outcomes[index].is_none() {
            executor.record(index, Outcome::Abandoned(why.into()));
        }
    }
    executor.report
}

impl<'p> Executor<'p, '_> {
    fn walk(&mut self, worker: &Worker) {
        let tasks = self.tasks;
        let work = |job: Job<'p>| {
            let resources: Vec<_> = job.tasks.iter().map(|task| tasks.get(*task).resource).collect();
            (worker.work(tasks.get(job.tasks[0]).phase, &resources), job)
        };
        with_pool(work, |mut pool| {
            loop {
                while let Some(job) = pool.has_room(MOST_JOBS).then(|| self.next_job()).flatten() {
                    pool.start(job);
                }
                let Some((outcomes, job)) = pool.wait() else { return };
                self.lanes.end(job.lane);
                job.tasks.into_iter().zip(outcomes).for_each(|(task, outcome)| self.finish(task, outcome));
            }
        });
    }

    /// After an interrupt, only the hook of what is already gone still runs.
    fn is_open(&self, task: usize) -> bool {
        let task = self.tasks.get(task);
        task.phase == Phase::After || (self.report.outcomes[task.resource].is_none() && !interrupt::requested())
    }

    fn next_job(&mut self) -> Option<Job<'p>> {
        loop {
            let mut job = self.lanes.start()?;
            job.tasks.retain(|task| self.is_open(*task));
            let resources: Vec<_> = job.tasks.iter().map(|task| self.tasks.get(*task).resource).collect();
            if resources.iter().any(|resource| self.freshness.is_stale(*resource)) {
                let focus = self.freshness.focus(resources, self.lanes.next_in(job.lane));
                self.look(Some(&focus));
                job.tasks.retain(|task| self.is_open(*task));
            }
            if job.tasks.is_empty() {
                self.lanes.end(job.lane);
                continue;
            }
            let removals =
                job.tasks.iter().map(|task| self.tasks.get(*task)).filter(|task| task.phase == Phase::Remove);
            removals.for_each(|task| self.freshness.pass(task.resource));
            return Some(job);
        }
    }

    fn look(&mut self, focus: Option<&[usize]>) {
        let start = Instant::now();
        // An interrupt closes the tasks.
        let Ok(dropped) = self.looker.look(focus, &self.report.outcomes) else { return };
        match focus {
            Some(focus) => focus.iter().for_each(|resource| self.freshness.saw(*resource, Instant::now())),
            None => self.plan.deletions().for_each(|(resource, _)| self.freshness.saw(resource, start)),
        }
        // Each has its own reason, which is better than that it waited for another.
        dropped.iter().for_each(|(resource, outcome)| self.record(*resource, outcome.clone()));
        dropped.into_iter().for_each(|(resource, _)| self.pass_on(resource));
    }

    fn finish(&mut self, task: usize, outcome: Option<Outcome>) {
        let resource = self.tasks.get(task).resource;
        match (self.tasks.get(task).phase, outcome) {
            (Phase::After, Some(failure)) => {
                self.report.failed_hooks += 1;
                (self.observe)(Event::HookFailed(resource, failure.why().unwrap_or_default()));
            }
            // A look settled it while its hook ran.
            _ if self.report.outcomes[resource].is_some() => {}
            (_, None) => self.release(task),
            (_, Some(outcome)) => {
                self.record(resource, outcome);
                self.pass_on(resource);
            }
        }
    }

    fn record(&mut self, resource: usize, outcome: Outcome) {
        if self.report.outcomes[resource].is_none() {
            self.freshness.pass(resource);
            (self.observe)(Event::Settled(resource, &outcome));
            // The journal has the entry; a run may remove very many.
            let outcome = if matches!(outcome, Outcome::Deleted(_)) { Outcome::Deleted(None) } else { outcome };
            self.report.outcomes[resource] = Some(outcome.clone());
            for passenger in self.plan.carried_by(resource) {
                let why = || format!("it was to go with {}", self.plan.resources[resource].name);
                self.record(passenger, if outcome.is_done() { outcome.clone() } else { outcome.passed_on(why()) });
            }
        }
    }

    fn release(&mut self, task: usize) {
        for next in self.tasks.waiting_on(task) {
            self.waits[next] -= 1;
            if self.waits[next] == 0 {
                self.lanes.add(next);
            }
        }
    }

    /// Lets what waited for a settled resource go on, or skips it.
    fn pass_on(&mut self, resource: usize) {
        let tasks = self.tasks;
        let Some(cause) = self.report.outcomes[resource].clone() else { return };
        if cause.is_done() {
            return tasks
                .of(resource)
                .filter(|task| tasks.get(*task).phase == Phase::Remove)
                .for_each(|task| self.release(task));
        }
        let root = &self.plan.resources[resource];
        let outcome = cause.passed_on(format!("it had to wait for {} {}", root.kind.word(), root.name));
        let mut stuck = vec![resource];
        while let Some(resource) = stuck.pop() {
            for next in tasks.of(resource).flat_map(|task| tasks.waiting_on(task)) {
                let waiter = tasks.get(next).resource;
                if self.waits[next] > 0 && self.report.outcomes[waiter].is_none() {
                    self.record(waiter, outcome.clone());
                    stuck.push(waiter);
                }
            }
        }
    }
}
