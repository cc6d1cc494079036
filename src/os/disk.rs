//! The room on a filesystem.

use crate::os::System;
use std::io::{self, ErrorKind};

use super::backend::{self, measure};
use super::{Mounts, shares};
use crate::model::{Doubt, Space, Text, Unknown, parent_of};

/// As `measure`. A folder that does not exist yet would be on the filesystem of the one above it.
fn measure_nearest(system: &System, path: &Text) -> io::Result<Space> {
    match (measure(system, path), parent_of(path)) {
        (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
            measure_nearest(system, &folder.into())
        }
        (found, _) => found,
    }
}

fn reading(
    system: &System,
    path: &Text,
    measure: fn(&System, &Text) -> io::Result<Space>,
) -> Result<Space, Unknown> {
    let own = system.clone();
    let space = shares::through(system, path, move |path| measure(&own, path))
        .map_err(|error| Unknown::cannot_read(format_args!("the free space of {path}"), error))?;
    if space.total == 0 {
        return Err(
            Doubt::Unreadable.because(format_args!("the filesystem of {path} reports no size"))
        );
    }
    Ok(space)
}

/// Of the filesystem that `path` is on.
pub fn space(system: &System, path: &Text) -> Result<Space, Unknown> {
    reading(system, path, measure)
}

/// Of the filesystem that `path` is on, or would be on if it were made.
pub fn space_for(system: &System, path: &Text) -> Result<Space, Unknown> {
    reading(system, path, measure_nearest)
}

/// Where the filesystem is mounted that `path` is on, or would be on.
pub fn mount_point(system: &System, path: &Text) -> Result<Text, Unknown> {
    let own = system.clone();
    let find = move |path: &Text| {
        let existing = path
            .path()
            .ancestors()
            .find_map(|folder| folder.canonicalize().ok());
        let real = existing.map_or("/".into(), Text::of_path);
        Ok(Mounts::own(&own)?.point_of(&real).unwrap_or("/".into()))
    };
    shares::through(system, path, find).map_err(|error| Unknown::cannot_read("the mounts", error))
}

/// Has a filesystem give back the space of what was deleted, where it would otherwise wait for long.
pub fn release_deleted(system: &System, path: &Text) -> io::Result<()> {
    shares::through(system, path, backend::release_deleted)
}
