//! What every provider's `io` may need of this machine and this run.

use crate::os::System;
use std::path::PathBuf;
use std::sync::Arc;

use crate::model::Text;
use crate::os::{self, Clock, Environment};
use crate::policy::{Sources, Surroundings};
use crate::providers::files;
use crate::state::State;

#[derive(Clone)]
pub struct Local {
    pub system: System,
    /// Where the policy's commands run.
    pub folder: Text,
    pub policy_files: Arc<[PathBuf]>,
    pub state: Arc<State>,
    pub clock: Clock,
    /// What this run has changed, which a second look ignores.
    pub touched: Arc<files::io::Touched>,
    pub stores: Arc<super::records::io::Lookout>,
    pub(super) shared: Arc<super::host::Shared>,
    /// Why this run has stopped writing a cluster's Events.
    #[cfg(feature = "kubernetes")]
    pub missed_event: Arc<std::sync::OnceLock<crate::model::Unknown>>,
}

impl std::ops::Deref for Local {
    type Target = System;

    fn deref(&self) -> &System {
        &self.system
    }
}

impl Local {
    pub fn new(system: System, sources: &Sources, state: State) -> Self {
        Self {
            clock: Clock::start(system.env.path("LAPSE_STOPWATCH")),
            system,
            folder: sources.folder.clone(),
            policy_files: sources.paths.clone().into(),
            state: state.into(),
            touched: Arc::default(),
            stores: Arc::default(),
            shared: Arc::default(),
            #[cfg(feature = "kubernetes")]
            missed_event: Arc::default(),
        }
    }
}

impl Local {
    /// Does work that stays on the mount of `path`, which has no link in it. See `os::shares`.
    pub fn on<T: Send + 'static>(
        &self,
        path: &[u8],
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> std::io::Result<T> {
        let own = self.clone();
        crate::os::shares::on(self, path, move || work(&own))
    }
}

/// What a policy's variables can refer to on this host, with no `--var`.
pub fn surroundings(env: &Environment, sources: &Sources) -> Surroundings {
    // A user's name may have to come over the network, so it is looked up only for a policy that asks.
    let asks_for_user = sources
        .files
        .iter()
        .any(|file| file.text.contains("${sys.user}"));
    let system = [
        ("uid", Some(os::uid().to_string())),
        ("hostname", Some(os::hostname())),
        ("user", asks_for_user.then(os::user_name).flatten()),
    ];
    Surroundings {
        folder: sources.folder.clone(),
        system: system
            .into_iter()
            .filter_map(|(name, value)| Some((name.into(), value?)))
            .collect(),
        home: env.home().and_then(|home| Some(home.to_str()?.into())),
        env: env
            .iter()
            .filter_map(|(name, value)| Some((name.to_str()?.into(), value.to_str()?.into())))
            .collect(),
        overrides: Default::default(),
    }
}
