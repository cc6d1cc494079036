//! What every family's `io` may need of this machine and this run.

use std::path::PathBuf;
use std::sync::Arc;

use crate::kinds::files;
use crate::model::Text;
use crate::os::Clock;
use crate::policy::Sources;
use crate::state::State;

pub struct Local {
    /// Where the policy's commands run.
    pub folder: Text,
    pub policy_files: Vec<PathBuf>,
    pub state: State,
    pub clock: Clock,
    /// What this run has changed, which a second look ignores.
    pub touched: Arc<files::io::Touched>,
}

impl Local {
    pub fn new(sources: &Sources, state: State, clock: Clock) -> Self {
        Self {
            folder: sources.folder.clone(),
            policy_files: sources.paths.clone(),
            state,
            clock,
            touched: Arc::default(),
        }
    }
}
