//! The room on a filesystem.

use std::io::{self, ErrorKind};

use super::system::{self, measure};
use super::{Mounts, shares};
use crate::model::{Doubt, Space, Text, Unknown, parent_of};

/// As `measure`. A folder that does not exist yet would be on the filesystem of the one above it.
fn measure_nearest(path: &Text) -> io::Result<Space> {
    match (measure(path), parent_of(path)) {
        (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
            measure_nearest(&folder.into())
        }
        (found, _) => found,
    }
}

fn reading(path: &Text, measure: fn(&Text) -> io::Result<Space>) -> Result<Space, Unknown> {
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
pub fn space(path: &Text) -> Result<Space, Unknown> {
    reading(path, measure)
}

/// Of the filesystem that `path` is on, or would be on if it were made.
pub fn space_for(path: &Text) -> Result<Space, Unknown> {
    reading(path, measure_nearest)
}

/// Where the filesystem is mounted that `path` is on, or would be on.
pub fn mount_point(path: &Text) -> Result<Text, Unknown> {
    let find = |path: &Text| {
        let existing = path
            .path()
            .ancestors()
            .find_map(|folder| folder.canonicalize().ok());
        let real = existing.map_or("/".into(), Text::of_path);
        Ok(Mounts::own()?.point_of(&real).unwrap_or("/".into()))
    };
    shares::through(path, find).map_err(|error| Unknown::cannot_read("the mounts", error))
}

/// Has a filesystem give back the space of what was deleted, where it would otherwise wait for long.
pub fn release_deleted(path: &Text) -> io::Result<()> {
    shares::through(path, system::release_deleted)
}
