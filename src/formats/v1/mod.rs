//! Version 1 of saved plans and snapshots.
//!
//! The names and types of the stored fields here must never change. When today's types do, only the
//! upgrade changes, and the compiler points at it.

mod readings;
mod saved_plan;
mod upgrade;

pub use readings::Snapshot;
pub use saved_plan::SavedPlan;
pub use upgrade::Upgrade;
