//! Faults between lapse and a real engine, cluster or registry. A proxy records each reply once, and plays it
//! back, whole or damaged.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::documents::{Damage, damage_each};
use super::{Seen, Trial, setting};
use crate::harness::{Cluster, Docker, Running, World};

#[derive(Clone)]
pub enum Reply {
    Whole(u16, String),
    /// The connection ends halfway through this body.
    Cut(String),
    /// A body that goes on for as long as lapse reads.
    Endless,
    None,
}

#[derive(Default)]
struct Tape {
    replies: BTreeMap<String, (u16, String)>,
    /// The line of a reply's headers by which a registry vouches for a manifest.
    digests: BTreeMap<String, String>,
    fault: Option<(String, Reply)>,
}

pub struct Recorder {
    tape: Arc<Mutex<Tape>>,
    /// The keys that a reply leaves out when they have no value, and the maps whose keys are the users'.
    optional: &'static [&'static str],
    _upstream: Option<Running>,
}

const OPTIONAL_IN_DOCKER: &[&str] = &["Labels", "Networks", "Options", "Attributes", "Containers"];
const OPTIONAL_IN_KUBERNETES: &[&str] = &[
    "labels",
    "annotations",
    "ownerReferences",
    "managedFields",
    "volumes",
    "env",
    "envFrom",
    "conditions",
    "image",
];

impl Recorder {
    pub fn before_engine(world: &World, docker: &Docker) -> Self {
        let socket = docker.host.strip_prefix("unix://").unwrap().to_owned();
        let own = world.top.join("recorder.sock");
        let listener = UnixListener::bind(&own).unwrap();
        let tape = serve(
            move || UnixStream::connect(&socket),
            move || Ok(listener.accept()?.0),
        );
        world.env("DOCKER_HOST", format!("unix://{}", own.display()).as_str());
        Self {
            tape,
            optional: OPTIONAL_IN_DOCKER,
            _upstream: None,
        }
    }

    /// The context is `lab`.
    pub fn before_cluster(world: &World, cluster: &Cluster) -> Self {
        let (socket, upstream) = cluster.proxy(world);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let tape = serve(
            move || UnixStream::connect(&socket),
            move || Ok(listener.accept()?.0),
        );
        let config = json!({
            "contexts": [{ "name": "lab", "context": { "cluster": "lab", "user": "lab" } }],
            "clusters": [{ "name": "lab", "cluster": { "server": format!("http://{address}") } }],
            "users": [{ "name": "lab", "user": {} }],
        });
        world.env(
            "KUBECONFIG",
            world.write("../kubeconfig", config.to_string()).to_str(),
        );
        Self {
            tape,
            optional: OPTIONAL_IN_KUBERNETES,
            _upstream: Some(upstream),
        }
    }

    /// Also returns its own URL.
    #[cfg(feature = "registry")]
    pub fn before_registry(registry: &crate::harness::Registry) -> (Self, String) {
        let (listener, host) = (
            TcpListener::bind("127.0.0.1:0").unwrap(),
            registry.host.clone(),
        );
        let url = format!("http://{}", listener.local_addr().unwrap());
        let recorder = Self {
            tape: serve(
                move || std::net::TcpStream::connect(&host),
                move || Ok(listener.accept()?.0),
            ),
            optional: &[],
            _upstream: None,
        };
        (recorder, url)
    }

    /// Each request so far, with its reply.
    pub fn replies(&self) -> BTreeMap<String, (u16, String)> {
        self.tape.lock().unwrap().replies.clone()
    }

    pub fn with<T>(&self, request: &str, reply: Reply, work: impl FnOnce() -> T) -> T {
        self.tape.lock().unwrap().fault = Some((request.into(), reply));
        let result = work();
        self.tape.lock().unwrap().fault = None;
        result
    }

    /// Fails each request that has been recorded. `hasty_args` plans with a short time limit.
    pub fn fail_each(&self, trial: &mut Trial, world: &World, [args, hasty_args]: [&str; 2]) {
        let mut empty_lists = 0;
        for (request, (status, body)) in self.replies() {
            let plan =
                |reply, args| self.with(&request, reply, || Seen::of_plan(&world.lapse(args)));
            let half = body[..body.floor_char_boundary(body.len() / 2)].to_owned();
            let faults = [
                (
                    "an error",
                    Reply::Whole(500, json!({ "message": "injected" }).to_string()),
                ),
                (
                    "a proxy's page",
                    Reply::Whole(404, "<html>Not Found</html>".into()),
                ),
                ("a lost connection", Reply::Cut(body.clone())),
                ("half a reply", Reply::Whole(status, half)),
            ];
            // A namespace has dozens of empty lists. The first gets every fault, and the others one each.
            if body.contains(r#""items":[]"#) || body.contains(r#""items":null"#) {
                empty_lists += 1;
                if empty_lists > 1 {
                    let (fault, reply) = faults[empty_lists % faults.len()].clone();
                    trial.check(format!("{fault} for {request}"), &plan(reply, args));
                    continue;
                }
            }
            for (fault, reply) in faults {
                trial.check(format!("{fault} for {request}"), &plan(reply, args));
            }
            trial.check(
                format!("no answer to {request}"),
                &plan(Reply::None, hasty_args),
            );

            let Ok(document) = serde_json::from_str::<Value>(&body) else {
                continue;
            };
            for damage in [Damage::Missing, Damage::Retyped] {
                let is_optional =
                    |pointer: &str| pointer.split('/').any(|key| self.optional.contains(&key));
                let is_a_fault = |pointer: &str| damage == Damage::Retyped || !is_optional(pointer);
                damage_each(
                    trial,
                    (&request, &document),
                    (damage, setting("LAPSE_FAULT_RUNS", 6)),
                    is_a_fault,
                    |text| plan(Reply::Whole(status, text), args),
                );
            }
        }
    }
}

fn serve<Client: Read + Write + Send + 'static, Server: Read + Write>(
    upstream: impl Fn() -> io::Result<Server> + Clone + Send + 'static,
    accept: impl Fn() -> io::Result<Client> + Send + 'static,
) -> Arc<Mutex<Tape>> {
    let tape = Arc::<Mutex<Tape>>::default();
    let shared = tape.clone();
    std::thread::spawn(move || {
        while let Ok(client) = accept() {
            let (tape, upstream) = (shared.clone(), upstream.clone());
            std::thread::spawn(move || answer(client, upstream, &tape));
        }
    });
    tape
}

fn answer<Server: Read + Write>(
    mut client: impl Read + Write,
    upstream: impl Fn() -> io::Result<Server>,
    tape: &Mutex<Tape>,
) -> io::Result<()> {
    let lines = BufReader::new(&mut client).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let Some(target) = head
        .first()
        .and_then(|line| line.strip_prefix("GET ")?.split(' ').next())
    else {
        return Ok(());
    };
    let accept = head
        .iter()
        .find(|line| line.starts_with("accept:"))
        .map_or("accept: */*", String::as_str);
    // The request for events names the present time.
    let timeless = target
        .split_inclusive("/events")
        .next()
        .filter(|it| it.starts_with("/v1."))
        .unwrap_or(target);
    let request = format!(
        "{timeless}{}",
        if accept.contains("as=Partial") {
            " (metadata)"
        } else {
            ""
        }
    );

    let mut tape = tape.lock().unwrap();
    if !tape.replies.contains_key(&request) {
        // In HTTP/1.0, a body comes in one piece and ends with the connection.
        let (mut server, mut reply) = (upstream()?, String::new());
        write!(
            server,
            "GET {target} HTTP/1.0\r\nhost: localhost\r\n{accept}\r\n\r\n"
        )?;
        server.read_to_string(&mut reply)?;
        let (head, body) = reply.split_once("\r\n\r\n").unwrap();
        let digest = head
            .lines()
            .find(|it| it.starts_with("Docker-Content-Digest"));
        tape.digests
            .extend(digest.map(|line| (request.clone(), format!("{line}\r\n"))));
        tape.replies
            .insert(request.clone(), (head[9..12].parse().unwrap(), body.into()));
    }
    let (status, body) = tape.replies[&request].clone();
    let fault = tape.fault.clone().filter(|(faulty, _)| *faulty == request);
    let digest = tape.digests.get(&request).cloned().unwrap_or_default();
    drop(tape);

    let head = |status| {
        format!(
            "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-type: application/json\r\n{digest}"
        )
    };
    let sized = |status, body: &str| {
        format!(
            "{}content-length: {}\r\n\r\n{body}",
            head(status),
            body.len()
        )
    };
    match fault.map_or(Reply::Whole(status, body), |(_, reply)| reply) {
        Reply::Whole(status, body) => client.write_all(sized(status, &body).as_bytes()),
        Reply::Cut(body) => {
            let whole = sized(status, &body);
            client.write_all(&whole.as_bytes()[..whole.len() - body.len().div_ceil(2)])
        }
        Reply::Endless => {
            write!(client, "{}\r\n[", head(200))?;
            loop {
                client.write_all(&[b' '; 1 << 16])?;
            }
        }
        Reply::None => io::copy(&mut client, &mut io::sink()).map(drop),
    }
}
