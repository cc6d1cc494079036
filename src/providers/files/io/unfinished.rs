//! The state's note of the folders that a run removes folders from. After a crash it leads to the
//! leftovers, even if no rule or record does any more.

use crate::os::System;
use crate::providers::Local;
use std::collections::BTreeMap;

use rusqlite::params;
use rustix::io::Errno;

use super::aside;
use crate::model::{FileKind, Text, Unknown};
use crate::os::names::Names;
use crate::os::sys::{self, if_present};
use crate::os::{now, shares};
use crate::providers::files::readings::{ASIDE_PREFIX, Aside, Entry, LEFTOVER_PREFIX, Unfinished};
use crate::state::{State, StateError, text_at};

impl State {
    /// Each folder, with the address of a rule.
    fn unfinished(&self) -> Result<Vec<(Text, String)>, StateError> {
        self.rows("unfinished", "SELECT folder, rule FROM unfinished", |row| {
            Ok((text_at(row, 0)?, row.get(1)?))
        })
    }

    /// Those that still exist.
    pub(super) fn unpruned(&self, system: &System) -> Result<Vec<Text>, StateError> {
        let mut folders = self.rows("unpruned", "SELECT folder FROM unpruned", |row| {
            text_at(row, 0)
        })?;
        folders.retain(|folder| {
            let own = folder.clone();
            matches!(
                shares::on(system, folder, move || sys::reach(&own).is_ok()),
                Ok(true)
            )
        });
        Ok(folders)
    }

    /// Replaces the note of the folders that a run is to prune.
    pub(super) fn note_unpruned(&self, folders: &[&Text]) -> Result<(), StateError> {
        self.write(|transaction| {
            transaction.execute("DELETE FROM unpruned", [])?;
            let mut insert = transaction.prepare("INSERT OR IGNORE INTO unpruned VALUES (?1)")?;
            for folder in folders {
                insert.execute([&folder[..]])?;
            }
            Ok(())
        })
    }

    /// Notes each folder with the address of a rule, unless an earlier run has.
    pub(super) fn note_unfinished(
        &self,
        run: &str,
        folders: &BTreeMap<&[u8], &str>,
    ) -> Result<(), StateError> {
        self.write(|transaction| {
            let mut insert =
                transaction.prepare("INSERT OR IGNORE INTO unfinished VALUES (?1, ?2, ?3)")?;
            for (folder, rule) in folders {
                insert.execute(params![folder, rule, run])?;
            }
            Ok(())
        })
    }

    /// Drops the notes of these folders: those that `run` made, or with none any.
    pub(super) fn note_finished<'f>(
        &self,
        run: Option<&str>,
        folders: impl IntoIterator<Item = &'f [u8]>,
    ) -> Result<(), StateError> {
        self.write(|transaction| {
            let mut delete = transaction
                .prepare("DELETE FROM unfinished WHERE folder = ?1 AND run = coalesce(?2, run)")?;
            for folder in folders {
                delete.execute(params![folder, run])?;
            }
            Ok(())
        })
    }
}

pub fn unfinished(state: &State, local: &Local) -> Result<Vec<Unfinished>, Unknown> {
    let look = |(folder, rule): (Text, String)| {
        let path = folder.clone();
        let left = local
            .on(&folder, move |local| Ok(left_in(&path, local)?))
            .flatten();
        let left = left.map_err(|error| Unknown::cannot_read(&folder, error));
        Unfinished {
            folder,
            rule,
            left: left.into(),
        }
    };
    Ok(state.unfinished()?.into_iter().map(look).collect())
}

fn left_in(folder: &Text, local: &Local) -> rustix::io::Result<(Vec<Entry>, Vec<Aside>)> {
    let mut leftovers = Vec::new();
    let mut asides = Vec::new();
    let open = match sys::reach(folder).and_then(|place| sys::open_folder(place, c".")) {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => return Ok((leftovers, asides)),
        other => other?,
    };
    let own = sys::meta_of(&open)?;
    for (name, _) in Names::all(&open)?.iter() {
        let name = name.to_bytes();
        let is_leftover = name.starts_with(LEFTOVER_PREFIX.as_bytes());
        if (is_leftover || name.starts_with(ASIDE_PREFIX.as_bytes()))
            && let Some(meta) = if_present(sys::meta(&open, name))?
            && meta.kind == FileKind::Folder
        {
            let path = folder.join(name);
            if is_leftover {
                leftovers.push(meta.entry(path, &own, now(), local));
            } else {
                asides.extend(aside::recognise(&open, &path, &meta, local)?);
            }
        }
    }
    Ok((leftovers, asides))
}
