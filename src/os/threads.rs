//! A run's pool of threads, with as many as the system allows.
//!
//! rayon builds no pool if one thread is refused. So the threads are started first, and the pool is
//! built to fit their number.

use std::io;
use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread;

use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

use super::Environment;

pub struct Threads {
    /// `None` if the system gave no thread, and the caller's is a worker of rayon's already.
    pool: Option<ThreadPool>,
    pub are_own: bool,
}

impl Threads {
    pub fn start(env: &Environment) -> Self {
        let chosen = env
            .text("RAYON_NUM_THREADS")
            .and_then(|value| value.parse().ok());
        let wanted = chosen
            .or_else(|| thread::available_parallelism().ok())
            .map_or(1, NonZero::get);
        let wanted = wanted.min(rayon::max_num_threads());
        let mut waiting: Vec<_> = (0..wanted)
            .map_while(|_| start_waiting_thread().ok())
            .collect();
        if waiting.len() < wanted {
            // The limit counts processes too, so leave room for git and for the policy's commands.
            waiting.truncate(waiting.len().div_ceil(2));
        }
        tracing::debug!(wanted, started = waiting.len(), "starting the thread pool");

        let hand_over = |worker: ThreadBuilder| {
            let sent = waiting[worker.index()].send(worker);
            sent.map_err(|_| io::Error::other("a waiting thread has ended"))
        };
        let pool = match waiting.len() {
            0 => ThreadPoolBuilder::new()
                .num_threads(1)
                .use_current_thread()
                .build(),
            count => ThreadPoolBuilder::new()
                .num_threads(count)
                .spawn_handler(hand_over)
                .build(),
        };
        Self {
            pool: pool.ok(),
            are_own: !waiting.is_empty(),
        }
    }

    pub fn install<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match &self.pool {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }
}

/// Starts a thread that runs the worker which is sent to it. It ends at once if the sender is
/// dropped instead.
fn start_waiting_thread() -> io::Result<Sender<ThreadBuilder>> {
    let (sender, receiver) = mpsc::channel::<ThreadBuilder>();
    thread::Builder::new().spawn(move || receiver.recv().map(ThreadBuilder::run))?;
    Ok(sender)
}

/// Does work that mostly waits, for up to `width` items at once. The caller's thread is one of those, so it needs no
/// other. The results are in the order of the items.
pub fn side_by_side<T: Sync, R: Send>(
    items: &[T],
    width: usize,
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let take = || {
        let at = next.fetch_add(1, Ordering::Relaxed);
        Some((at, work(items.get(at)?)))
    };
    let drain = || Vec::from_iter(std::iter::from_fn(take));
    let mut results = thread::scope(|scope| {
        let start = |_| thread::Builder::new().spawn_scoped(scope, drain).ok();
        let helpers: Vec<_> = (1..width.min(items.len())).map_while(start).collect();
        let mut results = drain();
        for helper in helpers {
            results.extend(
                helper
                    .join()
                    .unwrap_or_else(|it| std::panic::resume_unwind(it)),
            );
        }
        results
    });
    results.sort_unstable_by_key(|(at, _)| *at);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Does work that cannot be interrupted. Returns `None` as soon as `gives_up` says so, and leaves the
/// work's thread behind then.
pub fn unless<T: Send + 'static>(
    gives_up: impl Fn() -> bool,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<Option<T>> {
    let (done, result) = mpsc::channel();
    thread::Builder::new().spawn(move || drop(done.send(work())))?;
    loop {
        match result.recv_timeout(super::TICK) {
            Err(mpsc::RecvTimeoutError::Timeout) if !gives_up() => {}
            ended => return Ok(ended.ok()),
        }
    }
}
