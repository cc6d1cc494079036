//! The state's note of which entry made each folder young. The next walk looks there first, and
//! mostly ends at once. It is only a hint: the entry is read anew each time.

use crate::os::System;
use crate::providers::files::known;
use std::os::fd::OwnedFd;

use rusqlite::params;

use crate::model::{HashMap, Text, last_part, parts};
use crate::os::sys::{self, Meta};
use crate::providers::Inventory;
use crate::providers::files::readings::{Answer, Question};
use crate::state::{State, StateError, text_at};

/// For each folder, a path from it.
pub type YoungEntries = HashMap<Text, Text>;

/// A walk that ends within this many entries is quick enough without a note of where it did.
const QUICK_WALK: u64 = 16;

impl State {
    pub(super) fn young_entries(&self) -> Result<YoungEntries, StateError> {
        let rows = self.rows("young", "SELECT folder, entry FROM young", |row| {
            Ok((text_at(row, 0)?, text_at(row, 1)?))
        })?;
        Ok(rows.into_iter().collect())
    }

    /// Replaces the note by what these readings have found, if that differs.
    pub(super) fn note_young_entries(&self, readings: &Inventory) -> Result<(), StateError> {
        let earlier = self.young_entries()?;
        let mut found = YoungEntries::default();
        for pair in known(readings) {
            if let (Question::Tree(asked), Answer::Tree(tree)) = pair
                && let Some(entry) = &tree.young_entry
                && (tree.entries > QUICK_WALK || earlier.get(&asked.path) == Some(entry))
            {
                found.insert(asked.path.clone(), entry.clone());
            }
        }
        if found == earlier {
            return Ok(());
        }
        self.write(|transaction| {
            transaction.execute("DELETE FROM young", [])?;
            let mut insert = transaction.prepare("INSERT INTO young VALUES (?1, ?2)")?;
            for (folder, entry) in &found {
                insert.execute(params![&folder[..], &entry[..]])?;
            }
            Ok(())
        })
    }
}

/// The entry at a path from `folder`, if a walk would come to it: by no link, and on the same mount.
#[expect(clippy::disallowed_methods, reason = "`None` leads to a full walk")]
pub fn look_at(system: &System, folder: &OwnedFd, top: &Meta, entry: &[u8]) -> Option<Meta> {
    let mut inner: Option<OwnedFd> = None;
    let names: Vec<&[u8]> = parts(entry).collect();
    for name in names.split_last()?.1 {
        inner = Some(sys::open_folder(inner.as_ref().unwrap_or(folder), *name).ok()?);
    }
    let found = sys::meta(inner.as_ref().unwrap_or(folder), last_part(entry)).ok()?;
    (!found.is_mounted_on(system, top)).then_some(found)
}
