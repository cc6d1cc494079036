//! Looks at the folders above resources: what each is, and whether it has a keep marker.

use crate::model::FileId;
use crate::providers::Local;
use std::os::fd::OwnedFd;

use rustix::fs::{Access, AtFlags, accessat};
use rustix::io::{Errno, Result};

use super::rights::Rights;
use crate::model::{Text, Unknown, below};
use crate::os::names::Names;
use crate::os::now;
use crate::os::sys::{self, if_present};
use crate::providers::files::readings::{Above, KEEP_MARKER};

/// Opens one folder after another. Going down from the last costs one step, so a chain of 3,000
/// folders takes 3,000 steps and not the square of that.
#[derive(Default)]
pub struct Cursor(Option<(Text, OwnedFd)>);

impl Cursor {
    fn to(&mut self, folder: &Text) -> Result<&OwnedFd> {
        let open = match self.0.take() {
            Some((at, open)) if at == *folder => open,
            Some((at, open)) if let Some(rest) = below(folder, &at) => {
                sys::open_place_in(open, rest)?
            }
            Some(_) | None => sys::open_place(folder)?,
        };
        Ok(&self.0.insert((folder.clone(), open)).1)
    }

    pub fn above(&mut self, folder: &Text, local: &Local) -> std::result::Result<Above, Unknown> {
        let mut look = || {
            let open = self.to(folder)?;
            let own = sys::meta_of(open)?;
            Result::Ok(Above {
                id: own.id,
                marked: if_present(sys::meta(open, KEEP_MARKER))?.is_some(),
                is_read_only: accessat(open, c".", Access::WRITE_OK, AtFlags::EACCESS).is_err(),
                visitors: Rights::own().visitors(&own),
                times: own.times(now(), local),
            })
        };
        look().map_err(|error| Unknown::cannot_read(folder, error))
    }

    /// The folder's id, and whether it has a keep marker in the usual spelling.
    pub fn glance(&mut self, folder: &Text) -> std::result::Result<(FileId, bool), Unknown> {
        let mut look = || {
            let open = self.to(folder)?;
            Result::Ok((
                sys::meta_of(open)?.id,
                if_present(sys::meta(open, KEEP_MARKER))?.is_some(),
            ))
        };
        look().map_err(|error| Unknown::cannot_read(folder, error))
    }

    /// The name of the folder's keep marker, in any letter case.
    pub fn marker(&mut self, folder: &Text) -> std::result::Result<Option<Text>, Unknown> {
        self.to(folder)
            .and_then(marker_in)
            .map_err(|error| Unknown::cannot_read(folder, error))
    }
}

/// A small folder is listed. In a large one, or one that lapse may only pass through, it is quicker or
/// the only way to try each of the marker's 512 spellings.
fn marker_in(folder: &OwnedFd) -> Result<Option<Text>> {
    const SMALL: usize = 2048;
    let marker = KEEP_MARKER.as_bytes();
    match sys::open_folder(folder, c".").and_then(|open| Names::next(&open, SMALL)) {
        Ok(None) => return Ok(None),
        Ok(Some(names)) if names.len() < SMALL => {
            let mut names = names.iter().map(|(name, _)| name.to_bytes());
            return Ok(names
                .find(|name| name.eq_ignore_ascii_case(marker))
                .map(Text::from));
        }
        Ok(Some(_)) | Err(Errno::ACCESS) => {}
        Err(error) => return Err(error),
    }
    let letters: Vec<usize> = (0..marker.len())
        .filter(|at| marker[*at].is_ascii_alphabetic())
        .collect();
    for capitals in 0..1u32 << letters.len() {
        let mut name = marker.to_vec();
        for (bit, at) in letters.iter().enumerate() {
            if capitals >> bit & 1 == 1 {
                name[*at].make_ascii_uppercase();
            }
        }
        if if_present(sys::meta(folder, &name[..]))?.is_some() {
            return Ok(Some(name.as_slice().into()));
        }
    }
    Ok(None)
}
