//! All that the caller has given one instance, and what follows from that alone.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;

use crate::model::{Text, plainly};
use crate::os::{Cancel, Environment, System};
use crate::policy::{Source, Surroundings, nearest};
use crate::providers::Rulebook;
use crate::state::State;
use crate::{Error, Policy};

pub const MOUNT_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Setup {
    pub policy: Policy,
    pub state: Option<PathBuf>,
    pub env: Arc<Environment>,
    /// Without one, `~` is an error. The account's home folder may not be the one that the program means.
    pub is_env_given: bool,
    pub zone: TimeZone,
    pub cancel: Cancel,
    pub snapshots: Vec<PathBuf>,
    pub providers: Vec<crate::providers::Prototype>,
    /// Other policies whose `protect` holds too.
    pub protectors: Vec<Arc<Rulebook>>,
}

impl Setup {
    pub fn new(policy: Policy) -> Self {
        let local = std::fs::read("/etc/localtime")
            .ok()
            .and_then(|data| TimeZone::tzif("Local", &data).ok());
        Self {
            policy,
            state: None,
            env: Arc::default(),
            is_env_given: false,
            zone: local.unwrap_or(TimeZone::UTC),
            cancel: Cancel::default(),
            snapshots: Vec::new(),
            providers: Vec::new(),
            protectors: Vec::new(),
        }
    }

    /// This machine, for one run.
    pub fn system(&self, rulebook: Option<&Rulebook>) -> System {
        let timeout = rulebook.and_then(|it| it.policy.guard.mount_timeout);
        let system = System::new(
            self.env.clone(),
            self.cancel.clone(),
            timeout.unwrap_or(MOUNT_TIMEOUT),
        );
        if self.policy.is_for_cleaning {
            system
                .cleaned_folder
                .get_or_init(|| self.policy.sources.folder.clone());
        }
        system
    }

    /// The home folder, under each of its names.
    pub fn homes(&self) -> Vec<Text> {
        let home = self
            .env
            .home()
            .map(|it| it.components().collect::<PathBuf>());
        let real = home.as_ref().and_then(|it| it.canonicalize().ok());
        real.into_iter().chain(home).map(Text::of_path).collect()
    }

    /// What the policy's variables can refer to on this host.
    pub fn surroundings(&self) -> Surroundings {
        let own = crate::providers::surroundings(&self.env, &self.policy.sources);
        Surroundings {
            home: own.home.filter(|_| self.is_env_given),
            overrides: self.policy.vars.clone(),
            ..own
        }
    }

    pub fn parse(&self, surroundings: &Surroundings) -> Result<Rulebook, Error> {
        let mut rulebook = self.parse_other(&self.policy.sources.files, surroundings)?;
        let guard = &mut rulebook.policy.guard;
        guard.is_of_flags = self.policy.is_for_cleaning;
        for other in &self.protectors {
            guard.protect_as(&other.policy.guard);
        }
        self.check_variables(&rulebook.policy.variable_names)?;
        Ok(rulebook)
    }

    pub fn parse_other(
        &self,
        files: &[Source],
        surroundings: &Surroundings,
    ) -> Result<Rulebook, Error> {
        Ok(Rulebook::parse(&self.providers, files, surroundings)?)
    }

    /// A variable that the policy does not use is refused: after a typo, the default would apply unnoticed.
    pub fn check_variables(&self, known: &[String]) -> Result<(), Error> {
        let Some(name) = self.policy.vars.keys().find(|name| !known.contains(name)) else {
            return Ok(());
        };
        let hint = nearest(name, known.iter().map(String::as_str))
            .map(|near| format!("; did you mean `{near}`?"));
        Err(Error::usage(format_args!(
            "the policy has no variable `{name}`{}",
            hint.unwrap_or_default()
        )))
    }

    pub fn state_of(&self, rulebook: &Rulebook) -> Result<State, Error> {
        Ok(State::new(
            self.state_folder()?,
            rulebook.policy.name.as_deref(),
            &self.policy.sources.path,
        ))
    }

    pub fn state_folder(&self) -> Result<PathBuf, Error> {
        let of_xdg = || {
            Some(
                self.env
                    .path("XDG_STATE_HOME")
                    .filter(|it| it.is_absolute())?
                    .join("lapse"),
            )
        };
        let at_home = || Some(self.env.home()?.join(".local/state/lapse"));
        let folder = self
            .state
            .clone()
            .or_else(|| self.env.path("LAPSE_STATE"))
            .or_else(of_xdg)
            .or_else(at_home);
        let folder = folder
            .ok_or_else(|| Error::io("there is no home folder for the state; set LAPSE_STATE"))?;
        std::path::absolute(folder).map_err(|error| Error::io(plainly(error)))
    }
}
