//! The room on a filesystem.

use std::io::{self, ErrorKind};

use super::{Mounts, shares, sys};
use crate::model::{Doubt, Reading, Space, Text, Unknown, parent_of};

/// `statfs`'s type for btrfs.
const BTRFS: u32 = 0x9123_683e;

fn is_on_btrfs(path: &Text) -> io::Result<bool> {
    Ok(rustix::fs::statfs(&path[..])?.f_type as u32 == BTRFS)
}

fn measure(path: &Text) -> io::Result<Space> {
    let room = rustix::fs::statvfs(&path[..])?;
    let bytes = |blocks: u64| blocks.saturating_mul(room.f_frsize);
    let used = room.f_blocks.saturating_sub(room.f_bfree);
    let mut device = rustix::fs::stat(&path[..])?.st_dev;
    // Each subvolume has a device of its own, although they share their space.
    if is_on_btrfs(path)? {
        let real = Text::of_path(path.path().canonicalize()?);
        device = Mounts::of_process("/proc/self")?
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

/// As `measure`. A folder that does not exist yet would be on the filesystem of the one above it.
fn measure_nearest(path: &Text) -> io::Result<Space> {
    match (measure(path), parent_of(path)) {
        (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
            measure_nearest(&folder.into())
        }
        (found, _) => found,
    }
}

fn reading(path: &Text, measure: fn(&Text) -> io::Result<Space>) -> Reading<Space> {
    let space = shares::through(path, measure)
        .map_err(|error| Unknown::cannot_read(format_args!("the free space of {path}"), error))?;
    if space.total == 0 {
        return Err(
            Doubt::Unreadable.because(format_args!("the filesystem of {path} reports no size"))
        );
    }
    Ok(space)
}

/// Of the filesystem that `path` is on.
pub fn space(path: &Text) -> Reading<Space> {
    reading(path, measure)
}

/// Of the filesystem that `path` is on, or would be on if it were made.
pub fn space_for(path: &Text) -> Reading<Space> {
    reading(path, measure_nearest)
}

/// Where the filesystem is mounted that `path` is on, or would be on.
pub fn mount_point(path: &Text) -> Reading<Text> {
    let find = |path: &Text| {
        let existing = path
            .path()
            .ancestors()
            .find_map(|folder| folder.canonicalize().ok());
        let real = existing.map_or("/".into(), Text::of_path);
        let mounts = Mounts::of_process("/proc/self")?;
        Ok(mounts
            .containing(&real)
            .map_or("/".into(), |mount| mount.point.clone()))
    };
    shares::through(path, find).map_err(|error| Unknown::cannot_read("the mounts", error))
}

/// Has a filesystem give back the space of what was deleted, where it would otherwise wait for long.
/// btrfs does so only at its next commit, up to half a minute later.
pub fn release_deleted(path: &Text) -> io::Result<()> {
    shares::through(path, |path| {
        if is_on_btrfs(path)? {
            rustix::fs::syncfs(sys::open_folder(rustix::fs::CWD, &path[..])?)?;
        }
        Ok(())
    })
}
