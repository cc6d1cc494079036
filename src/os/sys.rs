//! Looking at files, and opening them without following links.

use crate::os::System;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::{CWD, FileType, Mode, OFlags, RenameFlags, Stat, openat, renameat, renameat_with};
use rustix::io::{Errno, Result};
use rustix::path::Arg;

use super::backend::files::{KEEP_ATIME, Mounting, PATH_MAX, SEARCH_ONLY};
pub use super::backend::files::{cached_meta, meta, meta_of};
use crate::model::{FileId, FileKind, Text, Time, last_part, parent_of, parts};

#[derive(Clone, Copy)]
pub struct Meta {
    pub id: FileId,
    pub kind: FileKind,
    pub mode: Mode,
    pub owner: u32,
    pub group: u32,
    pub length: u64,
    /// Immutable or append-only, so that not even root can remove it.
    pub frozen: bool,
    pub modified: Time,
    pub bytes: u64,
    pub links: u32,
    pub changed: Time,
    pub read: Time,
    pub born: Option<Time>,
    pub(super) mounting: Mounting,
}

pub fn kind_of(kind: FileType) -> Option<FileKind> {
    match kind {
        FileType::RegularFile => Some(FileKind::File),
        FileType::Directory => Some(FileKind::Folder),
        FileType::Symlink => Some(FileKind::Link),
        FileType::Unknown => None,
        _ => Some(FileKind::Special),
    }
}

/// Renames, unless the new name is taken.
pub fn rename_to_free(from: impl AsFd, name: &[u8], to: impl AsFd, new: &[u8]) -> Result<()> {
    match renameat_with(&from, name, &to, new, RenameFlags::NOREPLACE) {
        // NFS and old kernels do not support `NOREPLACE`, so check that the name is free instead.
        Err(Errno::INVAL | Errno::NOTSUP | Errno::NOSYS) => match if_present(meta(&to, new))? {
            None => renameat(from, name, to, new),
            Some(_) => Err(Errno::EXIST),
        },
        other => other,
    }
}

/// `None` for what is not there.
pub fn if_present<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Errno::NOENT | Errno::NOTDIR) => Ok(None),
        other => other.map(Some),
    }
}

impl Meta {
    /// From all that POSIX's `stat` tells.
    #[allow(
        clippy::unnecessary_cast,
        reason = "the fields have other widths on each system"
    )]
    pub(super) fn of_stat(stat: &Stat, mounting: Mounting) -> Self {
        super::shares::note_progress();
        Self {
            id: FileId {
                device: stat.st_dev as u64,
                inode: stat.st_ino as u64,
            },
            kind: kind_of(FileType::from_raw_mode(stat.st_mode)).unwrap_or(FileKind::Special),
            mode: Mode::from_raw_mode(stat.st_mode),
            owner: stat.st_uid,
            group: stat.st_gid,
            length: stat.st_size as u64,
            frozen: false,
            modified: Time::from_seconds(stat.st_mtime as i64, stat.st_mtime_nsec as u32),
            bytes: (stat.st_blocks as u64).saturating_mul(512),
            links: stat.st_nlink as u32,
            changed: Time::from_seconds(stat.st_ctime as i64, stat.st_ctime_nsec as u32),
            read: Time::from_seconds(stat.st_atime as i64, stat.st_atime_nsec as u32),
            born: None,
            mounting,
        }
    }

    pub fn is_mounted_on(&self, system: &System, folder: &Self) -> bool {
        let has_another_device =
            self.kind == FileKind::Folder && self.id.device != folder.id.device;
        self.mounting
            .differs_from(system, folder.mounting)
            .unwrap_or(has_another_device)
    }

    pub fn is(&self, file: FileId, born: Option<Time>) -> bool {
        self.id == file && self.born == born
    }
}

/// Reading leaves the atime alone where lapse is allowed to ask for that.
pub fn open_quietly(at: impl AsFd, name: impl Arg + Copy, flags: OFlags) -> Result<OwnedFd> {
    let flags = flags | OFlags::RDONLY | OFlags::CLOEXEC;
    match openat(&at, name, flags | KEEP_ATIME, Mode::empty()) {
        Err(Errno::PERM) => openat(&at, name, flags, Mode::empty()),
        other => other,
    }
}

/// Opens a folder to list it. Fails on a link.
pub fn open_folder(at: impl AsFd, name: impl Arg + Copy) -> Result<OwnedFd> {
    open_quietly(at, name, OFlags::DIRECTORY | OFlags::NOFOLLOW)
}

/// Opens a regular file to read it. A pipe in its place is an error, not a hang.
pub fn open_file(path: &Text, follow: bool) -> io::Result<File> {
    let flags = OFlags::NONBLOCK
        | OFlags::NOCTTY
        | if follow {
            OFlags::empty()
        } else {
            OFlags::NOFOLLOW
        };
    let file = File::from(
        open_quietly(CWD, &path[..], flags).map_err(|error| match error {
            Errno::LOOP if !follow => io::Error::other("it is a symbolic link"),
            other => other.into(),
        })?,
    );
    if file.metadata()?.is_file() {
        Ok(file)
    } else {
        Err(io::Error::other("it is not a regular file"))
    }
}

/// Opens a folder only to look at names in it, following any links.
pub fn open_place(folder: &[u8]) -> Result<OwnedFd> {
    open_place_in(CWD, folder)
}

/// As [`open_place`], by a path of any length from `at`.
pub fn open_place_in(at: impl AsFd, path: &[u8]) -> Result<OwnedFd> {
    in_stretches(at.as_fd(), path, |at, stretch| {
        openat(
            at,
            stretch,
            SEARCH_ONLY | OFlags::DIRECTORY | OFlags::CLOEXEC,
            Mode::empty(),
        )
    })
}

/// Follows a path in stretches that are each short enough for one system call.
fn in_stretches(
    at: BorrowedFd,
    path: &[u8],
    open: impl Fn(BorrowedFd, &[u8]) -> Result<OwnedFd>,
) -> Result<OwnedFd> {
    let slash = path
        .get(..PATH_MAX - 1)
        .and_then(|start| start.iter().rposition(|&byte| byte == b'/'));
    match slash {
        Some(slash @ 1..) => {
            in_stretches(open(at, &path[..slash])?.as_fd(), &path[slash + 1..], open)
        }
        Some(0) | None => open(at, path),
    }
}

/// Reaches an absolute folder. Fails if any name on the way is a link.
pub fn reach(folder: &[u8]) -> Result<OwnedFd> {
    match in_stretches(CWD, folder, super::backend::files::open_without_links) {
        // The system cannot do that in one call.
        Err(Errno::NOSYS | Errno::PERM | Errno::INVAL) => {}
        other => return other,
    }
    let step = |at: BorrowedFd, name: &[u8]| {
        openat(
            at,
            name,
            SEARCH_ONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC,
            Mode::empty(),
        )
    };
    parts(folder).try_fold(step(CWD, b"/")?, |at, name| step(at.as_fd(), name))
}

/// Calls `look` with a folder and a name that together are `path`, however long it is.
pub fn at_path<T>(path: &[u8], look: impl FnOnce(BorrowedFd, &[u8]) -> Result<T>) -> Result<T> {
    match parent_of(path).filter(|_| path.len() >= PATH_MAX) {
        Some(folder) => look(reach(folder)?.as_fd(), last_part(path)),
        None => look(CWD, path),
    }
}

/// What a path leads to. Unlike `Path::is_dir` and its like, it does not take a failure for a no.
pub fn kind_at(path: &[u8]) -> std::io::Result<Option<FileKind>> {
    let found = if_present(rustix::fs::stat(path))?;
    Ok(found
        .map(|stat| kind_of(FileType::from_raw_mode(stat.st_mode)).unwrap_or(FileKind::Special)))
}

/// Whether a path cannot be followed for a reason that lasts: lapse's rights, a loop or a dead share.
/// No search gets past that either.
pub fn is_out_of_reach(error: &io::Error) -> bool {
    let lasting = [
        Errno::ACCESS,
        Errno::PERM,
        Errno::LOOP,
        Errno::NAMETOOLONG,
        Errno::NOTCONN,
        Errno::STALE,
    ];
    error.kind() == io::ErrorKind::TimedOut
        || Errno::from_io_error(error).is_some_and(|it| lasting.contains(&it))
}
