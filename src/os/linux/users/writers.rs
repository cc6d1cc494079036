//! How the processes that have a file open write to it.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;

use rustix::fs::OFlags;

use crate::model::{FileId, FileKind, HashMap, How, Processes, Text, Unknown};
use crate::os::System;
use crate::os::linux::files::target_of;
use crate::os::linux::proc::{self, Status, in_initial_pid_namespace, is_gone};

/// Whether every process that writes to `file` is seen to do so at its end, wherever that is by
/// then. Any other writer keeps an offset or a mapping, which moving the file's contents would upset.
pub fn all_writers_append(processes: &Processes, file: FileId) -> bool {
    let may_inspect_all =
        rustix::process::geteuid().is_root() || (processes.hidden.is_none() && !processes.hidepid);
    let appends = |pid: u32, how: How| match how {
        How::Open => only_appends(pid, file).unwrap_or_else(|error| is_gone(&error)),
        _ => false,
    };
    let mut uses = processes
        .users
        .iter()
        .flat_map(|user| user.uses.iter().map(move |used| (user.pid, used)));
    may_inspect_all
        && in_initial_pid_namespace()
        && uses.all(|(pid, used)| used.id != Some(file) || appends(pid, used.how))
}

fn only_appends(pid: u32, file: FileId) -> io::Result<bool> {
    let Some(status) = Status::of(pid)? else {
        return Ok(true);
    };
    let process = status.folder()?;
    for entry in fs::read_dir(format!("{process}/fd"))? {
        let number = entry?.file_name();
        let link = format!("{process}/fd/{}", number.display());
        if target_of(&link.into()).is_none_or(|meta| meta.id != file) {
            continue;
        }
        let Some(flags) = flags(&format!("{process}/fdinfo/{}", number.display()))? else {
            continue;
        };
        if flags.intersects(OFlags::WRONLY | OFlags::RDWR) && !flags.contains(OFlags::APPEND) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// `None` if the descriptor has been closed.
fn flags(fdinfo: &str) -> io::Result<Option<OFlags>> {
    match proc::read(fdinfo) {
        Err(error) if is_gone(&error) => Ok(None),
        other => flags_in(&other?).map(Some),
    }
}

pub fn flags_in(info: &[u8]) -> io::Result<OFlags> {
    let info = String::from_utf8_lossy(info);
    let octal = info.lines().find_map(|line| line.strip_prefix("flags:"));
    let bits = octal.and_then(|octal| u32::from_str_radix(octal.trim(), 8).ok());
    Ok(OFlags::from_bits_retain(
        bits.ok_or(io::ErrorKind::InvalidData)?,
    ))
}

/// Each file that is open for writing, with the pid of one writer, as far as lapse may look. lapse's own descriptors do not count.
pub fn writers(_: &System) -> Result<HashMap<FileId, u32>, Unknown> {
    let mut found = HashMap::default();
    let mut read_one = |pid: u32| {
        let Some(status) = Status::of(pid)? else {
            return Ok(());
        };
        let process = status.folder()?;
        for entry in fs::read_dir(format!("{process}/fd"))? {
            let entry = entry?;
            // The link's own mode tells how the file was opened.
            let is_for_writing = match entry.metadata() {
                Err(error) if is_gone(&error) => false,
                other => other?.mode() & 0o200 != 0,
            };
            let target = is_for_writing
                .then(|| target_of(&Text::of_path(entry.path())))
                .flatten();
            let Some(meta) = target.filter(|meta| meta.kind == FileKind::File) else {
                continue;
            };
            let is_lapses = || {
                io::Result::Ok(
                    flags(&format!("{process}/fdinfo/{}", entry.file_name().display()))?
                        .is_none_or(|it| it.contains(OFlags::NONBLOCK)),
                )
            };
            if pid != std::process::id() || !is_lapses()? {
                found.insert(meta.id, pid);
            }
        }
        io::Result::Ok(())
    };
    let read_all = proc::pids().and_then(|pids| {
        pids.into_iter().try_for_each(|pid| match read_one(pid) {
            Err(error) if is_gone(&error) || error.kind() == io::ErrorKind::PermissionDenied => {
                Ok(())
            }
            other => other,
        })
    });
    read_all
        .map(|()| found)
        .map_err(|error| Unknown::cannot_read("the processes", error))
}
