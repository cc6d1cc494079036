//! Probes that read files: pid files, locks and lists.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::TryLockError;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex};

use rustix::process::{Flock, FlockType, fcntl_getlk};

use crate::kinds::files::io::find;
use crate::kinds::probes::readings::ListSource;
use crate::model::{Doubt, Place, Reading, Text, Unknown, last_part, list_item, parse_pid};
use crate::os::{open_file, output, read_file, read_limited, shares};

/// The pid on the first line of each file, as PostgreSQL and most daemons write it.
pub fn pid_files(place: &Place) -> Reading<Vec<u32>> {
    let pid = |path: Text| {
        let start = |path: &Text| read_limited(open_file(path, true)?.take(4096));
        let bytes =
            shares::through(&path, start).map_err(|error| Unknown::cannot_read(&path, error))?;
        let line = list_item(
            bytes.split(|&byte| byte == b'\n').next().unwrap_or(&bytes),
            false,
        );
        parse_pid(&line).ok_or_else(|| Doubt::Invalid.because(format_args!("{path} holds no pid")))
    };
    find(place)?.into_iter().map(pid).collect()
}

/// Asks the kernel about the file itself, since `/proc/locks` leaves out other pid namespaces and
/// other hosts.
pub fn locked(place: &Place) -> Reading<bool> {
    /// The only test for a `flock` is to take it for a moment, and two such tests must not see each
    /// other. Each device has its own turns, since one may hang.
    static TURNS: Mutex<BTreeMap<u64, Arc<Mutex<()>>>> = Mutex::new(BTreeMap::new());
    let test = |path: &Text| -> io::Result<bool> {
        let file = if path.path().is_dir() {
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

pub fn list(source: &ListSource, lowercase: bool, folder: &Text) -> Reading<BTreeSet<Text>> {
    let mut items = BTreeSet::new();
    let mut add_lines = |bytes: Vec<u8>, from: &dyn std::fmt::Display| {
        // Read as bytes, the lines of a UTF-16 file would match nothing, and so keep nothing.
        if bytes.contains(&0) {
            return Err(Doubt::Invalid.because(format_args!(
                "{from} holds NUL bytes; a list must be lines of UTF-8"
            )));
        }
        items.extend(
            bytes
                .split(|byte| b"\r\n".contains(byte))
                .map(|line| list_item(line, lowercase)),
        );
        Ok(())
    };
    match source {
        ListSource::Command(run) => add_lines(
            output(run, folder)?,
            &format_args!("the output of `{}`", run.shown()),
        )?,
        ListSource::Files(places) => {
            for place in places {
                let paths = find(place)?;
                if paths.is_empty() && place.glob.rest.is_empty() {
                    return Err(Unknown::cannot_read(place, rustix::io::Errno::NOENT));
                }
                let is_folder = |path: &Text| {
                    shares::through(path, |path| Ok(path.path().is_dir())).unwrap_or(false)
                };
                for path in paths
                    .iter()
                    .filter(|path| place.glob.rest.is_empty() || !is_folder(path))
                {
                    add_lines(
                        read_file(path).map_err(|error| Unknown::cannot_read(path, error))?,
                        path,
                    )?;
                }
            }
        }
        ListSource::Paths(places) => {
            for place in places {
                items.extend(
                    find(place)?
                        .iter()
                        .map(|path| list_item(last_part(path), lowercase)),
                );
            }
        }
    }
    items.remove(&Text::default());
    Ok(items)
}
