//! The paths that a condition or a list looks at. Nothing found here is deleted, so links and
//! mounts are followed.

use crate::os::System;
use std::fs::{DirEntry, FileType};
use std::io;

use super::look::real;
use crate::model::{Doubt, Place, Text, Unknown, last_part, parent_of};
use crate::os::{case, if_there, shares};
use crate::policy::PathMatcher;
use crate::providers::files::readings::{ASIDE_PREFIX, Found, LEFTOVER_PREFIX, TRASH};

fn if_present<T>(path: &Text, result: io::Result<T>) -> Result<Option<T>, Unknown> {
    if_there(result).map_err(|error| Unknown::cannot_read(path, error))
}

/// Sorted. Unknown if the fixed folder is missing, as when a share is not mounted.
pub fn find(system: &System, place: &Place) -> Result<Vec<Text>, Unknown> {
    let fixed = shares::through(system, &place.fixed, |path| path.path().metadata());
    if !if_present(&place.fixed, fixed)?.is_some_and(|meta| meta.is_dir()) {
        return Err(
            Doubt::Unreadable.because(format_args!("the folder {} does not exist", place.fixed))
        );
    }
    let start = &place.glob.folder;
    if place.glob.rest.is_empty() {
        let found = shares::through(system, start, |path| path.path().symlink_metadata());
        return Ok(Vec::from_iter(
            if_present(start, found)?.map(|_| start.clone()),
        ));
    }
    // A plain name is looked up as the filesystem compares names, so a pattern must do the same.
    let own = system.clone();
    let case = shares::through(system, start, move |start| Ok(case::below(&own, start)))
        .map_err(|error| Unknown::cannot_read(start, error))?;
    let matcher = PathMatcher::new(&case.fold(&place.glob.rest), true)
        .map_err(|why| Doubt::Invalid.because(why))?;
    let mut paths = Vec::new();
    let mut folders = vec![(start.clone(), matcher.start())];
    while let Some((folder, at)) = folders.pop() {
        for (name, kind) in
            if_present(&folder, shares::through(system, &folder, list))?.unwrap_or_default()
        {
            let path = folder.join(&name);
            let next = matcher.step(at, &case.fold(&name));
            let is_leaving = [LEFTOVER_PREFIX, ASIDE_PREFIX]
                .iter()
                .any(|prefix| name.starts_with(prefix.as_bytes()));
            if &name[..] == TRASH.as_bytes() || is_leaving {
                continue;
            }
            // `**` through links could go round for ever.
            if matcher.goes_on(next)
                && (kind.is_dir() || (kind.is_symlink() && !matcher.is_open_ended(at)))
            {
                folders.push((path.clone(), next));
            }
            if matcher.is_match(next) {
                paths.push(path);
            }
        }
    }
    paths.sort();
    Ok(paths)
}

/// Each match as the planner names paths, and where it leads if it is a link.
pub fn found(system: &System, place: &Place) -> Result<Vec<Found>, Unknown> {
    let one = |path: Text| {
        let folder = real(system, &parent_of(&path).unwrap_or(b"/").into())?;
        let path = folder.join(last_part(&path));
        let way = shares::stored_way_of(system, &path)
            .map_err(|error| Unknown::cannot_read(&path, error))?;
        // The way starts with the path itself.
        Ok(Found {
            leads_to: way.into_iter().skip(1).collect(),
            path,
        })
    };
    find(system, place)?.into_iter().map(one).collect()
}

/// The names in a folder, each with its type.
fn list(folder: &Text) -> io::Result<Vec<(Text, FileType)>> {
    let entry = |entry: io::Result<DirEntry>| {
        shares::note_progress();
        let entry = entry?;
        Ok((Text::of_path(entry.file_name()), entry.file_type()?))
    };
    folder.path().read_dir()?.map(entry).collect()
}
