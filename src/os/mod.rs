//! What differs between operating systems: who uses a path, mounts, `stat`, process handles,
//! signals and threads.

pub mod arrivals;
mod clock;
mod command;
pub mod cut;
pub mod disk;
mod error;
mod input;
pub mod interrupt;
mod links;
mod mounts;
pub mod names;
mod proc;
pub mod shares;
mod stop;
pub mod sys;
mod threads;
mod turns;
mod users;

pub use clock::{Clock, Deadline, now};
pub use command::{Exit, Purpose, RunError, hook, interpret, output, probe, run, with_tries};
pub use error::OsError;
pub use input::{read_file, read_limited, too_large};
pub use mounts::{Mounts, rebased};
pub use proc::{
    arguments_of_all, in_initial_pid_namespace, lock_holder, own_container, own_pid_and_ticks,
    process,
};
pub use stop::{kill_in_container, stop};
pub use sys::open_file;
pub use threads::{has_threads, start_thread_pool};
pub use users::{all_writers_append, deleted_but_open, processes, watches};

pub fn home() -> Option<std::path::PathBuf> {
    std::env::home_dir().filter(|home| home.is_absolute())
}

/// How many descriptors this process may have open.
pub fn descriptor_limit() -> usize {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    limit
        .and_then(|limit| usize::try_from(limit).ok())
        .unwrap_or(usize::MAX)
}

pub fn uid() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// `None` if the user has no entry, as in many containers.
pub fn user_name() -> Option<String> {
    Some(nix::unistd::User::from_uid(uid().into()).ok()??.name)
}

pub fn hostname() -> String {
    rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned()
}
