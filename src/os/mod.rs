//! What differs between operating systems: who uses a path, mounts, `stat`, process handles,
//! signals and threads.
//!
//! There are two back ends with the same items. `linux/` uses `/proc`, `statx`, inotify and pidfds.
//! `portable/` uses POSIX calls, `lsof`, `ps` and `mount`. macOS gets that one, and so does Linux
//! with the feature `portable`, which is how it is tested. The files beside them serve both.

pub mod arrivals;
pub mod case;
mod clock;
mod command;
pub mod disk;
mod error;
mod filesystem;
mod input;
pub mod interrupt;
mod links;
pub mod names;
mod processes;
mod scripts;
pub mod shares;
mod stop;
pub mod sys;
mod threads;
mod turns;

#[cfg(all(target_os = "linux", not(feature = "portable")))]
mod linux;
#[cfg(any(not(target_os = "linux"), feature = "portable"))]
mod portable;

#[cfg(all(target_os = "linux", not(feature = "portable")))]
use linux as system;
#[cfg(any(not(target_os = "linux"), feature = "portable"))]
use portable as system;

pub use clock::{Clock, Deadline, now};
pub use command::{
    Exit, Purpose, RunError, check_reachable, hook, interpret, output, output_to_the_end, probe,
    run, with_tries,
};
pub use error::OsError;
pub use input::{read_file, read_limited, too_large};
pub use links::{real_path, rebased};
pub use stop::{kill_in_container, stop};
pub use sys::open_file;
pub use system::{
    Mounts, all_writers_append, arguments_of_all, boot, cut, deleted_but_open,
    in_initial_pid_namespace, is_from_outside, lock_holder, own_container, own_pid_and_ticks,
    process, processes, stored_path, watches,
};
#[cfg(feature = "kubernetes")]
pub use threads::within;
pub use threads::{has_threads, start_thread_pool};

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

/// Whether the user's group is named after the user, and lists no other member.
#[cfg(all(target_os = "linux", not(feature = "portable")))]
fn has_group_to_itself() -> bool {
    let group = nix::unistd::Group::from_gid(nix::unistd::getegid())
        .ok()
        .flatten();
    group
        .zip(user_name())
        .is_some_and(|(group, user)| group.name == user && group.mem.iter().all(|it| *it == user))
}

pub fn hostname() -> String {
    rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned()
}
