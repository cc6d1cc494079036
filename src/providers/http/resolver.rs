//! Looks a host name up.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use hyper_util::client::legacy::connect::dns::Name;

/// hyper's own resolver panics when the system refuses it a thread.
#[derive(Clone)]
pub struct Resolver;

impl tower::Service<Name> for Resolver {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = io::Error;
    type Future = BoxFuture<'static, io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let look_up = move || (name.as_str(), 0).to_socket_addrs();
        let look_up_here = look_up.clone();
        let (sender, receiver) = tokio::sync::oneshot::channel();
        // On a thread of its own, a slow lookup cannot hold up the request's time-out.
        let _ = std::thread::Builder::new().spawn(move || drop(sender.send(look_up())));
        // If there was no thread, the sender has been dropped.
        Box::pin(async move { receiver.await.unwrap_or_else(|_| look_up_here()) })
    }
}
