//! Faults in system calls, and in the programs that lapse runs. `supervisor.c` injects them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use super::{Seen, Trial};
use crate::harness::{Output, REPOSITORY, World, run};

static SUPERVISOR: LazyLock<String> = LazyLock::new(|| {
    // Another test run may be using the last one.
    let program = format!(
        "{}/supervisor-{}",
        env!("CARGO_TARGET_TMPDIR"),
        std::process::id()
    );
    let source = format!("{REPOSITORY}/tests/it/simulation/supervisor.c");
    run(Command::new("cc").args(["-O1", "-Wall", "-o", &program, &source]));
    let lasting = format!("{}/supervisor", env!("CARGO_TARGET_TMPDIR"));
    std::fs::rename(program, &lasting).unwrap();
    lasting
});

/// What befalls a call, as the supervisor spells it.
pub const IO_ERROR: &str = "5";
pub const DENIED: &str = "13";
pub const KILL: &str = "kill";
pub const HANG: &str = "hang";

/// Which calls are failed.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    All,
    /// Less those that lapse makes on any host, such as for its own process and the folders above the
    /// policy. The generated hosts have those.
    OwnToTheHost,
}

/// The `nth` call with this name and path.
#[derive(Clone, Default)]
pub struct Call {
    pub name: String,
    pub path: String,
    pub nth: usize,
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} no. {} of {}", self.name, self.nth, self.path)
    }
}

impl Call {
    pub fn suffers(&self, action: &str, world: &World, args: &str) -> Output {
        let (log, nth) = (world.top.join("calls"), self.nth.to_string());
        let wrapper = [
            &SUPERVISOR,
            log.to_str().unwrap(),
            action,
            &nth,
            &self.name,
            &self.path,
        ];
        Output::of(&mut world.command_under(&wrapper, args.split_whitespace()))
    }

    pub fn is_of_the_database(&self) -> bool {
        self.path.contains("/state/") && self.path.contains(".db")
    }

    /// Each way in which it can fail, if it reads the world, lapse's own process or one of `pids`.
    pub fn faults(&self, world: &World, pids: &[u32], depth: Depth) -> &'static [&'static str] {
        let is_common = |path: &Path| {
            world.root.starts_with(path)
                || path.ends_with("lapse.toml")
                || path.ends_with("stopwatch")
        };
        let in_proc = self
            .path
            .strip_prefix("/proc")
            .map(|rest| rest.split('/').nth(1).unwrap_or_default());
        match (self.name.as_str(), in_proc) {
            ("change", _) => &[],
            // SQLite reads its files over and over.
            _ if self.is_of_the_database() && self.nth > 2 => &[],
            ("exit", _) => &[KILL],
            ("start", _) if self.path.ends_with("/lapse") => &[],
            ("start", _) => &[IO_ERROR],
            (_, Some(process)) => match process.parse() {
                Ok(pid) if pids.contains(&pid) => &[IO_ERROR],
                Err(_) if depth == Depth::All => &[IO_ERROR],
                _ => &[],
            },
            _ if depth == Depth::OwnToTheHost && is_common(Path::new(&self.path)) => &[],
            _ if Path::new(&self.path).starts_with(&world.top) => &[IO_ERROR],
            _ => &[],
        }
    }
}

/// Runs lapse undisturbed, and lists its calls.
pub fn record(world: &World, args: &str) -> (Output, Vec<Call>) {
    let output = Call::default().suffers(IO_ERROR, world, args);
    let log = std::fs::read_to_string(world.top.join("calls")).unwrap();
    let mut counts = BTreeMap::new();
    let calls = log.lines().map(|line| {
        let (name, path) = line.split_once('\t').unwrap();
        let nth = counts
            .entry(line)
            .and_modify(|count| *count += 1)
            .or_insert(1);
        Call {
            name: name.into(),
            path: path.into(),
            nth: *nth,
        }
    });
    (output, calls.collect())
}

/// Plans cleanly, and then with each call failing in turn. Returns the trial for more faults, and
/// the calls.
pub fn fail_each(world: &World, args: &str, pids: &[u32], depth: Depth) -> (Trial, Vec<Call>) {
    let (output, calls) = record(world, args);
    let mut trial = Trial::new(Seen::of_plan(&output.exits(0)));
    for call in &calls {
        for fault in call.faults(world, pids, depth) {
            trial.check(
                format!("{fault} on {call}"),
                &Seen::of_plan(&call.suffers(fault, world, args)),
            );
        }
    }
    (trial, calls)
}
