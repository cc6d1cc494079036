//! The catalogue's search, on described paths.

use super::answers::Disk;
use crate::model::{Text, Unknown, last_part};
use crate::providers::described::HOME;
use crate::providers::files::catalogue::{self, Folder, Names, Places, Search};
use crate::providers::files::readings::Recognised;

impl catalogue::Disk for Disk<'_> {
    fn list(&self, folder: &Text) -> Result<Names, Unknown> {
        let children = self.given.paths.children(folder);
        Ok(Names::of(
            children.map(|(path, node)| (last_part(path), node.kind)),
        ))
    }

    fn is_mount_point(&self, path: &Text) -> bool {
        self.given.disk_of(path).0 == *path
    }

    /// A described file has no contents. Each is taken for what its name says.
    fn first(&self, _: u64, file: &Text) -> Result<Vec<u8>, Unknown> {
        Ok(match last_part(file) {
            b"CACHEDIR.TAG" => catalogue::CACHE_SIGNATURE.into(),
            _ => b"dependencies".into(),
        })
    }

    fn way(&self, path: &Text) -> Result<Vec<Text>, Unknown> {
        Ok(self.given.paths.way(path))
    }

    fn repository_of(&self, folder: &Text) -> Result<Option<Text>, Unknown> {
        let mut worktrees = self.given.worktrees.iter();
        Ok(worktrees
            .find(|(_, it)| it.path == *folder)
            .map(|(clone, _)| clone.clone()))
    }
}

impl Disk<'_> {
    /// No variable moves a cache here, and every folder to look in exists.
    pub(super) fn recognise(&self, root: &Text) -> Result<Recognised, Unknown> {
        let places = Places::new(self, &Default::default(), Some(HOME.into()))?;
        let search = Search::new(self, places, root);
        let mut open = vec![Folder::top()];
        while let Some(folder) = open.pop() {
            open.extend(search.visit(folder));
        }
        Ok(Recognised {
            is_missing: false,
            ..search.finish(|paths| paths.iter().map(|it| Ok(self.entry(it))).collect())
        })
    }
}
