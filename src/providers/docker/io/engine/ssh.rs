//! An engine behind `ssh`, reached as Docker's own client does.

use crate::os::System;
use std::future::{Ready, ready};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioIo};

use super::transport::{Reply, Request};

type Connection = TokioIo<tokio::net::UnixStream>;

#[derive(Clone)]
struct Dialer {
    system: System,
    url: Arc<str>,
    /// The last line that a failed `ssh` printed. It explains more than "connection closed" does.
    complaint: Arc<Mutex<Option<String>>>,
}

/// Returns a function that sends a request. Connections are reused, since each costs a login.
pub fn sender(system: &System, url: &str) -> impl Fn(Request) -> Reply + Send + Sync + use<> {
    let dialer = Dialer {
        system: system.clone(),
        url: url.into(),
        complaint: Arc::default(),
    };
    let client = Client::builder(TokioExecutor::new()).build(dialer.clone());
    move |request| {
        let reply = client.request(request);
        let complaint = dialer.complaint.clone();
        Box::pin(async move {
            reply.await.map_err(
                |error| match complaint.lock().expect("no holder panics").take() {
                    Some(words) => words.into(),
                    None => error.into(),
                },
            )
        })
    }
}

impl Dialer {
    /// Starts an `ssh` that lasts as long as the connection.
    fn dial(&self) -> io::Result<Connection> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut ssh =
            crate::os::command(&self.system, b"ssh", &"/".into()).map_err(io::Error::other)?;
        ssh.args([
            "-T",
            "-o",
            "BatchMode=yes",
            "-o",
            "ConnectTimeout=30",
            "--",
            &self.url,
        ])
        .args(["docker", "system", "dial-stdio"])
        .stdin(OwnedFd::from(theirs.try_clone()?))
        .stdout(OwnedFd::from(theirs))
        // Ctrl-C must not cut a deletion that is under way.
        .process_group(0);
        let complaint = self.complaint.clone();
        let run = move || {
            if let Some(words) = run_to_end(&mut ssh) {
                *complaint.lock().expect("no holder panics") = Some(words);
            }
            // The `Command` holds the far end of the connection. Closing it fails the request,
            // which then finds the complaint in place.
            drop(ssh);
        };
        std::thread::Builder::new()
            .spawn(run)
            .map_err(|error| io::Error::other(cannot_run(error)))?;
        ours.set_nonblocking(true)?;
        tokio::net::UnixStream::from_std(ours).map(TokioIo::new)
    }
}

/// Returns what went wrong, if `ssh` failed and said why.
fn run_to_end(ssh: &mut Command) -> Option<String> {
    match ssh.output() {
        Ok(output) if output.status.success() => None,
        Ok(output) => String::from_utf8_lossy(&output.stderr)
            .trim()
            .lines()
            .next_back()
            .map(str::to_owned),
        Err(error) => Some(cannot_run(error)),
    }
}

fn cannot_run(error: io::Error) -> String {
    format!("cannot run ssh: {error}")
}

impl<Uri> tower::Service<Uri> for Dialer {
    type Response = Connection;
    type Error = io::Error;
    type Future = Ready<io::Result<Connection>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        ready(self.dial())
    }
}
