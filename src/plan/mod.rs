//! The planner: a pure function from a policy and readings to a [`Plan`], or to the questions it still has.
//!
//! It is a tracing collector. Each stage adds to one graph what the next needs: which resources the rules match,
//! which are due, what holds them, what the ceilings take, and in what order the rest goes.

mod ages;
mod asker;
mod ceilings;
mod conclude;
mod conditions;
mod due;
mod emptied;
mod facts;
mod family;
mod flow;
mod holds;
mod order;
mod passengers;
#[cfg(test)]
mod properties;
mod removal;
mod scope;
mod selection;
mod sightings;
mod sizes;
mod trace;
mod world;

use jiff::tz::TimeZone;

pub use selection::{Bound, Depth, Selection, Shown};
pub use sightings::sightings;

use self::world::World;
use crate::model::{Inventory, Plan, Question, Time};
use crate::policy::Policy;

/// What must be answered before the planner can go on.
pub type Questions = Vec<Question>;

pub fn plan(
    policy: &Policy,
    inventory: &Inventory,
    selection: &Selection,
    now: Time,
    zone: &TimeZone,
) -> Result<Plan, Questions> {
    let mut world = World::new(policy, inventory, selection, now, zone);
    scope::gather(&mut world)?;
    selection::select(&mut world);
    ages::read(&mut world);
    world.asker.settled()?;
    due::judge(&mut world);
    passengers::mark(&mut world);
    holds::find(&mut world);
    sizes::read(&mut world);
    world.asker.settled()?;
    // A ceiling assumes that what has not been probed can go. If a probe then holds it, the next round of
    // planning takes the next in line, so nothing is probed that is not due.
    let unasked = conditions::weigh(&mut world);
    let queues = ceilings::meet(&mut world, unasked.iter().map(|(node, _)| *node));
    passengers::carry(&mut world);
    conditions::ask_about_what_goes(&world, unasked);
    world.asker.settled()?;
    let mut fates = trace::decide(&world);
    emptied::add(&mut world, &mut fates);
    world.asker.settled()?;
    Ok(conclude::plan(world, &fates, &queues))
}
