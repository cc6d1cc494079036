//! The probes that `keep_if` asks for, and the commands that hooks run.

mod command;
mod files;
mod git;
mod turns;

pub use command::{Exit, hook, interpret, output, probe, with_tries};
pub use files::{list, locked, pid_files};
pub use git::{git, policy_at};
