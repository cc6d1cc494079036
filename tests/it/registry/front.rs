//! A server between lapse and a real registry, which may answer in its stead.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use crate::harness::Registry;

#[derive(Clone)]
pub struct Request {
    /// `GET /v2/`.
    pub line: String,
    /// The lines of the headers, with their names in lower case.
    pub headers: Vec<String>,
    pub body: String,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find_map(|it| it.strip_prefix(name)?.strip_prefix(": "))
    }
}

/// `headers` has whole lines.
pub fn reply(status: u16, headers: &[&str], body: &str) -> Option<String> {
    let headers: String = headers.iter().map(|it| format!("{it}\r\n")).collect();
    Some(format!(
        "HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}content-length: {}\r\n\r\n{body}",
        body.len()
    ))
}

/// In place of a reply: none ever comes.
pub const SILENCE: Option<String> = Some(String::new());

type Decide = Box<dyn FnMut(&Request) -> Option<String> + Send>;

pub struct Front {
    pub url: String,
    pub host: String,
    seen: Arc<Mutex<Vec<Request>>>,
    decide: Arc<Mutex<Decide>>,
}

impl Front {
    pub fn before(registry: &Registry) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = listener.local_addr().unwrap().to_string();
        let front = Self {
            url: format!("http://{host}"),
            host,
            seen: Arc::default(),
            decide: Arc::new(Mutex::new(Box::new(|_| None))),
        };
        let (upstream, seen, decide) = (
            registry.host.clone(),
            front.seen.clone(),
            front.decide.clone(),
        );
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (upstream, seen, decide) = (upstream.clone(), seen.clone(), decide.clone());
                std::thread::spawn(move || {
                    let mut request = read(&client)?;
                    // As a proxy, it leads every tunnel to itself.
                    if request.line.starts_with("CONNECT") {
                        (&client).write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
                        request = read(&client)?;
                    }
                    seen.lock().unwrap().push(request.clone());
                    let own = decide.lock().unwrap()(&request);
                    answer(client, &upstream, &request, own)
                });
            }
        });
        front
    }

    /// `decide` returns a whole reply, or `None` to pass the request on.
    pub fn inject(&self, decide: impl FnMut(&Request) -> Option<String> + Send + 'static) {
        *self.decide.lock().unwrap() = Box::new(decide);
    }

    /// Those since the last call.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.seen.lock().unwrap())
    }

    pub fn table(&self) -> String {
        format!("[registries.main]\nurl = '{}'\nused_by = []\n", self.url)
    }
}

fn read(client: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(client);
    let mut lines = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|it| !it.is_empty());
    let line = lines.next().unwrap_or_default().replace(" HTTP/1.1", "");
    let mut request = Request {
        line,
        headers: lines.collect(),
        body: String::new(),
    };
    let length = request
        .header("content-length")
        .map_or(0, |it| it.parse().unwrap());
    reader.take(length).read_to_string(&mut request.body)?;
    Ok(request)
}

fn answer(
    mut client: TcpStream,
    upstream: &str,
    request: &Request,
    own: Option<String>,
) -> io::Result<u64> {
    match own {
        Some(text) if text.is_empty() => io::copy(&mut client, &mut io::sink()),
        Some(text) => io::copy(&mut text.as_bytes(), &mut client),
        None => {
            let mut server = TcpStream::connect(upstream)?;
            let head = format!(
                "{} HTTP/1.1\r\nconnection: close\r\n{}\r\n\r\n",
                request.line,
                request.headers.join("\r\n")
            );
            server.write_all(head.as_bytes())?;
            io::copy(&mut server, &mut client)
        }
    }
}
