//! Writes `--metrics`, whether or not the run got as far as a plan.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::console::Console;
use super::session::Session;
use super::{Exit, select, stored};
use crate::model::{Plan, Report, Time, WarningCode};
use crate::os::{OsError, now};
use crate::render::metrics::{self, PolicyFacts};

/// The file for one run.
pub struct Metrics<'a> {
    console: &'a Console,
    path: Option<PathBuf>,
    started: Time,
    is_dry_run: bool,
    policy_path: String,
    /// `None` until the policy has loaded.
    policy: Option<PolicyFacts>,
}

impl<'a> Metrics<'a> {
    /// With no `path`, nothing is written.
    pub fn start(
        console: &'a Console,
        path: Option<PathBuf>,
        policy: &Path,
        is_dry_run: bool,
    ) -> Self {
        let policy_path = select::resolve_path(policy.as_os_str()).to_string();
        Self {
            console,
            path,
            started: now(),
            is_dry_run,
            policy_path,
            policy: None,
        }
    }

    pub fn describe(&mut self, session: &Session) {
        self.policy = Some(PolicyFacts {
            label: session.label(),
            digest: session.sources.digest(),
        });
    }

    /// For a run that ends before it has a plan.
    pub fn write_failure(&self, exit: Exit) {
        self.write(exit, None, None);
    }

    pub fn write(&self, exit: Exit, plan: Option<&Plan>, report: Option<&Report>) {
        let Some(path) = &self.path else {
            return;
        };
        // A first run has no earlier file, and to read a pipe would be to wait for ever.
        let file = stored::file_to_replace(path).ok().flatten();
        let previous = file
            .and_then(|file| std::fs::read_to_string(file).ok())
            .unwrap_or_default();
        let text = metrics::metrics(&metrics::Run {
            policy: self.policy.as_ref(),
            policy_path: &self.policy_path,
            started: self.started,
            ended: now(),
            exit_code: self.console.judge(exit) as u8,
            is_dry_run: self.is_dry_run,
            plan,
            report,
            previous: &previous,
        });
        if let Err(failure) = stored::replace(path, &text, 0o644) {
            let message = failure.to_string();
            if !OsError(failure.error).is_out_of_space() || overwrite(path, &text).is_err() {
                let help = "put it where lapse may write, on another disk than the one that fills";
                self.console
                    .warn(&WarningCode::MetricsNotSaved.says(message).help(help));
            }
        }
    }
}

/// A full disk has no room for a new file, but the old one has its blocks. An alert matters more then
/// than that no reader ever sees half a file.
fn overwrite(path: &Path, text: &str) -> std::io::Result<()> {
    let mut file = std::fs::File::options().write(true).open(path)?;
    // What goes past the old end comes first, so that a failure leaves the old text whole.
    let old_length = file.metadata()?.len();
    let rest = text
        .as_bytes()
        .get(old_length as usize..)
        .unwrap_or_default();
    if let Err(error) = std::os::unix::fs::FileExt::write_all_at(&file, rest, old_length) {
        return file.set_len(old_length).and(Err(error));
    }
    file.write_all(text.as_bytes())?;
    file.set_len(text.len() as u64)
}
