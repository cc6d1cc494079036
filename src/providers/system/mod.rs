//! This machine: its clock, its signals and its processes.

mod error;
mod host;
pub mod interrupt;
mod mounts;
mod proc;
mod stop;
mod threads;
mod users;

pub use error::OsError;
pub use host::{home, host};
pub use mounts::{Mounts, rebased};
pub use proc::{lock_holder, own_container, process};
pub use stop::{kill_in_container, stop};
pub use threads::start_thread_pool;
pub use users::processes;

use crate::model::Time;

pub fn now() -> Time {
    jiff::Timestamp::now().into()
}

/// How many descriptors this process may have open: `ulimit -n`.
pub fn descriptor_limit() -> usize {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    limit.and_then(|limit| usize::try_from(limit).ok()).unwrap_or(usize::MAX)
}
