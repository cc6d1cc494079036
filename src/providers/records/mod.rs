//! The entries of a registry, and the processes that they own.

pub mod entry_text;
mod given;
mod graph;
pub mod io;
mod keys;
pub mod liveness;
mod provider;
pub mod readings;
mod redaction;
pub mod undo;

pub use given::Given;
pub use graph::{Nodes, Ticket, ledger_name};
pub use keys::{DESCRIPTION, RECORD, Settings};
pub use readings::{Answer, Question};

pub use redaction::redact;
