//! Probes that read files: pid files and locks.

use crate::model::FileKind;
use crate::os::System;
use crate::os::sys;
use std::fs::TryLockError;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;

use rustix::process::{Flock, FlockType, fcntl_getlk};

use crate::model::{Doubt, Place, Text, Unknown, list_item, parse_pid};
use crate::os::{open_file, read_limited, shares};
use crate::providers::files::io::find;
use crate::providers::probes::readings::PidFile;

/// The pid on the first line of each file, as PostgreSQL and most daemons write it.
pub fn pid_files(system: &System, place: &Place) -> Result<Vec<PidFile>, Unknown> {
    let pid = |path: Text| {
        let start = |path: &Text| {
            let file = open_file(path, true)?;
            Ok((
                crate::os::sys::meta_of(&file)?.modified,
                read_limited(file.take(4096))?,
            ))
        };
        let (written, bytes) = shares::through(system, &path, start)
            .map_err(|error| Unknown::cannot_read(&path, error))?;
        let line = list_item(
            bytes.split(|&byte| byte == b'\n').next().unwrap_or(&bytes),
            false,
        );
        let pid = parse_pid(&line)
            .ok_or_else(|| Doubt::Invalid.because(format_args!("{path} holds no pid")))?;
        Ok(PidFile {
            pid,
            written: Some(written),
        })
    };
    find(system, place)?.into_iter().map(pid).collect()
}

/// Asks the kernel about the file itself, since `/proc/locks` leaves out other pid namespaces and
/// other hosts.
pub fn locked(system: &System, place: &Place) -> Result<bool, Unknown> {
    let own = system.clone();
    let test = move |path: &Text| -> io::Result<bool> {
        let file = if sys::kind_at(path)? == Some(FileKind::Folder) {
            sys::open_quietly(rustix::fs::CWD, &path[..], rustix::fs::OFlags::DIRECTORY)?.into()
        } else {
            open_file(path, true)?
        };
        if fcntl_getlk(&file, &Flock::from(FlockType::WriteLock))?.is_some() {
            return Ok(true);
        }
        // The only test for a `flock` is to take it for a moment, and two such tests must not see each
        // other.
        own.alone_on(file.metadata()?.dev(), || match file.try_lock() {
            Ok(()) => file.unlock().map(|()| false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(error),
        })
    };
    let answers: Vec<_> = find(system, place)?
        .iter()
        .map(|path| {
            shares::through(system, path, test.clone())
                .map_err(|error| Unknown::cannot_read(path, error))
        })
        .collect();
    if answers.contains(&Ok(true)) {
        Ok(true)
    } else {
        answers.into_iter().try_fold(false, |_, answer| answer)
    }
}
