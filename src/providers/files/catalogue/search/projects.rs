//! Which project, and which repository, a folder is in.

use super::{Parent, Search};
use crate::model::{FileKind, Text, Unknown, below, last_part, parent_of};
use crate::policy::absolute;
use crate::providers::files::catalogue::{CATALOGUE, Disk};

impl<D: Disk> Search<'_, D> {
    /// The clone that a folder is in. With none, the outermost folder that has a file such as `package.json`.
    pub(super) fn project_of(&self, folder: &Parent) -> Option<Text> {
        folder.clone.clone().or_else(|| {
            let upwards = std::iter::successors(Some(folder), |it| it.above.as_deref());
            let candidates = upwards.take_while(|it| self.places.may_be_a_project(&it.path));
            let marked = candidates.filter(|it| CATALOGUE.marks_a_project(&it.names));
            marked.last().map(|it| it.path.clone())
        })
    }

    /// Returns whether the folder is a linked worktree.
    pub(super) fn note_git(&self, folder: &mut Parent) -> Result<bool, Unknown> {
        let path = &folder.path;
        let git = folder.names.each().find(|(name, _)| *name == b".git");
        let main = match git {
            None => return Ok(false),
            Some((_, FileKind::File)) => {
                let link = self.disk.start_of(&path.join(".git"))?;
                // Some tools leave an empty `.git`, which makes no repository.
                if link.is_empty() {
                    return Ok(false);
                }
                // Git cannot be asked about it, so it is a project like one that git has never seen.
                if self.has_lost_its_repository(path, &link)? {
                    folder.clone = Some(path.clone()).filter(|it| self.places.may_be_a_project(it));
                    folder.repository = None;
                    return Ok(parent_of(&link).map(last_part) == Some(b"worktrees"));
                }
                Some(self.disk.repository_of(path)?)
            }
            Some(_) => None,
        };
        let is_a_submodule = main == Some(None) && folder.clone.is_some();
        // Git passes over a `.git` folder with no objects, and looks further up.
        if !matches!(git, Some((_, FileKind::Folder)))
            || self.disk.list(&path.join(".git"))?.has(b"objects")
        {
            folder.repository = Some(path.clone());
        }
        if !is_a_submodule && self.places.may_be_a_project(path) {
            folder.clone = Some(path.clone());
        }
        let main = main.flatten();
        if let Some(main) = main.clone().filter(|_| below(path, self.root).is_some()) {
            let mut found = self.found();
            found.0.repositories.push(main);
            found.1.worktrees.push(path.clone());
        }
        Ok(main.is_some())
    }

    /// Whether a folder's `.git` file, which says `link`, names nothing, as after its main clone was moved or deleted.
    fn has_lost_its_repository(&self, folder: &Text, link: &[u8]) -> Result<bool, Unknown> {
        let Some(named) = link.trim_ascii_end().strip_prefix(b"gitdir: ") else {
            return Ok(false);
        };
        let real = self.disk.real(&absolute(folder, named))?;
        real.map_or(Ok(false), |it| Ok(!self.disk.list(&it)?.has(b"HEAD")))
    }
}
