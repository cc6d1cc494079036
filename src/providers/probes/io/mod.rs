//! The looks behind `keep_if`.

mod apply;
mod clock;
mod due_since;
mod files;
mod git;
mod lists;
mod tallies;

pub use apply::{answer, end, remember};
pub use git::{Meanwhile, entry_of, policy_at, settle_restored};
