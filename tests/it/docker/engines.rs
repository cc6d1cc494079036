//! Each way to name an engine and to reach it. Whatever goes wrong, lapse never turns to another.

use std::net::{TcpListener, TcpStream};

use super::{NOTHING, bind, everything, rule, stack};
use crate::harness::*;

/// Relays a loopback port to the engine's socket: with TLS and client certificates, if it is given
/// their folder.
const FRONT: &str = r#"
import asyncio, ssl, sys

async def pump(reader, writer):
    try:
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
    finally:
        writer.close()

async def serve(reader, writer):
    replies, requests = await asyncio.open_unix_connection(sys.argv[1])
    await asyncio.gather(pump(reader, requests), pump(replies, writer), return_exceptions=True)

async def main():
    tls = None
    for folder in sys.argv[2:]:
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=f"{folder}/ca.pem")
        tls.load_cert_chain(f"{folder}/cert.pem", f"{folder}/key.pem")
        tls.verify_mode = ssl.CERT_REQUIRED
    server = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=tls)
    with open("port", "w") as port:
        port.write(str(server.sockets[0].getsockname()[1]))
    print(flush=True)
    await server.serve_forever()

asyncio.run(main())
"#;

const DEAD_SOCKET: &str = "unix:///nonexistent/docker.sock";

fn front(world: &World, docker: &Docker, certificates: &str) -> (Running, String) {
    world.write("front.py", FRONT);
    let socket = docker.host.trim_start_matches("unix://");
    let front = world.process(&format!("exec python3 front.py {socket} {certificates}"));
    (front, format!("tcp://127.0.0.1:{}", world.read("port")))
}

/// Makes a CA in `folder`, and one certificate of it that serves both ends.
fn certificates(world: &World, folder: &str) -> String {
    let new = "openssl req -x509 -nodes -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256";
    world.sh(&format!(
        "mkdir {folder}; cd {folder}; {new} -subj /CN={folder} -keyout ca.key -out ca.pem
         {new} -subj /CN=engine -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key \
             -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1; pwd"
    ))
}

/// Starts an sshd for this user, and points lapse at the engine behind it.
fn over_ssh(world: &World, docker: &Docker) -> Running {
    let port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let (root, path) = (world.root.display(), std::env::var("PATH").unwrap());
    world.write(
        "sshd_config",
        format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {root}/key\nAuthorizedKeysFile {root}/key.pub\nPidFile none\n\
             AuthenticationMethods publickey\nStrictModes no\nSetEnv HOME={root} DOCKER_HOST={} \"PATH={path}\"\n",
            docker.host
        ),
    );
    world.write(
        "ssh_config",
        format!("IdentityFile {root}/key\nIdentityAgent none\nUserKnownHostsFile {root}/known\n"),
    );
    // ssh finds its configuration by the account's home folder, whatever `HOME` says.
    world.write(
        "bin/ssh",
        format!(
            "#!/bin/sh\nexec {} -F {root}/ssh_config \"$@\"\n",
            world.sh("command -v ssh")
        ),
    );
    world.sh(&format!(
        "chmod +x bin/ssh; ssh-keygen -q -t ed25519 -N '' -f key; echo \"[127.0.0.1]:{port} $(cat key.pub)\" > known"
    ));
    if is_root() {
        // sshd wants this folder, which otherwise only its service makes.
        std::fs::create_dir_all("/run/sshd").unwrap();
    }
    let sshd = world.process(&format!(
        "echo; exec \"$(command -v sshd)\" -D -f {root}/sshd_config"
    ));
    wait_for("sshd", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    world.env("PATH", format!("{root}/bin:{path}").as_str());
    world.env(
        "DOCKER_HOST",
        format!("ssh://{}@127.0.0.1:{port}", world.sh("id -un")).as_str(),
    );
    sshd
}

/// Checks that lapse, as it is set up now, does or does not get to delete a volume on the real
/// engine.
#[track_caller]
fn expect_reached(world: &World, docker: &Docker, settings: &str, reached: bool) -> Output {
    docker.volume("v");
    world.policy(&format!(
        "[docker]\ntimeout = '5min'\n{settings}\n{}",
        rule("volume", "")
    ));
    let output = world.apply(if reached { 0 } else { 3 });
    assert_eq!(docker.left("volume").is_empty(), reached);
    output
}

#[test]
fn the_policy_beats_docker_host_which_beats_the_context() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let proxy = Proxy::start(&world, &docker);
    let live = &world.sh("echo $DOCKER_HOST")[..];
    world.env("DOCKER_HOST", None);
    world.sh(&format!("docker context create live --docker host={live}"));
    world.sh(&format!(
        "docker context create dead --docker host={DEAD_SOCKET}"
    ));
    for (in_policy, host, context, current, reached) in [
        (Some(live), Some(DEAD_SOCKET), None, "dead", true),
        (Some(DEAD_SOCKET), Some(live), None, "live", false),
        (None, Some(live), None, "dead", true),
        (None, Some(DEAD_SOCKET), None, "live", false),
        (None, None, Some("live"), "dead", true),
        (None, None, Some("dead"), "live", false),
        (None, None, Some("missing"), "live", false),
        (None, None, None, "live", true),
        (None, None, None, "dead", false),
        (None, None, None, "missing", false),
        (None, None, None, "torn\"", false),
    ] {
        println!("{:?}", (in_policy, host, context, current));
        world.write(
            "../home/.docker/config.json",
            format!(r#"{{"currentContext": "{current}"}}"#),
        );
        world.env("DOCKER_HOST", host);
        world.env("DOCKER_CONTEXT", context);
        expect_reached(
            &world,
            &docker,
            &in_policy.map_or(String::new(), |host| format!("host = '{host}'")),
            reached,
        );
        assert_eq!(!proxy.requests().is_empty(), reached);
    }
}

#[test]
fn an_address_that_cannot_be_used_is_named_and_no_other_is_tried() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    let not_a_socket = format!("unix://{}", world.write("file", "").display());
    for host in [DEAD_SOCKET, &not_a_socket, "ftp://127.0.0.1", "nonsense"] {
        world.env("DOCKER_HOST", host);
        expect_reached(&world, &docker, "", false).says(host);
    }
}

#[test]
fn every_request_carries_the_api_version_and_no_deletion_is_forced() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    stack(&world, &docker, "old", State::Created);
    let proxy = Proxy::start(&world, &docker);
    world.policy(&everything(""));
    world.plan("", 0);
    assert!(
        proxy
            .requests()
            .iter()
            .all(|request| request.starts_with("GET "))
    );

    world.apply(0);
    let requests = proxy.requests();
    let versioned = regex::Regex::new(r"^[A-Z]+ /v1\.\d+/[a-z_]{4}").unwrap();
    let forced = regex::Regex::new(r"[?&](force|v)=(1|true)").unwrap();
    assert!(
        requests
            .iter()
            .all(|request| versioned.is_match(request) && !forced.is_match(request)),
        "{requests:#?}"
    );
    assert_eq!(
        requests
            .iter()
            .filter(|request| request.starts_with("DELETE "))
            .count(),
        4
    );
}

#[test]
fn an_engine_is_reached_over_tcp_until_its_port_closes() {
    let world = World::new();
    let Some(docker) = world.docker().filter(|_| has("python3")) else {
        return;
    };
    let (front, host) = front(&world, &docker, "");
    world.env("DOCKER_HOST", host.as_str());
    expect_reached(&world, &docker, "", true);

    // Asked for TLS, lapse does not settle for less.
    if has("openssl") {
        world.env("DOCKER_CERT_PATH", certificates(&world, "ours").as_str());
        world.env("DOCKER_TLS_VERIFY", "1");
        expect_reached(&world, &docker, "", false);
        world.env("DOCKER_TLS_VERIFY", None);
    }
    drop(front);
    expect_reached(&world, &docker, "", false).says(&host);
}

#[test]
fn over_tls_an_engine_is_reached_only_if_its_certificate_is_trusted() {
    let world = World::new();
    let Some(docker) = world.docker().filter(|_| has("python3") && has("openssl")) else {
        return;
    };
    let [ours, wary] = ["ours", "wary"].map(|name| certificates(&world, name));
    world.sh("cp ours/cert.pem ours/key.pem wary");
    let (_front, host) = front(&world, &docker, &ours);
    world.env("DOCKER_HOST", host.as_str());
    world.env("DOCKER_TLS_VERIFY", "1");
    for (folder, reached) in [(&ours[..], true), (&wary, false), ("/nonexistent", false)] {
        world.env("DOCKER_CERT_PATH", folder);
        expect_reached(&world, &docker, "", reached);
    }

    for name in ["DOCKER_HOST", "DOCKER_TLS_VERIFY", "DOCKER_CERT_PATH"] {
        world.env(name, None);
    }
    let endpoint = format!("host={host},ca={ours}/ca.pem,cert={ours}/cert.pem,key={ours}/key.pem");
    world.sh(&format!(
        "docker context create secure --docker {endpoint}; docker context use secure"
    ));
    expect_reached(&world, &docker, "", true);
}

#[test]
fn an_engine_over_ssh_is_reached_and_its_mounts_and_disk_are_not_this_machines() {
    let world = World::new();
    let Some(docker) = world.docker().filter(|_| has("ssh") && has("sshd")) else {
        return;
    };
    docker.container(
        "c",
        &docker.image("i"),
        State::Created,
        &["-v", &bind(&world, "work/namesake")],
    );
    docker.container("up", &docker.image("j"), State::Running, &[]);
    let sshd = over_ssh(&world, &docker);
    expect_reached(
        &world,
        &docker,
        "[folders.work]\npaths = 'work/*'\nretention = '7d'",
        true,
    );
    assert_eq!(world.left("work"), NOTHING);

    world.policy(&rule(
        "container",
        "names = 'TAG-up'\ninclude_running = true\nkeep_if = [{ exec = ['false'], timeout = '50s' }]",
    ));
    world.apply(0);
    assert_eq!(docker.left("container"), ["c"]);

    world.policy("[volumes.v]\nnames = 'TAG-*'\nmin_free = '10%'");
    world.lapse("plan").exits(1).says("min_free").says("remote");

    drop(sshd);
    expect_reached(&world, &docker, "", false)
        .says("ssh://")
        .says("refused");
}
