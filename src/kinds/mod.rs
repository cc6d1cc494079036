//! The kinds of resource, one folder for each family, and the registry that joins them.
//!
//! A family's folder has five parts, each of which implements one trait of [`contract`]:
//!
//! | Part | Has | Touches the world |
//! |---|---|---|
//! | `keys` | its policy keys, placeholders and `since` words | no |
//! | `readings` | its questions and their answers, which snapshots store | no |
//! | `graph` | readings to items and links | no |
//! | `given` | its things in a policy's tests, and the readings that they give | no |
//! | `io` | answering a question, and removing | yes |
//!
//! Nothing outside this folder has to change for a new family but its line below.
#![deny(clippy::disallowed_methods)]

mod contract;
mod described;
mod draft;

mod glance;
mod inventory;
mod local;
mod names;
mod placeholders;
mod planning;
#[cfg(test)]
mod properties;
mod registry;
mod runtime;
mod secrets;
mod testing;

pub mod docker;
pub mod files;
#[cfg(feature = "kubernetes")]
pub mod kubernetes;
pub mod probes;
pub mod records;
#[cfg(test)]
pub mod toy;

pub use contract::{
    Absence, Attempt, Batch, Deletion, Effects, Lane, Lifetime, Occasion, Permitted, Speed,
};
pub use glance::{Glance, Glances};
pub use inventory::{Ask, Asker, Inventory};
pub use local::Local;
pub use planning::{Planned, Rulebook, Tickets, plan};
pub use testing::{Check, Tested, run_test};

// In the order that they add to the graph. A family can name the resources of those before it, and
// `files` comes last because any other may own or mount a path.
registry::families! {
    Docker: docker,
    #[cfg(feature = "kubernetes")]
    Kubernetes: kubernetes,
    #[cfg(test)]
    Toy: toy,
    Records: records,
    Probes: probes,
    Files: files,
}
