//! The state's note of the times that logs had before a trim. No program can set a ctime back.

use rusqlite::params;

use crate::model::Time;
use crate::providers::files::readings::{Times, Trimmed};
use crate::state::{State, StateError, text_at};

/// How many trimmed logs are remembered.
const MAX_TRIMMED: i64 = 10_000;

impl State {
    pub(super) fn trimmed(&self) -> Result<Vec<Trimmed>, StateError> {
        self.rows("trimmed", "SELECT * FROM trimmed", |row| {
            let time = |column: usize| row.get(column).map(Time::from_nanos);
            Ok(Trimmed {
                path: text_at(row, 0)?,
                changed_by_trim: time(1)?,
                before: Times {
                    modified: time(2)?,
                    changed: time(3)?,
                    read: time(4)?,
                    used: time(4)?,
                },
            })
        })
    }

    pub(super) fn note_trimmed(&self, logs: &[Trimmed]) -> Result<(), StateError> {
        let earlier = self.trimmed()?;
        self.write(|transaction| {
            let mut insert = transaction
                .prepare("INSERT OR REPLACE INTO trimmed VALUES (?1, ?2, ?3, ?4, ?5)")?;
            for log in logs {
                let last_trim = earlier.iter().find(|earlier| earlier.path == log.path);
                let Times {
                    modified,
                    changed,
                    used,
                    ..
                } = last_trim.map_or(log.before, |last| last.undone(log.before));
                insert.execute(params![
                    &log.path[..],
                    log.changed_by_trim.nanos(),
                    modified.nanos(),
                    changed.nanos(),
                    used.nanos()
                ])?;
            }
            transaction.execute(
                "DELETE FROM trimmed WHERE rowid <= last_insert_rowid() - ?1",
                [MAX_TRIMMED],
            )?;
            Ok(())
        })
    }
}
