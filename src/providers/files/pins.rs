//! The paths that keep the folder which they are in, by a policy's patterns.

use super::readings::{Keep, Pin};
use crate::model::{Doubt, Glob, Unknown};
use crate::policy::PathSet;

/// A [`Keep`], compiled.
pub struct Pins {
    protect: PathSet,
    protect_folders: PathSet,
    protect_files: PathSet,
    exclude: PathSet,
}

impl Pins {
    pub fn new(keep: &Keep) -> Result<Self, Unknown> {
        let compile =
            |globs: &[Glob]| PathSet::new(globs).map_err(|error| Doubt::Invalid.because(error));
        Ok(Self {
            protect: compile(&keep.protect)?,
            protect_folders: compile(&keep.protect_folders)?,
            protect_files: compile(&keep.protect_files)?,
            exclude: compile(&keep.exclude)?,
        })
    }

    pub fn of(&self, path: &[u8], is_folder: bool) -> Option<Pin> {
        let by_kind = if is_folder {
            &self.protect_folders
        } else {
            &self.protect_files
        };
        if self.protect.matches(path) || by_kind.matches(path) {
            Some(Pin::Protected)
        } else {
            self.exclude.matches(path).then_some(Pin::Excluded)
        }
    }
}
