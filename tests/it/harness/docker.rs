//! Objects on a real engine. Each carries the label `lapse-test=TAG` and a name that starts with
//! the tag, and only those are ever removed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::{REPOSITORY, STOPWATCH, World, has, run, skip};

const APPLETS: [&str; 12] = [
    "sh", "sleep", "true", "false", "test", "touch", "cat", "rm", "mkdir", "ls", "echo", "dd",
];

pub struct Docker<'w> {
    world: &'w World,
    /// The engine's address: `DOCKER_HOST`, or the default socket.
    pub host: String,
    /// The folder of an engine that was started for this test.
    own: Option<PathBuf>,
}

/// An engine that `.ci/engine` can start.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    /// A current one with the classic image store.
    Classic,
    /// A current one with the containerd store.
    Containerd,
}

fn engine_script(verb: &str, folder: &Path) -> Command {
    let mut command = Command::new(Path::new(REPOSITORY).join(".ci/engine"));
    command.arg(verb).arg(folder);
    command
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Created,
    Running,
    Exited,
}

impl World {
    /// Points lapse at the real engine. Without one, the test is skipped loudly.
    pub fn docker(&self) -> Option<Docker<'_>> {
        let host = std::env::var("DOCKER_HOST").unwrap_or("unix:///var/run/docker.sock".into());
        if !Command::new("docker")
            .args(["-H", &host, "version"])
            .output()
            .is_ok_and(|output| output.status.success())
        {
            skip("a Docker engine");
            return None;
        }
        self.env("DOCKER_HOST", host.as_str());
        has("busybox").then(|| Docker {
            world: self,
            host,
            own: None,
        })
    }

    /// Starts an engine in the folder `engine`, for a test that would disturb a shared one.
    pub fn own_engine(&self, engine: Engine) -> Option<Docker<'_>> {
        if !has("busybox") {
            return None;
        }
        let folder = self.path("engine");
        let started = engine_script("up", &folder)
            .arg(format!("{engine:?}").to_lowercase())
            .output();
        let Some(started) = started.ok().filter(|output| output.status.success()) else {
            skip("root, and `.ci/engine fetch`");
            return None;
        };
        let host = String::from_utf8(started.stdout).unwrap().trim().to_owned();
        self.env("DOCKER_HOST", host.as_str());
        self.env("DOCKER_CONFIG", folder.join("config").to_str());
        Some(Docker {
            world: self,
            host,
            own: Some(folder),
        })
    }
}

impl Docker<'_> {
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("docker");
        command.env("DOCKER_HOST", &self.host).args(args);
        command
    }

    #[track_caller]
    pub fn run(&self, args: &[&str]) -> String {
        run(&mut self.command(args))
    }

    pub fn label(&self) -> String {
        format!("lapse-test={}", self.world.tag)
    }

    /// Imports busybox as `TAG/name`.
    pub fn image(&self, name: &str) -> String {
        self.import(&format!("{}/{name}", self.world.tag), &[], 0)
    }

    /// Imports busybox under exactly this name, with more labels and `filler` random bytes.
    pub fn import(&self, name: &str, labels: &[&str], filler: usize) -> String {
        let (tree, archive) = (
            self.world.top.join("image"),
            self.world.top.join("image.tar"),
        );
        fs::create_dir_all(tree.join("bin")).unwrap();
        let script = format!(
            "cp \"$(command -v busybox)\" bin/busybox; for a in {}; do ln -sf busybox bin/$a; done; head -c {} /dev/urandom > filler; tar cf ../image.tar .",
            APPLETS.join(" "),
            filler + 16
        );
        run(Command::new("sh").args(["-ec", &script]).current_dir(tree));
        let changes = labels
            .iter()
            .map(|label| label.to_string())
            .chain([self.label()])
            .flat_map(|label| ["-c".into(), format!("LABEL {label}")]);
        run(self
            .command(&["import"])
            .args(changes)
            .arg(archive)
            .arg(name));
        name.into()
    }

    /// A container `TAG-name`, on no network unless `flags` name one.
    pub fn container(&self, name: &str, image: &str, state: State, flags: &[&str]) -> String {
        let script = if state == State::Running {
            "trap 'exit 0' TERM; sleep 600 & wait"
        } else {
            "true"
        };
        self.container_running(name, image, state, flags, script)
    }

    /// A container that runs `script`. One that is left running can move the world's stopwatch.
    pub fn container_running(
        &self,
        name: &str,
        image: &str,
        state: State,
        flags: &[&str],
        script: &str,
    ) -> String {
        let name = format!("{}-{name}", self.world.tag);
        let verb: &[&str] = match state {
            State::Created => &["create", "--pull=never"],
            State::Running => &[
                "run",
                "--pull=never",
                "-d",
                "-e",
                "LAPSE_STOPWATCH=/stopwatch",
                "-v",
                &self.stopwatch_mount(),
            ],
            State::Exited => &["run", "--pull=never"],
        };
        let network: &[&str] = if flags.contains(&"--network") {
            &[]
        } else {
            &["--network", "none"]
        };
        self.run(
            &[
                verb,
                &["--name", &name, "--label", &self.label()],
                network,
                flags,
                &[image, "sh", "-c", script],
            ]
            .concat(),
        );
        name
    }

    /// The argument of `-v` that puts the world's stopwatch at `/stopwatch`.
    fn stopwatch_mount(&self) -> String {
        // This makes the file. Where it is missing, the engine would make a folder.
        self.world.let_seconds_pass(0);
        format!("{}:/stopwatch", self.world.top.join(STOPWATCH).display())
    }

    pub fn network(&self, name: &str) -> String {
        let name = format!("{}-{name}", self.world.tag);
        self.run(&[
            "network",
            "create",
            "--internal",
            "--label",
            &self.label(),
            &name,
        ]);
        name
    }

    pub fn volume(&self, name: &str) -> String {
        let name = format!("{}-{name}", self.world.tag);
        self.run(&["volume", "create", "--label", &self.label(), &name]);
        name
    }

    /// The sorted names, without the tag, of this world's `container`s, `network`s, `volume`s or
    /// `image`s.
    pub fn left(&self, kind: &str) -> Vec<String> {
        let flags: &[&str] = match kind {
            "container" => &["-a", "--format", "{{.Names}}"],
            "image" => &["--format", "{{.Repository}}:{{.Tag}}"],
            _ => &["--format", "{{.Name}}"],
        };
        let listed = self.list(kind, flags).unwrap();
        let short = |name: &str| {
            name.split_once(&self.world.tag)
                .and_then(|(_, rest)| rest.get(1..))
                .unwrap_or(name)
                .to_owned()
        };
        let mut names: Vec<_> = listed.lines().map(short).collect();
        names.sort();
        names
    }

    /// What `docker KIND ls` prints of this world's objects. The engine can fail a list while another test removes
    /// something, so that is tried again.
    fn list(&self, kind: &str, flags: &[&str]) -> Result<String, String> {
        let filter = format!("label={}", self.label());
        let mut command = self.command(&[&[kind, "ls", "--filter", &filter], flags].concat());
        let mut pauses = (0..8).map(|power| Duration::from_millis(5 << power));
        loop {
            let output = command.output().map_err(|error| error.to_string())?;
            if output.status.success() {
                return Ok(String::from_utf8_lossy(&output.stdout).into());
            }
            std::thread::sleep(pauses.next().ok_or_else(|| format!("{output:?}"))?);
        }
    }
}

impl Drop for Docker<'_> {
    fn drop(&mut self) {
        for (kind, list, remove) in [
            ("container", "-aq", "-fv"),
            ("network", "-q", "--"),
            ("volume", "-q", "-f"),
            ("image", "-aq", "-f"),
        ] {
            let listed = self.list(kind, &[list]).unwrap_or_default();
            if !listed.is_empty() {
                let _ = self
                    .command(&[kind, "rm", remove])
                    .args(listed.split_whitespace())
                    .output();
            }
        }
        if let Some(folder) = &self.own {
            let _ = engine_script("down", folder).output();
        }
    }
}

impl Docker<'_> {
    pub fn has_containerd_store(&self) -> bool {
        self.run(&["info", "--format", "{{.DriverStatus}}"])
            .contains("containerd")
    }

    /// The containerd store keeps a layer both unpacked and as it came.
    pub fn copies_of_a_layer(&self) -> u64 {
        if self.has_containerd_store() { 2 } else { 1 }
    }
}
