//! What every command is given, and how it gets a `Lapse` from that.

use std::path::PathBuf;

use lapse::jiff::tz::TimeZone;
use lapse::{Builder, Lapse, Metrics, Plan, Policy};

use super::Exit;
use super::args::Common;
use super::console::Console;
use super::failure::Failure;
use super::signals::Signals;

pub struct Context<'a> {
    pub common: Common,
    pub console: &'a Console,
    pub signals: Signals,
}

impl Context<'_> {
    /// With all of this process that the library does not read for itself.
    pub fn builder_of(&self, policy: Policy) -> Builder {
        Lapse::builder(policy)
            .env(std::env::vars_os())
            .zone(TimeZone::system())
            .cancel(self.signals.cancel())
    }

    pub fn builder(&self) -> Result<Builder, Failure> {
        let vars = self.common.vars.iter();
        let policy = vars.fold(
            Policy::load(&self.common.policy)?,
            |policy, (name, value)| policy.var(name, value),
        );
        Ok(self.builder_of(policy))
    }

    /// For a command that a signal may end at any point.
    pub fn load(&self) -> Result<Lapse, Failure> {
        Ok(self.builder()?.build()?)
    }

    /// For a command that looks at this host, or at `snapshots`.
    pub fn open(&self, snapshots: &[PathBuf]) -> Result<Lapse, Failure> {
        let lapse = self.builder()?.snapshots(snapshots.to_vec()).build()?;
        if snapshots.is_empty() {
            self.signals.listen();
        }
        Ok(lapse)
    }

    /// Shows a spinner meanwhile.
    pub fn looking<T>(&self, look: impl FnOnce() -> Result<T, lapse::Error>) -> Result<T, Failure> {
        let _spinner = self.console.progress("Looking", None);
        Ok(look()?)
    }

    /// Starts the `--metrics` of one run.
    pub fn meter(&self, path: Option<&PathBuf>, is_dry_run: bool) -> Result<Meter<'_>, Failure> {
        let start = |path: &PathBuf| {
            Metrics::start(
                path,
                &self.common.policy,
                is_dry_run,
                &self.signals.cancel(),
            )
        };
        Ok(Meter {
            context: self,
            metrics: path.map(start).transpose()?,
        })
    }
}

/// A run's `--metrics`, if it has that flag.
pub struct Meter<'a> {
    context: &'a Context<'a>,
    metrics: Option<Metrics>,
}

impl Meter<'_> {
    /// As [`Context::open`].
    pub fn open(&mut self, snapshots: &[PathBuf]) -> Result<Lapse, Failure> {
        let lapse = self.unless_failed(self.context.open(snapshots))?;
        self.metrics
            .iter_mut()
            .for_each(|metrics| metrics.describe(&lapse));
        Ok(lapse)
    }

    /// Writes the metrics of a run that ends before it has a plan.
    pub fn unless_failed<T>(&self, step: Result<T, Failure>) -> Result<T, Failure> {
        step.inspect_err(|failure| self.write(failure.exit(), None))
    }

    pub fn write(&self, exit: Exit, plan: Option<&Plan>) {
        let console = self.context.console;
        if let Some(warning) = self
            .metrics
            .as_ref()
            .and_then(|it| it.write(console.judge(exit) as u8, plan))
        {
            console.warn(&warning);
        }
    }
}
