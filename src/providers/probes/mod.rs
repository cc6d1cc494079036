//! The conditions that any rule can have. This provider has no kind of resource.

mod given;
mod graph;
pub mod io;
mod keys;
mod provider;
pub mod readings;

pub use given::Given;
pub use graph::{Nodes, chosen_work, clock_jump, denied_by, find_process, said, unsaved_in};
pub use keys::{DESCRIPTION, Settings};
pub use readings::{Answer, Question};
