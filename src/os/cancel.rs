//! Asking a run to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

/// How often a wait checks whether its run was cancelled.
pub const TICK: Duration = Duration::from_millis(25);

/// Stops a [`Lapse`](crate::Lapse) from another thread. All its clones are one switch, which stays on.
///
/// A cancelled run starts nothing new. It finishes the removals that are under way, runs the
/// `after_delete` of what is gone, and writes its history.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Asks every run that has this switch to stop.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    /// Whether anybody has cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Sleeps for `span`. Returns false as soon as somebody cancels.
    pub fn sleep(&self, span: Duration) -> bool {
        let start = Instant::now();
        while let Some(left) = span
            .checked_sub(start.elapsed())
            .filter(|_| !self.is_cancelled())
        {
            std::thread::sleep(left.min(TICK));
        }
        !self.is_cancelled()
    }
}

/// Setting the flag cancels, which is all that a signal handler may do.
impl From<Arc<AtomicBool>> for Cancel {
    fn from(flag: Arc<AtomicBool>) -> Self {
        Self(flag)
    }
}
