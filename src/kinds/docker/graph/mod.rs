//! An engine's objects as items of the graph.
#![deny(clippy::wildcard_enum_match_arm)]

mod gather;
mod last_use;
mod matching;
mod nodes;
mod object;

pub use last_use::LastUse;
pub use nodes::{Nodes, Ticket};
