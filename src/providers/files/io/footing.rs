//! The mounts that lapse looks at, who else has them, and the state's note of those that it has seen.

use crate::providers::Local;
use std::sync::OnceLock;

use rusqlite::params;
use rustix::fs::CWD;

use super::look::real;
use crate::model::{HashMap, Text, Unknown, at_or_below, below};
use crate::os::names::Names;
use crate::os::{self, Mounts, shares, sys};
use crate::providers::files::readings::{Filling, Footing, Outsiders, Search, file_key};
use crate::state::{State, StateError, text_at};

/// Reads the mounts and the state once for a whole round of questions.
pub struct Ground<'s> {
    local: &'s Local,
    mounts: OnceLock<Result<Mounts, Unknown>>,
    /// Each mount point, and whether its filesystem was in memory.
    seen: OnceLock<Result<HashMap<Text, bool>, Unknown>>,
    filled: OnceLock<Result<HashMap<Text, Text>, Unknown>>,
}

impl<'s> Ground<'s> {
    pub fn new(local: &'s Local) -> Self {
        Self {
            local,
            mounts: OnceLock::new(),
            seen: OnceLock::new(),
            filled: OnceLock::new(),
        }
    }

    fn mounts(&self) -> Result<&Mounts, Unknown> {
        self.mounts
            .get_or_init(|| Mounts::read(self.local))
            .as_ref()
            .map_err(Unknown::clone)
    }

    pub fn outsiders(&self, folder: &Text) -> Result<Option<Outsiders>, Unknown> {
        let Some(mount) = self.mounts()?.describe(folder) else {
            return Ok(None);
        };
        Ok(if mount.is_network {
            Some(Outsiders::Network(mount.point))
        } else if os::is_from_outside(&mount)
            .map_err(|error| Unknown::cannot_read(&mount.point, error))?
        {
            Some(Outsiders::Host(mount.point))
        } else {
            None
        })
    }

    pub fn footing(&self, folder: &Text) -> Result<Footing, Unknown> {
        let seen = self
            .seen
            .get_or_init(|| Ok(self.local.state.seen_mounts()?))
            .as_ref()
            .map_err(Unknown::clone)?;
        // A link to a share that is away leads nowhere, and still has to be followed.
        let end = shares::way_of(self.local, folder)
            .map_err(|error| Unknown::cannot_read(folder, error))?
            .end;
        let among = |mounts: &Mounts| {
            let mount = mounts.describe(&end).unwrap_or_default();
            let is_lost = |(point, is_memory): &(&Text, &bool)| {
                // What was in memory is truly gone once its mount point is, as after a logout.
                let is_over = || {
                    **is_memory
                        && matches!(sys::meta(CWD, &point[..]), Err(rustix::io::Errno::NOENT))
                };
                at_or_below(&end, point) && below(point, &mount.point).is_some() && !is_over()
            };
            let unmounted = seen
                .iter()
                .filter(is_lost)
                .map(|(point, _)| point)
                .min()
                .cloned();
            Footing {
                point: mount.point,
                is_memory: mount.is_memory,
                unmounted,
            }
        };
        let footing = among(self.mounts()?);
        if footing.unmounted.is_some() {
            // An automounter brings it back when somebody looks inside.
            let _ = shares::through(self.local, &end, |end| end.path().join(".").metadata());
            return Ok(among(&Mounts::read(self.local)?));
        }
        Ok(footing)
    }

    pub fn had_stores(&self, search: &Search) -> Result<bool, Unknown> {
        Ok(self
            .local
            .state
            .searches_with_stores()?
            .contains(&search.key()))
    }

    pub fn filling(&self, folder: &Text) -> Result<Filling, Unknown> {
        let look = |folder: &Text| {
            let open = sys::open_folder(CWD, &folder[..])?;
            let meta = sys::meta_of(&open)?;
            let names = Names::next(&open, 2)?.unwrap_or_default();
            let is_filled = names.iter().any(|(name, _)| name != c"lost+found");
            Ok((
                Text::from(file_key(meta.id, meta.born).to_string()),
                is_filled,
            ))
        };
        let (serial, is_filled) = shares::through(self.local, &real(self.local, folder)?, look)
            .map_err(|error| Unknown::cannot_read(folder, error))?;
        if is_filled {
            return Ok(Filling::Filled(serial));
        }
        let filled = self
            .filled
            .get_or_init(|| Ok(self.local.state.filled()?))
            .as_ref()
            .map_err(Unknown::clone)?;
        Ok(if filled.get(folder) == Some(&serial) {
            Filling::Emptied
        } else {
            Filling::NeverFilled
        })
    }
}

/// How many of each are remembered.
const MOST: i64 = 10_000;

fn keep_newest(database: &rusqlite::Connection, table: &str) -> rusqlite::Result<usize> {
    let older = format!("DELETE FROM {table} WHERE rowid <= (SELECT max(rowid) FROM {table}) - ?1");
    database.execute(&older, [MOST])
}

impl State {
    fn seen_mounts(&self) -> Result<HashMap<Text, bool>, StateError> {
        let rows = self.rows("mounts", "SELECT point, memory FROM mounts", |row| {
            Ok((text_at(row, 0)?, row.get(1)?))
        })?;
        Ok(rows.into_iter().collect())
    }

    fn filled(&self) -> Result<HashMap<Text, Text>, StateError> {
        let rows = self.rows("filled", "SELECT folder, serial FROM filled", |row| {
            Ok((text_at(row, 0)?, text_at(row, 1)?))
        })?;
        Ok(rows.into_iter().collect())
    }

    /// Notes the mounts that are there. Those that are not are dropped if `forgets`.
    pub(super) fn note_mounts(
        &self,
        footings: &[&Footing],
        forgets: bool,
    ) -> Result<(), StateError> {
        let there = footings.iter().filter(|it| it.point.len() > 1);
        let mut there: HashMap<&Text, bool> = there.map(|it| (&it.point, it.is_memory)).collect();
        let lost: Vec<&Text> = footings
            .iter()
            .filter(|_| forgets)
            .flat_map(|it| &it.unmounted)
            .collect();
        if !there.is_empty() {
            let seen = self.seen_mounts()?;
            there.retain(|point, _| !seen.contains_key(*point));
        }
        if there.is_empty() && lost.is_empty() {
            return Ok(());
        }
        self.write(|transaction| {
            for (point, is_memory) in &there {
                transaction.execute(
                    "INSERT OR REPLACE INTO mounts VALUES (?1, ?2)",
                    params![&point[..], is_memory],
                )?;
            }
            for point in &lost {
                transaction.execute("DELETE FROM mounts WHERE point = ?1", [&point[..]])?;
            }
            keep_newest(transaction, "mounts")?;
            Ok(())
        })
    }

    fn searches_with_stores(&self) -> Result<Vec<String>, StateError> {
        self.rows("stores", "SELECT search FROM stores", |row| Ok(row.get(0)?))
    }

    /// Each search by its key, and whether it is to find a store next time.
    pub(super) fn note_stores(&self, mut searches: Vec<(String, bool)>) -> Result<(), StateError> {
        if !searches.is_empty() {
            let noted = self.searches_with_stores()?;
            searches.retain(|(search, has_store)| noted.contains(search) != *has_store);
        }
        if searches.is_empty() {
            return Ok(());
        }
        self.write(|transaction| {
            for (search, has_store) in &searches {
                let change = if *has_store {
                    "INSERT OR REPLACE INTO stores VALUES (?1)"
                } else {
                    "DELETE FROM stores WHERE search = ?1"
                };
                transaction.execute(change, [search])?;
            }
            keep_newest(transaction, "stores")?;
            Ok(())
        })
    }

    pub(super) fn note_filled(&self, mut folders: Vec<(&Text, &Text)>) -> Result<(), StateError> {
        if !folders.is_empty() {
            let known = self.filled()?;
            folders.retain(|(folder, serial)| known.get(*folder) != Some(*serial));
        }
        if folders.is_empty() {
            return Ok(());
        }
        self.write(|transaction| {
            for (folder, serial) in &folders {
                transaction.execute(
                    "INSERT OR REPLACE INTO filled VALUES (?1, ?2)",
                    [&folder[..], &serial[..]],
                )?;
            }
            keep_newest(transaction, "filled")?;
            Ok(())
        })
    }
}
