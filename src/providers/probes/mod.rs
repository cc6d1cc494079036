//! The looks behind `keep_if`, and the commands behind hooks.

mod command;
mod files;
mod git;

pub use command::{Exit, hook, interpret, output, probe, with_tries};
pub use files::{list, locked, pid_files};
pub use git::{git, policy_at};
