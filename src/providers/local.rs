//! What every provider's `io` may need of this machine and this run.

use crate::os::System;
use std::path::PathBuf;
use std::sync::Arc;

use crate::model::Text;
use crate::os::Clock;
use crate::policy::Sources;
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
