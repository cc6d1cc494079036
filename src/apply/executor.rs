//! Hands ready tasks to threads, each after a fresh look. A failure skips what had to wait; the rest goes on.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::mpsc::channel;
use std::time::Instant;

use super::look::{FRESH, Looker};
use super::tasks::{Phase, Tasks};
use super::work::{Lane, Worker};
use super::{Readings, Run};
use crate::model::*;
use crate::observe::Interrupted;
use crate::providers::fs::Remover;
use crate::providers::system::interrupt;

/// How many jobs run at once in all lanes together.
const MOST_JOBS: usize = 320;
/// How many files of one folder make one job.
const FILES_PER_JOB: usize = 64;
/// A second look takes at least this many resources along, and walks about this many files at most.
const LOOK_AHEAD: usize = 32;
const LOOK_FILES: u64 = 300_000;

/// Tasks of one lane and phase that are done together.
struct Job<'p> {
    lane: Lane<'p>,
    tasks: Vec<usize>,
}

#[derive(Default)]
struct Queue {
    ready: VecDeque<usize>,
    running: usize,
}

struct Executor<'p, 'e> {
    plan: &'p Plan,
    tasks: &'p Tasks,
    looker: Looker<'p>,
    /// How many tasks each still waits for.
    waits: Vec<u32>,
    lanes: HashMap<Lane<'p>, Queue>,
    /// The lanes that may have a job to start.
    stirred: VecDeque<Lane<'p>>,
    /// For each resource: when it was last looked at, and whether its removal is under way.
    looked: Vec<Option<Instant>>,
    removing: Vec<bool>,
    /// The deletions that have not been settled, in the plan's order.
    upcoming: Vec<usize>,
    /// What goes together with each resource, and so has to be looked at with it.
    companions: HashMap<usize, Vec<usize>>,
    settled_since_look: usize,
    report: Report,
    observe: &'e mut dyn FnMut(Event),
}

pub fn execute(run: &Run, plan: &Plan, readings: Readings, id: &str, observe: &mut dyn FnMut(Event)) -> Report {
    let tasks = Tasks::new(plan);
    let count = plan.resources.len();
    let mut executor = Executor {
        plan,
        tasks: &tasks,
        looker: Looker { run, plan, inventory: readings.inventory },
        waits: vec![0; tasks.len()],
        lanes: HashMap::default(),
        stirred: VecDeque::new(),
        looked: vec![readings.taken; count],
        removing: vec![false; count],
        upcoming: plan.deletions().map(|(index, _)| index).collect(),
        companions: HashMap::default(),
        settled_since_look: 0,
        report: Report { run: id.into(), outcomes: vec![None; count], ..Report::default() },
        observe,
    };
    executor.prepare();
    // While a person read the plan, anything may have changed, floors and ceilings too.
    if readings.taken.is_none() {
        let _interrupted = executor.look(None);
    }
    executor.walk(&Worker { plan, providers: run.providers, remover: Remover::new(&run.providers.touched), run: id });
    executor.report.interrupted = interrupt::requested();
    for index in std::mem::take(&mut executor.upcoming) {
        executor.record(index, Outcome::Abandoned("lapse was interrupted".into()));
    }
    executor.report
}

impl<'p> Executor<'p, '_> {
    fn prepare(&mut self) {
        let (plan, tasks) = (self.plan, self.tasks);
        self.upcoming.sort_by_key(|index| plan.resources[*index].step());
        for edge in plan.edges.iter().filter(|edge| {
            plan.resources[edge.from].goes() && edge.link.holds() && (!edge.orders || edge.link == Link::OwnedBy)
        }) {
            self.companions.entry(edge.to).or_default().push(edge.from);
        }
        (0..tasks.len()).flat_map(|task| tasks.waiting_on(task)).for_each(|task| self.waits[task] += 1);
        for task in 0..tasks.len() {
            if self.waits[task] == 0 {
                self.enqueue(task);
            }
        }
    }

    fn walk(&mut self, worker: &Worker) {
        let (jobs, inbox) = channel::<Job>();
        let (results, outbox) = channel();
        let (inbox, tasks) = (Mutex::new(inbox), self.tasks);
        std::thread::scope(|scope| {
            let (jobs, mut running, mut threads) = (jobs, 0, 0);
            loop {
                while let Some(job) = (running < MOST_JOBS).then(|| self.next_job()).flatten() {
                    running += 1;
                    if running > threads {
                        threads += 1;
                        let (inbox, results) = (&inbox, results.clone());
                        scope.spawn(move || {
                            while let Some(job) = inbox.lock().map_or(None, |inbox| inbox.recv().into_iter().next()) {
                                let resources: Vec<_> =
                                    job.tasks.iter().map(|task| tasks.get(*task).resource).collect();
                                let outcomes = worker.work(tasks.get(job.tasks[0]).phase, &resources);
                                results.send((job, outcomes)).expect("the executor outlives its workers");
                            }
                        });
                    }
                    jobs.send(job).expect("the inbox outlives the executor");
                }
                if running == 0 {
                    return;
                }
                let (job, outcomes) = outbox.recv().expect("a worker has the job");
                running -= 1;
                self.lanes.entry(job.lane).or_default().running -= 1;
                self.stirred.push_back(job.lane);
                job.tasks.into_iter().zip(outcomes).for_each(|(task, outcome)| self.finish(task, outcome));
            }
        });
    }

    fn enqueue(&mut self, task: usize) {
        let lane = Lane::of(&self.plan.resources[self.tasks.get(task).resource], self.tasks.get(task).phase);
        let ready = &mut self.lanes.entry(lane).or_default().ready;
        if ready.is_empty() {
            self.stirred.push_back(lane);
        }
        ready.push_back(task);
    }

    /// After an interrupt, only the hook of what is already gone still runs.
    fn is_open(&self, task: usize) -> bool {
        let task = self.tasks.get(task);
        task.phase == Phase::After || (self.report.outcomes[task.resource].is_none() && !interrupt::requested())
    }

    fn is_stale(&self, resource: usize) -> bool {
        let is_pending = self.report.outcomes[resource].is_none() && !self.removing[resource];
        is_pending && self.looked[resource].is_none_or(|looked| looked.elapsed() >= FRESH)
    }

    fn next_job(&mut self) -> Option<Job<'p>> {
        loop {
            let lane = *self.stirred.front()?;
            let Some(mut tasks) = self.take_ready(lane) else {
                self.stirred.pop_front();
                continue;
            };
            tasks.retain(|task| self.is_open(*task));
            let resources: Vec<_> = tasks.iter().map(|task| self.tasks.get(*task).resource).collect();
            if resources.iter().any(|resource| self.is_stale(*resource)) {
                let focus = self.focus(resources, lane);
                // An interrupt closes the tasks.
                let _interrupted = self.look(Some(&focus));
                tasks.retain(|task| self.is_open(*task));
            }
            if !tasks.is_empty() {
                tasks
                    .iter()
                    .map(|task| self.tasks.get(*task))
                    .for_each(|task| self.removing[task.resource] |= task.phase == Phase::Remove);
                self.lanes.entry(lane).or_default().running += 1;
                return Some(Job { lane, tasks });
            }
        }
    }

    fn take_ready(&mut self, lane: Lane<'p>) -> Option<Vec<usize>> {
        let queue = self.lanes.get_mut(&lane).filter(|queue| queue.running < lane.width())?;
        let resource = |task: &usize| &self.plan.resources[self.tasks.get(*task).resource];
        let first = resource(queue.ready.front()?);
        let count = match lane {
            Lane::Store(..) => queue.ready.len(),
            Lane::Disk if first.kind == Kind::File => {
                let is_sibling = |task: &&usize| {
                    resource(task).kind == Kind::File && parent_of(&resource(task).name) == parent_of(&first.name)
                };
                queue
                    .ready
                    .iter()
                    .take((queue.ready.len() / lane.width()).clamp(1, FILES_PER_JOB))
                    .take_while(is_sibling)
                    .count()
            }
            _ => 1,
        };
        Some(queue.ready.drain(..count).collect())
    }

    /// What to look at along with `needed`: about as much as will be deleted while the look is fresh.
    fn focus(&mut self, mut needed: Vec<usize>, lane: Lane<'p>) -> Vec<usize> {
        self.upcoming.retain(|resource| self.report.outcomes[*resource].is_none());
        let most = LOOK_AHEAD.max(4 * std::mem::take(&mut self.settled_since_look));
        let ready = self.lanes[&lane]
            .ready
            .iter()
            .map(|task| self.tasks.get(*task).resource)
            .filter(|resource| self.is_stale(*resource));
        // A store file is not the one to be deleted until its entries have gone.
        let stores: HashSet<_> =
            self.plan.edges.iter().filter(|edge| edge.link == Link::StoredIn).map(|edge| edge.to).collect();
        let later =
            self.upcoming.iter().copied().filter(|resource| self.is_stale(*resource) && !stores.contains(resource));
        let (mut files, mut seen) = (0, needed.iter().copied().collect::<HashSet<_>>());
        let fits = |resource: &usize| {
            files += self.plan.resources[*resource].removal().map_or(0, |removal| removal.entries);
            files <= LOOK_FILES
        };
        needed.extend(
            ready.take(most).chain(later.take(most)).filter(|resource| seen.insert(*resource)).take_while(fits),
        );
        let mut next = 0;
        while let Some(companions) = needed.get(next).map(|resource| self.companions.get(resource)) {
            next += 1;
            let pending = companions
                .into_iter()
                .flatten()
                .filter(|other| self.report.outcomes[**other].is_none() && !self.removing[**other]);
            needed.extend(pending.filter(|other| seen.insert(**other)));
        }
        needed
    }

    fn look(&mut self, focus: Option<&[usize]>) -> Result<(), Interrupted> {
        let start = Instant::now();
        let dropped = self.looker.look(focus, &self.report.outcomes)?;
        match focus {
            Some(focus) => focus.iter().for_each(|resource| self.looked[*resource] = Some(Instant::now())),
            None => self.looked.fill(Some(start)),
        }
        // Each has its own reason, which is better than that it waited for another.
        dropped.iter().for_each(|(resource, outcome)| self.record(*resource, outcome.clone()));
        dropped.into_iter().for_each(|(resource, _)| self.pass_on(resource));
        Ok(())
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
            self.settled_since_look += 1;
            (self.observe)(Event::Settled(resource, &outcome));
            // The journal has the entry; a run may remove very many.
            self.report.outcomes[resource] =
                Some(if matches!(outcome, Outcome::Deleted(_)) { Outcome::Deleted(None) } else { outcome });
        }
    }

    fn release(&mut self, task: usize) {
        for next in self.tasks.waiting_on(task) {
            self.waits[next] -= 1;
            if self.waits[next] == 0 {
                self.enqueue(next);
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
        let why = format!("it had to wait for {} {}", root.kind.word(), root.name);
        let outcome =
            if matches!(cause, Outcome::Skipped(_)) { Outcome::Skipped(why) } else { Outcome::Abandoned(why) };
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
