//! Whether a filesystem ignores letter case, as most of a Mac's do, and FAT and SMB everywhere.

use crate::os::System;
use std::collections::VecDeque;

use rustix::fs::{CWD, OFlags};
use rustix::io::Result;

use super::names::Names;
use super::sys::{self, if_present};
use crate::model::{Case, FileKind, Text};

/// How many folders are searched for a name that has a letter.
const MOST_FOLDERS: usize = 64;

/// Finds out by looking one name up in the other case, so that nothing is written. Where it cannot
/// tell, case counts as ignored, since that keeps more.
pub fn below(system: &System, folder: &Text) -> Case {
    let mut folders = VecDeque::from([folder.clone()]);
    for _ in 0..MOST_FOLDERS {
        let Some(next) = folders.pop_front() else {
            break;
        };
        if let Ok(Some(case)) = try_names_in(system, &next, &mut folders) {
            return case;
        }
    }
    Case::Ignored
}

/// `None` if no name in it has a letter. Its own folders then join the `queue`.
fn try_names_in(
    system: &System,
    folder: &Text,
    queue: &mut VecDeque<Text>,
) -> Result<Option<Case>> {
    let open = sys::open_quietly(CWD, &folder[..], OFlags::DIRECTORY)?;
    let names = Names::next(&open, 1)?.unwrap_or_default();
    for (name, _) in names.iter() {
        let swapped = swap_case(name.to_bytes());
        if swapped == name.to_bytes() {
            continue;
        }
        if if_present(sys::meta(&open, &swapped[..]))?.is_none() {
            // The name itself may have gone since it was listed.
            sys::meta(&open, name)?;
            return Ok(Some(Case::Matters));
        }
        let rest = Names::all(&open)?;
        let mut listed = names.iter().chain(rest.iter());
        let is_another_file = listed.any(|(other, _)| other.to_bytes() == swapped);
        return Ok(Some(if is_another_file {
            Case::Matters
        } else {
            Case::Ignored
        }));
    }
    let own = sys::meta_of(&open)?;
    for (name, _) in names.iter().take(MOST_FOLDERS) {
        let meta = sys::cached_meta(&open, name)?;
        if meta.kind == FileKind::Folder && !meta.is_mounted_on(system, &own) {
            queue.push_back(folder.join(name.to_bytes()));
        }
    }
    Ok(None)
}

/// A path whose folders are no links, in the spelling that its volume has stored. Linux has no call
/// for that. Where case matters, it costs one lookup.
#[cfg(target_os = "linux")]
pub(super) fn as_stored(path: Text) -> Text {
    use crate::model::{last_part, parent_of};

    let Some(folder) = parent_of(&path).map(Text::from) else {
        return path;
    };
    let name = last_part(&path);
    let swapped = swap_case(name);
    if swapped == name {
        return as_stored(folder).join(name);
    }
    if sys::cached_meta(CWD, &folder.join(swapped.as_slice())[..]).is_err() {
        return path;
    }
    let names = sys::open_folder(CWD, &folder[..])
        .and_then(Names::all)
        .unwrap_or_default();
    let listed = || names.iter().map(|(listed, _)| listed.to_bytes());
    let folded = Case::Ignored.fold(name);
    let exists = || sys::cached_meta(CWD, &path[..]).is_ok();
    let stored = listed().find(|listed| *listed == name).or_else(|| {
        listed()
            .find(|listed| Case::Ignored.fold(listed) == folded)
            .filter(|_| exists())
    });
    as_stored(folder).join(stored.unwrap_or(name))
}

fn swap_case(name: &[u8]) -> Vec<u8> {
    let swap = |byte: &u8| match byte {
        b'a'..=b'z' => byte.to_ascii_uppercase(),
        _ => byte.to_ascii_lowercase(),
    };
    name.iter().map(swap).collect()
}
