//! All that is in use on this machine, from Linux's `/proc`.
//!
//! Nothing here looks a name up on a share, so a mount that hangs does not hang the survey.

mod deleted;
mod descriptors;
mod mounted;
mod scripts;
mod sockets;
mod view;
mod watches;
mod writers;

use crate::os::System;
use std::fs;
use std::io::{self, ErrorKind};

pub use deleted::deleted_but_open;
use rayon::prelude::{IntoParallelIterator, ParallelIterator};
pub use watches::watches;
pub use writers::{all_writers_append, writers};

use self::descriptors::Descriptors;
use self::view::{View, Views};
use super::proc::{self, Status, is_gone};
use crate::model::{Blindness, HashSet, How, Processes, Unknown, Use, User};
use crate::os::processes::{LISTINGS, forget_own_doing};
use rustix::thread::{CapabilitySet, capabilities};
use std::os::unix::fs::MetadataExt;

/// One process, as far as lapse may look into it.
struct Seen {
    user: User,
    view: Option<View>,
    is_hidden: bool,
}

pub fn processes(system: &System) -> Result<Processes, Unknown> {
    read(system).map_err(|error| Unknown::cannot_read("the processes in /proc", error))
}

fn read(system: &System) -> io::Result<Processes> {
    // Where the kernel has no such file, every process would look as if it had just exited.
    fs::metadata("/proc/self/ns/net")?;
    let start = std::time::Instant::now();
    let views = Views::new()?;
    let descriptors = Descriptors::new(&views.own)?;
    let mut listed = HashSet::default();
    let mut seen = Vec::new();
    for _ in 0..LISTINGS {
        let mut new = proc::pids()?;
        new.retain(|pid| listed.insert(*pid));
        if new.is_empty() {
            break;
        }
        let one = |pid| look_into(pid, &views, &descriptors).transpose();
        seen.extend(system.parallel(|| {
            new.into_par_iter()
                .filter_map(one)
                .collect::<io::Result<Vec<_>>>()
        })?);
    }

    let hidden = seen
        .iter()
        .filter(|seen| seen.is_hidden)
        .map(|seen| seen.user.pid)
        .min();
    let hidepid = !listed.contains(&1);
    let blindness = blindness(&seen, hidepid)?;
    let members = seen
        .iter()
        .filter_map(|seen| Some((seen.user.pid, seen.view.as_ref()?)));
    let namespaces = mounted::namespaces(system, &views.own, members);
    let mut users: Vec<User> = seen.into_iter().map(|seen| seen.user).collect();
    // Reading the table of locks stalls all of the machine's locking for some milliseconds. Root
    // has seen them on the descriptors.
    if (hidden.is_some() || hidepid) && !rustix::process::geteuid().is_root() {
        add_listed_locks(&mut users, &views.own);
    }
    forget_own_doing(
        &mut users,
        &system.own_commands.since(start),
        system.cleaned_folder.get(),
    );
    Ok(Processes {
        users,
        namespaces,
        hidden,
        hidepid,
        blindness,
    })
}

/// Even root is refused a look into some processes, such as pid 1 in a sandbox. That is no blindness: it
/// takes the lack of a right.
fn blindness(seen: &[Seen], hidepid: bool) -> io::Result<Option<Blindness>> {
    const INITIAL_USER_NAMESPACE: u64 = 4_026_531_837;
    let hidden: Vec<u32> = seen
        .iter()
        .filter(|it| it.is_hidden)
        .map(|it| it.user.pid)
        .collect();
    let may_inspect = capabilities(None)?
        .effective
        .contains(CapabilitySet::SYS_PTRACE);
    // A right that was gained in a user namespace does not hold outside it.
    let holds_everywhere =
        hidden.len() < 2 || fs::metadata("/proc/self/ns/user")?.ino() == INITIAL_USER_NAMESPACE;
    if may_inspect && holds_everywhere && !hidepid {
        return Ok(None);
    }
    let (user, group) = (crate::os::uid(), rustix::process::getegid().as_raw());
    let shares_it = |pid: &u32| match proc::read(&format!("/proc/{pid}/status")) {
        Ok(status) => {
            let status = String::from_utf8_lossy(&status);
            let has = |keys: &[&str], id: u32| {
                let lines = status
                    .lines()
                    .filter(|line| keys.iter().any(|key| line.starts_with(key)));
                lines
                    .flat_map(str::split_whitespace)
                    .any(|word| word.parse() == Ok(id))
            };
            !has(&["Uid:"], user) && !has(&["Uid:"], 0) && has(&["Gid:", "Groups:"], group)
        }
        Err(error) => !is_gone(&error),
    };
    let shares_group = if hidepid {
        !crate::os::has_group_to_itself()
    } else {
        hidden.iter().any(shares_it)
    };
    Ok(Some(Blindness { shares_group }))
}

/// `None` for a kernel thread, and for a process that has exited.
fn look_into(pid: u32, views: &Views, descriptors: &Descriptors) -> io::Result<Option<Seen>> {
    let mut seen = Seen {
        user: User {
            pid,
            ..User::default()
        },
        view: None,
        is_hidden: false,
    };
    let mut fill_in = || {
        let is_a_user = |status: &Status| status.lives() && !status.is_kernel_thread;
        let Some(status) = Status::of(pid)?.filter(is_a_user) else {
            return Ok(false);
        };
        let folder = status.folder()?;
        seen.user.parent = status.parent;
        seen.user.command = status.command;
        seen.user.container = proc::container_of(pid);
        // Anybody may read a process's mounts, so they come first.
        let view = seen.view.insert(views.of(&folder)?);
        seen.user.uses = descriptors.uses(pid, &folder, view)?;
        io::Result::Ok(true)
    };
    match fill_in() {
        Ok(is_a_user) => Ok(is_a_user.then_some(seen)),
        Err(error) if is_gone(&error) => Ok(None),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(Some(Seen {
            is_hidden: true,
            ..seen
        })),
        Err(error) => Err(error),
    }
}

/// Adds the `flock`s of processes that lapse may not look into.
fn add_listed_locks(users: &mut Vec<User>, own: &View) {
    for proc::Flock { pid, file } in proc::flocks() {
        if pid == std::process::id() {
            continue;
        }
        let place = users
            .iter()
            .position(|user| user.pid == pid)
            .unwrap_or_else(|| {
                users.push(User {
                    pid,
                    command: "hidden".into(),
                    ..User::default()
                });
                users.len() - 1
            });
        let locked = |id| Use {
            id: Some(id),
            how: How::Locks,
            path: None,
        };
        users[place]
            .uses
            .extend(own.mounts.as_stat_gives(file).into_iter().map(locked));
    }
}

/// A device as the kernel numbers it inside, which is how `fdinfo` and sock_diag give it.
fn kernel_device(number: u32) -> u64 {
    rustix::fs::makedev(number >> 20, number & 0xf_ffff)
}
