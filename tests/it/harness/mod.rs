//! A scratch world for one test. lapse runs in it with an empty environment, and with no engine
//! unless the test asks for one.

mod cluster;
mod docker;
mod output;
mod proxy;
#[cfg(feature = "registry")]
pub mod registry;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub use cluster::Cluster;
pub use docker::{Docker, Engine, State};
pub use output::{Output, Plan};
pub use proxy::{Fault, Proxy};
#[cfg(feature = "registry")]
pub use registry::Registry;

pub const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");
const NOBODY: u32 = 65_534;

/// A shell command for a hook, a trap or a running container, after which every reading that lapse
/// has is stale. It stands in for a sleep that outlasts the five seconds for which a reading is
/// fresh.
pub const MAKE_READINGS_STALE: &str = r#"echo 6 >> "$LAPSE_STOPWATCH""#;
/// The name of the file, in [`World::top`], whose seconds lapse adds to the stopwatch that dates
/// its readings.
const STOPWATCH: &str = "stopwatch";

pub struct World {
    /// Holds `root`, the home folder, the state and the stopwatch.
    pub top: PathBuf,
    /// Where lapse runs, and the policy is.
    pub root: PathBuf,
    /// Unique to this world. `TAG` in a policy stands for it.
    pub tag: String,
    env: RefCell<BTreeMap<String, String>>,
    binary: RefCell<PathBuf>,
    user: RefCell<Option<u32>>,
    mounts: RefCell<Vec<PathBuf>>,
}

/// A process that is killed when this is dropped.
pub struct Running(pub Child);

/// Says, past the test runner's capture, that a test could not run. In CI that is a failure.
pub fn skip(lacking: &str) {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    assert!(std::env::var_os("CI").is_none(), "{test} needs {lacking}");
    let _ = writeln!(std::io::stderr(), "SKIPPED {test}: it needs {lacking}");
}

/// Whether a program is installed. If not, the test is skipped loudly.
pub fn has(program: &str) -> bool {
    let found = std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .any(|folder| folder.join(program).exists());
    if !found {
        skip(program);
    }
    found
}

/// Runs a set-up command, and returns what it printed.
#[track_caller]
pub fn run(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

#[track_caller]
pub fn wait_for(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(
            start.elapsed() < Duration::from_secs(60),
            "waited a minute for {what}"
        );
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// An RFC 3339 time.
pub fn days_ago(days: i64) -> String {
    format!(
        "{:.0}",
        jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days)
    )
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

impl World {
    pub fn new() -> Self {
        let top = tempfile::Builder::new()
            .prefix("lapse-test-")
            .rand_bytes(10)
            .tempdir()
            .unwrap()
            .keep()
            .canonicalize()
            .unwrap();
        fs::set_permissions(&top, PermissionsExt::from_mode(0o755)).unwrap();
        let [root, home] = ["w", "home"].map(|name| top.join(name));
        [&root, &home]
            .into_iter()
            .for_each(|folder| fs::create_dir(folder).unwrap());
        let env = [
            ("PATH", std::env::var("PATH").unwrap()),
            ("HOME", home.display().to_string()),
            ("LAPSE_STATE", top.join("state").display().to_string()),
            ("LAPSE_STOPWATCH", top.join(STOPWATCH).display().to_string()),
            ("TZ", "UTC".into()),
            ("DOCKER_HOST", "unix:///nonexistent/docker.sock".into()),
        ];
        Self {
            tag: format!(
                "t{}",
                top.to_str()
                    .unwrap()
                    .rsplit('-')
                    .next()
                    .unwrap()
                    .to_lowercase()
            ),
            env: RefCell::new(
                env.into_iter()
                    .map(|(name, value)| (name.into(), value))
                    .collect(),
            ),
            binary: RefCell::new(env!("CARGO_BIN_EXE_lapse").into()),
            user: RefCell::default(),
            mounts: RefCell::default(),
            top,
            root,
        }
    }

    /// Sets a variable of lapse's environment, or with `None` takes it out.
    pub fn env<'a>(&self, name: &str, value: impl Into<Option<&'a str>>) {
        match value.into() {
            Some(value) => self.env.borrow_mut().insert(name.into(), value.into()),
            None => self.env.borrow_mut().remove(name),
        };
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path)
    }

    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub fn file(&self, path: &str, days: i64) -> PathBuf {
        self.write(path, "x");
        self.age(path, days)
    }

    /// A folder that holds `sub/data`.
    pub fn folder(&self, path: &str, days: i64) -> PathBuf {
        self.write(format!("{path}/sub/data"), "x");
        self.age(path, days)
    }

    /// Back-dates a path and all below it.
    pub fn age(&self, path: impl AsRef<Path>, days: i64) -> PathBuf {
        let path = self.path(path);
        run(Command::new("find").arg(&path).args([
            "-exec",
            "touch",
            "-h",
            "-d",
            &days_ago(days),
            "{}",
            "+",
        ]));
        path
    }

    /// Moves the stopwatch by which lapse dates its readings. The wall clock, and so every age,
    /// stays as it is.
    pub fn let_seconds_pass(&self, seconds: u64) {
        let mut stopwatch = fs::File::options()
            .create(true)
            .append(true)
            .open(self.top.join(STOPWATCH))
            .unwrap();
        // One write, so that lapse never reads half a line.
        stopwatch
            .write_all(format!("{seconds}\n").as_bytes())
            .unwrap();
    }

    /// Every name in a folder, sorted.
    pub fn left(&self, folder: &str) -> Vec<String> {
        let mut names: Vec<_> = fs::read_dir(self.path(folder))
            .unwrap()
            .map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned())
            .collect();
        names.sort();
        names
    }

    /// Writes `lapse.toml`, after `version = 1`.
    pub fn policy(&self, text: &str) {
        self.write(
            "lapse.toml",
            format!("version = 1\n{}", text.replace("TAG", &self.tag)),
        );
    }

    /// Runs a shell script in `root`.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let identity = [
            ("GIT_AUTHOR_NAME", "t"),
            ("GIT_AUTHOR_EMAIL", "t@example.com"),
            ("GIT_COMMITTER_NAME", "t"),
            ("GIT_COMMITTER_EMAIL", "t@example.com"),
        ];
        run(Command::new("sh")
            .args(["-ec", script])
            .current_dir(&self.root)
            .env_clear()
            .envs(&*self.env.borrow())
            .envs(identity))
    }

    /// Starts a script in `root`, and returns once it has printed a line to say that it is ready.
    pub fn process(&self, script: &str) -> Running {
        let mut child = Command::new("sh")
            .args(["-c", script])
            .current_dir(&self.root)
            .env("LAPSE_STOPWATCH", self.top.join(STOPWATCH))
            .stdout(Stdio::piped())
            .process_group(0)
            .spawn()
            .unwrap();
        std::io::BufRead::read_line(
            &mut std::io::BufReader::new(child.stdout.as_mut().unwrap()),
            &mut String::new(),
        )
        .unwrap();
        Running(child)
    }

    /// Mounts on the folder `target`, if this machine allows it.
    pub fn mount(&self, args: &[&str], target: &str) -> bool {
        fs::create_dir_all(self.path(target)).unwrap();
        let mounted = Command::new("mount")
            .args(args)
            .arg(target)
            .current_dir(&self.root)
            .output()
            .is_ok_and(|output| output.status.success());
        if mounted {
            self.mounts.borrow_mut().push(self.path(target))
        } else {
            skip("the right to mount")
        }
        mounted
    }

    /// Hands the world to a user without root's powers, who runs lapse from now on.
    pub fn as_ordinary_user(&self) {
        if is_root() {
            // Another process makes the copy: a descriptor of ours could leak into a fork and make
            // it "busy".
            run(Command::new("cp")
                .arg(self.binary.replace(self.top.join("lapse")))
                .arg(&self.top));
            run(Command::new("chown")
                .args(["-hR", &format!("{NOBODY}:{NOBODY}")])
                .arg(&self.top));
            self.user.replace(Some(NOBODY));
        }
    }

    /// lapse with these arguments, not yet started.
    pub fn command<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Command {
        self.command_under(&[], args)
    }

    /// lapse with these arguments, to be started by `wrapper`, such as
    /// `["prlimit", "--nofile=128"]`.
    pub fn command_under<S: AsRef<OsStr>>(
        &self,
        wrapper: &[&str],
        args: impl IntoIterator<Item = S>,
    ) -> Command {
        let binary = self.binary.borrow();
        let mut words = wrapper.iter().map(OsStr::new).chain([binary.as_os_str()]);
        let mut command = Command::new(words.next().unwrap());
        command
            .args(words)
            .args(args)
            .current_dir(&self.root)
            .env_clear()
            .envs(&*self.env.borrow())
            .stdin(Stdio::null());
        if let Some(user) = *self.user.borrow() {
            command.uid(user).gid(user);
        }
        command
    }

    /// Has `program` stand in for lapse.
    pub fn use_program(&self, program: String) {
        self.binary.replace(program.into());
    }

    /// Runs lapse with the words of `args`.
    pub fn lapse(&self, args: &str) -> Output {
        Output::of(&mut self.command(args.split_whitespace()))
    }

    pub fn lapse_with_input(&self, args: &str, input: impl AsRef<[u8]>) -> Output {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(input.as_ref()).unwrap();
        std::io::Seek::rewind(&mut file).unwrap();
        Output::of(self.command(args.split_whitespace()).stdin(file))
    }

    /// `apply --yes`, which must exit with `code`.
    #[track_caller]
    pub fn apply(&self, code: i32) -> Output {
        self.lapse("apply --yes").exits(code)
    }

    /// `plan` with more arguments, which must exit with `code`.
    #[track_caller]
    pub fn plan(&self, args: &str, code: i32) -> Plan {
        self.document(&format!("plan {args}"), code)
    }

    /// Any command that prints a plan as JSON.
    #[track_caller]
    pub fn document(&self, args: &str, code: i32) -> Plan {
        Plan {
            json: self
                .lapse(&format!("{args} --format json"))
                .exits(code)
                .json(),
            root: self.root.clone(),
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        for target in self.mounts.borrow().iter().rev() {
            let _ = Command::new("umount").arg("-l").arg(target).status();
        }
        let _ = Command::new("chmod")
            .args(["-R", "u+rwX"])
            .arg(&self.top)
            .output();
        let _ = Command::new("rm")
            .args(["-rf", "--one-file-system"])
            .arg(&self.top)
            .status();
    }
}

impl Running {
    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.0), signal).unwrap();
    }

    /// Its exit code; `None` if a signal ended it.
    #[track_caller]
    pub fn finish(&mut self) -> Option<i32> {
        wait_for("a process to exit", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.0.try_wait() {
            // It has not been reaped, so if it leads a group, that group is still its own.
            let _ = rustix::process::kill_process_group(
                rustix::process::Pid::from_child(&self.0),
                rustix::process::Signal::KILL,
            );
            let _ = (self.0.kill(), self.0.wait());
        }
    }
}

/// A `--var` flag for each variable that a policy requires.
pub fn required_vars(policy: &str) -> String {
    let required = policy
        .lines()
        .filter_map(|line| Some(line.split_once(" = { required = true }")?.0));
    required
        .map(|name| match name {
            "registry" => "--var registry=https://given.invalid ".into(),
            _ => format!("--var {name}=given "),
        })
        .collect()
}

/// `cargo test --test it` builds no example, so cargo is asked for it.
pub fn example(name: &str) -> String {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args([
            "build",
            "--offline",
            "--example",
            name,
            "--message-format",
            "json",
        ])
        .current_dir(REPOSITORY);
    // Build scripts watch these, and would run again.
    for (name, _) in std::env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.contains("_MANIFEST_"))
    {
        cargo.env_remove(name);
    }
    let executable = |line| {
        Some(
            serde_json::from_str::<serde_json::Value>(line).ok()?["executable"]
                .as_str()?
                .into(),
        )
    };
    run(&mut cargo).lines().rev().find_map(executable).unwrap()
}
