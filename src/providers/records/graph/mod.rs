//! Records and their processes as items of the graph.
#![deny(clippy::wildcard_enum_match_arm)]

mod fields;
mod gather;
mod nodes;
mod owned;
mod process;
mod reach;
mod stores;

pub use fields::ledger_name;
pub use nodes::{Nodes, Ticket};
pub use stores::StoreAddress;
