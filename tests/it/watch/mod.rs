//! lapse left to itself: `watch` and `--metrics`.

mod image_use;
mod metrics;
mod soak;
mod sweeps;
mod waking;

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::Value;

use crate::harness::*;

const JOBS: &str = "[folders.jobs]\npaths = 'jobs/{job}'\nsince = 'modified'\nretention = '30d'\n";
const BROKEN: &str = "[folders.jobs]\npaths = 'jobs/{job}'\nretension = '1d'\n";

/// A running `lapse watch`, and the events that it prints.
struct Watch {
    process: Running,
    lines: Receiver<String>,
    sweeps: usize,
}

impl Watch {
    fn start(world: &World, flags: &str) -> Self {
        let mut command =
            world.command(format!("watch --yes --format json {flags}").split_whitespace());
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let ((sender, lines), stdout) = (channel(), BufReader::new(child.stdout.take().unwrap()));
        std::thread::spawn(move || {
            stdout
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        Self {
            process: Running(child),
            lines,
            sweeps: 0,
        }
    }

    /// The next event of this kind that is `wanted`.
    #[track_caller]
    fn until(&mut self, kind: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        let (deadline, mut last) = (Instant::now() + Duration::from_secs(60), Value::Null);
        while let Some(Ok(line)) = deadline
            .checked_duration_since(Instant::now())
            .map(|left| self.lines.recv_timeout(left))
        {
            last = serde_json::from_str(&line).unwrap_or_else(|error| panic!("{error} in {line}"));
            self.sweeps += usize::from(last["event"] == "sweep");
            if last["event"] == kind && wanted(&last) {
                return last;
            }
        }
        panic!("no such `{kind}` event came; the last was {last}")
    }

    #[track_caller]
    fn next(&mut self, kind: &str) -> Value {
        self.until(kind, |_| true)
    }

    fn stop(&mut self, signal: Signal) -> Option<i32> {
        self.process.signal(signal);
        self.process.finish()
    }
}

/// Replaces the policy at one stroke, so that no sweep reads half of it.
fn swap_policy(world: &World, text: &str) {
    let staged = world.write(
        "staged.toml",
        format!("version = 1\n{}", text.replace("TAG", &world.tag)),
    );
    fs::rename(staged, world.path("lapse.toml")).unwrap();
}

/// Puts a folder that is already due among the jobs, and returns its path.
fn add_due(world: &World, name: &str) -> String {
    let path = world.path("jobs").join(name);
    fs::rename(world.folder("staged", 40), &path).unwrap();
    path.display().to_string()
}

fn world() -> World {
    let world = World::new();
    world.folder("jobs/old", 40);
    world.folder("jobs/new", 5);
    world.policy(JOBS);
    world
}
