//! The paths that a condition or a list looks at. Nothing found here is deleted, so links and
//! mounts are followed.

use std::io::{self, ErrorKind};

use super::look::real;
use crate::kinds::files::readings::{Found, LEFTOVER_PREFIX, TRASH};
use crate::model::{Doubt, Place, Reading, Text, Unknown, last_part, parent_of, parts};
use crate::policy::PathMatcher;

fn if_present<T>(path: &Text, result: io::Result<T>) -> Reading<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        other => other
            .map(Some)
            .map_err(|error| Unknown::cannot_read(path, error)),
    }
}

/// Sorted. Unknown if the fixed folder is missing, as when a share is not mounted.
pub fn find(place: &Place) -> Reading<Vec<Text>> {
    if !if_present(&place.fixed, place.fixed.path().metadata())?.is_some_and(|meta| meta.is_dir()) {
        return Err(
            Doubt::Unreadable.because(format_args!("the folder {} does not exist", place.fixed))
        );
    }
    let start = &place.glob.folder;
    if place.glob.rest.is_empty() {
        return Ok(Vec::from_iter(
            if_present(start, start.path().symlink_metadata())?.map(|_| start.clone()),
        ));
    }
    let matcher =
        PathMatcher::new(&place.glob.rest, true).map_err(|why| Doubt::Invalid.because(why))?;
    let mut paths = Vec::new();
    let mut folders = vec![(start.clone(), matcher.start())];
    while let Some((folder, at)) = folders.pop() {
        for entry in if_present(&folder, folder.path().read_dir())?
            .into_iter()
            .flatten()
        {
            let cannot = |error| Unknown::cannot_read(&folder, error);
            let entry = entry.map_err(cannot)?;
            let name = Text::of_path(entry.file_name());
            let kind = entry.file_type().map_err(cannot)?;
            let path = folder.join(&name);
            let next = matcher.step(at, &name);
            if &name[..] == TRASH.as_bytes() || name.starts_with(LEFTOVER_PREFIX.as_bytes()) {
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
pub fn found(place: &Place) -> Reading<Vec<Found>> {
    let one = |path: Text| {
        let folder = real(&parent_of(&path).unwrap_or(b"/").into())?;
        let path = folder.join(last_part(&path));
        Ok(Found {
            leads_to: if path.path().is_symlink() {
                way_from(&path)?.split_off(1)
            } else {
                Vec::new()
            },
            path,
        })
    };
    find(place)?.into_iter().map(one).collect()
}

/// Each link that resolving `path` passes, and last where it ends, which need not exist.
pub fn way_from(path: &Text) -> Reading<Vec<Text>> {
    const MAX_LINKS: usize = 40;
    let names = |path: &[u8]| {
        parts(path)
            .map(Text::from)
            .collect::<Vec<_>>()
            .into_iter()
            .rev()
    };
    let mut way = Vec::new();
    let mut reached = Text::from("/");
    let mut ahead = Vec::from_iter(names(path));
    while let Some(name) = ahead.pop() {
        let next = if &name[..] == b".." {
            parent_of(&reached).unwrap_or(b"/").into()
        } else {
            reached.join(name)
        };
        match std::fs::read_link(next.path()).map(Text::of_path) {
            Ok(_) if way.len() == MAX_LINKS => {
                return Err(Unknown::cannot_read(path, rustix::io::Errno::LOOP));
            }
            Ok(target) => {
                reached = if target.starts_with(b"/") {
                    "/".into()
                } else {
                    reached
                };
                ahead.extend(names(&target));
                way.push(next);
            }
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::InvalidInput | ErrorKind::NotFound | ErrorKind::NotADirectory
                ) =>
            {
                reached = next
            }
            Err(error) => return Err(Unknown::cannot_read(next, error)),
        }
    }
    way.push(reached);
    Ok(way)
}
