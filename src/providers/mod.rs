//! All contact with the world: look, and remove one thing.

pub mod docker;
pub mod fs;
pub mod probes;
pub mod records;
pub mod system;

use std::path::PathBuf;
use std::sync::Arc;

use crate::model::Text;
use crate::policy::{Policy, Sources};
use crate::state::State;

/// The world as one policy reaches it.
pub struct Providers {
    /// Where the policy's commands run.
    pub folder: Text,
    pub policy_files: Vec<PathBuf>,
    pub state: State,
    pub engine: Arc<docker::Engine>,
    /// What this run has changed, which a second look ignores.
    pub touched: fs::Touched,
}

impl Providers {
    pub fn new(policy: &Policy, sources: &Sources, state: State) -> Self {
        Self {
            folder: policy.folder.clone(),
            policy_files: sources.paths.clone(),
            state,
            engine: Arc::new(docker::Engine::new(policy.docker.clone().unwrap_or_default())),
            touched: fs::Touched::default(),
        }
    }
}
