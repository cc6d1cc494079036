//! The looks behind `keep_if`.

mod files;
mod git;
mod provider;

pub use git::policy_at;
pub use provider::Io;
