//! Looking at files with `statx`, and listing folders with `getdents`.

use crate::os::System;
use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};

use rustix::fs::{
    AtFlags, CWD, FileType, Mode, OFlags, RawDir, StatxAttributes, StatxFlags, StatxTimestamp,
    statat, statx,
};
use rustix::io::{Errno, Result};
use rustix::path::Arg;

use crate::model::{FileId, FileKind, Text, Time};
use crate::os::names::Names;
use crate::os::shares;
use crate::os::sys::{Meta, kind_of};

pub const PATH_MAX: usize = 4096;
pub const KEEP_ATIME: OFlags = OFlags::NOATIME;
/// Opens a folder without the right to list it.
pub const SEARCH_ONLY: OFlags = OFlags::PATH;

/// The id of a file's mount. Kernels before 5.8 give none.
///
/// Devices cannot tell mounts apart: a bind mount has its source's, and on overlayfs a file's
/// differs from its folder's.
#[derive(Clone, Copy)]
pub struct Mounting(Option<u64>);

impl Mounting {
    /// `None` where only the devices can tell.
    #[inline]
    pub fn differs_from(self, _: &System, folder: Self) -> Option<bool> {
        Some(self.0? != folder.0?)
    }
}

// A walk makes one call for each file, and a return just after a system call is mispredicted.
#[inline(always)]
fn meta_with(at: impl AsFd, name: impl Arg, flags: AtFlags) -> Result<Meta> {
    name.into_with_c_str(
        #[inline(always)]
        |name| meta_of_name(at.as_fd(), name, flags),
    )
}

#[inline(always)]
fn meta_of_name(at: BorrowedFd, name: &CStr, flags: AtFlags) -> Result<Meta> {
    let wanted = StatxFlags::BASIC_STATS | StatxFlags::BTIME | StatxFlags::MNT_ID;
    let found = match statx(at, name, flags | AtFlags::NO_AUTOMOUNT, wanted) {
        Err(Errno::NOSYS) => return without_statx(at, name, flags),
        other => other?,
    };
    shares::note_progress();
    let has = |flag: StatxFlags| found.stx_mask & flag.bits() != 0;
    let time = |stamp: StatxTimestamp| Time::from_seconds(stamp.tv_sec, stamp.tv_nsec);
    Ok(Meta {
        id: FileId {
            device: rustix::fs::makedev(found.stx_dev_major, found.stx_dev_minor),
            inode: found.stx_ino,
        },
        kind: kind_of(FileType::from_raw_mode(found.stx_mode.into())).unwrap_or(FileKind::Special),
        mode: Mode::from_raw_mode(found.stx_mode.into()),
        owner: found.stx_uid,
        group: found.stx_gid,
        length: found.stx_size,
        frozen: found
            .stx_attributes
            .intersects(StatxAttributes::IMMUTABLE | StatxAttributes::APPEND),
        modified: time(found.stx_mtime),
        bytes: found.stx_blocks.saturating_mul(512),
        links: found.stx_nlink,
        changed: time(found.stx_ctime),
        read: time(found.stx_atime),
        born: has(StatxFlags::BTIME).then(|| time(found.stx_btime)),
        mounting: Mounting(has(StatxFlags::MNT_ID).then_some(found.stx_mnt_id)),
    })
}

/// For kernels before 4.11.
#[cold]
fn without_statx(at: BorrowedFd, name: &CStr, flags: AtFlags) -> Result<Meta> {
    let flags = (flags - AtFlags::STATX_DONT_SYNC) | AtFlags::NO_AUTOMOUNT;
    Ok(Meta::of_stat(&statat(at, name, flags)?, Mounting(None)))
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

/// Adds an open folder's next names, until there are `wanted` or it ends.
pub fn list(folder: BorrowedFd, wanted: usize, names: &mut Names) -> Result<()> {
    let mut buffer = [MaybeUninit::uninit(); 32 << 10];
    let mut listing = RawDir::new(folder, &mut buffer);
    while let Some(entry) = listing.next() {
        let entry = match entry {
            // The folder was removed while it was open.
            Err(Errno::NOENT) => break,
            other => other?,
        };
        names.add(entry.file_name(), entry.ino(), entry.file_type());
        if listing.is_buffer_empty() && names.len() >= wanted {
            break;
        }
    }
    Ok(())
}

/// The one spelling of a path whose folders are no links.
pub fn stored_path(path: Text) -> Text {
    crate::os::case::as_stored(path)
}

pub fn open_without_links(at: BorrowedFd, folder: &[u8]) -> Result<std::os::fd::OwnedFd> {
    let flags = SEARCH_ONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    rustix::fs::openat2(
        at,
        folder,
        flags,
        Mode::empty(),
        rustix::fs::ResolveFlags::NO_SYMLINKS,
    )
}
