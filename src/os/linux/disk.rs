//! The room on a filesystem, with what is particular to btrfs.

use crate::os::System;
use std::io;

use super::Mounts;
use crate::model::{Space, Text};
use crate::os::sys;

/// `statfs`'s type for btrfs.
const BTRFS: u32 = 0x9123_683e;

fn is_on_btrfs(path: &Text) -> io::Result<bool> {
    Ok(rustix::fs::statfs(&path[..])?.f_type as u32 == BTRFS)
}

pub fn measure(system: &System, path: &Text) -> io::Result<Space> {
    let room = rustix::fs::statvfs(&path[..])?;
    let bytes = |blocks: u64| blocks.saturating_mul(room.f_frsize);
    let used = room.f_blocks.saturating_sub(room.f_bfree);
    let mut device = rustix::fs::stat(&path[..])?.st_dev;
    // Each subvolume has a device of its own, although they share their space.
    if is_on_btrfs(path)? {
        let real = Text::of_path(path.path().canonicalize()?);
        device = Mounts::own(system)?
            .containing(&real)
            .map_or(device, |mount| mount.device);
    }
    Ok(Space {
        device,
        total: bytes(room.f_bavail + used),
        free: bytes(room.f_bavail),
        unused: bytes(room.f_bfree),
        inodes: room.f_files,
        free_inodes: room.f_ffree,
    })
}

/// btrfs gives space back only at its next commit, up to half a minute later.
pub fn release_deleted(path: &Text) -> io::Result<()> {
    if is_on_btrfs(path)? {
        rustix::fs::syncfs(sys::open_folder(rustix::fs::CWD, &path[..])?)?;
    }
    Ok(())
}
