//! The bodies of saved plans and snapshots.
//!
//! lapse writes the newest version of each. Every version that was released has a folder of frozen
//! types here, which never change, and a step that upgrades them.

mod saved_plan;
mod snapshot;
mod v1;
mod wide_numbers;

pub use saved_plan::{Origin, SavedPlan};
pub use snapshot::Snapshot;
