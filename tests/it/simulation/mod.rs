//! The fault simulation: a fault never deletes more, and is never silent.
//!
//! Each host is run once cleanly, and then once for each read and each way in which that read can
//! fail. No test here is written for a particular fault. `-- --nocapture` prints the number of runs.
//!
//! | What is read | How it fails | In |
//! |---|---|---|
//! | paths, `/proc` and the state | an error from each system call | `calls` |
//! | git and probes | they cannot start, are killed or hang | `calls` |
//! | stores and lists | cut off, or a field is missing, renamed or of another type | `documents` |
//! | Docker, Kubernetes and registries | as stores, or an error, a foreign page or no answer | `servers` |

mod applying;
mod calls;
#[cfg(feature = "kubernetes")]
mod clusters;
mod documents;
mod examples;
mod generated;
mod provider;
mod servers;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::time::Instant;

use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::Value;

use crate::harness::Output;

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

fn dice() -> TestRng {
    TestRng::from_seed(
        RngAlgorithm::ChaCha,
        &[setting("LAPSE_FAULT_SEED", 0) as u8; 32],
    )
}

/// What came of one run.
#[derive(Clone, Debug, PartialEq)]
struct Seen {
    deleted: BTreeSet<String>,
    code: Option<i32>,
    warnings: BTreeSet<String>,
}

impl Seen {
    fn of_plan(output: &Output) -> Self {
        // A run that refuses has no plan.
        let plan: Value = serde_json::from_str(&output.stdout).unwrap_or_default();
        let all = |key: &str| plan[key].as_array().into_iter().flatten();

        let deletions = all("resources").filter(|it| it["action"] == "delete");
        Self {
            deleted: deletions
                .map(|it| format!("{} {}", it["kind"], it["name"]))
                .collect(),
            code: output.code,
            warnings: all("warnings").map(|it| it["code"].to_string()).collect(),
        }
    }
}

/// Compares each run of one host with its clean run, and prints all that it finds.
struct Trial {
    clean: Seen,
    runs: usize,
    start: Instant,
    findings: usize,
}

impl Trial {
    #[track_caller]
    fn new(clean: Seen) -> Self {
        assert!(
            clean.code == Some(0) && !clean.deleted.is_empty(),
            "{clean:?}"
        );
        Self {
            clean,
            runs: 0,
            start: Instant::now(),
            findings: 0,
        }
    }

    /// Returns whether the fault has made any difference.
    fn check(&mut self, fault: impl Display, seen: &Seen) -> bool {
        self.runs += 1;
        if let Some(complaint) = self.complaint(seen) {
            println!("{fault}: {complaint}");
            self.findings += 1;
        }
        *seen != self.clean
    }

    fn complaint(&self, seen: &Seen) -> Option<String> {
        let more: Vec<_> = seen.deleted.difference(&self.clean.deleted).collect();
        let fewer: Vec<_> = self.clean.deleted.difference(&seen.deleted).collect();
        let is_silent = seen.code == Some(0) && seen.warnings.is_subset(&self.clean.warnings);
        if !more.is_empty() {
            Some(format!("it also deletes {more:?}"))
        } else if !fewer.is_empty() && is_silent {
            Some(format!("it keeps {fewer:?} in silence"))
        } else if !matches!(seen.code, Some(0 | 1 | 3)) {
            Some(format!("it ends with {:?}", seen.code))
        } else {
            None
        }
    }

    #[track_caller]
    fn finish(self) {
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        println!("{test}: {} runs in {:.0?}", self.runs, self.start.elapsed());
        assert!(self.runs > 0);
        assert_eq!(
            self.findings, 0,
            "faults made lapse delete more, or went unreported"
        );
    }
}
