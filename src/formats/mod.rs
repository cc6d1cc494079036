//! The files that lapse writes for later: saved plans and snapshots.
//!
//! lapse writes the newest version of each. Every version that was released has a folder of frozen
//! types here, which never change, and a step that upgrades them.
//!
//! Snapshots store the types in each provider's `readings`. A new question, or a new field with a `serde` default,
//! is safe. Any other change needs a new version.

mod output_file;
mod saved_plan;
mod snapshot;
mod stored;
mod v1;
#[cfg(feature = "kubernetes")]
mod v2;
mod wide_numbers;

pub use output_file::OutputFile;
pub use saved_plan::{Origin, SavedPlan};
pub use snapshot::Snapshot;
pub use stored::Stored;
