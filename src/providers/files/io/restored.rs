//! The state's note of when paths came back from the trash, which starts their age anew.

use rusqlite::params;

use crate::model::{Text, Time};
use crate::state::{State, StateError};

/// How many restored paths are remembered.
const MAX_RESTORED: i64 = 100_000;

impl State {
    pub fn restored(&self) -> Result<Vec<(Text, Time)>, StateError> {
        let paths = self.read(|transaction| {
            let mut query = transaction.prepare("SELECT path, at FROM restored")?;
            query
                .query_and_then([], |row| {
                    Ok((
                        row.get::<_, Vec<u8>>(0)?.as_slice().into(),
                        Time::from_nanos(row.get(1)?),
                    ))
                })?
                .collect()
        })?;
        Ok(paths.unwrap_or_else(Vec::new))
    }

    pub fn note_restored(&self, paths: &[Text], at: Time) -> Result<(), StateError> {
        self.write(|transaction| {
            let mut insert =
                transaction.prepare("INSERT OR REPLACE INTO restored VALUES (?1, ?2)")?;
            for path in paths {
                insert.execute(params![&path[..], at.nanos()])?;
            }
            transaction.execute(
                "DELETE FROM restored WHERE rowid <= last_insert_rowid() - ?1",
                [MAX_RESTORED],
            )?;
            Ok(())
        })
    }
}
