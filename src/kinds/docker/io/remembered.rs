//! The state's note of when each engine's images and volumes were used, which the engine itself
//! forgets.

use rusqlite::{OptionalExtension, Transaction};

use crate::kinds::docker::memory;
use crate::kinds::docker::readings::{Memory, Uses};
use crate::state::{Problem, State, StateError};

fn load(transaction: &Transaction, engine: &str) -> Result<Memory, Problem> {
    let json: Option<String> = transaction
        .query_row(
            "SELECT memory FROM engines WHERE address = ?1",
            [engine],
            |row| row.get(0),
        )
        .optional()?;
    Ok(json.map_or(Ok(Memory::default()), |json| memory::decode(&json))?)
}

fn save(transaction: &Transaction, engine: &str, memory: &Memory) -> Result<(), Problem> {
    transaction.execute(
        "INSERT OR REPLACE INTO engines VALUES (?1, ?2)",
        [engine, &memory::encode(memory)?],
    )?;
    Ok(())
}

impl State {
    pub fn memory(&self, engine: &str) -> Result<Memory, StateError> {
        Ok(self
            .read(|transaction| load(transaction, engine))?
            .unwrap_or_else(Memory::default))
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
}
