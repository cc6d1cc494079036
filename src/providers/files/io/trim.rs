//! Cutting the oldest lines from a log while it is being written.
//!
//! The log keeps its inode, and nothing is copied, so no writer notices and no space is needed. Only
//! whole blocks can be freed, so the cut falls inside some line. The rest of that line is overwritten
//! with spaces.

use crate::os::System;
use crate::providers::Local;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use rustix::fs::{OFlags, futimens};

use super::log_start::Log;
use super::parent::modified_at;
use super::target::{replaced, unreached};
use crate::model::{
    FileId, Outcome, Processes, Text, Time, Unknown, last_part, parent_of, plainly,
};
use crate::os::sys::{self, Meta};
use crate::os::{all_writers_append, cut, now};
use crate::providers::files::readings::{Surplus, Trimmed};

/// One log's start, as it was planned.
pub struct Cut {
    pub path: Text,
    pub file: FileId,
    pub born: Option<Time>,
    /// The digest of its first lines.
    pub start: Text,
    /// What the plan has shown. No more goes, however the log has grown.
    pub most: u64,
    pub keep: u64,
}

#[derive(Debug, thiserror::Error)]
enum TrimError {
    #[error("cannot trim it ({})", plainly(io::Error::other(.0.to_string())))]
    Os(#[from] io::Error),
    #[error("its last line is longer than trim_to")]
    EndlessLine,
}

/// Also returns a note of the log's times, if nothing else has written to it meanwhile.
#[expect(clippy::disallowed_methods, reason = "in doubt, no line is moved")]
pub fn trim(
    planned: &Cut,
    processes: &Result<Processes, Unknown>,
    local: &Local,
) -> (Outcome, Option<Trimmed>) {
    let file = match open(&planned.path) {
        Ok(file) => file,
        Err(outcome) => return (outcome, None),
    };
    let attempt = || {
        let length = file.metadata()?.len();
        let before = sys::meta_of(&file).map_err(io::Error::from)?;
        if !before.is(planned.file, planned.born) || before.links > 1 {
            return Ok((replaced(), None));
        }
        let log = Log::new(file)?;
        let end = match log.surplus(local, planned.keep)? {
            Surplus::Lines { bytes, start } if start == planned.start => {
                log.offset_after(bytes.min(planned.most))
            }
            Surplus::Lines { .. } | Surplus::None | Surplus::Compressed | Surplus::Binary => 0,
        };
        if end == 0 {
            return Ok((
                Outcome::Skipped("it was cut or begun again since the plan".into()),
                None,
            ));
        }
        let may_move = processes
            .as_ref()
            .is_ok_and(|processes| all_writers_append(processes, planned.file));
        let moved_by = cut_before(local, &log, end, may_move)?;
        let after = restore_time(&log.file, &before, length.saturating_sub(moved_by))?;
        let note = after.map(|after| Trimmed {
            path: planned.path.clone(),
            changed_by_trim: after.changed,
            before: before.times(now(), local),
        });
        Ok((Outcome::Deleted, note))
    };
    attempt().unwrap_or_else(|error: TrimError| (Outcome::Failed(error.to_string()), None))
}

fn open(path: &Text) -> Result<File, Outcome> {
    let folder = sys::reach(parent_of(path).unwrap_or(b"/")).map_err(unreached)?;
    let flags = OFlags::RDWR | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY;
    match sys::open_quietly(&folder, last_part(path), flags) {
        Ok(open) => Ok(open.into()),
        Err(rustix::io::Errno::NOENT) => Err(Outcome::AlreadyGone),
        Err(rustix::io::Errno::LOOP | rustix::io::Errno::ISDIR) => Err(replaced()),
        Err(error) => Err(Outcome::Failed(TrimError::Os(error.into()).to_string())),
    }
}

/// Frees all before `end`. Returns how far the rest has moved up.
fn cut_before(system: &System, log: &Log, end: u64, may_move: bool) -> Result<u64, TrimError> {
    let line_end = log.find(system, end - 1, |byte| matches!(byte, b'\n' | b'\r'))?;
    let line_end = line_end.ok_or(TrimError::EndlessLine)?;
    if log
        .find(system, line_end, |byte| !byte.is_ascii_whitespace())?
        .is_none()
    {
        return Err(TrimError::EndlessLine);
    }
    let rest_of_line = end..line_end.max(end);
    // Blanking comes first, so that a kill leaves no half line at the start. But a filesystem that
    // never overwrites may have room for it only after the cut.
    let is_blanked = blank(&log.file, rest_of_line.clone()).is_ok();
    let moved_by = if may_move && cut::collapse_start(&log.file, end)? {
        end
    } else {
        cut::punch_start(&log.file, end)?;
        0
    };
    if !is_blanked {
        blank(
            &log.file,
            rest_of_line.start - moved_by..rest_of_line.end - moved_by,
        )?;
    }
    Ok(moved_by)
}

fn blank(file: &File, range: Range<u64>) -> io::Result<()> {
    const SPACES: &[u8] = &[b' '; 4096];
    for offset in range.clone().step_by(SPACES.len()) {
        let length = SPACES.len().min((range.end - offset) as usize);
        file.write_all_at(&SPACES[..length], offset)?;
    }
    Ok(())
}

/// Gives the log its mtime back, unless it has been written to and so is not `length` long. Returns
/// what it is like then, if it has not.
fn restore_time(file: &File, before: &Meta, length: u64) -> io::Result<Option<Meta>> {
    // Only its owner may set a time. For anyone else the state's note has to do.
    let _ = futimens(file, &modified_at(before.modified));
    let after = sys::meta_of(file)?;
    if file.metadata()?.len() == length {
        return Ok(Some(after));
    }
    let _ = futimens(file, &modified_at(now()));
    Ok(None)
}
