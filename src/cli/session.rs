//! A loaded policy with its way to the world.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;

use super::Failure;
use super::args::Common;
use super::console::Console;
use crate::model::*;
use crate::observe::Observer;
use crate::plan::Selection;
use crate::policy::{self, Policy, Sources, Surroundings, nearest};
use crate::providers::system::{home, interrupt, lock_holder, now};
use crate::providers::{Providers, fs};
use crate::state::{Lock, LockError, State};

pub struct Session {
    pub sources: Sources,
    pub surroundings: Surroundings,
    pub policy: Policy,
    pub providers: Providers,
}

pub fn read_sources(common: &Common) -> Result<Sources, Failure> {
    let hint = if common.policy.symlink_metadata().is_err() {
        "; name one with --policy, or start one with `lapse init`"
    } else {
        ""
    };
    Sources::read(&common.policy).map_err(|why| format!("{why}{hint}").into())
}

pub fn surroundings(common: &Common, folder: Text) -> Surroundings {
    let text =
        |(name, value): (std::ffi::OsString, std::ffi::OsString)| name.into_string().ok().zip(value.into_string().ok());
    let env: BTreeMap<_, _> = std::env::vars_os().filter_map(text).collect();
    Surroundings {
        folder,
        home: home().and_then(|home| Some(home.to_str()?.into())),
        env,
        overrides: common.vars.iter().cloned().collect(),
    }
}

/// Parses the policy, and refuses a `--var` that it has no use for: that is a slip, and the default would apply.
pub fn parse(common: &Common, sources: &Sources, surroundings: &Surroundings) -> Result<Policy, Failure> {
    let policy = policy::parse(&sources.files, surroundings)?;
    if let Some((name, _)) = common.vars.iter().find(|(name, _)| !policy.variable_names.contains(name)) {
        let hint = nearest(name, policy.variable_names.iter().map(String::as_str))
            .map(|near| format!("; did you mean `{near}`?"));
        return Err(format!("the policy has no variable `{name}`{}", hint.unwrap_or_default()).into());
    }
    Ok(policy)
}

fn state_folder() -> Result<PathBuf, Failure> {
    let env = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let xdg =
        || env("XDG_STATE_HOME").filter(|folder| folder.is_absolute()).or_else(|| Some(home()?.join(".local/state")));
    let folder = env("LAPSE_STATE")
        .or_else(|| Some(xdg()?.join("lapse")))
        .ok_or("there is no home folder for the state; set LAPSE_STATE")?;
    Ok(std::path::absolute(folder).map_err(plainly)?)
}

impl Session {
    pub fn load(common: &Common) -> Result<Self, Failure> {
        let sources = read_sources(common)?;
        let surroundings = surroundings(common, sources.folder.clone());
        let policy = parse(common, &sources, &surroundings)?;
        let state = State::new(state_folder()?, policy.name.as_deref(), &sources.path);
        Ok(Self { providers: Providers::new(&policy, &sources, state), sources, surroundings, policy })
    }

    /// Loads the policy for a command that looks at the world.
    pub fn open(common: &Common) -> Result<Self, Failure> {
        let session = Self::load(common)?;
        interrupt::listen();
        // Left to itself, the pool would start at its first use, and panic if it could not. It may have started before.
        if let Some(cause) = rayon::ThreadPoolBuilder::new().build_global().err().as_ref().and_then(Error::source) {
            return Err(format!("cannot start a thread for each core ({cause}); set RAYON_NUM_THREADS to fewer").into());
        }
        let frees_engine = session.policy.rules.iter().find(|rule| rule.docker().is_some() && rule.min_free.is_some());
        if let Some(rule) = frees_engine.filter(|_| session.providers.engine.is_on_this_machine() == Ok(false)) {
            let why = "`min_free` needs the engine's data folder, but the engine is remote; use `max_size`, or run lapse on its machine";
            return Err(format!("{}: {why}", rule.address).into());
        }
        Ok(session)
    }

    /// Plans as of now.
    pub fn plan(
        &self,
        console: &Console,
        observer: Observer,
        inventory: &mut Inventory,
        selection: &Selection,
    ) -> Result<Plan, Failure> {
        let _spinner = console.progress("Looking", None);
        Ok(observer.plan(&self.policy, inventory, selection, now(), &TimeZone::system())?)
    }

    pub fn observer(&self) -> Observer<'_> {
        Observer::Host(&self.providers)
    }

    pub fn host(&self, inventory: &mut Inventory) -> Result<Host, Failure> {
        Ok(self.observer().ask(inventory, ask::Host {})?.map_err(|unknown| unknown.to_string())?)
    }

    /// What tells this policy from another on the same host.
    pub fn label(&self) -> String {
        self.policy.name.clone().unwrap_or_else(|| self.sources.path.display().to_string())
    }

    /// All that is in the trash of a rule's fixed folder: where it was, that folder, and the item.
    pub fn trashed(&self, console: &Console) -> Vec<(Text, Text, Trashed)> {
        let patterns = self.policy.rules.iter().filter_map(|rule| rule.paths()).flat_map(|scope| &scope.paths);
        let folders: BTreeSet<_> = patterns.map(|pattern| &pattern.glob.folder).collect();
        let mut items = Vec::new();
        for folder in folders {
            match fs::real(folder).and_then(|folder| Ok((fs::trash(&folder, &self.providers.touched)?, folder))) {
                Ok((trash, folder)) => {
                    trash.unreadable.iter().for_each(|(_, unknown)| console.warn(unknown));
                    items.extend(
                        trash.items.into_iter().map(|item| (folder.join(&item.label.path), folder.clone(), item)),
                    );
                }
                Err(unknown) => console.warn(unknown),
            }
        }
        items
    }

    pub fn lock(&self, wait: Duration) -> Result<Lock, Failure> {
        let start = Instant::now();
        loop {
            match self.providers.state.try_lock(&self.sources.path) {
                Ok(lock) => return Ok(lock),
                Err(LockError::Io(error)) => {
                    return Err(format!("cannot take the apply lock ({})", plainly(error)).into());
                }
                Err(LockError::Busy(file)) if start.elapsed() >= wait => {
                    let holder =
                        lock_holder(&file).map_or("in another pid namespace".into(), |pid| format!("pid {pid}"));
                    return Err(format!(
                        "another apply of this policy is running ({holder}); wait for it with --lock-timeout"
                    )
                    .into());
                }
                Err(LockError::Busy(_)) if interrupt::sleep(interrupt::TICK) => {}
                Err(LockError::Busy(_)) => return Err(Failure::Interrupted),
            }
        }
    }
}
