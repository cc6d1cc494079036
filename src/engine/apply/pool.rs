//! Threads that are started as jobs come, so that each job has one however long the others wait.

use crate::os::System;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;

pub struct Workers<'a, Job, Done> {
    jobs: Sender<Job>,
    results: Receiver<thread::Result<Done>>,
    /// Whether the system gave it another thread.
    grow: &'a dyn Fn() -> bool,
    /// Does a job on the caller's thread, where the system gives no other.
    work_here: &'a dyn Fn(Job),
    threads: usize,
    running: usize,
}

/// Calls `drive` with a pool whose threads do `work`.
pub fn with_workers<Job: Send, Done: Send>(
    system: &System,
    work: impl Fn(Job) -> Done + Sync,
    drive: impl FnOnce(Workers<Job, Done>),
) {
    let (jobs, inbox) = channel();
    let (outbox, results) = channel();
    let inbox = Mutex::new(inbox);
    let next = || inbox.lock().expect("no holder panics").recv();
    let serve = || {
        while next().is_ok_and(|job| {
            outbox
                .send(catch_unwind(AssertUnwindSafe(|| work(job))))
                .is_ok()
        }) {}
    };
    thread::scope(|scope| {
        // Jobs use the global pool, which without threads of its own works only for this thread.
        let grow =
            || system.has_threads() && thread::Builder::new().spawn_scoped(scope, serve).is_ok();
        let work_here = |job| {
            outbox
                .send(Ok(work(job)))
                .expect("the pool has the receiver")
        };
        drive(Workers {
            jobs,
            results,
            grow: &grow,
            work_here: &work_here,
            threads: 0,
            running: 0,
        });
    });
}

impl<Job, Done> Workers<'_, Job, Done> {
    /// Whether a job would start at once. A limit on threads narrows the pool, and stops nothing.
    pub fn has_room(&mut self, most: usize) -> bool {
        if self.running == self.threads && self.threads < most && (self.grow)() {
            self.threads += 1;
        }
        self.running < self.threads.max(1)
    }

    pub fn start(&mut self, job: Job) {
        self.running += 1;
        if self.threads == 0 {
            (self.work_here)(job);
        } else {
            self.jobs.send(job).expect("the inbox outlives the pool");
        }
    }

    pub fn is_idle(&self) -> bool {
        self.running == 0
    }

    /// What the next job to end has done; `None` if none is running, or none ends `by` then. A job's panic comes out here.
    pub fn wait(&mut self, by: Option<std::time::Instant>) -> Option<Done> {
        let still_running = self.running.checked_sub(1)?;
        let done = match by {
            Some(time) => self
                .results
                .recv_timeout(time.saturating_duration_since(std::time::Instant::now()))
                .ok()?,
            None => self.results.recv().expect("the outbox outlives the pool"),
        };
        self.running = still_running;
        Some(done.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic = "in a job"]
    fn a_job_that_panics_does_not_hang_the_run() {
        let drive = |mut pool: Workers<(), ()>| {
            assert!(pool.has_room(1));
            pool.start(());
            pool.wait(None);
        };
        let system = System::new(Default::default(), Default::default(), Default::default());
        with_workers(&system, |()| panic!("in a job"), drive);
    }
}
