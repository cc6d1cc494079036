//! The engine in a build without the feature `docker`. It can tell that an engine is there, but cannot ask
//! it. So paths that a container may mount are unknown, as they are while an engine is down.

use std::sync::Arc;

use super::endpoint::Address;
use crate::model::{Doubt, Outcome, Resource, Unknown};
use crate::os::System;
use crate::providers::Local;
use crate::providers::docker::keys::EngineSettings;
use crate::providers::docker::readings::{Answer, Endpoint, Question, Uses};

const UNBUILT: &str =
    "this program has lapse without its feature `docker`, and cannot ask the engine";

pub struct Engine(System, EngineSettings);

impl Engine {
    pub fn new(system: &System, settings: EngineSettings) -> Self {
        Self(system.clone(), settings)
    }

    pub fn endpoint(&self) -> Result<Endpoint, Unknown> {
        Ok(Address::resolve(&self.0, self.1.host.as_deref())?.endpoint())
    }

    pub fn is_remote_by_policy(&self) -> bool {
        false
    }

    pub fn is_on_this_machine(&self) -> Result<bool, Unknown> {
        Err(Doubt::Unreadable.because(UNBUILT))
    }

    pub fn refresh(&self) {}

    pub(super) fn answer(&self, _: &Local, _: &Question) -> Result<Answer, Unknown> {
        Err(Doubt::Unreadable.because(UNBUILT))
    }

    pub fn remove(&self, _: &Resource, _: bool) -> Outcome {
        Outcome::Failed(UNBUILT.into())
    }
}

pub struct Follower {
    pub address: String,
}

impl Follower {
    pub fn start(_: Arc<Engine>, _: String) -> Result<Self, &'static str> {
        Err(UNBUILT)
    }

    pub fn take(&self) -> Uses {
        Uses::default()
    }
}
