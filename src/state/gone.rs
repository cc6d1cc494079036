//! Gone events. Each is a row of the history that says that something has gone, until a program acknowledges it.

use rusqlite::{OptionalExtension, Transaction};

use super::history::{COLUMNS, from_row};
use super::{HistoryRow, Problem, State, StateError};

/// A log that was only trimmed is still there, and what is purged had gone before.
const IS_OPEN: &str =
    "NOT acknowledged AND outcome IN ('deleted', 'already-gone', 'quarantined', 'terminating')
    AND reason NOT IN ('oversized', 'purged', 'leftover')";

/// No event is open up to this row. `None` if no program has ever asked for any.
pub(super) fn heard_up_to(transaction: &Transaction) -> Result<Option<i64>, Problem> {
    if !transaction.table_exists(None, "listener")? {
        return Ok(None);
    }
    Ok(transaction
        .query_row("SELECT heard FROM listener", [], |row| row.get(0))
        .optional()?)
}

impl State {
    /// The oldest that are open, each with its number. From the first call on, the history keeps all such rows.
    pub fn gone(&self, most: usize) -> Result<Vec<(i64, HistoryRow)>, StateError> {
        let open = |transaction: &Transaction| {
            let Some(heard) = heard_up_to(transaction)? else {
                return Ok(None);
            };
            let query = format!(
                "SELECT {COLUMNS}, number FROM history WHERE number > ?1 AND {IS_OPEN} ORDER BY number LIMIT ?2"
            );
            let mut query = transaction.prepare(&query)?;
            let rows = query.query_and_then([heard, most as i64], |row| {
                Ok((row.get(10)?, from_row(row)?))
            })?;
            rows.collect::<Result<_, Problem>>().map(Some)
        };
        if let Some(rows) = self.read(open)?.flatten() {
            return Ok(rows);
        }
        self.write(|transaction| {
            transaction.execute(
                "INSERT INTO listener SELECT 0 WHERE NOT EXISTS (SELECT * FROM listener)",
                [],
            )?;
            Ok(open(transaction)?.unwrap_or_default())
        })
    }

    /// A number that is no open event is passed over.
    pub fn acknowledge(&self, numbers: &[i64]) -> Result<(), StateError> {
        self.write(|transaction| {
            let mut update = transaction.prepare(&format!("UPDATE history SET acknowledged = 1 WHERE number = ?1 AND {IS_OPEN}"))?;
            for number in numbers {
                update.execute([number])?;
            }
            // A row that may yet be removed could pass its number on, so this goes no further than an event.
            let move_on = format!(
                "UPDATE listener SET heard = coalesce((SELECT max(number) FROM history WHERE acknowledged AND number > heard AND number <
                    coalesce((SELECT number FROM history WHERE number > heard AND {IS_OPEN} ORDER BY number LIMIT 1), 9223372036854775807)), heard)"
            );
            Ok(transaction.execute(&move_on, []).map(drop)?)
        })
    }
}
