//! What ends the pause between two sweeps: the interval, SIGUSR1, or a disk that runs low.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::model::{Disk, Plan};
use crate::os::{disk, interrupt};

/// How often the disks are measured.
const POLL: Duration = Duration::from_secs(1);
/// The least pause while a target stays broken. More may have come of age by then.
const RETRY: Duration = Duration::from_secs(60);

pub struct Alarm {
    every: Duration,
    nudged: Arc<AtomicBool>,
    /// Those of the latest plan, with `--on-low-space`. Without that, `None`.
    disks: Option<Vec<Disk>>,
    has_planned: bool,
    /// The last sweep's deletions freed little, so more of them would only lose more.
    pub is_futile: bool,
}

impl Alarm {
    pub fn new(every: Duration, on_low_space: bool) -> Self {
        Self {
            every,
            nudged: interrupt::listen_for_nudges(),
            disks: on_low_space.then(Vec::new),
            has_planned: false,
            is_futile: false,
        }
    }

    pub fn watch_disks_of(&mut self, plan: &Plan) {
        self.has_planned = true;
        if let Some(disks) = &mut self.disks {
            *disks = plan.disks.iter().map(Disk::targets_only).collect();
        }
    }

    /// For each target, whether it is broken. One that cannot be measured may be.
    fn broken(&self) -> Vec<bool> {
        let mut broken = Vec::new();
        for disk in self.disks.iter().flatten() {
            let space = disk::space_for(&disk.pool.path);
            for goal in &disk.goals {
                let level = space.as_ref().map_or(0, |space| goal.level(*space, *space));
                broken.extend(goal.targets.iter().map(|(_, target)| level < *target));
            }
        }
        broken
    }

    /// Waits until the next sweep is due. The last one `took` this long, and has left `unmet` targets
    /// or not. Returns false on an interrupt.
    ///
    /// A target that a sweep could not meet does not start the next one at once, or lapse would do
    /// nothing else for as long as the disk is full.
    pub fn wait(&self, took: Duration, unmet: bool) -> bool {
        let start = Instant::now();
        let retry = RETRY.max(10 * took);
        let mut was_broken = self.broken();
        // It has broken again just after the sweep.
        if !unmet {
            was_broken.fill(false);
        }
        let mut next_poll = POLL;
        while start.elapsed() < self.every && !self.nudged.swap(false, Ordering::SeqCst) {
            if !interrupt::sleep(interrupt::TICK.min(self.every)) {
                return false;
            }
            if self.disks.is_none() || start.elapsed() < next_poll {
                continue;
            }
            next_poll = start.elapsed() + POLL;
            let broken = self.broken();
            let has_just_broken = broken.iter().zip(&was_broken).any(|(is, was)| *is && !was);
            let may_be_low = broken.contains(&true) || !self.has_planned;
            if has_just_broken || (may_be_low && !self.is_futile && start.elapsed() >= retry) {
                break;
            }
            was_broken = broken;
        }
        !interrupt::requested()
    }
}
