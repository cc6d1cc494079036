//! Stopping a process with its descendants.

use crate::os::System;
use crate::os::backend;
use std::io;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::OsError;
use super::processes::Living;

/// How long a killed process may take to be gone.
const DYING: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum StopError {
    #[error("it outlived SIGKILL")]
    Survived,
    #[error("cannot stop it ({0})")]
    Os(OsError),
}

/// Processes, each by pid and start time.
struct Family(Vec<(u32, u64)>);

impl Family {
    /// Drops the members that have exited, and adds the children of the others. A child has to be
    /// found while its parent lives, because an orphan gets a new parent.
    fn update(&mut self, system: &System) -> io::Result<()> {
        let is_member = |pid: u32| self.0.iter().any(|(member, _)| *member == pid);
        let mut all = backend::living(system, is_member)?;
        let mut members: Vec<Living> = all
            .extract_if(.., |status| self.0.contains(&(status.pid, status.ticks)))
            .collect();
        let mut next = 0;
        while let Some(parent) = members.get(next).map(|status| status.pid) {
            members.extend(all.extract_if(.., |status| status.parent == parent));
            next += 1;
        }
        self.0 = members
            .iter()
            .map(|status| (status.pid, status.ticks))
            .collect();
        Ok(())
    }

    fn signal(&self, signal: Signal) -> io::Result<()> {
        let send = |&(pid, ticks): &(u32, u64)| backend::signal(pid, ticks, signal);
        self.0.iter().try_for_each(send)
    }

    /// Whether all have exited in time. `again` is sent to those that are found meanwhile.
    fn wait(&mut self, system: &System, span: Duration, again: Option<Signal>) -> io::Result<bool> {
        let start = Instant::now();
        let mut pause = Duration::from_millis(5);
        loop {
            self.update(system)?;
            if self.0.is_empty() {
                return Ok(true);
            }
            let Some(left) = span.checked_sub(start.elapsed()) else {
                return Ok(false);
            };
            if let Some(signal) = again {
                self.signal(signal)?;
            }
            std::thread::sleep(pause.min(left));
            pause = (pause * 2).min(Duration::from_millis(100));
        }
    }
}

/// SIGTERM, up to `drain` to exit, then SIGKILL.
pub fn stop(system: &System, pid: u32, ticks: u64, drain: Duration) -> Result<(), StopError> {
    let mut family = Family(vec![(pid, ticks)]);
    let stopped = family.update(system).and_then(|()| {
        family.signal(Signal::TERM)?;
        // A suspended process handles no signal until it runs again.
        family.signal(Signal::CONT)?;
        Ok(family.wait(system, drain, None)? || family.wait(system, DYING, Some(Signal::KILL))?)
    });
    match stopped {
        Ok(true) => Ok(()),
        Ok(false) => Err(StopError::Survived),
        Err(error) => Err(StopError::Os(error.into())),
    }
}

/// Ends a probe that the engine started for lapse, if this machine's process with that pid is in
/// that container.
#[cfg(feature = "docker")]
pub fn kill_in_container(system: &System, pid: u32, container: &str) {
    if let Some(ticks) = backend::ticks_if_in(pid, container) {
        // Without the right to signal it, it runs on, and its answer is unknown all the same.
        let _ =
            Family(vec![(pid, ticks)]).wait(system, Duration::from_millis(200), Some(Signal::KILL));
    }
}
