//! The providers, one folder for each, and what joins them into one graph. [`Provider`] is all that they
//! implement.
//!
//! A built-in provider's folder has these parts:
//!
//! | Part | Has | Touches the world |
//! |---|---|---|
//! | `provider` | its [`Provider`], which hands each call to one of the others | no |
//! | `keys` | its policy keys, placeholders and `since` words | no |
//! | `readings` | its questions and their answers, which snapshots store | no |
//! | `graph` | readings to resources and links | no |
//! | `given` | its things in a policy's tests, and the readings that they give | no |
//! | `io` | answering a question, and removing | yes |
//!
//! For a provider that has only the public API, `added` supplies the middle four. A program's own providers are such,
//! and so is `registry`.
//!
//! The built-in providers share their readings: a record's condition asks about a path, and a path about processes.
//! Each question says whether it runs a command or uses the network, how slow it is, and how long its answer lasts.
//! `--no-exec`, `--light`, batching and the second look follow from that. Readings are keyed by their question, so
//! rules share them, and a snapshot is that map written out.
#![deny(clippy::disallowed_methods)]

mod added;
mod deletion;
mod described;
mod draft;
mod glance;
mod host;
#[cfg(feature = "http")]
mod http;
mod images;
mod inspection;
mod inventory;
mod listing;
mod local;
mod moment;
mod names;
mod placeholders;
mod planning;
#[cfg(test)]
mod properties;
mod provider;
#[cfg(feature = "registry")]
mod registry;
mod secrets;
mod sensors;
mod setting;
mod testing;

pub mod docker;
pub mod files;
#[cfg(feature = "kubernetes")]
pub mod kubernetes;
pub mod probes;
pub mod records;

pub use added::{Facts, Failure, Item, Parts, Permit, Users};
pub use deletion::{
    Absence, Batch, Deletion, Lane, Occasion, OneByOne, Permits, RemovalOutcome, RemoveResult,
    Removed, Ticket,
};
pub use glance::{Glance, Glances};
pub use host::{Host, Output};
pub use inspection::Inspection;
pub use inventory::{Ask, Asker, Inventory};
pub use listing::Listing;
pub use local::{Local, surroundings};
pub use moment::{At, Moment, Stage};
pub use planning::{Meant, Planned, Rulebook, Tickets, find, plan};
pub use provider::Provider;
pub use sensors::{Answer, Effects, Lifetime, Question, Speed, World};
pub use setting::{Prototype, Setting, Settings};
pub use testing::{Check, Tested, run_test};
