//! The commands that one run has started itself.
//!
//! What they use does not count as in use: lapse's own `git status` is no reason to keep a worktree. Any
//! other child of this process belongs to the program that lapse is a part of, and counts like any process.

use std::io;
use std::process::{Child, Command};
use std::sync::{Mutex, RwLock};
use std::time::Instant;

use crate::model::{HashMap, HashSet};

#[derive(Default)]
pub struct OwnCommands {
    /// Held shared from before a child exists until its pid is noted.
    starting: RwLock<()>,
    /// Each pid, with the time at which it ended.
    pids: Mutex<HashMap<u32, Option<Instant>>>,
}

impl OwnCommands {
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let _starting = self.starting.read();
        let child = command.spawn()?;
        self.note(child.id(), None);
        Ok(child)
    }

    pub fn has_ended(&self, pid: u32) {
        self.note(pid, Some(Instant::now()));
    }

    fn note(&self, pid: u32, ended: Option<Instant>) {
        self.pids
            .lock()
            .expect("no holder panics")
            .insert(pid, ended);
    }

    /// Those that a survey which began at `start` may have seen. An older pid may be another's by now.
    pub fn since(&self, start: Instant) -> HashSet<u32> {
        let _none_is_starting = self.starting.write();
        let pids = self.pids.lock().expect("no holder panics");
        pids.iter()
            .filter(|(_, ended)| ended.is_none_or(|ended| ended >= start))
            .map(|(pid, _)| *pid)
            .collect()
    }
}
