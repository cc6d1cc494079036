//! rayon's global pool, which walks and searches run on.

use std::num::NonZero;
use std::sync::Once;
use std::sync::mpsc::{Sender, channel};

use rayon::{ThreadBuilder, ThreadPoolBuilder};

/// Starts the pool with as many threads as the system gives, or on this thread alone if it gives none.
///
/// Call it before using rayon. Left to itself, rayon panics if one thread is refused, and it allows no second try.
pub fn start_thread_pool() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let threads: Vec<_> = (0..wanted_threads()).map_while(|_| idle_thread()).collect();
        // Building fails only if the pool has been started already. The idle threads then end.
        let _ = if threads.is_empty() {
            ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()
        } else {
            let assign = |worker: ThreadBuilder| {
                threads[worker.index()].send(worker).map_err(|_| std::io::ErrorKind::BrokenPipe.into())
            };
            ThreadPoolBuilder::new().num_threads(threads.len()).spawn_handler(assign).build_global()
        };
    });
}

/// As many as rayon would start.
fn wanted_threads() -> usize {
    let configured = std::env::var("RAYON_NUM_THREADS").ok().and_then(|count| count.parse().ok());
    configured.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get)
}

/// Starts a thread that waits to be made one of rayon's workers.
fn idle_thread() -> Option<Sender<ThreadBuilder>> {
    let (sender, receiver) = channel();
    std::thread::Builder::new().spawn(move || receiver.recv().map(ThreadBuilder::run)).ok()?;
    Some(sender)
}
