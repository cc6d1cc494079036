//! A Prometheus text file of the last run, written whether or not that got as far as a plan.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::engine::{select, setup::MOUNT_TIMEOUT};
use crate::formats::OutputFile;
use crate::model::{Time, WarningCode};
use crate::os::{System, now};
use crate::render::metrics::{self, PolicyFacts};
use crate::{Cancel, Error, Lapse, Plan, Warning};

/// The Prometheus text file for one run. Its counters go on from those in the file.
pub struct Metrics {
    system: System,
    path: PathBuf,
    policy_path: PathBuf,
    started: Time,
    is_dry_run: bool,
    /// `None` until the policy has loaded.
    policy: Option<PolicyFacts>,
    allowed: Vec<WarningCode>,
}

impl Metrics {
    /// Starts the run's clock. It takes the policy's path, since a policy that does not load is worth a metric too.
    ///
    /// Fails if the file would damage the policy. A network mount that hangs must not hold up the cleaning, so a file
    /// on one is checked only when it is written.
    pub fn start(
        path: &Path,
        policy: &Path,
        is_dry_run: bool,
        cancel: &Cancel,
    ) -> Result<Self, Error> {
        let system = System::new(Default::default(), cancel.clone(), MOUNT_TIMEOUT);
        if !OutputFile::is_on_a_share(&system, path) {
            OutputFile::new(system.clone(), path, policy)?;
        }
        Ok(Self {
            system,
            path: path.into(),
            policy_path: policy.into(),
            started: now(),
            is_dry_run,
            policy: None,
            allowed: Vec::new(),
        })
    }

    /// Labels the series with the policy, once that has loaded.
    pub fn describe(&mut self, lapse: &Lapse) {
        let (sources, policy) = (
            &lapse.setup.policy.sources,
            lapse.rulebook.as_ref().map(|it| &it.policy),
        );
        let label = policy
            .and_then(|it| it.name.clone())
            .unwrap_or_else(|| sources.path.display().to_string());
        self.policy = Some(PolicyFacts {
            label,
            digest: sources.digest(),
        });
        self.allowed = policy.map(|it| it.guard.allow.clone()).unwrap_or_default();
        self.system = lapse.setup.system(lapse.rulebook.as_deref());
    }

    /// Writes the file, with the command's `exit_code`. Returns a warning if that fails.
    #[must_use]
    pub fn write(&self, exit_code: u8, plan: Option<&Plan>) -> Option<Warning> {
        let help = "put it where lapse may write, on another disk than the one that fills";
        let warning = WarningCode::MetricsNotSaved
            .says(self.try_write(exit_code, plan).err()?)
            .help(help);
        (!self.allowed.contains(&warning.code)).then_some(warning)
    }

    fn try_write(&self, exit_code: u8, plan: Option<&Plan>) -> Result<(), Error> {
        let file = OutputFile::new(self.system.clone(), &self.path, &self.policy_path)?;
        let text = metrics::metrics(&metrics::Run {
            policy: self.policy.as_ref(),
            policy_path: &select::resolve_path(&self.system, self.policy_path.as_os_str())
                .to_string(),
            started: self.started,
            ended: now(),
            exit_code,
            is_dry_run: self.is_dry_run,
            plan: plan.map(Plan::own),
            report: plan.and_then(|plan| plan.report.as_ref()),
            previous: &file.beside(|file| Ok(file.earlier_text().unwrap_or_default()))?,
        });
        file.beside(
            move |file| match file.replace(0o644, |out| out.write_all(text.as_bytes())) {
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::StorageFull | ErrorKind::QuotaExceeded
                    ) =>
                {
                    overwrite(&file.path, &text).or(Err(error))
                }
                other => other,
            },
        )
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
