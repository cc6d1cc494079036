//! A proxy on a scratch socket between lapse and the real engine, which injects faults.

use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{Docker, World};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Answers 500.
    Error,
    /// Answers with this status and message, after this long.
    Refusal(u16, &'static str, Duration),
    /// Passes the request on after this long.
    Delay(Duration),
    /// Never answers.
    Stall,
    /// Sends the headers, and never the body.
    StallBody,
    /// Closes the connection.
    Cut,
    /// Answers 200 with this body, in the engine's stead.
    Reply(&'static str),
}

type Decide = Box<dyn FnMut(&str) -> Option<Fault> + Send>;

pub struct Proxy {
    socket: PathBuf,
    shared: Arc<Shared>,
}

struct Shared {
    engine: PathBuf,
    decide: Mutex<Decide>,
    requests: Mutex<Vec<String>>,
    open: Mutex<Vec<Arc<UnixStream>>>,
    closed: AtomicBool,
}

impl Proxy {
    /// Points lapse at a new proxy, which passes everything until told otherwise.
    pub fn start(world: &World, docker: &Docker) -> Self {
        let socket = world.top.join("proxy.sock");
        let listener = UnixListener::bind(&socket).unwrap();
        let engine = docker
            .host
            .strip_prefix("unix://")
            .expect("the proxy needs an engine on a Unix socket")
            .into();
        let shared = Arc::new(Shared {
            engine,
            decide: Mutex::new(Box::new(|_| None)),
            requests: Mutex::default(),
            open: Mutex::default(),
            closed: AtomicBool::new(false),
        });
        let theirs = shared.clone();
        std::thread::spawn(move || {
            for client in listener
                .incoming()
                .flatten()
                .take_while(|_| !theirs.closed.load(SeqCst))
            {
                let (shared, client) = (theirs.clone(), Arc::new(client));
                shared.open.lock().unwrap().push(client.clone());
                std::thread::spawn(move || {
                    let _ = (shared.serve(&client), client.shutdown(Shutdown::Both));
                    shared
                        .open
                        .lock()
                        .unwrap()
                        .retain(|other| !Arc::ptr_eq(other, &client));
                });
            }
        });
        world.env(
            "DOCKER_HOST",
            format!("unix://{}", socket.display()).as_str(),
        );
        Self { socket, shared }
    }

    /// `decide` sees each request's first line, such as `DELETE /v1.41/networks/3f… HTTP/1.1`,
    /// before the engine does.
    pub fn inject(&self, decide: impl FnMut(&str) -> Option<Fault> + Send + 'static) {
        *self.shared.decide.lock().unwrap() = Box::new(decide);
    }

    /// The first line of each request since the last call.
    pub fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.shared.requests.lock().unwrap())
    }
}

/// Takes the socket away and cuts every connection, as an engine that stops does.
impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.closed.store(true, SeqCst);
        let _ = (
            UnixStream::connect(&self.socket),
            std::fs::remove_file(&self.socket),
        );
        for client in self.shared.open.lock().unwrap().iter() {
            let _ = client.shutdown(Shutdown::Both);
        }
    }
}

impl Shared {
    /// lapse makes one request on each connection.
    fn serve(&self, mut client: &UnixStream) -> io::Result<()> {
        let (mut incoming, mut line) = (BufReader::new(client), String::new());
        incoming.read_line(&mut line)?;
        self.requests.lock().unwrap().push(line.trim().into());
        let fault = self.decide.lock().unwrap()(line.trim());
        match fault {
            Some(Fault::Cut) => return Ok(()),
            Some(Fault::Error) => refuse(client, 500, "injected")?,
            Some(Fault::Refusal(status, message, time)) => {
                std::thread::sleep(time);
                refuse(client, status, message)?
            }
            Some(Fault::StallBody) => {
                write!(client, "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\n[")?
            }
            Some(Fault::Reply(body)) => write!(
                client,
                "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            )?,
            Some(Fault::Stall) => {}
            Some(Fault::Delay(_)) | None => {
                if let Some(Fault::Delay(time)) = fault {
                    std::thread::sleep(time);
                }
                let engine = UnixStream::connect(&self.engine)?;
                (&engine).write_all(line.as_bytes())?;
                return std::thread::scope(|scope| {
                    scope.spawn(|| {
                        (
                            io::copy(&mut incoming, &mut &engine),
                            engine.shutdown(Shutdown::Both),
                        )
                    });
                    let _ = io::copy(&mut &engine, &mut client);
                    client.shutdown(Shutdown::Both)
                });
            }
        }
        io::copy(&mut incoming, &mut io::sink()).map(drop)
    }
}

fn refuse(mut client: &UnixStream, status: u16, message: &str) -> io::Result<()> {
    let body = serde_json::json!({ "message": message }).to_string();
    write!(
        client,
        "HTTP/1.1 {status} Refused\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
}
