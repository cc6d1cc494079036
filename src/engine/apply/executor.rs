//! Carries a plan out. One thread, this module's, makes every decision; workers only run hooks and remove.
//!
//! Each deletion is a short chain of tasks (`tasks`): its hook, its removal, its hook afterwards. A task is ready once
//! all that it waits for is done. Ready tasks queue in lanes, and start as jobs (`lanes`). If the readings behind a job are
//! over five seconds old, the planner first runs again on just those resources (`freshness`, `look`). Then the verifier
//! gives a permit for each removal, and the `gate` lets it pass unless it has been leased.
//!
//! Say a container and its volume are to go, and the engine refuses to remove the container. The container has
//! failed, the volume is skipped since it had to wait for that, and all else goes on.

use std::collections::HashMap;

use super::families::Families;
use super::free_space_batches::{FreeSpaceBatch, FreeSpaceBatches};
use super::freshness::Freshness;
use super::gate::Gate;
use super::journal::Journal;
use super::lanes::{Job, Lanes};
use super::look::{Care, LookResult, Looker};
use super::pool::with_workers;
use super::tasks::{Phase, Task, Tasks};
use super::work::Item;
use super::work::Work;
use super::{Readings, Run, work};
use crate::engine::observe::Interrupted;
use crate::model::{HashSet, Outcome, Plan, Progress, Report, RuleId};
use crate::providers::{RemovalOutcome, Tickets};
use crate::verify::{Permit, Refusal, Timing};

/// How many jobs run at once in all lanes together.
const MOST_JOBS: usize = 320;
/// How often a resource is looked at anew because something changed just before its deletion.
const MOST_OUTDATED: u32 = 3;

struct Executor<'p, 'e> {
    run: Run<'p>,
    plan: &'p Plan,
    tasks: &'p Tasks,
    gate: &'p Gate<'p>,
    /// How many tasks each still waits for.
    waits: Vec<u32>,
    lanes: Lanes<'p>,
    freshness: Freshness<'p>,
    looker: Looker<'p>,
    /// From second looks.
    later_tickets: Tickets,
    /// The resources whose removal has found them changed, and which get one more look.
    changed: HashSet<usize>,
    /// How often each removal has found its look outdated.
    outdated: HashMap<usize, u32>,
    /// The tasks that have found the disk too full, each with its error.
    out_of_room: Vec<(usize, String)>,
    /// Whether anything has been deleted since those were last tried.
    has_made_room: bool,
    report: Report,
    journal: &'e Journal<'e>,
    observe: &'e mut dyn FnMut(Progress),
}

pub fn execute(
    run: &Run,
    readings: Readings,
    id: &str,
    journal: &Journal,
    observe: &mut dyn FnMut(Progress),
) -> Report {
    let plan = run.plan;
    let families = Families::of(plan);
    let gate = Gate::new(&run.world.local, &families, readings.leases);
    let tasks = Tasks::new(plan, &families);
    let mut waits = vec![0; tasks.len()];
    for waiting in (0..tasks.len()).flat_map(|task| tasks.waiting_on(task)) {
        waits[waiting] += 1;
    }
    let mut free_space_batches = FreeSpaceBatches::start(&run.world.local, plan);
    for first in free_space_batches
        .held_back()
        .filter_map(|resource| tasks.of(resource).next())
    {
        waits[first] += 1;
    }
    let mut lanes = Lanes::new(*run, &tasks, &gate);
    for task in (0..tasks.len()).filter(|task| waits[*task] == 0) {
        lanes.add(task);
    }
    let mut executor = Executor {
        run: *run,
        plan,
        tasks: &tasks,
        gate: &gate,
        waits,
        lanes,
        freshness: Freshness::new(*run, readings.taken),
        looker: Looker::new(*run, readings.inventory, readings.glances),
        outdated: HashMap::default(),
        later_tickets: Tickets::default(),
        changed: HashSet::default(),
        out_of_room: Vec::new(),
        has_made_room: false,
        report: Report {
            run: id.into(),
            outcomes: vec![None; plan.resources.len()],
            ..Report::default()
        },
        journal,
        observe,
    };
    let all = plan.deletions().map(|(index, _)| index);
    match readings.taken {
        Some(taken) => {
            let timing = Timing {
                taken,
                ended: taken,
            };
            let places: Vec<usize> = all.collect();
            let refused =
                executor
                    .looker
                    .verifier
                    .examine(plan, places.iter().map(|it| (*it, *it)), timing);
            executor.drop_all(
                refused
                    .into_iter()
                    .map(|(index, refusal)| (index, refusal.into()))
                    .collect(),
            );
        }
        // While a person read the plan, anything may have changed, floors and ceilings too.
        None => executor.take_in(&Vec::from_iter(all), |executor| {
            executor.looker.look_at_all()
        }),
    }
    executor.walk_and_retry(id, journal);
    while let Some(batch) = free_space_batches.next_batch(&executor.report.outcomes) {
        executor.let_go(batch);
        executor.walk_and_retry(id, journal);
    }
    for (task, why) in std::mem::take(&mut executor.out_of_room) {
        executor.finish(task, Some(Outcome::Failed(why).into()));
    }
    executor.report.disks = free_space_batches.finish();
    executor.report.interrupted = run.world.local.is_cancelled();

    let why = if executor.report.interrupted {
        "lapse was interrupted"
    } else {
        "it had to wait for something that stayed"
    };
    for (index, _) in plan.deletions() {
        if executor.report.outcomes[index].is_none() {
            executor.record(index, Outcome::Abandoned(why.into()));
        }
    }
    executor.report
}

impl<'p> Executor<'p, '_> {
    /// Does all that is ready. What has found no room gets another try once the rest has made some.
    fn walk_and_retry(&mut self, id: &str, journal: &Journal) {
        self.walk(id, journal);
        while !self.out_of_room.is_empty() && std::mem::take(&mut self.has_made_room) {
            for (task, _) in std::mem::take(&mut self.out_of_room) {
                self.lanes.add(task);
            }
            self.walk(id, journal);
        }
    }

    fn let_go(&mut self, batch: FreeSpaceBatch) {
        self.drop_all(batch.dropped);
        let tasks = self.tasks;
        for first in batch
            .going
            .into_iter()
            .filter_map(|resource| tasks.of(resource).next())
        {
            self.end_one_wait(first);
        }
    }

    fn walk(&mut self, id: &str, journal: &Journal) {
        let (run, gate) = (self.run, self.gate);
        let work = |(job, work): (Job, Work<'p>)| {
            (
                work::work(&self.run.world.local, &run, id, journal, gate, &work),
                job,
            )
        };
        with_workers(&self.run.world.local, work, |mut pool| {
            loop {
                while let Some(job) = pool.has_room(MOST_JOBS).then(|| self.next_job()).flatten() {
                    pool.start(job);
                }
                if pool.is_idle() {
                    return;
                }
                let wake = self.lanes.next_wake().filter(|_| pool.has_room(MOST_JOBS));
                let Some((outcomes, job)) = pool.wait(wake) else {
                    continue;
                };
                self.lanes.end(job.lane);
                for (task, outcome) in job.tasks.into_iter().zip(outcomes) {
                    self.finish(task, outcome);
                }
            }
        });
    }

    /// After an interrupt, only the hook of what is already gone still runs.
    fn is_open(&self, task: usize) -> bool {
        let task = self.tasks.get(task);
        task.phase == Phase::After
            || (self.report.outcomes[task.resource].is_none()
                && !self.run.world.local.is_cancelled())
    }

    fn drop_closed(&mut self, tasks: &mut Vec<usize>) {
        let closed: Vec<usize> = tasks.extract_if(.., |task| !self.is_open(*task)).collect();
        for task in closed {
            self.pass_if_gone(task);
        }
    }

    /// A resource that turns out to be gone needs no hook and no check. Others may wait for those,
    /// as a unit's members do for the check of its first, so they count as passed.
    fn pass_if_gone(&mut self, task: usize) {
        let Task { resource, phase } = self.tasks.get(task);
        let is_gone = self.report.outcomes[resource]
            .as_ref()
            .is_some_and(Outcome::is_done);
        if is_gone && matches!(phase, Phase::Before | Phase::Check) {
            self.release(task);
        }
    }

    fn next_job(&mut self) -> Option<(Job, Work<'p>)> {
        loop {
            let mut job = self.lanes.start()?;
            self.drop_closed(&mut job.tasks);
            let resources: Vec<_> = job
                .tasks
                .iter()
                .map(|task| self.tasks.get(*task).resource)
                .collect();
            let now = self.run.stopwatch();
            if resources
                .iter()
                .any(|resource| self.freshness.is_stale(*resource, now))
            {
                let focus = self
                    .freshness
                    .focus(resources, self.lanes.next_in(job.lane), now);
                let has_changed = focus.iter().any(|resource| self.changed.contains(resource));
                let care = if has_changed {
                    Care::WalkLast
                } else {
                    Care::Usual
                };
                self.take_in(&focus, |executor| {
                    executor
                        .looker
                        .look(&focus, care, &executor.report.outcomes)
                });
                self.drop_closed(&mut job.tasks);
            }
            let permits = self.permits(&mut job.tasks);
            if job.tasks.is_empty() {
                self.lanes.end(job.lane);
                continue;
            }
            let work = self.start(&job, permits);
            return Some((job, work));
        }
    }

    /// One for each removal among `tasks`. A removal that gets none is taken out.
    fn permits(&mut self, tasks: &mut Vec<usize>) -> Vec<Permit<'p>> {
        let now = self.run.stopwatch();
        let mut permits = Vec::new();
        tasks.retain(|&task| {
            let Task { resource, phase } = self.tasks.get(task);
            if phase != Phase::Remove {
                return true;
            }
            match self
                .looker
                .verifier
                .permit(resource, &self.report.outcomes, now)
            {
                Ok(permit) => {
                    permits.push(permit);
                    return true;
                }
                Err(Refusal::Stale) => self.finish(task, Some(RemovalOutcome::Stale)),
                Err(refusal) => self.finish(task, Some(Outcome::from(refusal).into())),
            }
            false
        });
        permits
    }

    fn start(&mut self, job: &Job, permits: Vec<Permit<'p>>) -> Work<'p> {
        let mut permits = permits.into_iter();
        let tasks = self.tasks;
        let resources = job.tasks.iter().map(|task| tasks.get(*task).resource);
        let mut work = Work {
            phase: tasks.get(job.tasks[0]).phase,
            items: Vec::with_capacity(job.tasks.len()),
            fresh_until: self.freshness.deadline(resources.clone()),
        };
        for resource in resources {
            let mut item = Item {
                resource,
                ticket: None,
                permit: permits.next(),
                glances: Vec::new(),
                owners: Vec::new(),
            };
            match work.phase {
                Phase::Before => self.freshness.start_hook(resource, self.run.stopwatch()),
                Phase::Remove => {
                    self.freshness.pass(resource);
                    item.ticket = self.later_tickets.remove(&resource);
                    item.glances = self.looker.glances(resource);
                    item.owners = self.gate.families.owners(resource);
                    item.owners.retain(|it| {
                        self.freshness.is_pending(*it) && !self.plan.resources[*it].is_forced()
                    });
                }
                Phase::Check | Phase::After => {}
            }
            work.items.push(item);
        }
        work
    }

    /// Takes a look at `judged`, and acts on what it finds.
    fn take_in(
        &mut self,
        judged: &[usize],
        look: impl FnOnce(&mut Self) -> Result<LookResult, Interrupted>,
    ) {
        let start = self.run.stopwatch();
        // After an interrupt no task is open any more, so nothing is deleted for want of this look.
        let Ok(found) = look(self) else {
            return;
        };
        self.freshness.saw(judged, start, &found);
        self.later_tickets.extend(found.tickets);
        self.drop_all(found.dropped);
    }

    /// Settles deletions that are not to be tried.
    fn drop_all(&mut self, mut dropped: Vec<(usize, Outcome)>) {
        // A removal that is under way reports for itself.
        dropped.retain(|(resource, _)| self.freshness.is_pending(*resource));
        // All are recorded before any is passed on: its own reason is better than that it waited
        // for another.
        for (resource, outcome) in &dropped {
            self.record(*resource, outcome.clone());
        }
        for (resource, _) in dropped {
            self.pass_on(resource);
        }
    }

    fn finish(&mut self, task: usize, attempt: Option<RemovalOutcome>) {
        let Task { resource, phase } = self.tasks.get(task);
        if phase == Phase::Before {
            self.freshness.end_hook(resource, self.run.stopwatch());
        }
        let outcome = match attempt {
            None => None,
            Some(RemovalOutcome::Settled(outcome)) => Some(outcome),
            Some(RemovalOutcome::Undoable(undo)) => {
                self.journal.keep_undo(resource, undo);
                Some(Outcome::Deleted)
            }
            Some(RemovalOutcome::Changed)
                if !self.may_have_changed_it(resource) || !self.changed.insert(resource) =>
            {
                Some(Outcome::Skipped(RemovalOutcome::CHANGED.into()))
            }
            Some(RemovalOutcome::Outdated) if self.is_outdated_too_often(resource) => {
                Some(Outcome::Skipped(RemovalOutcome::CHANGED.into()))
            }
            Some(RemovalOutcome::NoRoom(why)) => {
                self.freshness.reopen(resource);
                return self.out_of_room.push((task, why));
            }
            Some(RemovalOutcome::Changed | RemovalOutcome::Stale | RemovalOutcome::Outdated) => {
                self.freshness.reopen(resource);
                return self.lanes.add(task);
            }
        };
        match (phase, outcome) {
            (Phase::After, Some(failure)) => {
                self.report.failed_hooks += 1;
                (self.observe)(Progress::HookFailed(
                    resource,
                    failure.why().unwrap_or_default(),
                ));
            }
            (Phase::After, None) => (self.observe)(Progress::HookRan(resource)),
            // A look settled it while its hook ran.
            _ if self.report.outcomes[resource].is_some() => self.pass_if_gone(task),
            (_, None) => self.release(task),
            (_, Some(outcome)) => {
                self.record(resource, outcome);
                self.pass_on(resource);
            }
        }
    }

    fn is_outdated_too_often(&mut self, resource: usize) -> bool {
        let count = self.outdated.entry(resource).or_default();
        *count += 1;
        *count >= MOST_OUTDATED
    }

    /// Whether a hook, a probe or something that this run has stopped may have written to a resource.
    fn may_have_changed_it(&self, resource: usize) -> bool {
        let Plan {
            resources, edges, ..
        } = self.plan;
        let runs_commands =
            |rule: &RuleId| self.run.rulebook.policy.rule(*rule).runs_commands_first();
        let is_stopped = |index: usize| {
            resources[index]
                .removal()
                .is_some_and(|it| it.drain.is_some())
        };
        resources[resource].rules.iter().any(runs_commands)
            || edges
                .iter()
                .any(|edge| edge.to == resource && is_stopped(edge.from))
    }

    fn record(&mut self, resource: usize, outcome: Outcome) {
        if self.report.outcomes[resource].is_none() {
            self.freshness.pass(resource);
            if !self.plan.resources[resource].is_deleted_with_parent() {
                self.gate.settle(resource, &outcome);
            }
            self.has_made_room |= outcome.frees();
            (self.observe)(Progress::Settled(resource, &outcome));
            self.report.outcomes[resource] = Some(outcome.clone());
            self.record_contents(resource, resource, &outcome);
        }
    }

    /// Gives what was to go with `parent` the outcome of `removed`, the resource whose removal was
    /// to delete it.
    fn record_contents(&mut self, parent: usize, removed: usize, outcome: &Outcome) {
        let plan = self.plan;
        for content in plan.deleted_with(parent) {
            let went = || {
                crate::providers::files::io::went_with(
                    &self.run.world.local,
                    &plan.resources[content],
                    &plan.resources[removed],
                )
            };
            let own = match outcome {
                done if done.is_done() => done.clone(),
                Outcome::Failed(_) if went() => Outcome::Deleted,
                undone => undone.passed_on(format!(
                    "it was to go with {}",
                    plan.resources[parent].name()
                )),
            };
            self.record_contents(content, removed, outcome);
            self.record(content, own);
        }
    }

    fn release(&mut self, task: usize) {
        for next in self.tasks.waiting_on(task) {
            self.end_one_wait(next);
        }
    }

    fn end_one_wait(&mut self, task: usize) {
        self.waits[task] -= 1;
        if self.waits[task] == 0 {
            self.lanes.add(task);
        }
    }

    /// Lets what waited for a settled resource go on, or skips it.
    fn pass_on(&mut self, resource: usize) {
        let tasks = self.tasks;
        let Some(cause) = self.report.outcomes[resource].clone() else {
            return;
        };
        if cause.is_done() {
            for removal in tasks
                .of(resource)
                .filter(|task| tasks.get(*task).phase == Phase::Remove)
            {
                self.release(removal);
            }
            return;
        }
        let root = &self.plan.resources[resource];
        let outcome = cause.passed_on(format!(
            "it had to wait for {} {}",
            root.kind().word(),
            root.name()
        ));
        let with_root = format!(
            "its unit had to wait for {} {}",
            root.kind().word(),
            root.name()
        );
        let mut stopped_units = HashSet::default();
        let mut stuck = vec![resource];
        while let Some(resource) = stuck.pop() {
            let unit = self
                .plan
                .units
                .of(resource)
                .filter(|unit| stopped_units.insert(unit.members[0]));
            for &member in unit.iter().flat_map(|unit| &unit.members) {
                if self.freshness.is_pending(member) && self.report.outcomes[member].is_none() {
                    self.record(member, cause.passed_on(with_root.clone()));
                    stuck.push(member);
                }
            }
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
