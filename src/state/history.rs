//! What was deleted, when and why.

use rusqlite::{Row, params};

use super::{Problem, State, StateError};
use crate::model::{Removed, Text, Time};

/// Older rows are dropped, except those of the run that is being written.
const MAX_HISTORY: i64 = 100_000;

#[derive(Clone, Debug)]
pub struct HistoryRow {
    pub run: String,
    pub at: Time,
    pub kind: String,
    pub name: Text,
    pub rule: String,
    pub reason: String,
    pub outcome: String,
    pub bytes: Option<u64>,
    pub detail: Option<String>,
    pub removed: Option<Box<Removed>>,
}

fn from_row(row: &Row) -> Result<HistoryRow, Problem> {
    Ok(HistoryRow {
        run: row.get(0)?,
        at: Time(row.get(1)?),
        kind: row.get(2)?,
        name: row.get::<_, Vec<u8>>(3)?.as_slice().into(),
        rule: row.get(4)?,
        reason: row.get(5)?,
        outcome: row.get(6)?,
        bytes: row.get::<_, Option<i64>>(7)?.map(i64::unsigned_abs),
        detail: row.get(8)?,
        removed: row.get::<_, Option<String>>(9)?.map(|json| super::parse_stored(&json)).transpose()?,
    })
}

const COLUMNS: &str = "run, at, kind, name, rule, reason, outcome, bytes, detail, removed";

impl State {
    /// Appends rows of one run.
    pub fn add_history(&self, rows: &[HistoryRow]) -> Result<(), StateError> {
        let Some(first) = rows.first() else { return Ok(()) };
        self.write(|transaction| {
            let mut insert = transaction
                .prepare(&format!("INSERT INTO history ({COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"))?;
            for row in rows {
                let removed = row.removed.as_ref().map(serde_json::to_string).transpose()?;
                let bytes = row.bytes.map(|bytes| i64::try_from(bytes).unwrap_or(i64::MAX));
                insert.execute(params![
                    row.run,
                    row.at.0,
                    row.kind,
                    &row.name[..],
                    row.rule,
                    row.reason,
                    row.outcome,
                    bytes,
                    row.detail,
                    removed
                ])?;
            }
            let newest = transaction.last_insert_rowid();
            transaction.execute(
                "DELETE FROM history WHERE number <= ?1 AND run != ?2",
                params![newest - MAX_HISTORY, first.run],
            )?;
            Ok(())
        })
    }

    /// Oldest first.
    pub fn history(&self) -> Result<Vec<HistoryRow>, StateError> {
        let rows = self.read(|transaction| {
            transaction
                .prepare(&format!("SELECT {COLUMNS} FROM history ORDER BY number"))?
                .query_and_then([], from_row)?
                .collect()
        })?;
        Ok(rows.unwrap_or_else(Vec::new))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn history_is_bounded_but_keeps_the_last_run_whole() {
        let folder = tempfile::tempdir().unwrap();
        let state = State::new(folder.path().into(), Some("t"), folder.path());
        let row = |run: &str| HistoryRow {
            run: run.into(),
            at: Time(0),
            kind: "file".into(),
            name: "/a".into(),
            rule: "files.a".into(),
            reason: "expired".into(),
            outcome: "deleted".into(),
            bytes: None,
            detail: None,
            removed: None,
        };
        state.add_history(&vec![row("large"); MAX_HISTORY as usize + 10]).unwrap();
        assert_eq!(state.history().unwrap().len(), MAX_HISTORY as usize + 10);
        state.add_history(&[row("next")]).unwrap();
        let rows = state.history().unwrap();
        assert_eq!((rows.len(), rows.last().unwrap().run.as_str()), (MAX_HISTORY as usize, "next"));
    }
}
