//! What differs between operating systems: who uses a path, mounts, `stat`, process handles,
//! signals and threads.
//!
//! There are two back ends with the same items. `linux/` uses `/proc`, `statx`, inotify and pidfds.
//! `portable/` uses POSIX calls, `lsof`, `ps` and `mount`. macOS gets that one, and so does Linux
//! with the feature `portable`, which is how it is tested. The files beside them serve both.

pub mod arrivals;
mod cancel;
pub mod case;
mod clock;
mod command;
pub mod disk;
mod environment;
mod error;
mod filesystem;
mod input;
mod links;
pub mod names;
mod own_commands;
mod processes;
mod scripts;
pub mod shares;
mod stop;
pub mod sys;
mod system;
mod threads;
mod turns;

#[cfg(all(target_os = "linux", not(feature = "portable")))]
mod linux;
#[cfg(any(not(target_os = "linux"), feature = "portable"))]
mod portable;

#[cfg(all(target_os = "linux", not(feature = "portable")))]
use linux as backend;
#[cfg(any(not(target_os = "linux"), feature = "portable"))]
use portable as backend;

pub use backend::{
    Mounts, all_writers_append, boot, cut, deleted_but_open, in_initial_pid_namespace,
    is_from_outside, lock_holder, own_container, process, processes, stored_path, watches, writers,
};
pub use cancel::{Cancel, TICK};
pub use clock::{Clock, Deadline, now};
pub use command::{
    Exit, Purpose, RunError, command, hook, hook_with_input, output, output_to_the_end, probe, run,
};
pub use environment::Environment;
pub use error::{OsError, if_there};
pub use input::{read_file, read_limited, too_large};
pub use links::{real_path, rebased};
pub use stop::stop;
pub use sys::open_file;
pub use system::System;
pub use threads::{side_by_side, unless};
#[cfg(feature = "docker")]
pub use {
    backend::arguments_of_all,
    command::{interpret, with_tries},
    stop::kill_in_container,
};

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
