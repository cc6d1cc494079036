//! Times that the world does not keep: when images and volumes were used, and when paths left the trash.

use rusqlite::{OptionalExtension, Transaction, params};

use super::{Problem, State, StateError};
use crate::model::{Memory, Text, Time, Uses};

/// How many restored paths are remembered.
const MAX_RESTORED: i64 = 100_000;

fn load(transaction: &Transaction, engine: &str) -> Result<Memory, Problem> {
    let json: Option<String> = transaction
        .query_row("SELECT memory FROM engines WHERE address = ?1", [engine], |row| row.get(0))
        .optional()?;
    Ok(json.map_or(Ok(Memory::default()), |json| serde_json::from_str(&json))?)
}

fn save(transaction: &Transaction, engine: &str, memory: &Memory) -> Result<(), Problem> {
    transaction.execute("INSERT OR REPLACE INTO engines VALUES (?1, ?2)", [engine, &serde_json::to_string(memory)?])?;
    Ok(())
}

impl State {
    pub fn memory(&self, engine: &str) -> Result<Memory, StateError> {
        Ok(self.read(|transaction| load(transaction, engine))?.unwrap_or_else(Memory::default))
    }

    /// Replaces what is remembered, so that what is gone is forgotten.
    pub fn save_memory(&self, engine: &str, memory: &Memory) -> Result<(), StateError> {
        self.write(|transaction| save(transaction, engine, memory))
    }

    /// Adds uses that were seen between two applies.
    pub fn note_uses(&self, engine: &str, uses: &Uses) -> Result<(), StateError> {
        self.write(|transaction| {
            let mut memory = load(transaction, engine)?;
            for (key, time) in uses {
                let sighting = memory.sightings.entry(key.clone()).or_default();
                sighting.used = sighting.used.max(Some(*time));
            }
            save(transaction, engine, &memory)
        })
    }

    pub fn restored(&self) -> Result<Vec<(Text, Time)>, StateError> {
        let paths = self.read(|transaction| {
            let mut query = transaction.prepare("SELECT path, at FROM restored")?;
            query
                .query_and_then([], |row| Ok((row.get::<_, Vec<u8>>(0)?.as_slice().into(), Time(row.get(1)?))))?
                .collect()
        })?;
        Ok(paths.unwrap_or_else(Vec::new))
    }

    pub fn note_restored(&self, paths: &[Text], at: Time) -> Result<(), StateError> {
        self.write(|transaction| {
            for path in paths {
                transaction
                    .prepare_cached("INSERT OR REPLACE INTO restored VALUES (?1, ?2)")?
                    .execute(params![&path[..], at.0])?;
            }
            transaction.execute("DELETE FROM restored WHERE rowid <= last_insert_rowid() - ?1", [MAX_RESTORED])?;
            Ok(())
        })
    }
}
