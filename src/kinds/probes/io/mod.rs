//! The looks behind `keep_if`.

mod due_since;
mod files;
mod git;
mod lists;
mod provider;

pub use git::{entry_of, policy_at};
pub use provider::Io;
