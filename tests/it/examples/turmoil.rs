//! Runs a recipe's owner program while sessions start, resume, stop and crash, beside sweeps that are killed at random.
//!
//! Each owner takes a session's id, prints `new` or `resumed` once it is let in, and runs until its input ends. There are 1,000
//! sessions in CI, and 60 elsewhere. `LAPSE_TEST_SESSIONS` sets another number.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::harness::*;

const OWNERS: usize = 6;
/// Few, so that a session often comes back just as a sweep is after it.
const IDS_EACH: u64 = 3;

pub struct Turmoil<'a> {
    /// With the world's folder and environment, as [`World::command`] gives them.
    pub sweep: Command,
    /// The owner's command line for a session.
    pub owner: &'a (dyn Fn(&str) -> Vec<String> + Sync),
    /// What tells the session's things from any that were made anew. `None` if any of them is missing.
    pub identity: &'a (dyn Fn(&str) -> Option<String> + Sync),
    /// Does what the rest of the system would do about a session that has crashed.
    pub after_a_crash: &'a (dyn Fn(&str) + Sync),
}

#[derive(Debug, Default)]
struct Counts {
    granted: AtomicUsize,
    resumed: AtomicUsize,
    /// Sessions that had to start anew, since a sweep had taken them.
    swept: AtomicUsize,
    crashed: AtomicUsize,
    turned_away: AtomicUsize,
    killed_sweeps: AtomicUsize,
}

struct Dice(TestRng);

impl Dice {
    fn new(seed: usize) -> Self {
        Self(TestRng::from_seed(RngAlgorithm::ChaCha, &[seed as u8; 32]))
    }

    fn below(&mut self, limit: u64) -> u64 {
        proptest::prelude::Rng::next_u64(&mut self.0) % limit.max(1)
    }

    fn up_to(&mut self, span: Duration) -> Duration {
        Duration::from_micros(self.below(span.as_micros() as u64))
    }
}

impl Turmoil<'_> {
    fn command(&self, words: impl IntoIterator<Item = impl AsRef<std::ffi::OsStr>>) -> Command {
        let mut words = words.into_iter();
        let mut command = Command::new(words.next().unwrap());
        command
            .args(words)
            .current_dir(self.sweep.get_current_dir().unwrap())
            .env_clear();
        command
            .envs(
                self.sweep
                    .get_envs()
                    .filter_map(|(name, value)| Some((name, value?))),
            )
            .process_group(0);
        command
    }

    fn sweep(&self, flags: &[&str]) -> Command {
        let mut command = self.command(
            [self.sweep.get_program()]
                .into_iter()
                .chain(self.sweep.get_args()),
        );
        command.args(flags).stdin(Stdio::null());
        command
    }

    /// Returns once the sessions have ended, and sweeps have had their chance to take all that `is_left`.
    pub fn run(&self, is_left: impl Fn() -> bool) {
        let default = if std::env::var_os("CI").is_some() {
            1000
        } else {
            60
        };
        let wanted =
            std::env::var("LAPSE_TEST_SESSIONS").map_or(default, |number| number.parse().unwrap());
        let (counts, is_over) = (&Counts::default(), &AtomicBool::new(false));
        std::thread::scope(|scope| {
            let sweeper = scope.spawn(|| self.sweep_until(is_over, counts));
            let owners = Vec::from_iter(
                (0..OWNERS)
                    .map(|number| scope.spawn(move || self.run_sessions(number, wanted, counts))),
            );
            let ended = Vec::from_iter(owners.into_iter().map(|owner| owner.join()));
            is_over.store(true, Relaxed);
            assert!(
                sweeper.join().is_ok() && ended.iter().all(Result::is_ok),
                "{counts:?}"
            );
        });
        println!("{counts:?}");
        wait_for("all to be swept", || {
            let swept = Output::of(&mut self.sweep(&["--ignore-limits"]));
            println!("{}{}", swept.stdout, swept.stderr);
            swept.code == Some(0) && !is_left()
        });
    }

    fn sweep_until(&self, is_over: &AtomicBool, counts: &Counts) {
        let (mut dice, mut usual) = (Dice::new(OWNERS), Duration::from_millis(200));
        while !is_over.load(Relaxed) {
            // With so few sessions, sudden drops are common. The flag takes that safeguard away, and leaves the leases.
            let mut sweep = Running(
                self.sweep(&["--ignore-limits"])
                    .stdout(Stdio::null())
                    .stderr(Stdio::null())
                    .spawn()
                    .unwrap(),
            );
            let (start, patience) = (
                Instant::now(),
                (dice.below(2) == 0).then(|| dice.up_to(usual)),
            );
            while sweep.0.try_wait().unwrap().is_none()
                && patience.is_none_or(|it| start.elapsed() < it)
            {
                std::thread::sleep(Duration::from_millis(1));
            }
            match sweep.0.try_wait().unwrap() {
                Some(status) => assert!(matches!(status.code(), Some(0 | 1 | 3)), "{status}"),
                None => _ = counts.killed_sweeps.fetch_add(1, Relaxed),
            }
            if patience.is_none() {
                usual = start.elapsed();
            }
        }
    }

    fn run_sessions(&self, number: usize, wanted: usize, counts: &Counts) {
        let (mut dice, mut usual) = (Dice::new(number), Duration::from_millis(50));
        // What each id had when it was last granted. `None` after a crash on the way in, which may have made it anew.
        let mut earlier = std::collections::HashMap::<String, Option<String>>::new();
        // The run proves nothing until each of these has happened.
        let lacks_some = || {
            [
                &counts.resumed,
                &counts.swept,
                &counts.crashed,
                &counts.killed_sweeps,
            ]
            .iter()
            .any(|it| it.load(Relaxed) == 0)
        };
        while counts.granted.load(Relaxed) < wanted || lacks_some() {
            assert!(
                counts.granted.load(Relaxed) < wanted + 500
                    && counts.turned_away.load(Relaxed) < 10 + wanted / 10
            );
            let id = format!(
                "00000000-0000-4000-8000-{number:06}{:06}",
                dice.below(IDS_EACH)
            );
            let start = Instant::now();
            let mut owner = Running(
                self.command((self.owner)(&id))
                    .stdin(Stdio::piped())
                    .stdout(Stdio::piped())
                    .spawn()
                    .unwrap(),
            );
            let crash = |owner: Running| {
                drop(owner);
                counts.crashed.fetch_add(1, Relaxed);
                (self.after_a_crash)(&id);
            };
            if dice.below(10) == 0 {
                std::thread::sleep(dice.up_to(usual));
                crash(owner);
                earlier.insert(id, None);
                continue;
            }
            let mut answer = String::new();
            BufReader::new(owner.0.stdout.as_mut().unwrap())
                .read_line(&mut answer)
                .unwrap();
            usual = start.elapsed();
            if answer.is_empty() {
                counts.turned_away.fetch_add(1, Relaxed);
                crash(owner);
                earlier.insert(id, None);
                continue;
            }

            let found =
                (self.identity)(&id).unwrap_or_else(|| panic!("{id} is {answer}, but not whole"));
            match (
                answer.trim(),
                earlier.insert(id.clone(), Some(found.clone())).flatten(),
            ) {
                ("resumed", before) => {
                    assert!(
                        before.is_none_or(|it| it == found),
                        "{id} was resumed, but is not what it was"
                    );
                    counts.resumed.fetch_add(1, Relaxed)
                }
                (_, before) => counts.swept.fetch_add(before.is_some().into(), Relaxed),
            };
            std::thread::sleep(dice.up_to(usual.min(Duration::from_millis(100))));
            assert_eq!(
                (self.identity)(&id),
                Some(found),
                "{id} was {answer}, and has lost something"
            );
            counts.granted.fetch_add(1, Relaxed);
            if dice.below(4) == 0 {
                crash(owner);
            } else {
                drop(owner.0.stdin.take());
                assert_eq!(owner.finish(), Some(0));
            }
        }
    }
}
