//! The links, scripts and other files that need something elsewhere.

use super::{Parent, Search, Zone};
use crate::model::{FileKind, Text, Unknown, at_or_below, last_part};
use crate::providers::files::catalogue::users::Link;
use crate::providers::files::catalogue::{CATALOGUE, Disk};

impl<D: Disk> Search<'_, D> {
    /// Notes what in a folder may need something else: its symbolic links, and files such as `.pnp.cjs`.
    pub(super) fn note_users(&self, folder: &Parent, zone: Zone) -> Result<(), Unknown> {
        let project =
            std::cell::LazyCell::new(|| self.project_of(folder).filter(|_| zone == Zone::Projects));
        for (name, kind) in folder.names.each() {
            if kind == FileKind::Link {
                let is_a_program = last_part(&folder.path) == b"bin";
                self.note_link(folder.path.join(name), project.clone(), is_a_program)?;
            }
        }
        for (name, entry) in CATALOGUE.entries.iter().filter(|_| zone == Zone::Projects) {
            if entry.used_by.is_among(&folder.names) && self.places.may_be_a_project(&folder.path) {
                let project = project.clone().unwrap_or(folder.path.clone());
                self.found().1.of_entries.push((name, project));
            }
        }
        Ok(())
    }

    pub(super) fn note_link(
        &self,
        path: Text,
        project: Option<Text>,
        runs_it: bool,
    ) -> Result<(), Unknown> {
        self.note_way(&path, &path, project, runs_it)
    }

    /// Notes that the link or the file at `path` needs all on the way to `needed`.
    fn note_way(
        &self,
        path: &Text,
        needed: &Text,
        project: Option<Text>,
        runs_it: bool,
    ) -> Result<(), Unknown> {
        let steps = self.disk.way(needed)?.into_iter();
        for target in steps.filter(|it| it != path && at_or_below(it, &self.reach)) {
            self.found().1.links.push(Link {
                path: path.clone(),
                target,
                project: project.clone(),
                runs_it,
            });
        }
        Ok(())
    }

    /// Notes what the links and scripts in a folder of `PATH` need, or all the files in a folder of `launchers`.
    pub(super) fn note_programs(&self, folder: &Text) -> Result<(), Unknown> {
        let are_launchers = self.places.launchers.contains(folder);
        let is_a_script = |file: &Text| matches!(self.disk.first(2, file).as_deref(), Ok(b"#!"));
        for (name, kind) in self.disk.list(folder)?.each() {
            let path = folder.join(name);
            if kind == FileKind::Link {
                self.note_link(path, None, true)?;
            } else if kind == FileKind::File && (are_launchers || is_a_script(&path)) {
                // Other text may look like a path that is too long, or that goes through a file.
                let named = self.places.named_in(&self.disk.start_of(&path)?);
                for needed in named.iter().filter(|it| at_or_below(it, &self.reach)) {
                    let _ = self.note_way(&path, needed, None, true);
                }
            }
        }
        Ok(())
    }
}
