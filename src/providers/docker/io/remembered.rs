//! The state's note of when each engine's images and volumes were used, which the engine itself
//! forgets; and of what its containers mount, which it cannot tell while it is down.

use rusqlite::{OptionalExtension, Transaction};
use std::collections::BTreeMap;

use crate::providers::docker::memory;
use crate::providers::docker::readings::{Binds, Memory, Sighting, Uses};
use crate::state::{Problem, State, StateError, text_at};

const BINDS: &str = "binds";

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

    pub fn last_binds(&self) -> Result<BTreeMap<String, Binds>, StateError> {
        let query = "SELECT address, container, source FROM local_engines LEFT JOIN binds ON engine = address";
        let rows = self.rows("binds", query, |row| {
            let has_bind = row.get::<_, Option<Vec<u8>>>(1)?.is_some();
            let bind = if has_bind {
                Some((text_at(row, 1)?, text_at(row, 2)?))
            } else {
                None
            };
            Ok((row.get::<_, String>(0)?, bind))
        })?;
        let mut engines: BTreeMap<String, Binds> = BTreeMap::new();
        for (engine, bind) in rows {
            engines.entry(engine).or_default().extend(bind);
        }
        engines.values_mut().for_each(|binds| binds.sort());
        Ok(engines)
    }

    pub fn had_binds(&self) -> Result<bool, StateError> {
        self.has_flag(BINDS)
    }

    /// Replaces one engine's binds. It writes nothing if they are the same.
    pub fn save_binds(&self, engine: &str, binds: &Binds) -> Result<(), StateError> {
        if !binds.is_empty() {
            self.set_flag(BINDS)?;
        }
        if self.last_binds()?.get(engine) == Some(binds) {
            return Ok(());
        }
        self.write(|transaction| {
            transaction.execute("INSERT OR IGNORE INTO local_engines VALUES (?1)", [engine])?;
            transaction.execute("DELETE FROM binds WHERE engine = ?1", [engine])?;
            let mut insert = transaction.prepare("INSERT INTO binds VALUES (?1, ?2, ?3)")?;
            for (container, source) in binds {
                insert.execute(rusqlite::params![engine, &container[..], &source[..]])?;
            }
            Ok(())
        })
    }

    /// Adds uses that were seen between two applies.
    pub fn note_uses(&self, engine: &str, uses: &Uses) -> Result<(), StateError> {
        self.write(|transaction| {
            let mut memory = load(transaction, engine)?;
            for (key, time) in uses {
                // What the last apply did not see has arrived since.
                let new = Sighting {
                    arrived: memory.saved.map(|_| *time),
                    used: None,
                };
                let sighting = memory.sightings.entry(key.clone()).or_insert(new);
                sighting.used = sighting.used.max(Some(*time));
            }
            save(transaction, engine, &memory)
        })
    }
}
