//! The little that the search needs of a filesystem.

use std::io::Read;

use crate::model::{HashSet, Text, Unknown, last_part, parent_of};
use crate::os::names::Names;
use crate::os::sys::{self, at_path, if_present};
use crate::os::{Mounts, System, if_there, shares};
use crate::providers::probes::io::entry_of;

/// Every path has no link among its folders.
pub trait Disk {
    /// Each name has its kind. A folder that is missing has no names.
    fn list(&self, folder: &Text) -> Result<Names, Unknown>;

    fn is_mount_point(&self, path: &Text) -> bool;

    /// A file that is missing has none.
    fn first(&self, bytes: u64, file: &Text) -> Result<Vec<u8>, Unknown>;

    fn start_of(&self, file: &Text) -> Result<Vec<u8>, Unknown> {
        self.first(1 << 16, file)
    }

    /// Each link that any path passes, and then where it ends. Empty if it leads out of lapse's reach.
    fn way(&self, path: &Text) -> Result<Vec<Text>, Unknown>;

    fn real(&self, path: &Text) -> Result<Option<Text>, Unknown> {
        Ok(self.way(path)?.pop())
    }

    /// The main clone or the bare repository, if the folder is a linked worktree.
    fn repository_of(&self, folder: &Text) -> Result<Option<Text>, Unknown>;

    /// As [`Self::list`], but it does not enter another mount.
    fn list_here(&self, folder: &Text) -> Result<Names, Unknown> {
        if self.is_mount_point(folder) {
            Ok(Names::default())
        } else {
            self.list(folder)
        }
    }
}

/// Whether it is a trash, a keep marker, or a folder on its way out.
pub fn is_lapses(name: &[u8]) -> bool {
    name.starts_with(b".lapse-")
}

/// This host, from one folder's mount.
pub struct Real {
    system: System,
    mount_points: HashSet<Text>,
    /// No other share is contacted.
    share: Option<Text>,
}

impl Real {
    pub fn around(system: &System, folder: &Text) -> Result<Self, Unknown> {
        let mounts = Mounts::read(system)?;
        Ok(Self {
            system: system.clone(),
            mount_points: mounts.points().cloned().collect(),
            share: shares::point_of(system, folder),
        })
    }
}

impl Disk for Real {
    fn list(&self, folder: &Text) -> Result<Names, Unknown> {
        let list = || {
            let open = at_path(folder, |at, name| sys::open_folder(at, name))?;
            Names::all(&open)?.with_kinds(&open)
        };
        let names = if_present(list()).map_err(|error| Unknown::cannot_enter(folder, error))?;
        Ok(names.unwrap_or_default())
    }

    fn is_mount_point(&self, path: &Text) -> bool {
        self.mount_points.contains(path)
    }

    fn first(&self, bytes: u64, file: &Text) -> Result<Vec<u8>, Unknown> {
        let mut start = Vec::new();
        let read = sys::open_file(file, true).and_then(|it| it.take(bytes).read_to_end(&mut start));
        if_there(read).map_err(|error| Unknown::cannot_enter(file, error))?;
        Ok(start)
    }

    fn way(&self, path: &Text) -> Result<Vec<Text>, Unknown> {
        match shares::stored_way_within(&self.system, path, self.share.as_ref()) {
            Err(error) if sys::is_out_of_reach(&error) => Ok(Vec::new()),
            other => other.map_err(|error| Unknown::cannot_read(path, error)),
        }
    }

    fn repository_of(&self, folder: &Text) -> Result<Option<Text>, Unknown> {
        let entry = entry_of(&self.system, &folder.join(".git"))?;
        let common = entry.as_ref().and_then(|it| parent_of(parent_of(it)?));
        let clone = common
            .filter(|it| last_part(it) == b".git")
            .and_then(parent_of);
        Ok(clone.or(common).map(Text::from))
    }
}
