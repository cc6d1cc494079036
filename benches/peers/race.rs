//! Timing commands against each other in a scratch folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

pub struct Bench(tempfile::TempDir);

/// A name, a command, and what its output must hold to show that it did the work.
pub struct Contender(pub &'static str, pub Command, pub String);

/// Median times, in the order of the contenders.
pub struct Times(Vec<(&'static str, Duration)>);

pub struct Cost {
    pub peak_megabytes: f64,
    /// In the program and in the kernel.
    pub cpu_seconds: f64,
}

pub fn output(command: &mut Command) -> String {
    let output = command
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn is_installed(program: &str) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap())
        .any(|folder| folder.join(program).exists())
}

impl Bench {
    /// Beside the build, since the system's temporary folder may be in memory.
    pub fn new() -> Self {
        Self(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap())
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    /// A peer that is not installed is fetched from crates.io, once.
    pub fn command(&self, words: &str) -> Command {
        let mut words = words.split(' ');
        let program = words.next().unwrap();
        let peers = Path::new(env!("CARGO_TARGET_TMPDIR")).join("peers");
        let fetched = peers.join("bin").join(program);
        let is_fetched = matches!(program, "diskus" | "kondo" | "rmz") && !is_installed(program);
        if is_fetched && !fetched.exists() {
            output(
                Command::new(env!("CARGO"))
                    .args(["install", "--root"])
                    .arg(&peers)
                    .arg(program),
            );
        }
        let mut command = Command::new(if is_fetched {
            &fetched
        } else {
            Path::new(program)
        });
        command.args(words).current_dir(self.0.path());
        command
    }

    /// lapse on a policy of its own, with every check on: it reads `/proc`, and asks the local
    /// engine about mounts.
    pub fn lapse(&self, args: &str, name: &str, policy: &str) -> Command {
        fs::write(
            self.path(format!("{name}.toml")),
            format!("version = 1\nname = \"bench\"\n{policy}"),
        )
        .unwrap();
        self.lapse_alone(&format!("{args} --policy {name}.toml"))
    }

    pub fn lapse_alone(&self, args: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lapse"));
        command
            .args(args.split(' '))
            .current_dir(self.0.path())
            .env("LAPSE_STATE", self.path("state"));
        command
    }

    /// Runs the command once, under GNU time.
    pub fn cost(&self, command: &Command) -> Cost {
        let mut timed = self.command("time -o cost -f %M,%U,%S");
        timed.arg(command.get_program()).args(command.get_args());
        output(
            timed.envs(
                command
                    .get_envs()
                    .filter_map(|(name, value)| Some((name, value?))),
            ),
        );
        let report = fs::read_to_string(self.path("cost")).unwrap();
        let figures: Vec<f64> = report
            .trim()
            .split(',')
            .map(|figure| figure.parse().unwrap())
            .collect();
        Cost {
            peak_megabytes: figures[0] * 1024.0 / 1e6,
            cpu_seconds: figures[1] + figures[2],
        }
    }
}

/// `before` and `after` run around each contender's turn, untimed. The order rotates from round to
/// round.
pub fn race(
    title: &str,
    rounds: usize,
    mut contenders: Vec<Contender>,
    before: impl Fn(&str),
    after: impl Fn(&str),
) -> Times {
    let mut samples = vec![Vec::new(); contenders.len()];
    for round in 0..rounds {
        for turn in 0..contenders.len() {
            let index = (round + turn) % contenders.len();
            let Contender(name, command, expected) = &mut contenders[index];
            before(name);
            let start = Instant::now();
            let printed = output(command);
            samples[index].push(start.elapsed());
            assert!(
                printed.contains(&**expected),
                "{name} did other work: no `{expected}` in `{printed:.300}`"
            );
            after(name);
        }
    }
    println!("\n{title} (median of {rounds})");
    let median = |(Contender(name, ..), mut samples): (&Contender, Vec<Duration>)| {
        samples.sort();
        let millis = |index: usize| samples[index].as_secs_f64() * 1e3;
        println!(
            "  {name:<24} {:>9.1} ms   ({:.1} to {:.1})",
            millis(rounds / 2),
            millis(0),
            millis(rounds - 1)
        );
        (*name, samples[rounds / 2])
    };
    Times(contenders.iter().zip(samples).map(median).collect())
}

pub fn verdict(what: &str, figure: f64, target: f64) {
    println!(
        "  {what}: {figure:.2}, target {target}: {}",
        if figure <= target { "met" } else { "MISSED" }
    );
}

impl Times {
    pub fn of(&self, name: &str) -> f64 {
        self.0
            .iter()
            .find(|(other, _)| *other == name)
            .unwrap()
            .1
            .as_secs_f64()
    }

    /// The first contender's time over the fastest of `peers`.
    pub fn compare(&self, peers: &[&str], target: f64) -> &Self {
        let fastest = peers
            .iter()
            .min_by(|a, b| self.of(a).total_cmp(&self.of(b)))
            .unwrap();
        verdict(
            &format!("{} / {fastest}", self.0[0].0),
            self.of(self.0[0].0) / self.of(fastest),
            target,
        );
        self
    }
}
