//! The back end for Linux.

mod arrivals;
pub mod cut;
mod disk;
pub mod files;
mod mounts;
mod pidfd;
mod proc;
mod users;

pub use arrivals::{Arrivals, Watch};
pub use disk::{measure, release_deleted};
pub use files::stored_path;
pub use mounts::Mounts;
pub use pidfd::{exit_notice, signal};
#[cfg(feature = "docker")]
pub use proc::{arguments_of_all, ticks_if_in};
pub use proc::{
    boot, in_initial_pid_namespace, is_from_outside, living, lock_holder, own_container,
    own_pid_and_ticks, process,
};
pub use users::{all_writers_append, deleted_but_open, processes, watches, writers};

/// A command that sends one request to the filesystem of the path that follows it.
pub const ASKS_A_FILESYSTEM: [&str; 2] = ["stat", "-f"];

/// What this back end keeps during a run.
pub type Memory = ();
