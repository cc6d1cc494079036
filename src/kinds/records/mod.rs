//! The entries of a registry, and the processes that they own.

mod given;
mod graph;
pub mod io;
mod keys;
pub mod readings;
mod redaction;
pub mod undo;

pub use given::Given;
pub use graph::{Nodes, Ticket, ledger_name};
pub use io::Io;
pub use keys::Settings;
pub use readings::{Answer, Question};
