//! The time of day, and the stopwatch that says how old a reading is.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::model::Time;

/// The system's time. Ages count from it.
pub fn now() -> Time {
    jiff::Timestamp::now().into()
}

/// The clock that a run is given.
#[derive(Clone, Debug)]
pub struct Clock {
    started: Instant,
    /// A file whose lines are seconds to add to the stopwatch, so that a test can age a reading
    /// without sleeping. That can only make lapse look again sooner, and never moves the time of
    /// day.
    skipped: Option<PathBuf>,
}

impl Clock {
    pub fn start(skipped: Option<PathBuf>) -> Self {
        Self {
            started: Instant::now(),
            skipped,
        }
    }

    pub fn now(&self) -> Time {
        now()
    }

    /// How long the run has taken.
    pub fn stopwatch(&self) -> Duration {
        let lines = self
            .skipped
            .as_ref()
            .and_then(|file| std::fs::read_to_string(file).ok())
            .unwrap_or_default();
        let seconds: u64 = lines
            .lines()
            .filter_map(|line| line.trim().parse::<u32>().ok())
            .map(u64::from)
            .sum();
        self.started.elapsed() + Duration::from_secs(seconds)
    }
}

/// A moment on a run's stopwatch.
#[derive(Clone)]
pub struct Deadline {
    pub clock: Clock,
    pub at: Duration,
}

impl Deadline {
    pub fn has_passed(&self) -> bool {
        self.clock.stopwatch() >= self.at
    }
}
