//! A plan that is being applied, with all that it was made from.

use std::time::Duration;

use jiff::tz::TimeZone;

use crate::model::Plan;
use crate::plan::Selection;
use crate::providers::{Deletion, Glances, Inventory, Rulebook, Tickets, World};

#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub rulebook: &'a Rulebook,
    pub world: &'a World,
    pub selection: &'a Selection,
    pub zone: &'a TimeZone,
    pub plan: &'a Plan,
    pub tickets: &'a Tickets,
    /// Whether the policy has hooks or probes.
    pub has_commands: bool,
}

/// The readings behind a plan.
pub struct Readings {
    pub inventory: Inventory,
    pub glances: Glances,
    /// Begun before any of them was taken. `None` if leases are overruled.
    pub leases: Option<crate::leases::Watch>,
    /// The stopwatch when the first of them was taken; `None` once a person has been asked.
    pub taken: Option<Duration>,
}

impl<'a> Run<'a> {
    pub(super) fn deletion(&self, index: usize) -> Deletion<'a> {
        Deletion {
            index,
            resource: &self.plan.resources[index],
            ticket: self.tickets.get(&index),
        }
    }

    pub(super) fn stopwatch(&self) -> Duration {
        self.world.local.clock.stopwatch()
    }
}
