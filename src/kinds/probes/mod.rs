//! The conditions that any rule can have. This family has no kind of resource.

mod given;
mod graph;
pub mod io;
mod keys;
pub mod readings;

pub use given::Given;
pub use graph::{Nodes, clock_jump, denied_by, find_process, said, unsaved_in};
pub use io::Io;
pub use keys::Settings;
pub use readings::{Answer, Question};

/// There is nothing to delete.
pub type Ticket = std::convert::Infallible;
