//! Writes `--metrics`, whether or not the run got as far as a plan.

use super::output_file;
use std::io::ErrorKind;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::console::Console;
use super::session::Session;
use super::{Exit, select, stored};
use crate::model::{Plan, Report, Time, WarningCode};
use crate::os::now;
use crate::render::metrics::{self, PolicyFacts};

/// The file for one run.
pub struct Metrics<'a> {
    console: &'a Console,
    path: Option<PathBuf>,
    started: Time,
    is_dry_run: bool,
    policy_path: String,
    policy_file: PathBuf,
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
            policy_file: policy.into(),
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
        let warn = |message: String| {
            let help = "put it where lapse may write, on another disk than the one that fills";
            self.console
                .warn(&WarningCode::MetricsNotSaved.says(message).help(help));
        };
        let (own, policy) = (path.clone(), self.policy_file.clone());
        let read = move || {
            // On a share, this is the first look at it.
            if let Err(failure) = output_file::check(&own, &policy) {
                return Err(failure.to_string());
            }
            // A first run has no earlier file, and to read a pipe would be to wait for ever.
            let file = stored::file_to_replace(&own).ok().flatten();
            Ok(file
                .and_then(|file| std::fs::read_to_string(file).ok())
                .unwrap_or_default())
        };
        let previous = match output_file::beside(path, read) {
            Ok(Ok(previous)) => previous,
            Ok(Err(refusal)) => return warn(refusal),
            Err(error) => return warn(error.to_string()),
        };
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
        let own = path.clone();
        let write = move || match stored::replace(&own, &text, 0o644) {
            Err(failure)
                if matches!(
                    failure.error.kind(),
                    ErrorKind::StorageFull | ErrorKind::QuotaExceeded
                ) =>
            {
                overwrite(&own, &text).or(Err(failure))
            }
            other => other,
        };
        if let Err(failure) = output_file::beside(path, write).flatten() {
            warn(failure.to_string());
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
