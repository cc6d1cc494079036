//! One call's view of this host: the policy, and the host as that policy reaches it.

use crate::formats::Origin;
use std::time::{Duration, Instant};

use super::observe::Observer;
use super::setup::Setup;
use crate::formats::SavedPlan;
use crate::model::{CeilingKey, Text, Unknown, Warning, WarningCode, plainly};
use crate::os::{self, shares};
use crate::plan::Selection;
use crate::providers::files::readings::{Host, Trashed};
use crate::providers::{Inventory, Local, Planned, Rulebook, World, files};
use crate::state::{Lock, LockError};
use crate::{Error, ErrorKind};

/// How long a call that is about particular things waits for a running sweep.
pub const LOCK_WAIT: Duration = Duration::from_secs(60);

pub struct Session<'l> {
    pub setup: &'l Setup,
    pub rulebook: &'l Rulebook,
    pub world: World,
}

/// One path in a trash.

#[derive(Clone)]
pub struct Quarantined {
    /// Where it was.
    pub origin: Text,
    /// The folder that its trash is in.
    pub folder: Text,
    pub item: Trashed,
}

impl<'l> Session<'l> {
    /// For a call that asks no engine.
    pub fn load(setup: &'l Setup, rulebook: &'l Rulebook) -> Result<Self, Error> {
        let sources = &setup.policy.sources;
        tracing::debug!(path = ?sources.path, rules = rulebook.policy.rules.len(), "loaded the policy");
        let system = setup.system(Some(rulebook));
        let mut state = setup.state_of(rulebook)?;
        if let Err(error) = shares::through(&system, &Text::of_path(state.folder()), |_| Ok(()))
            && error.kind() == std::io::ErrorKind::TimedOut
        {
            state.put_out_of_reach(error.to_string());
        }
        let world = World::new(&rulebook.settings, Local::new(system, sources, state));
        Ok(Self {
            setup,
            rulebook,
            world,
        })
    }

    pub fn open(setup: &'l Setup, rulebook: &'l Rulebook) -> Result<Self, Error> {
        let session = Self::load(setup, rulebook)?;
        session.check_engine().map(|()| session)
    }

    pub fn check_engine(&self) -> Result<(), Error> {
        let Rulebook {
            policy, settings, ..
        } = self.rulebook;
        let frees_engine = policy.each_rule().find(|(id, rule)| {
            settings.docker.has_rule(*id) && rule.ceilings().any(CeilingKey::is_free_space)
        });
        // On a thread of its own, since the caller's may be an async runtime's, where no other can start.
        let is_remote = || {
            let engine = self.world.docker.clone();
            let is_here = os::unless(
                || self.world.local.is_cancelled(),
                move || engine.is_on_this_machine(),
            );
            matches!(is_here, Ok(Some(Ok(false))))
        };
        if let Some((_, rule)) = frees_engine
            && settings
                .docker
                .engine
                .as_ref()
                .is_none_or(|engine| engine.data.is_none())
            && is_remote()
        {
            return Err(ErrorKind::Policy.says(format_args!("{}: `min_free` needs the engine's data folder, but the engine is remote; use `max_size`, or run lapse on its machine; if its disk is mounted here, set [docker] data", rule.address)));
        }
        Ok(())
    }

    /// Plans as of now.
    pub fn plan(
        &self,
        observer: Observer,
        inventory: &mut Inventory,
        selection: &Selection,
    ) -> Result<Planned, Error> {
        Ok(observer.plan(
            self.rulebook,
            inventory,
            selection,
            self.world.local.clock.now(),
            &self.setup.zone,
        )?)
    }

    pub fn observer(&self) -> Observer<'_> {
        Observer::Host(&self.world)
    }

    pub fn host(&self) -> Result<Host, Error> {
        self.host_in(&mut Inventory::default())
    }

    pub fn host_in(&self, inventory: &mut Inventory) -> Result<Host, Error> {
        self.observer()
            .ask(inventory, files::readings::ask::Host {})?
            .need()
            .map_err(Error::io)
    }

    /// Narrows a selection to the deletions of an earlier plan.
    pub fn bind(&self, shown: &mut SavedPlan, selection: &mut Selection) -> Result<(), Error> {
        let engine = self.world.docker.endpoint().ok().map(|it| it.address);
        shown
            .place(&self.rulebook.settings, engine.as_deref())
            .map_err(Error::usage)?;
        let now = Origin::new(
            &self.host()?,
            self.setup.policy.sources.digest(),
            &self.rulebook.policy.variables_digest,
        );
        shown
            .bind(&now, selection)
            .map_err(|why| ErrorKind::Outdated.says(why))
    }

    /// All that is in the policy's trashes.
    /// `also` is one more folder to look in.
    pub fn trashed(&self, also: Option<&Text>, warnings: &mut Vec<Warning>) -> Vec<Quarantined> {
        let settings = &self.rulebook.settings.files;
        let mut folders = settings.fixed_folders();
        folders.extend(also.cloned());
        let mut warn =
            |cause: &Unknown| {
                warnings.push(WarningCode::NotShown.says(cause).help(
                    "what is in that part of the trash can be restored once lapse may read it",
                ))
            };
        match self.world.local.state.trashes() {
            Ok(noted) => folders.extend(noted.into_iter().map(|(folder, _)| folder)),
            // Only worktrees have a trash that nothing but the state leads to.
            Err(error) if !settings.repositories.is_empty() => warn(&error.into()),
            Err(_) => {}
        }
        let mut items = Vec::new();
        for folder in folders {
            match files::io::real(&self.world.local, &folder)
                .and_then(|folder| Ok((files::io::trash_of(&folder, &self.world.local)?, folder)))
            {
                Ok((trash, folder)) => {
                    trash
                        .unreadable
                        .iter()
                        .for_each(|(_, unknown)| warn(unknown));
                    items.extend(trash.items.into_iter().map(|item| Quarantined {
                        origin: folder.join(&item.label.path),
                        folder: folder.clone(),
                        item,
                    }));
                }
                Err(unknown) => warn(&unknown),
            }
        }
        // A folder comes before its contents, and of several copies of one path the latest first.
        items.sort_by_cached_key(|it| {
            (
                it.origin.clone(),
                std::cmp::Reverse(it.item.label.at),
                it.item.entry.path.clone(),
            )
        });
        // Two spellings may lead to one folder.
        items.dedup_by(|a, b| a.item.entry.path == b.item.entry.path);
        items
    }

    pub fn lock(&self, wait: Duration) -> Result<Lock, Error> {
        let (start, local, sources) = (
            Instant::now(),
            &self.world.local,
            &self.setup.policy.sources,
        );
        loop {
            match local.state.try_lock(&sources.path, &sources.paths) {
                Ok(lock) => return Ok(lock),
                Err(LockError::Io(error)) => {
                    return Err(Error::io(format_args!(
                        "cannot take the apply lock ({})",
                        plainly(error)
                    )));
                }
                Err(LockError::Busy(file)) if start.elapsed() >= wait => {
                    let holder = os::lock_holder(local, &file)
                        .map_or("in another pid namespace".into(), |pid| {
                            format!("pid {pid}")
                        });
                    return Err(ErrorKind::Busy.says(format_args!("another apply of this policy is running ({holder}); wait for it with --lock-timeout")));
                }
                Err(LockError::Busy(_)) if local.cancel.sleep(os::TICK) => {}
                Err(LockError::Busy(_)) => return Err(Error::cancelled()),
            }
        }
    }
}
