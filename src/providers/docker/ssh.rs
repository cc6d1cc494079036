//! An engine behind `ssh`, reached as Docker's own client does. bollard's transport takes no port, ignores a path,
//! and leaves its `ssh` running if lapse is killed.

use std::future::{Ready, ready};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use bollard::errors::Error;
use bollard::{API_DEFAULT_VERSION, BollardRequest, Docker};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioIo};

type Connection = TokioIo<tokio::net::UnixStream>;

#[derive(Clone)]
struct Dialer {
    url: Arc<str>,
    /// The last words of an `ssh` that failed, which say more than the closed connection does.
    complaint: Arc<Mutex<Option<String>>>,
}

pub fn connect(url: &str, timeout: u64) -> Result<Docker, Error> {
    let dialer = Dialer { url: url.into(), complaint: Arc::default() };
    let pool = Client::builder(TokioExecutor::new()).build(dialer.clone());
    let send = move |request: BollardRequest| {
        let (reply, complaint) = (pool.request(request), dialer.complaint.clone());
        async move {
            reply.await.map_err(|error| match complaint.lock().expect("no holder panics").take() {
                Some(words) => Error::from(io::Error::other(words)),
                None => error.into(),
            })
        }
    };
    Docker::connect_with_custom_transport(send, Some("http://docker"), timeout, API_DEFAULT_VERSION)
}

impl Dialer {
    /// Starts an `ssh` that lasts as long as the connection.
    fn dial(&self) -> io::Result<Connection> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut ssh = Command::new("ssh")
            .args(["-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=30", "--", &self.url])
            .args(["docker", "system", "dial-stdio"])
            .stdin(OwnedFd::from(theirs.try_clone()?))
            .stdout(OwnedFd::from(theirs.try_clone()?))
            .stderr(Stdio::piped())
            // Ctrl-C must not cut a deletion that is under way.
            .process_group(0)
            .spawn()
            .map_err(|error| io::Error::other(format!("cannot run ssh: {error}")))?;
        let complaint = self.complaint.clone();
        std::thread::spawn(move || {
            let mut said = String::new();
            let _ = ssh.stderr.take().map(|mut stderr| stderr.read_to_string(&mut said));
            if !ssh.wait().is_ok_and(|status| status.success()) {
                *complaint.lock().expect("no holder panics") = said.trim().lines().next_back().map(str::to_owned);
            }
            // Only now does the request fail, so it finds the complaint.
            drop(theirs);
        });
        ours.set_nonblocking(true)?;
        tokio::net::UnixStream::from_std(ours).map(TokioIo::new)
    }
}

impl<Uri> tower_service::Service<Uri> for Dialer {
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
