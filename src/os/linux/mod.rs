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
pub use proc::{
    arguments_of_all, boot, ignores_hangup, in_initial_pid_namespace, is_from_outside, living,
    lock_holder, own_container, own_pid_and_ticks, own_program, process, ticks_if_in,
};
pub use users::{all_writers_append, deleted_but_open, processes, watches};
