//! `examples/sandbox-gc`, end to end on the real engine, with the world's tag for a prefix.

use crate::harness::State::{Created, Running};
use crate::harness::*;

/// Stands in for tmux, with its words. `/says` holds its complaint, and `/starting` makes it
/// complain once.
const TMUX: &str = r#"#!/bin/sh
test "$1 $2" = "has-session -t" || exit 2
if rm /starting 2>/dev/null; then echo "error connecting to /tmp/tmux-0/default (No such file or directory)" >&2; exit 1; fi
if test -s /says; then cat /says >&2; exit 1; fi
"#;

/// Above the kernel's highest pid.
const DEAD: u32 = 4_200_000;

struct Launcher<'w> {
    world: &'w World,
    docker: Docker<'w>,
    agent_image: String,
    proxy_image: String,
}

impl<'w> Launcher<'w> {
    fn new(world: &'w World) -> Option<Self> {
        let docker = world.docker()?;
        world.write("../image/bin/tmux", TMUX);
        world.sh("chmod +x ../image/bin/tmux; mkdir -p ~/.sandy/sandboxes ~/src");
        let [agent_image, proxy_image] = ["claude-code", "proxy"]
            .map(|name| docker.import(&format!("{}-{name}", world.tag), &[], 0));
        Some(Self {
            world,
            docker,
            agent_image,
            proxy_image,
        })
    }

    fn lapse(&self, command: &str, code: i32) -> Plan {
        let policy = format!("{REPOSITORY}/examples/sandbox-gc");
        let args = [
            "--format",
            "json",
            "--policy",
            &policy,
            "--var",
            &format!("prefix={}", self.world.tag),
            "--var",
            "launch=1ms",
        ];
        let json = Output::of(self.world.command(command.split(' ')).args(args))
            .exits(code)
            .json();
        Plan {
            json,
            root: self.world.root.clone(),
        }
    }

    fn lock(&self, sandbox: &str, pid: impl ToString) {
        self.world.write(
            format!("../home/.sandy/sandboxes/.{sandbox}.lock/pid"),
            pid.to_string() + "\n",
        );
    }

    fn agent(&self, sandbox: &str, supervisor: u32, flags: &[&str]) -> String {
        self.lock(sandbox, supervisor);
        self.docker
            .container(sandbox, &self.agent_image, Running, flags)
    }

    fn daemon(&self, sandbox: &str, supervisor: u32, script: &str) -> String {
        let name = self.agent(
            sandbox,
            supervisor,
            &["--label", &format!("{}.daemon=true", self.world.tag)],
        );
        self.docker.run(&["exec", &name, "sh", "-c", script]);
        name
    }

    fn proxy(&self, sandbox: &str, state: State) -> String {
        self.docker
            .container(&format!("proxy-{sandbox}"), &self.proxy_image, state, &[])
    }

    fn network(&self, name: &str) -> String {
        let name = format!("{}_{name}", self.world.tag);
        self.docker.run(&[
            "network",
            "create",
            "--internal",
            "--label",
            &self.docker.label(),
            &name,
        ]);
        name
    }
}

#[test]
fn a_daemon_lives_by_its_tmux_session_whatever_became_of_its_supervisor() {
    let world = World::new();
    let Some(sandy) = Launcher::new(&world) else {
        return;
    };
    sandy.daemon("orphaned", DEAD, "true");
    sandy.daemon("starting", DEAD, "touch /starting");
    sandy.daemon(
        "ended",
        std::process::id(),
        "echo 'no server running on /tmp/tmux-0/default' > /says",
    );
    sandy.daemon(
        "closed",
        DEAD,
        r#"echo "can't find session: sandy" > /says"#,
    );
    let denied = sandy.daemon(
        "denied",
        DEAD,
        "echo 'error connecting to /tmp/t (Permission denied)' > /says",
    );
    for sandbox in ["orphaned", "ended", "denied"] {
        sandy.proxy(sandbox, Created);
    }
    sandy.lock("ended", DEAD);
    sandy.lapse("apply --yes", 3);
    sandy
        .lapse("apply --yes", 3)
        .says(&denied, "unknown probe-failed");
    assert_eq!(
        sandy.docker.left("container"),
        [
            "denied",
            "orphaned",
            "proxy-denied",
            "proxy-orphaned",
            "starting"
        ]
    );
}

#[test]
fn an_agent_lives_by_its_lock_and_its_proxy_with_it_whatever_the_sandbox_is_called() {
    let world = World::new();
    let Some(sandy) = Launcher::new(&world) else {
        return;
    };
    let mut supervisor = world.process("echo; exec sleep 600");
    for (sandbox, pid) in [
        ("proxy", supervisor.0.id()),
        ("proxy-b", supervisor.0.id()),
        ("crashed", DEAD),
    ] {
        sandy.agent(sandbox, pid, &[]);
        sandy.proxy(sandbox, Running);
    }
    sandy.proxy("alone", Created);
    sandy
        .docker
        .container("unlocked", &sandy.agent_image, Created, &[]);
    sandy
        .docker
        .container("beach-db-1", &sandy.docker.image("postgres"), Running, &[]);
    let starting = sandy.proxy("starting", Running);
    sandy
        .lapse("apply --yes", 0)
        .says(&starting, "keep waiting");
    sandy.lock("starting", supervisor.0.id());
    sandy.lapse("apply --yes", 0);
    assert_eq!(
        sandy.docker.left("container"),
        [
            "beach-db-1",
            "proxy",
            "proxy-b",
            "proxy-proxy",
            "proxy-proxy-b",
            "proxy-starting"
        ]
    );

    supervisor.signal(rustix::process::Signal::KILL);
    supervisor.finish();
    sandy.lock("proxy-b", "garbled");
    sandy.lapse("apply --yes", 3);
    sandy.lapse("apply --yes", 3);
    assert_eq!(
        sandy.docker.left("container"),
        ["beach-db-1", "proxy-b", "proxy-proxy-b"]
    );
}

#[test]
fn a_network_goes_when_its_pid_is_dead_and_nothing_uses_it() {
    let world = World::new();
    let Some(sandy) = Launcher::new(&world) else {
        return;
    };
    let [live, used] = [
        format!("net_{}", std::process::id()),
        format!("sidecar_{DEAD}"),
    ];
    for name in [&live, &format!("egress_{DEAD}"), "net_shared"] {
        sandy.network(name);
    }
    sandy.agent("crashed", DEAD, &["--network", &sandy.network(&used)]);

    sandy.lapse("apply --yes --only networks", 0);
    assert_eq!(sandy.docker.left("container"), ["crashed"]);
    assert_eq!(sandy.docker.left("network"), [&live, "net_shared", &used]);
    sandy.lapse("apply --yes", 0);
    assert_eq!(sandy.docker.left("network"), [&live, "net_shared"]);
}

#[test]
fn an_image_goes_when_no_sandbox_or_configuration_names_it() {
    let world = World::new();
    let Some(sandy) = Launcher::new(&world) else {
        return;
    };
    let import = |name: &str, labels: &[&str]| {
        sandy
            .docker
            .import(&format!("{}-{name}", world.tag), labels, 0)
    };
    world.folder("../home/.sandy/sandboxes/MyApp", 0);
    world.write(
        "../home/.sandy/config",
        "MODEL=large\nSANDY_SKILL_PACKS=\"host, two\" # both\n# SANDY_SKILL_PACKS=unused",
    );
    world.write(
        "../home/src/app/.sandy/config",
        "\u{feff}export SANDY_SKILL_PACKS='web'\r\n",
    );
    world.env("SANDY_SKILL_PACKS", "env");
    // Importing a name again leaves its earlier image dangling.
    import("project-myapp", &[]);
    let skills = [
        "skills-base-two",
        "skills-env",
        "skills-host-two",
        "skills-web",
    ];
    for name in [
        "project-myapp",
        "project-myapp",
        "project-gone",
        "skills-unused",
    ]
    .iter()
    .chain(&skills)
    {
        import(name, &[&format!("{}.managed=1", world.tag)]);
    }
    import("project-strangers", &[]);

    world.sh("mv ~/.sandy/sandboxes ~/.sandy/away");
    sandy.lapse("plan", 3).says(
        &format!("{}-project-myapp:latest", world.tag),
        "unknown unreadable",
    );
    world.sh("mv ~/.sandy/away ~/.sandy/sandboxes");

    assert_eq!(sandy.lapse("apply --yes", 0).deletions().len(), 2);
    assert_eq!(
        sandy.lapse("apply --yes", 0).deletions(),
        [format!("{}-skills-unused:latest", world.tag)]
    );
    let tagged = ["claude-code", "project-myapp", "project-strangers", "proxy"]
        .iter()
        .chain(&skills);
    let expected = ["<none>:<none>".to_owned()]
        .into_iter()
        .chain(tagged.map(|name| format!("{name}:latest")));
    assert_eq!(sandy.docker.left("image"), Vec::from_iter(expected));
}

#[test]
fn real_tmux_is_asked_as_the_user_who_launched_it() {
    let world = World::new();
    if !has("tmux") {
        return;
    }
    let Some(mut sandy) = Launcher::new(&world) else {
        return;
    };
    world.sh(
        "cd ../image; rm bin/tmux; mkdir -m 1777 tmp; tmux=$(command -v tmux)
              cp -L --parents $tmux $(ldd $tmux | grep -o '/[^ ]*') -r /usr/lib/locale/C.utf8 .",
    );
    sandy.agent_image = sandy.docker.import(&format!("{}-codex", world.tag), &[], 0);
    let [live, ended] = ["live", "ended"].map(|name| sandy.daemon(name, DEAD, "true"));
    for (daemon, session) in [(&live, world.tag.as_str()), (&ended, "other")] {
        sandy.docker.run(&[
            "exec",
            "-u",
            "4321",
            daemon,
            "tmux",
            "new",
            "-d",
            "-s",
            session,
            "sleep 600",
        ]);
    }
    // lapse's own uid is another, so they are not its user's to judge.
    assert_eq!(sandy.lapse("plan", 0).deletions(), [""; 0]);
    sandy.lapse("apply --yes --var uid=4321", 0);
    sandy.lapse("apply --yes --var uid=4321", 0);
    assert_eq!(sandy.docker.left("container"), ["live"]);
}

#[test]
fn its_owner_loses_no_sandbox_and_leaves_nothing() {
    let world = World::new();
    let Some(docker) = world.docker() else { return };
    docker.import(&format!("{}-full", world.tag), &[], 0);
    world.sh(&format!("cp {REPOSITORY}/examples/sandbox-gc/* .; mkdir -p bin ~/.sandy/sandboxes ~/src; ln -s {} bin/lapse", env!("CARGO_BIN_EXE_lapse")));
    super::lead_path_with_bin(&world);
    world.env("SANDY_PREFIX", &*world.tag);
    let (tag, label) = (world.tag.clone(), docker.label());
    let socket = docker.host.strip_prefix("unix://").unwrap().to_owned();
    // This is asked twice for each session, and `docker inspect` is slow to start.
    let identity = |id: &str| {
        use std::io::Write;
        let mut engine = std::os::unix::net::UnixStream::connect(&socket).unwrap();
        write!(engine, "GET /containers/{tag}-{id}/json HTTP/1.0\r\n\r\n").unwrap();
        let reply = std::io::read_to_string(engine).unwrap();
        let (_, body) = reply.split_once("\r\n\r\n").unwrap();
        let container: serde_json::Value = serde_json::from_str(body).unwrap();
        (container["State"]["Running"] == true).then(|| container["Id"].to_string())
    };
    super::turmoil::Turmoil {
        sweep: world.command(["apply", "--yes", "--var", &format!("prefix={tag}")]),
        owner: &|id| {
            // A network namespace of its own would double the time that each start takes.
            ["sh", "owner.sh", id, "--network", "host", "--label", &label]
                .map(String::from)
                .into()
        },
        identity: &identity,
        after_a_crash: &|_| (),
    }
    .run(|| !docker.left("container").is_empty());
}

#[test]
fn skills_stay_for_every_sandbox_wherever_its_workspace_is() {
    let world = World::new();
    world.sh("mkdir -p ~/src empty");
    let workspace = |sandbox: &str, path: &str| {
        world.write(
            format!("../home/.sandy/sandboxes/{sandbox}/WORKSPACE.json"),
            format!(
                "{{\r\n \"workspace_path\":\r\n \"{}/{path}\", \"n\": \"1\"}}",
                world.root.display()
            ),
        )
    };
    world.write("a \"b\"/café😀/.sandy/config", "SANDY_SKILL_PACKS=web\n");
    workspace("odd", r#"a \"b\"\/caf\u00e9\ud83d\ude00"#);
    workspace("deleted", "no/more");
    let list =
        format!("sh {REPOSITORY}/examples/sandbox-gc/skill-packs.sh ~/.sandy ~/src 2>&1 || true");
    assert_eq!(world.sh(&list), "web\nweb");
    workspace("away", "empty/shop");
    assert!(world.sh(&list).contains("is its disk mounted"));
    world.write(
        "../home/.sandy/sandboxes/away/WORKSPACE.json",
        "{\"workspace_pa",
    );
    assert!(world.sh(&list).contains("has no workspace_path"));
}
