//! A loaded policy, with the providers that read the host for it.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;

use super::Failure;
use super::args::Common;
use super::console::Console;
use crate::kinds::files::readings::{Host, Trashed};
use crate::kinds::{Inventory, Local, Planned, Providers, Rulebook, files};
use crate::model::{CeilingKey, Text, Unknown, WarningCode};
use crate::observe::Observer;
use crate::os;
use crate::os::{Clock, home, interrupt, lock_holder, shares};
use crate::plan::Selection;
use crate::policy::{Source, Sources, Surroundings, nearest};
use crate::state::{Lock, LockError, State};

pub const MOUNT_TIMEOUT: Duration = Duration::from_secs(15);

pub struct Session {
    pub sources: Sources,
    pub surroundings: Surroundings,
    pub rulebook: Rulebook,
    pub providers: Providers,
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

pub fn read_sources(common: &Common) -> Result<Sources, Failure> {
    Sources::read(&common.policy).map_err(|why| {
        if common.policy.symlink_metadata().is_err() {
            Failure::PolicyMissing(why.into())
        } else {
            Failure::ReadPolicy(why.into())
        }
    })
}

/// The values of `${sys.x}`. A user's name may have to come over the network, so it is looked up
/// only for a policy that asks.
fn system(sources: &Sources) -> BTreeMap<String, String> {
    let asks_for_user = sources
        .files
        .iter()
        .any(|file| file.text.contains("${sys.user}"));
    let values = [
        ("uid", Some(os::uid().to_string())),
        ("hostname", Some(os::hostname())),
        ("user", asks_for_user.then(os::user_name).flatten()),
    ];
    values
        .into_iter()
        .filter_map(|(name, value)| Some((name.into(), value?)))
        .collect()
}

pub fn surroundings(common: &Common, sources: &Sources) -> Surroundings {
    let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        name.into_string().ok().zip(value.into_string().ok())
    };
    let env: BTreeMap<_, _> = std::env::vars_os().filter_map(text).collect();
    Surroundings {
        folder: sources.folder.clone(),
        system: system(sources),
        home: home().and_then(|home| Some(home.to_str()?.into())),
        env,
        overrides: common.vars.iter().cloned().collect(),
    }
}

/// A `--var` that the policy does not use is refused: after a typo, the default would apply unnoticed.
pub fn check_variables(common: &Common, known: &[String]) -> Result<(), Failure> {
    let Some((name, _)) = common.vars.iter().find(|(name, _)| !known.contains(name)) else {
        return Ok(());
    };
    let nearest = nearest(name, known.iter().map(String::as_str)).map(Into::into);
    Err(Failure::UnknownVariable {
        name: name.clone(),
        nearest,
    })
}

pub fn parse(
    common: &Common,
    console: &Console,
    sources: &Sources,
    surroundings: &Surroundings,
) -> Result<Rulebook, Failure> {
    let rulebook = Rulebook::parse(&sources.files, surroundings)?;
    let policy = &rulebook.policy;
    check_variables(common, &policy.variable_names)?;
    console.allow(&policy.guard.allow);
    Ok(rulebook)
}

fn state_folder() -> Result<PathBuf, Failure> {
    let env = |name| {
        std::env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let folder = if let Some(folder) = env("LAPSE_STATE") {
        folder
    } else if let Some(xdg) = env("XDG_STATE_HOME").filter(|folder| folder.is_absolute()) {
        xdg.join("lapse")
    } else {
        home().ok_or(Failure::NoHome)?.join(".local/state/lapse")
    };
    std::path::absolute(folder).map_err(Failure::StateFolder)
}

impl Session {
    pub fn load(common: &Common, console: &Console) -> Result<Self, Failure> {
        let sources = read_sources(common)?;
        let surroundings = surroundings(common, &sources);
        let rulebook = parse(common, console, &sources, &surroundings)?;
        let policy = &rulebook.policy;
        tracing::debug!(path = ?sources.path, rules = policy.rules.len(), "loaded the policy");
        shares::discover(policy.guard.mount_timeout.unwrap_or(MOUNT_TIMEOUT));
        let mut state = State::new(state_folder()?, policy.name.as_deref(), &sources.path);
        if let Err(error) = shares::through(&Text::of_path(state.folder()), |_| Ok(()))
            && error.kind() == ErrorKind::TimedOut
        {
            state.put_out_of_reach(error.to_string());
        }
        let clock = Clock::start(std::env::var_os("LAPSE_STOPWATCH").map(PathBuf::from));
        let providers = Providers::new(&rulebook.settings, Local::new(&sources, state, clock));
        Ok(Self {
            sources,
            surroundings,
            rulebook,
            providers,
        })
    }

    /// For a policy of lapse's own, whose relative paths start at `folder`. It is only ever planned.
    pub fn of_text(text: &str, folder: &Text) -> Result<Self, Failure> {
        let files = vec![Source {
            name: "a policy of lapse's own".into(),
            text: text.into(),
        }];
        let sources = Sources {
            path: folder.path().into(),
            folder: folder.clone(),
            files,
            paths: Vec::new(),
        };
        let surroundings = Surroundings {
            folder: folder.clone(),
            ..Surroundings::default()
        };
        let rulebook = Rulebook::parse(&sources.files, &surroundings)?;
        // No apply ever writes a state of this name.
        let state = State::new(
            state_folder().unwrap_or_default(),
            Some("\0"),
            &sources.path,
        );
        let providers = Providers::new(
            &rulebook.settings,
            Local::new(&sources, state, Clock::start(None)),
        );
        Ok(Self {
            sources,
            surroundings,
            rulebook,
            providers,
        })
    }

    pub fn plan_quietly(
        &self,
        inventory: &mut Inventory,
        selection: &Selection,
    ) -> Result<Planned, Failure> {
        let now = self.providers.local.clock.now();
        Ok(self.observer().plan(
            &self.rulebook,
            inventory,
            selection,
            now,
            &TimeZone::system(),
        )?)
    }

    /// Loads the policy for a command that looks at the world.
    pub fn open(common: &Common, console: &Console) -> Result<Self, Failure> {
        let session = Self::load(common, console)?;
        interrupt::listen();
        let Rulebook { policy, settings } = &session.rulebook;
        let frees_engine = policy.each_rule().find(|(id, rule)| {
            settings.docker.has_rule(*id) && rule.ceilings().any(CeilingKey::is_free_space)
        });
        if let Some((_, rule)) = frees_engine
            && settings
                .docker
                .engine
                .as_ref()
                .is_none_or(|engine| engine.data.is_none())
            && session.providers.docker.engine.is_on_this_machine() == Ok(false)
        {
            return Err(Failure::MinFreeOnRemoteEngine {
                rule: rule.address.clone(),
            });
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
    ) -> Result<Planned, Failure> {
        let _spinner = console.progress("Looking", None);
        Ok(observer.plan(
            &self.rulebook,
            inventory,
            selection,
            self.providers.local.clock.now(),
            &TimeZone::system(),
        )?)
    }

    pub fn observer(&self) -> Observer<'_> {
        Observer::Host(&self.providers)
    }

    pub fn host(&self, inventory: &mut Inventory) -> Result<Host, Failure> {
        self.observer()
            .ask(inventory, files::readings::ask::Host {})?
            .need()
            .map_err(Failure::UnknownHost)
    }

    /// What tells this policy from another on the same host.
    pub fn label(&self) -> String {
        self.rulebook
            .policy
            .name
            .clone()
            .unwrap_or_else(|| self.sources.path.display().to_string())
    }

    /// All that is in the policy's trashes.
    /// `also` is one more folder to look in.
    pub fn trashed(&self, console: &Console, also: Option<&Text>) -> Vec<Quarantined> {
        let settings = &self.rulebook.settings.files;
        let mut folders = files::io::folders_with_trash(settings);
        folders.extend(also.cloned());
        let warn =
            |cause: &Unknown| {
                console.warn(&WarningCode::NotShown.says(cause).help(
                    "what is in that part of the trash can be restored once lapse may read it",
                ))
            };
        match self.providers.local.state.trashes() {
            Ok(noted) => folders.extend(noted.into_iter().map(|(folder, _)| folder)),
            // Only worktrees have a trash that nothing but the state leads to.
            Err(error) if !settings.repositories.is_empty() => warn(&error.into()),
            Err(_) => {}
        }
        let mut items = Vec::new();
        for folder in folders {
            match files::io::real(&folder).and_then(|folder| {
                Ok((
                    files::io::trash_of(&folder, &self.providers.local.touched)?,
                    folder,
                ))
            }) {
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

    pub fn lock(&self, wait: Duration) -> Result<Lock, Failure> {
        let start = Instant::now();
        loop {
            match self
                .providers
                .local
                .state
                .try_lock(&self.sources.path, &self.sources.paths)
            {
                Ok(lock) => return Ok(lock),
                Err(LockError::Io(error)) => return Err(Failure::Lock(error)),
                Err(LockError::Busy(file)) if start.elapsed() >= wait => {
                    return Err(Failure::LockBusy {
                        pid: lock_holder(&file),
                    });
                }
                Err(LockError::Busy(_)) if interrupt::sleep(interrupt::TICK) => {}
                Err(LockError::Busy(_)) => return Err(Failure::Interrupted),
            }
        }
    }
}
