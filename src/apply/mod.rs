//! The one way to delete: walk a plan's graph in parallel, look again, remove, and report.

mod executor;
mod freshness;
mod journal;
mod lanes;
mod look;
mod pool;
mod tasks;
mod work;

use std::time::Instant;

use jiff::tz::TimeZone;

use crate::model::*;
use crate::observe::{Interrupted, Observer};
use crate::plan::{Selection, sightings};
use crate::policy::Policy;
use crate::providers::Providers;
use crate::providers::system::now;

/// What a plan was made from.
pub struct Run<'a> {
    pub policy: &'a Policy,
    pub providers: &'a Providers,
    pub selection: &'a Selection,
    pub zone: &'a TimeZone,
}

/// The readings behind a plan.
pub struct Readings {
    pub inventory: Inventory,
    /// When the first of them was taken; `None` once a person has been asked.
    pub taken: Option<Instant>,
}

impl Run<'_> {
    /// Deletes what the plan shows, as far as a second look allows. Also returns what is worth a warning.
    pub fn execute(&self, plan: &Plan, readings: Readings, observe: &mut dyn FnMut(Event)) -> (Report, Option<String>) {
        let id = format!(
            "{}-{}",
            now().timestamp().strftime("%Y%m%d-%H%M%S"),
            &digest(format!("{} {}", std::process::id(), now().0))[..4]
        );
        let journal = journal::Journal::start(self.providers.state.clone());
        let report = executor::execute(self, plan, readings, &id, &mut |event| {
            if let Event::Settled(index, outcome) = event {
                journal.note(&id, plan, index, outcome);
            }
            observe(event);
        });
        (report, journal.finish().err().map(|error| format!("the history of this run was not saved: {error}")))
    }

    /// Saves each image's and volume's first sight and last use, before the containers that tell are deleted.
    pub fn remember(&self, inventory: &mut Inventory, at: Time) -> Result<Option<String>, Interrupted> {
        let engine_answered = matches!(inventory.get(ask::Containers { inspected: true }), Some(Ok(_)));
        let (true, Ok(endpoint)) = (engine_answered, self.providers.engine.endpoint()) else { return Ok(None) };
        let memory = Observer::Host(self.providers).settle(inventory, |inventory| sightings(inventory, at))?;
        let saved = memory.and_then(|memory| Ok(self.providers.state.save_memory(&endpoint.address, &memory)?));
        Ok(saved.err().map(|unknown| format!("the use of images and volumes was not saved: {unknown}")))
    }
}
