//! Linux's calls for looking at files: `statx`, and opening without following links.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::{
    AtFlags, CWD, FileType, Mode, OFlags, RenameFlags, StatxAttributes, StatxFlags, StatxTimestamp,
    openat, renameat, renameat_with, statx,
};
use rustix::io::{Errno, Result};
use rustix::path::Arg;

use crate::model::{FileId, FileKind, Text, Time, last_part, parent_of, parts};

const PATH_MAX: usize = 4096;

#[derive(Clone, Copy)]
pub struct Meta {
    pub id: FileId,
    pub kind: FileKind,
    pub mode: u32,
    pub owner: u32,
    /// Immutable or append-only, so that not even root can remove it.
    pub frozen: bool,
    pub modified: Time,
    pub bytes: u64,
    pub links: u32,
    pub changed: Time,
    pub read: Time,
    pub born: Option<Time>,
    /// Kernels before 5.8 give none.
    mount: Option<u64>,
}

// A walk makes one call for each file, and a return just after a system call is mispredicted.
#[inline(always)]
fn meta_with(at: impl AsFd, name: impl Arg, flags: AtFlags) -> Result<Meta> {
    let found = statx(
        at,
        name,
        flags | AtFlags::NO_AUTOMOUNT,
        StatxFlags::BASIC_STATS | StatxFlags::BTIME | StatxFlags::MNT_ID,
    )?;
    super::shares::note_progress();
    let has = |flag: StatxFlags| found.stx_mask & flag.bits() != 0;
    let time = |stamp: StatxTimestamp| Time::from_seconds(stamp.tv_sec, stamp.tv_nsec);
    Ok(Meta {
        id: FileId {
            device: rustix::fs::makedev(found.stx_dev_major, found.stx_dev_minor),
            inode: found.stx_ino,
        },
        kind: kind_of(FileType::from_raw_mode(found.stx_mode.into())).unwrap_or(FileKind::Special),
        mode: u32::from(found.stx_mode) & 0o7777,
        owner: found.stx_uid,
        frozen: found
            .stx_attributes
            .intersects(StatxAttributes::IMMUTABLE | StatxAttributes::APPEND),
        modified: time(found.stx_mtime),
        bytes: found.stx_blocks.saturating_mul(512),
        links: found.stx_nlink,
        changed: time(found.stx_ctime),
        read: time(found.stx_atime),
        born: has(StatxFlags::BTIME).then(|| time(found.stx_btime)),
        mount: has(StatxFlags::MNT_ID).then_some(found.stx_mnt_id),
    })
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

/// Of a link itself, not what it leads to.
#[inline(always)]
pub fn meta(at: impl AsFd, name: impl Arg) -> Result<Meta> {
    meta_with(at, name, AtFlags::SYMLINK_NOFOLLOW)
}

pub fn meta_of(open: impl AsFd) -> Result<Meta> {
    meta_with(open, c"", AtFlags::EMPTY_PATH)
}

/// The file that a path leads to, without waiting on a network filesystem.
pub fn target_of(path: &Text) -> Option<Meta> {
    meta_with(CWD, &path[..], AtFlags::STATX_DONT_SYNC).ok()
}

/// As [`meta`], from what the kernel has cached. For a share's mount point, which may hang.
pub fn cached_meta(at: impl AsFd, name: impl Arg) -> Result<Meta> {
    meta_with(
        at,
        name,
        AtFlags::SYMLINK_NOFOLLOW | AtFlags::STATX_DONT_SYNC,
    )
}

/// Renames, unless the new name is taken.
pub fn rename_to_free(from: impl AsFd, name: &[u8], to: impl AsFd, new: &[u8]) -> Result<()> {
    match renameat_with(&from, name, &to, new, RenameFlags::NOREPLACE) {
        // NFS does not support `NOREPLACE`, so check that the name is free instead.
        Err(Errno::INVAL) => match if_present(meta(&to, new))? {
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
    /// A bind mount has its source's device, and on overlayfs a file's differs from its folder's.
    pub fn is_mounted_on(&self, folder: &Self) -> bool {
        match (self.mount, folder.mount) {
            (Some(own), Some(folders)) => own != folders,
            _ => self.kind == FileKind::Folder && self.id.device != folder.id.device,
        }
    }

    pub fn is(&self, file: FileId, born: Option<Time>) -> bool {
        self.id == file && self.born == born
    }
}

/// Reading leaves the atime alone where lapse is allowed to ask for that.
pub fn open_quietly(at: impl AsFd, name: impl Arg + Copy, flags: OFlags) -> Result<OwnedFd> {
    let flags = flags | OFlags::RDONLY | OFlags::CLOEXEC;
    match openat(&at, name, flags | OFlags::NOATIME, Mode::empty()) {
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
    at_path(folder, |at, name| {
        openat(
            at,
            name,
            OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC,
            Mode::empty(),
        )
    })
}

/// Reaches an absolute folder one name at a time. Fails if any of them is a link.
pub fn reach(folder: &[u8]) -> Result<OwnedFd> {
    let step = |at: BorrowedFd, name: &[u8]| {
        openat(
            at,
            name,
            OFlags::PATH | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC,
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
