//! The tokio runtime that carries the requests to one engine, cluster or registry.

use std::io;
use std::sync::Arc;

use http_body_util::BodyExt;
use hyper::body::{Body, Bytes};
use tokio::sync::oneshot;

use crate::model::MAX_REPLY_BYTES;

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

/// Does `work`, unless `is_over` says so first.
#[cfg(any(feature = "docker", feature = "registry"))]
pub async fn unless<T>(is_over: impl Fn() -> bool, work: impl Future<Output = T>) -> Option<T> {
    use futures_util::future::{Either, select};

    let watch = async {
        while !is_over() {
            tokio::time::sleep(crate::os::TICK).await;
        }
    };
    match select(std::pin::pin!(work), std::pin::pin!(watch)).await {
        Either::Left((result, _)) => Some(result),
        Either::Right(_) => None,
    }
}

/// A whole body; `None` as soon as it is over [`MAX_REPLY_BYTES`].
pub async fn read_body<B: Body<Data = Bytes> + Unpin>(
    mut body: B,
) -> Result<Option<Vec<u8>>, B::Error> {
    if body.size_hint().lower() > MAX_REPLY_BYTES as u64 {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        if let Some(chunk) = frame?.data_ref() {
            if bytes.len() + chunk.len() > MAX_REPLY_BYTES {
                return Ok(None);
            }
            bytes.extend_from_slice(chunk);
        }
    }
    Ok(Some(bytes))
}
