//! The looks behind `keep_if`.

mod clock;
mod due_since;
mod files;
mod git;
mod lists;
mod provider;

pub use git::{Meanwhile, entry_of, git, policy_at, settle_restored};
pub use provider::Io;
