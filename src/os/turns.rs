//! The limit on how many commands run at once.
//!
//! A command that finds no descriptor would make its resource unknown, so it waits for its turn
//! instead. lapse does not raise its own limit on descriptors, because the commands would inherit
//! the raised one.

use std::sync::{Condvar, Mutex, MutexGuard};

use super::descriptor_limit;

/// The most that starting one command takes: two pipes, `/dev/null`, and a pipe that reports a
/// failed `exec`.
const DESCRIPTORS_PER_COMMAND: usize = 8;

pub struct Turns {
    usual_limit: usize,
    counts: Mutex<Counts>,
    turn_ended: Condvar,
}

struct Counts {
    /// Lowered when the system refuses a command, until no command runs or waits any more.
    limit: usize,
    running: usize,
    waiting: usize,
}

/// The right to run one command, until it is dropped.
pub struct Turn<'a> {
    turns: &'a Turns,
    /// No other command can run during this turn.
    is_alone: bool,
}

impl Turns {
    /// Commands get half of the descriptors. Walks, stores and Docker requests go on beside them.
    pub fn for_commands() -> Self {
        Self::new(descriptor_limit() / 2 / DESCRIPTORS_PER_COMMAND)
    }

    fn new(limit: usize) -> Self {
        let limit = limit.max(1);
        let counts = Counts {
            limit,
            running: 0,
            waiting: 0,
        };
        Self {
            usual_limit: limit,
            counts: Mutex::new(counts),
            turn_ended: Condvar::new(),
        }
    }

    pub fn wait(&self) -> Turn<'_> {
        let is_alone = self.admit(self.counts());
        Turn {
            turns: self,
            is_alone,
        }
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().expect("no holder panics")
    }

    /// Waits until one more command may run. Returns whether it will be the only one.
    fn admit(&self, mut counts: MutexGuard<Counts>) -> bool {
        counts.waiting += 1;
        while counts.running >= counts.limit {
            counts = self.turn_ended.wait(counts).expect("no holder panics");
        }
        counts.waiting -= 1;
        counts.running += 1;
        counts.limit == 1
    }
}

impl Turn<'_> {
    /// For a command that the system had no room for: lowers the limit to the number of other
    /// commands, and waits for one of them to end. Returns false if the command was alone, so that
    /// waiting cannot help.
    pub fn wait_for_room(&mut self) -> bool {
        if self.is_alone {
            return false;
        }
        let mut counts = self.turns.counts();
        counts.running -= 1;
        counts.limit = counts.running.clamp(1, counts.limit);
        self.is_alone = self.turns.admit(counts);
        true
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut counts = self.turns.counts();
        counts.running -= 1;
        if counts.running == 0 && counts.waiting == 0 {
            counts.limit = self.turns.usual_limit;
        }
        self.turns.turn_ended.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_command_waits_for_another_and_gives_up_only_when_it_was_alone() {
        let turns = Turns::new(4);
        let other = turns.wait();
        let mut refused = turns.wait();
        std::thread::scope(|scope| {
            let retry = scope.spawn(|| refused.wait_for_room());
            while turns.counts().waiting == 0 {
                std::thread::yield_now();
            }
            drop(other);
            assert!(retry.join().unwrap());
        });
        assert!(!refused.wait_for_room());
        drop(refused);
        assert_eq!(turns.counts().limit, 4);
    }
}
