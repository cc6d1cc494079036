//! Probes that read files: pid files, locks and lists.

use std::collections::BTreeSet;
use std::fs::TryLockError;
use std::io::{self, Read};
use std::sync::Mutex;

use rustix::process::{Flock, FlockType, fcntl_getlk};

use crate::kinds::files::io::find;
use crate::kinds::probes::readings::ListSource;
use crate::model::{Doubt, Place, Reading, Text, Unknown, last_part, list_item, parse_pid};
use crate::os::{open_file, output, read_limited};

/// The pid on the first line of each file, as PostgreSQL and most daemons write it.
pub fn pid_files(place: &Place) -> Reading<Vec<u32>> {
    let pid = |path: Text| {
        let mut bytes = Vec::new();
        open_file(&path, true)
            .and_then(|file| file.take(4096).read_to_end(&mut bytes))
            .map_err(|error| Unknown::cannot_read(&path, error))?;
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
    /// other.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let test = |path: &Text| -> io::Result<bool> {
        let _turn = ONE_AT_A_TIME.lock();
        let file = if path.path().is_dir() {
            std::fs::File::open(path.path())?
        } else {
            open_file(path, true)?
        };
        if fcntl_getlk(&file, &Flock::from(FlockType::WriteLock))?.is_some() {
            return Ok(true);
        }
        match file.try_lock() {
            Ok(()) => file.unlock().map(|()| false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(error),
        }
    };
    let answers: Vec<_> = find(place)?
        .iter()
        .map(|path| test(path).map_err(|error| Unknown::cannot_read(path, error)))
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
                for path in paths
                    .iter()
                    .filter(|path| place.glob.rest.is_empty() || !path.path().is_dir())
                {
                    add_lines(
                        open_file(path, true)
                            .and_then(read_limited)
                            .map_err(|error| Unknown::cannot_read(path, error))?,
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
