//! Probes that read files: pid files and locks.

use crate::model::FileKind;
use crate::os::sys;
use std::collections::BTreeMap;
use std::fs::TryLockError;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex};

use rustix::process::{Flock, FlockType, fcntl_getlk};

use crate::kinds::files::io::find;
use crate::kinds::probes::readings::PidFile;
use crate::model::{Doubt, Place, Text, Unknown, list_item, parse_pid};
use crate::os::{open_file, read_limited, shares};

/// The pid on the first line of each file, as PostgreSQL and most daemons write it.
pub fn pid_files(place: &Place) -> Result<Vec<PidFile>, Unknown> {
    let pid = |path: Text| {
        let start = |path: &Text| {
            let file = open_file(path, true)?;
            Ok((
                crate::os::sys::meta_of(&file)?.modified,
                read_limited(file.take(4096))?,
            ))
        };
        let (written, bytes) =
            shares::through(&path, start).map_err(|error| Unknown::cannot_read(&path, error))?;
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
    find(place)?.into_iter().map(pid).collect()
}

/// Asks the kernel about the file itself, since `/proc/locks` leaves out other pid namespaces and
/// other hosts.
pub fn locked(place: &Place) -> Result<bool, Unknown> {
    /// The only test for a `flock` is to take it for a moment, and two such tests must not see each
    /// other. Each device has its own turns, since one may hang.
    static TURNS: Mutex<BTreeMap<u64, Arc<Mutex<()>>>> = Mutex::new(BTreeMap::new());
    let test = |path: &Text| -> io::Result<bool> {
        let file = if sys::kind_at(path)? == Some(FileKind::Folder) {
            std::fs::File::open(path.path())?
        } else {
            open_file(path, true)?
        };
        if fcntl_getlk(&file, &Flock::from(FlockType::WriteLock))?.is_some() {
            return Ok(true);
        }
        let device = file.metadata()?.dev();
        let turn = TURNS
            .lock()
            .expect("no holder panics")
            .entry(device)
            .or_default()
            .clone();
        let _turn = turn.lock();
        match file.try_lock() {
            Ok(()) => file.unlock().map(|()| false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(error),
        }
    };
    let answers: Vec<_> = find(place)?
        .iter()
        .map(|path| shares::through(path, test).map_err(|error| Unknown::cannot_read(path, error)))
        .collect();
    if answers.contains(&Ok(true)) {
        Ok(true)
    } else {
        answers.into_iter().try_fold(false, |_, answer| answer)
    }
}
