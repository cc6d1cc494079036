//! The back end for macOS: POSIX calls for files, and `lsof`, `ps` and `mount` for the rest.
//!
//! It builds on Linux too, where its tests run. `dialect` has the little that differs between the
//! two. There it knows nothing of namespaces or containers, so it is not for use on a Linux host.

mod arrivals;
pub mod cut;
mod dialect;
pub mod files;
mod lsof;
mod mounts;
mod processes;
mod ps;
mod tools;
mod users;

pub use arrivals::{Arrivals, Watch};
pub use files::{measure, release_deleted, stored_path};
pub use mounts::{Memory, Mounts};
#[cfg(feature = "docker")]
pub use processes::{arguments_of_all, ticks_if_in};
pub use processes::{
    boot, exit_notice, in_initial_pid_namespace, is_from_outside, living, own_container,
    own_pid_and_ticks, process, signal,
};
pub use users::{all_writers_append, deleted_but_open, lock_holder, processes, watches, writers};

/// A command that sends one request to the filesystem of the path that follows it.
pub const ASKS_A_FILESYSTEM: [&str; 2] = ["df", "-P"];
