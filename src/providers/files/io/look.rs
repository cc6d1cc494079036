//! Looks at single paths.

use crate::os::System;
use crate::providers::Local;
use std::io::ErrorKind;

use rayon::prelude::{ParallelIterator, ParallelSlice};
use rustix::io::Errno;

use crate::model::{
    Doubt, FileKind, Text, Unknown, below, folders_above, last_part, parent_of, parts,
};
use crate::os::names::Names;
use crate::os::sys::{self, Meta, at_path, if_present};
use crate::os::{now, real_path, shares, stored_path};
use crate::providers::files::readings::{Entry, Listing, Located, TRASH};

fn meta(path: &[u8]) -> rustix::io::Result<Meta> {
    at_path(path, |at, name| sys::meta(at, name))
}

fn canonical(system: &System, path: &Text) -> std::io::Result<Text> {
    shares::through(system, path, real_path)
}

/// A path with the links resolved in as much of it as exists.
pub fn real(system: &System, path: &Text) -> Result<Text, Unknown> {
    resolved(system, path).map_err(|error| Unknown::cannot_read(path, error))
}

/// As [`real`], but a path that is out of lapse's reach stays as it is written.
pub fn real_within_reach(system: &System, path: &Text) -> Result<Text, Unknown> {
    match resolved(system, path) {
        Err(error) if sys::is_out_of_reach(&error) => Ok(path.clone()),
        other => other.map_err(|error| Unknown::cannot_read(path, error)),
    }
}

fn resolved(system: &System, path: &Text) -> std::io::Result<Text> {
    canonical(system, path).or_else(|error| {
        let is_missing = matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
        let folder = parent_of(path).filter(|_| is_missing).ok_or(error)?;
        Ok(resolved(system, &folder.into())?.join(last_part(path)))
    })
}

pub fn stat(path: &Text, local: &Local) -> Result<Option<Entry>, Unknown> {
    let entry = meta(path).and_then(|own| {
        Ok(own.entry(
            path.clone(),
            &meta(parent_of(path).unwrap_or(b"/"))?,
            now(),
            local,
        ))
    });
    if_present(entry).map_err(|error| Unknown::cannot_read(path, error))
}

/// As [`stat`] for each of many paths. Neighbours share one look at their folder.
pub fn stat_all(paths: &[Text], local: &Local) -> Vec<Result<Option<Entry>, Unknown>> {
    /// How many paths one thread takes at a time.
    const PIECE: usize = 512;
    let now = now();
    let of_siblings = |siblings: &[Text]| -> Vec<_> {
        let opened = sys::open_place(parent_of(&siblings[0]).unwrap_or(b"/"));
        let Ok((folder, open)) = opened.and_then(|open| Ok((sys::meta_of(&open)?, open))) else {
            return siblings.iter().map(|path| stat(path, local)).collect();
        };
        let one = |path: &Text| {
            let found = if_present(sys::meta(&open, last_part(path)))
                .map_err(|error| Unknown::cannot_read(path, error))?;
            Ok(found.map(|own| own.entry(path.clone(), &folder, now, local)))
        };
        siblings.iter().map(one).collect()
    };
    let of_piece = |piece: &[Text]| {
        piece
            .chunk_by(|a, b| parent_of(a) == parent_of(b))
            .flat_map(of_siblings)
            .collect::<Vec<_>>()
    };
    local.parallel(|| paths.par_chunks(PIECE).flat_map_iter(of_piece).collect())
}

/// Some tools leave an empty `.git` in their caches, which makes no repository.
pub fn git_root(path: &Text) -> Result<Option<Text>, Unknown> {
    for folder in std::iter::once(&path[..])
        .chain(folders_above(path))
        .map(Text::from)
    {
        match folder.join(".git").path().metadata() {
            Ok(found) if found.is_dir() || found.len() > 0 => return Ok(Some(folder)),
            Err(error)
                if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Err(Unknown::cannot_read(folder.join(".git"), error));
            }
            Ok(_) | Err(_) => {}
        }
    }
    Ok(None)
}

pub fn listing(folder: &Text, local: &Local) -> Result<Listing, Unknown> {
    let names = at_path(folder, |at, name| Names::all(sys::open_folder(at, name)?))
        .map_err(|error| Unknown::cannot_read(folder, error))?;
    let entry = stat(folder, local)?.ok_or_else(|| Unknown::cannot_read(folder, Errno::NOENT))?;
    Ok(Listing {
        entry,
        children: names.len(),
    })
}

/// Finds a path that a record owns, strictly inside `within`, with no link or mount on the way from
/// there.
pub fn owned(within: &Text, path: &Text, local: &Local) -> Result<Located, Unknown> {
    let real = canonical(local, within).map_err(|error| Unknown::cannot_read(within, error))?;
    let invalid = |why: &str| Doubt::Invalid.because(format_args!("it owns {path}, which {why}"));
    let rest = below(path, within)
        .or_else(|| below(path, &real))
        .ok_or_else(|| invalid(&format!("is not inside {within}")))?;
    if parts(rest).any(|name| name == TRASH.as_bytes()) {
        return Err(invalid("is in the trash"));
    }
    let (path, now) = (real.join(rest), now());
    let look_at = |step: &Text| {
        let own = step.clone();
        let found = shares::on(local, step, move || Ok(if_present(meta(&own))?)).flatten();
        found.map_err(|error| Unknown::cannot_read(&path, error))
    };
    let mut folder = look_at(&real)?.ok_or_else(|| Unknown::cannot_read(&path, Errno::NOENT))?;
    let mut reached = real.clone();
    for name in parts(rest) {
        reached = reached.join(name);
        let Some(next) = look_at(&reached)? else {
            break;
        };
        match next.kind {
            _ if reached == path => {
                // A rule that matches the same file finds it under the name that is stored.
                let reached = shares::on(local, &path, move || stored_path(reached))
                    .map_err(|error| Unknown::cannot_read(&path, error))?;
                return Ok(Located {
                    within: real,
                    entry: Some(next.entry(reached, &folder, now, local)),
                });
            }
            FileKind::Link => return Err(invalid("lies behind a symbolic link")),
            _ if next.is_mounted_on(local, &folder) => {
                return Err(invalid("lies on another mount"));
            }
            _ => folder = next,
        }
    }
    Ok(Located {
        within: real,
        entry: None,
    })
}
