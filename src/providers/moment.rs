//! The moments of an apply at which a provider may save what later runs need to know.

use super::{Asker, Local};
use crate::model::{Pending, Plan, Report, Warning};

/// How far an apply has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// It has a plan, which may be empty. The deletions may remove the evidence of what was in use, so this is the time to
    /// save that. It may come more than once.
    Planned,
    /// Its first deletion is next. What is saved now is there if the run is killed.
    Deleting,
    /// Its deletions are over.
    Finished,
}

/// One stage of one apply, for [`Provider::remember`](super::Provider::remember).
pub struct Moment<'m> {
    pub(super) local: &'m Local,
    pub(super) plan: &'m Plan,
    pub(super) at: At<'m>,
    /// A warning for what could not be saved.
    pub(super) result: Result<Option<Warning>, Pending>,
}

#[derive(Clone, Copy)]
pub enum At<'m> {
    /// With the readings behind the plan.
    Planned(&'m Asker<'m>),
    /// With the id of the run.
    Deleting(&'m str),
    Finished(&'m Report),
}

impl Moment<'_> {
    /// Says that something could not be saved. The apply goes on, with a warning.
    pub fn warn(&mut self, what: impl std::fmt::Display) {
        self.result = Ok(Some(
            crate::model::WarningCode::StateNotSaved
                .says(what)
                .help("a later run will have to do without it"),
        ));
    }

    /// Which stage it is.
    pub fn stage(&self) -> Stage {
        match self.at {
            At::Planned(_) => Stage::Planned,
            At::Deleting(_) => Stage::Deleting,
            At::Finished(_) => Stage::Finished,
        }
    }
}

impl super::Settings {
    /// Gives every provider the moment, and returns their warnings.
    pub fn remember(&self, local: &Local, plan: &Plan, at: At) -> Result<Vec<Warning>, Pending> {
        let warnings: Vec<_> =
            crate::model::all_answered(self.providers().into_iter().map(|provider| {
                let mut moment = Moment {
                    local,
                    plan,
                    at,
                    result: Ok(None),
                };
                provider.remember(&mut moment);
                moment.result
            }))?;
        let unsaved = matches!(at, At::Planned(_))
            .then(|| local.state.save_sighted(plan).err())
            .flatten()
            .map(|error| Warning::of_state("what this apply has seen was not saved", error));
        Ok(warnings.into_iter().flatten().chain(unsaved).collect())
    }
}
