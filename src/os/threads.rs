//! Starts rayon's global pool with the threads that the system allows.
//!
//! Left alone, the pool starts at its first use and panics if one thread is refused. A
//! `build_global` that failed cannot be tried again either. So the threads are started first, and
//! the pool is built to fit their number.

use std::num::NonZero;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::{io, thread};

use rayon::{ThreadBuilder, ThreadPoolBuilder};

static IS_ALONE: AtomicBool = AtomicBool::new(false);

/// Does nothing after its first call.
pub fn start_thread_pool() {
    static STARTED: Once = Once::new();
    STARTED.call_once(build_pool);
}

/// Whether the pool has threads of its own. If not, only the thread that started it may use it.
pub fn has_threads() -> bool {
    start_thread_pool();
    !IS_ALONE.load(Ordering::Relaxed)
}

fn build_pool() {
    let wanted = wanted_threads();
    let mut waiting: Vec<_> = (0..wanted)
        .map_while(|_| start_waiting_thread().ok())
        .collect();
    if waiting.len() < wanted {
        // The limit counts processes too, so leave room for git and for the policy's commands.
        waiting.truncate(waiting.len().div_ceil(2));
    }
    tracing::debug!(wanted, started = waiting.len(), "starting the thread pool");

    IS_ALONE.store(waiting.is_empty(), Ordering::Relaxed);
    let built = if waiting.is_empty() {
        ThreadPoolBuilder::new()
            .num_threads(1)
            .use_current_thread()
            .build_global()
    } else {
        let hand_over = |worker: ThreadBuilder| {
            let sender = &waiting[worker.index()];
            sender
                .send(worker)
                .map_err(|_| io::Error::other("a waiting thread has ended"))
        };
        ThreadPoolBuilder::new()
            .num_threads(waiting.len())
            .spawn_handler(hand_over)
            .build_global()
    };
    // A program that calls `lapse::run` may have built the pool already, and that pool serves as
    // well.
    if let Err(error) = built {
        tracing::debug!(%error, "using the thread pool that exists");
    }
}

/// The number that rayon would choose.
fn wanted_threads() -> usize {
    let chosen = std::env::var("RAYON_NUM_THREADS")
        .ok()
        .and_then(|value| value.parse().ok());
    let count = chosen
        .or_else(|| thread::available_parallelism().ok())
        .map_or(1, NonZero::get);
    count.min(rayon::max_num_threads())
}

/// Starts a thread that runs the worker which is sent to it. It ends at once if the sender is
/// dropped instead.
fn start_waiting_thread() -> io::Result<Sender<ThreadBuilder>> {
    let (sender, receiver) = mpsc::channel::<ThreadBuilder>();
    thread::Builder::new().spawn(move || {
        if let Ok(worker) = receiver.recv() {
            worker.run();
        }
    })?;
    Ok(sender)
}

/// `None` if `work` takes longer than `limit`. Its thread is left behind then.
#[cfg(feature = "kubernetes")]
pub fn within<T: Send + 'static>(
    limit: std::time::Duration,
    work: impl FnOnce() -> T + Send + Clone + 'static,
) -> Option<T> {
    let (done, result) = mpsc::channel();
    let here = work.clone();
    if thread::Builder::new()
        .spawn(move || drop(done.send(work())))
        .is_err()
    {
        return Some(here());
    }
    result.recv_timeout(limit).ok()
}
