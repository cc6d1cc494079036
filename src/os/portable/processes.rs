//! Single processes, from `ps` and `kill`.

use crate::os::System;
use std::io;
use std::os::fd::OwnedFd;

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process, test_kill_process};

use super::ps::Table;
use crate::model::{Process, Time, Unknown};
#[cfg(feature = "docker")]
use crate::model::{Text, last_part};
use crate::os::processes::{Living, shown_command};

fn pid_of(number: u32) -> io::Result<Pid> {
    let pid = i32::try_from(number).ok().and_then(Pid::from_raw);
    Ok(pid.ok_or(Errno::SRCH)?)
}

fn is_missing(error: &io::Error) -> bool {
    Errno::from_io_error(error) == Some(Errno::SRCH)
}

pub fn process(system: &System, pid: u32) -> Result<Option<Process>, Unknown> {
    let cannot = |error: io::Error| Unknown::cannot_read(format_args!("process {pid}"), error);
    let exists = || pid_of(pid).and_then(|pid| Ok(test_kill_process(pid)?));
    // Most pids that a policy asks about are dead, and that needs no `ps`.
    if exists().is_err_and(|error| is_missing(&error)) {
        return Ok(None);
    }
    let table = Table::read(system).map_err(cannot)?;
    let Some(row) = table.get(pid) else {
        // A zombie takes a signal. What refuses one is another user's, and may be hidden from `ps`.
        return match exists() {
            Err(error) if !is_missing(&error) => Err(cannot(error)),
            _ => Ok(None),
        };
    };
    Ok(Some(Process {
        pid,
        ticks: row.process.ticks,
        started: Time::from_seconds(row.process.ticks as i64, 0),
        ours: table.lineage(std::process::id()).any(|ours| ours == pid),
        command: shown_command(&row.line).unwrap_or_default(),
    }))
}

/// Every process. `ps` shows all users', so none that is needed can be missing.
pub fn living(system: &System, _is_needed: impl Fn(u32) -> bool) -> io::Result<Vec<Living>> {
    Ok(Table::read(system)?.rows().map(|row| row.process).collect())
}

/// Signals a process that the caller has just found with [`living`]. POSIX cannot pin a process, so
/// its pid could pass to another in between.
pub fn signal(pid: u32, _ticks: u64, signal: Signal) -> io::Result<()> {
    match kill_process(pid_of(pid)?, signal) {
        Ok(()) | Err(Errno::SRCH) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// The arguments of each process that runs `program`, split at every space.
#[cfg(feature = "docker")]
pub fn arguments_of_all(system: &System, program: &str) -> io::Result<Vec<Vec<Text>>> {
    let arguments = |line: &Text| {
        let mut words = line.split(|&byte| byte == b' ').map(Text::from);
        (last_part(&words.next()?) == program.as_bytes()).then(|| words.collect())
    };
    let table = Table::read(system)?;
    Ok(table
        .rows()
        .filter_map(|row| arguments(&row.line))
        .collect())
}

/// What tells this process from every other since the machine started.
pub fn own_pid_and_ticks(system: &System) -> (u32, u64) {
    let pid = std::process::id();
    let own = process(system, pid).ok().flatten();
    (pid, own.map_or(0, |own| own.ticks))
}

/// POSIX has no descriptor that tells of a child's exit.
pub fn exit_notice(_child: Pid) -> Option<OwnedFd> {
    None
}

/// macOS has one space of pids.
pub fn in_initial_pid_namespace() -> bool {
    true
}

/// On macOS, containers run in a virtual machine, so lapse is in none.
pub fn own_container(_: &System) -> Option<String> {
    None
}

/// For the same reason, no process of this machine is in a container.
#[cfg(feature = "docker")]
pub fn ticks_if_in(_pid: u32, _container: &str) -> Option<u64> {
    None
}

/// There are no containers here.
pub fn is_from_outside(_: &crate::os::filesystem::Filesystem) -> io::Result<bool> {
    Ok(false)
}

/// POSIX cannot tell one boot from another.
pub fn boot() -> Option<(String, std::time::Duration)> {
    None
}
