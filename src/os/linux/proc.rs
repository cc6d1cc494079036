//! What Linux's `/proc` says of single processes.
//!
//! The `procfs` crate would not do. It takes text to be UTF-8: one other name
//! makes it refuse the whole of `maps`, `mountinfo`, `cgroup` or `net/unix`, and it alters such a
//! name in `stat` and `fd/`. A file that is in use would then look unused, so this module, `mounts`
//! and `users` read those as bytes.

use crate::os::System;
use std::fs;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::Pid;
use rustix::time::{ClockId, clock_gettime};

use crate::model::{FileId, Process, Text, Time, Unknown};
use crate::os::filesystem::Filesystem;
use crate::os::processes::{Living, shown_command};

const INITIAL_PID_NAMESPACE: u64 = 4_026_531_836;

pub struct Status {
    pub pid: u32,
    pub command: Text,
    pub parent: u32,
    pub ticks: u64,
    /// Its first thread has exited. With no other, it is a zombie.
    pub leader_exited: bool,
    pub threads: u32,
    pub is_kernel_thread: bool,
}

impl Status {
    /// `None` if there is no such process, or lapse may not see it.
    pub fn of(pid: u32) -> io::Result<Option<Self>> {
        let bytes = match read(&format!("/proc/{pid}/stat")) {
            Err(error) if is_gone(&error) => return Ok(None),
            other => other?,
        };
        Self::parse(pid, &bytes)
            .map(Some)
            .ok_or_else(|| io::Error::other("not in the form that proc(5) gives"))
    }

    /// The command stands in parentheses, and may hold any of its own.
    fn parse(pid: u32, bytes: &[u8]) -> Option<Self> {
        const KERNEL_THREAD: u64 = 0x0020_0000;
        let open = bytes.iter().position(|&byte| byte == b'(')?;
        let close = bytes.iter().rposition(|&byte| byte == b')')?;
        let fields: Vec<_> = str::from_utf8(&bytes[close + 1..])
            .ok()?
            .split_whitespace()
            .collect();
        let number = |index: usize| fields.get(index)?.parse::<u64>().ok();
        Some(Self {
            pid,
            command: bytes.get(open + 1..close)?.into(),
            parent: number(1)? as u32,
            ticks: number(19)?,
            leader_exited: matches!(*fields.first()?, "Z" | "X"),
            threads: number(17)? as u32,
            is_kernel_thread: number(6)? & KERNEL_THREAD != 0,
        })
    }

    /// Its folder in `/proc`. Once its first thread has exited, only the others' folders say what it
    /// uses.
    pub fn folder(&self) -> io::Result<String> {
        let own = format!("/proc/{}", self.pid);
        if !self.leader_exited {
            return Ok(own);
        }
        let last = fs::read_dir(format!("{own}/task"))?.last().transpose()?;
        Ok(last.map_or(own, |thread| thread.path().display().to_string()))
    }

    /// To the tick before.
    pub fn started(&self) -> Time {
        let after_boot =
            Duration::from_millis(self.ticks * 1000 / rustix::param::clock_ticks_per_second());
        crate::os::now().minus(uptime()).plus(after_boot)
    }

    pub fn lives(&self) -> bool {
        !self.leader_exited || self.threads > 1
    }
}

/// A file of `/proc`. They report no size, which makes `fs::read` ask for it and then take many
/// tiny reads.
pub fn read(path: &str) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(8 << 10);
    fs::File::open(path)?
        .take(u64::MAX)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn is_gone(error: &io::Error) -> bool {
    error.kind() == ErrorKind::NotFound || error.raw_os_error() == Some(Errno::SRCH.raw_os_error())
}

pub fn pids() -> io::Result<Vec<u32>> {
    // An empty folder is what a `/proc` that is not mounted looks like.
    fs::metadata("/proc/self/stat")?;
    let names = fs::read_dir("/proc")?
        .map(|entry| Ok(entry?.file_name()))
        .collect::<io::Result<Vec<_>>>()?;
    Ok(names
        .iter()
        .filter_map(|name| name.to_str()?.parse().ok())
        .collect())
}

pub fn process(_: &System, pid: u32) -> Result<Option<Process>, Unknown> {
    let cannot = |error: io::Error| Unknown::cannot_read(format_args!("process {pid}"), error);
    let Some(status) = Status::of(pid).map_err(cannot)? else {
        // With `hidepid`, another user's process is missing from `/proc`, but refuses a signal.
        return match Pid::from_raw(pid as i32).map(rustix::process::test_kill_process) {
            None | Some(Err(Errno::SRCH)) => Ok(None),
            Some(_) => Err(cannot(ErrorKind::PermissionDenied.into())),
        };
    };
    let started = status.started();
    let mut lapse_and_ancestors = std::iter::successors(Some(std::process::id()), |pid| {
        Some(Status::of(*pid).ok()??.parent)
    });
    Ok(status.lives().then(|| Process {
        pid,
        ticks: status.ticks,
        started,
        ours: lapse_and_ancestors.any(|ours| ours == pid),
        command: command_line(pid).unwrap_or(status.command),
    }))
}

fn command_line(pid: u32) -> Option<Text> {
    shown_command(&read(&format!("/proc/{pid}/cmdline")).ok()?)
}

/// Every process that lapse may see. It is an error if it may not see one that `is_needed`.
pub fn living(_: &System, is_needed: impl Fn(u32) -> bool) -> io::Result<Vec<Living>> {
    let mut all = Vec::new();
    for pid in pids()? {
        match Status::of(pid) {
            Ok(status) => all.extend(status.filter(Status::lives).map(|status| Living {
                pid,
                parent: status.parent,
                ticks: status.ticks,
            })),
            // `hidepid` hides other users' processes, which lapse could not signal either.
            Err(error) if error.kind() == ErrorKind::PermissionDenied && !is_needed(pid) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(all)
}

/// The arguments of each process that runs `program`, less those that are seen to be in a container,
/// where paths mean something else.
#[cfg(feature = "docker")]
pub fn arguments_of_all(_: &System, program: &str) -> io::Result<Vec<Vec<Text>>> {
    let namespace = |process: &str| {
        fs::metadata(format!("/proc/{process}/root")).map(|root| (root.dev(), root.ino()))
    };
    let own = namespace("self")?;
    let arguments = |pid: u32| {
        let line = read(&format!("/proc/{pid}/cmdline")).ok()?;
        let mut words = line.split(|&byte| byte == 0).map(Text::from);
        let is_it = crate::model::last_part(&words.next()?) == program.as_bytes();
        let is_here = || {
            namespace(&pid.to_string())
                .map_or_else(|_| container_of(pid).is_none(), |root| root == own)
        };
        (is_it && is_here()).then(|| words.collect())
    };
    Ok(pids()?.into_iter().filter_map(arguments).collect())
}

/// What tells this process from every other since the machine started.
pub fn own_pid_and_ticks(_: &System) -> (u32, u64) {
    let pid = std::process::id();
    (
        pid,
        Status::of(pid)
            .ok()
            .flatten()
            .map_or(0, |status| status.ticks),
    )
}

pub fn in_initial_pid_namespace() -> bool {
    fs::metadata("/proc/self/ns/pid")
        .is_ok_and(|namespace| namespace.ino() == INITIAL_PID_NAMESPACE)
}

fn uptime() -> Duration {
    let uptime = clock_gettime(ClockId::Boottime);
    Duration::new(uptime.tv_sec as u64, uptime.tv_nsec as u32)
}

/// What tells this boot from any other, and how long ago it was by a clock that nobody can set.
pub fn boot() -> Option<(String, Duration)> {
    let id = read("/proc/sys/kernel/random/boot_id").ok()?;
    Some((String::from_utf8_lossy(&id).trim().into(), uptime()))
}

/// Whether processes outside lapse's pid namespace may have this filesystem too. A container has only its
/// root to itself, and what was made in memory since its first process started.
pub fn is_from_outside(mount: &Filesystem) -> io::Result<bool> {
    if &mount.point[..] == b"/" || in_initial_pid_namespace() || is_wsl() {
        return Ok(false);
    }
    if !mount.is_memory {
        return Ok(true);
    }
    let born = super::files::meta(rustix::fs::CWD, &mount.point[..])?.born;
    let first = Status::of(1)?.map(|status| status.started().minus(Duration::from_millis(10)));
    Ok(born.zip(first).is_none_or(|(born, first)| born < first))
}

/// Each of WSL's distributions has a pid namespace, and its disks to itself.
fn is_wsl() -> bool {
    let release = rustix::system::uname()
        .release()
        .to_string_lossy()
        .to_lowercase();
    release.contains("microsoft") && std::path::Path::new("/run/WSL").exists()
}

/// The last run of 64 hex digits, which is how every engine names a container's cgroup and folder.
fn container_id(text: &str) -> Option<String> {
    text.rsplit(|c: char| !c.is_ascii_hexdigit())
        .find(|run| run.len() == 64)
        .map(Into::into)
}

pub fn container_of(pid: u32) -> Option<String> {
    let groups = read(&format!("/proc/{pid}/cgroup")).ok()?;
    String::from_utf8_lossy(&groups)
        .lines()
        .filter(|line| !line.contains("conmon"))
        .find_map(container_id)
}

/// When a process started, if it is in this container.
#[cfg(feature = "docker")]
pub fn ticks_if_in(pid: u32, container: &str) -> Option<u64> {
    let status = Status::of(pid).ok()??;
    (container_of(pid)? == container).then_some(status.ticks)
}

/// A private cgroup namespace hides the id, but the engine mounts `/etc/hostname` from the
/// container's folder.
pub fn own_container(system: &System) -> Option<String> {
    let by_mount = || {
        let mounts = super::Mounts::read(system).ok()?;
        let from_engine = mounts.iter().filter(|mount| {
            matches!(
                &mount.point[..],
                b"/etc/hostname" | b"/etc/hosts" | b"/etc/resolv.conf"
            )
        });
        from_engine
            .filter_map(|mount| container_id(&mount.root.to_string()))
            .next()
    };
    container_of(std::process::id()).or_else(by_mount)
}

/// A process that has a `flock` on this file, if lapse can see one.
pub fn lock_holder(_: &System, file: &fs::File) -> Option<u32> {
    let inode = file.metadata().ok()?.ino();
    flocks()
        .into_iter()
        .find(|lock| lock.file.inode == inode && lock.pid > 0)
        .map(|lock| lock.pid)
}

/// A `flock` that a process holds, or waits for.
#[derive(Debug, PartialEq)]
pub struct Flock {
    /// 0 for a process in another pid namespace.
    pub pid: u32,
    pub file: FileId,
}

impl Flock {
    /// From a line such as `1: FLOCK  ADVISORY  WRITE 1757 fe:00:737620 0 EOF`. The device is in hex.
    fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_whitespace().skip_while(|word| *word != "FLOCK");
        let pid = words.nth(3)?.parse::<i32>().ok()?.unsigned_abs();
        let mut numbers = words.next()?.split(':');
        let mut next_in_hex = || u32::from_str_radix(numbers.next()?, 16).ok();
        let device = rustix::fs::makedev(next_in_hex()?, next_in_hex()?);
        let inode = numbers.next()?.parse().ok()?;
        Some(Self {
            pid,
            file: FileId { device, inode },
        })
    }
}

/// Empty under a `/proc` that shows only processes, which has no table of locks.
pub fn flocks() -> Vec<Flock> {
    let table = fs::read_to_string("/proc/locks").unwrap_or_default();
    table.lines().filter_map(Flock::parse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_flocks_are_read_from_the_table_of_locks() {
        let file = FileId {
            device: rustix::fs::makedev(0x103, 0x1a),
            inode: 737_620,
        };
        for (line, pid) in [
            ("1: FLOCK  ADVISORY  WRITE 17 103:1a:737620 0 EOF", Some(17)),
            ("1: -> FLOCK  ADVISORY  READ 0 103:1a:737620 0 EOF", Some(0)),
            ("2: POSIX  ADVISORY  WRITE 17 103:1a:737620 0 EOF", None),
            ("3: FLOCK  ADVISORY  WRITE 17 <none>:0 0 EOF", None),
        ] {
            assert_eq!(Flock::parse(line), pid.map(|pid| Flock { pid, file }));
        }
    }
}
