//! Looking at files with `fstatat`, and listing folders with `readdir`.

use crate::model::FileId;
use crate::os::System;
use std::ffi::CStr;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use rustix::fs::{AtFlags, CWD, Dir, OFlags, Stat, fstat, statat};
use rustix::io::{Errno, Result};
use rustix::path::Arg;

use super::dialect;
pub use super::dialect::SEARCH_ONLY;
use crate::model::{Space, Text};
use crate::os::names::Names;
use crate::os::rebased;
use crate::os::sys::Meta;

pub const PATH_MAX: usize = 1024;
/// POSIX has no way to read without moving the atime.
pub const KEEP_ATIME: OFlags = OFlags::empty();
/// Where macOS mounts the volume that `/Users`, `/private` and other firmlinks lead into.
pub(super) const DATA_VOLUME: &[u8] = b"/System/Volumes/Data";

/// The file itself, since `stat` says nothing of its mount.
#[derive(Clone, Copy)]
pub struct Mounting(FileId);

impl Mounting {
    /// `None` where only the devices can tell.
    pub fn differs_from(self, system: &System, _folder: Self) -> Option<bool> {
        system.backend.is_a_disguised_top(self.0).then_some(true)
    }
}

fn from_stat(at: BorrowedFd, name: &CStr, stat: &Stat) -> Meta {
    let plain = Meta::of_stat(stat, Mounting(FileId::default()));
    let extras = dialect::extras(at, name, stat);
    Meta {
        frozen: extras.frozen,
        born: extras.born,
        mounting: Mounting(plain.id),
        ..plain
    }
}

/// Of a link itself, not what it leads to.
pub fn meta(at: impl AsFd, name: impl Arg) -> Result<Meta> {
    name.into_with_c_str(|name| {
        let stat = statat(&at, name, AtFlags::SYMLINK_NOFOLLOW)?;
        Ok(from_stat(at.as_fd(), name, &stat))
    })
}

pub fn meta_of(open: impl AsFd) -> Result<Meta> {
    Ok(from_stat(open.as_fd(), c"", &fstat(&open)?))
}

/// As [`meta`]. POSIX cannot ask for cached values alone, so this may wait for a share.
pub fn cached_meta(at: impl AsFd, name: impl Arg) -> Result<Meta> {
    meta(at, name)
}

/// Adds all of an open folder's remaining names, however few are wanted. `readdir` reads ahead, so a
/// listing that stopped early could not be taken up again.
pub fn list(folder: BorrowedFd, _wanted: usize, names: &mut Names) -> Result<()> {
    // A duplicate shares its offset, so that the next call starts where this one ends.
    for entry in Dir::new(rustix::io::fcntl_dupfd_cloexec(folder, 0)?)? {
        let entry = match entry {
            // The folder was removed while it was open.
            Err(Errno::NOENT) => break,
            other => other?,
        };
        names.add(entry.file_name(), entry.ino(), entry.file_type());
    }
    Ok(())
}

/// The one spelling of a path whose folders are no links: in the letter case that the volume has
/// stored, and through its firmlink. A path that cannot be looked up stays as it is.
pub fn stored_path(path: Text) -> Text {
    through_firmlink(dialect::in_stored_case(path), DATA_VOLUME)
}

/// `/System/Volumes/Data/Users/ann` becomes `/Users/ann`, provided that both are the same file.
fn through_firmlink(path: Text, data_volume: &[u8]) -> Text {
    let id = |path: &Text| meta(CWD, &path[..]).ok().map(|meta| meta.id);
    match rebased(&path, data_volume, &"/".into()) {
        Some(short) if id(&short).is_some_and(|short| Some(short) == id(&path)) => short,
        _ => path,
    }
}

/// With `statfs`, since macOS's `statvfs` counts blocks in 32 bits.
#[allow(
    clippy::unnecessary_cast,
    reason = "the fields have other widths on each system"
)]
pub fn measure(_: &System, path: &Text) -> io::Result<Space> {
    let room = rustix::fs::statfs(&path[..])?;
    let bytes = |blocks: u64| blocks.saturating_mul(room.f_bsize as u64);
    let used = room.f_blocks.saturating_sub(room.f_bfree);
    Ok(Space {
        device: rustix::fs::stat(&path[..])?.st_dev as u64,
        total: bytes(room.f_bavail + used),
        free: bytes(room.f_bavail),
        unused: bytes(room.f_bfree),
        inodes: room.f_files,
        free_inodes: room.f_ffree,
    })
}

/// POSIX has no call that syncs one filesystem, so the caller can only wait for the space.
pub fn release_deleted(_: &Text) -> io::Result<()> {
    Ok(())
}

/// POSIX has no such call.
pub fn open_without_links(_: BorrowedFd, _: &[u8]) -> Result<std::os::fd::OwnedFd> {
    Err(rustix::io::Errno::NOSYS)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_path_on_the_data_volume_is_shortened_only_if_that_is_the_same_file() {
        let scratch = tempfile::tempdir().unwrap();
        let top = Text::of_path(scratch.path().canonicalize().unwrap());
        let volume = top.join("Data");
        let inside = volume.join(&top[1..]);
        fs::create_dir_all(inside.path()).unwrap();
        for path in [top.join("same"), top.join("other"), inside.join("other")] {
            fs::write(path.path(), "").unwrap();
        }
        fs::hard_link(top.join("same").path(), inside.join("same").path()).unwrap();

        let shortened = |name: &str| through_firmlink(inside.join(name), &volume);
        assert_eq!(shortened("same"), top.join("same"));
        assert_eq!(shortened("other"), inside.join("other"));
        assert_eq!(shortened("missing"), inside.join("missing"));
    }
}
