//! The tokio runtime that carries the requests to one engine or cluster.

use std::io;
use std::sync::Arc;

use tokio::sync::oneshot;

/// A current-thread runtime, because tokio's multi-threaded one panics when the system refuses it a
/// thread.
pub struct Runtime {
    tokio: Arc<tokio::runtime::Runtime>,
    /// Dropping it ends the background thread.
    _stop: oneshot::Sender<()>,
}

impl Runtime {
    pub fn start() -> io::Result<Self> {
        let tokio = Arc::new(
            tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()?,
        );
        let (stop, stopped) = oneshot::channel();
        // This thread serves the connections between requests too, which closes those that have
        // timed out. If there is no thread to be had, whoever is in `block_on` serves them.
        let background = tokio.clone();
        let _ = std::thread::Builder::new().spawn(move || background.block_on(stopped));
        Ok(Self { tokio, _stop: stop })
    }

    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.tokio.block_on(work)
    }
}
