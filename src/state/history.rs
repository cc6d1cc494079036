//! What was deleted, when and why.

use rusqlite::{Row, params};

use super::{Problem, State, StateError};
use crate::model::{Text, Time, Undo};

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
    pub undo: Option<Undo>,
}

pub enum HistoryChange {
    Add(Box<HistoryRow>),
    /// Sets the detail of the run's latest row for this resource.
    Detail {
        kind: &'static str,
        name: Text,
        detail: String,
    },
    /// Drops the rows that are too old. It reads all of this run's, so it is for the end of a run.
    Trim,
}

fn from_row(row: &Row) -> Result<HistoryRow, Problem> {
    Ok(HistoryRow {
        run: row.get(0)?,
        at: Time::from_nanos(row.get(1)?),
        kind: row.get(2)?,
        name: row.get::<_, Vec<u8>>(3)?.as_slice().into(),
        rule: row.get(4)?,
        reason: row.get(5)?,
        outcome: row.get(6)?,
        bytes: row.get::<_, Option<i64>>(7)?.map(i64::unsigned_abs),
        detail: row.get(8)?,
        undo: row.get::<_, Option<String>>(9)?.map(Undo),
    })
}

const COLUMNS: &str = "run, at, kind, name, rule, reason, outcome, bytes, detail, removed";

impl State {
    /// Makes changes to the history of `run` in one transaction.
    pub fn write_history(
        &self,
        run: &str,
        changes: impl Iterator<Item = HistoryChange>,
    ) -> Result<(), StateError> {
        self.write(|transaction| {
            let mut insert = transaction.prepare(&format!("INSERT INTO history ({COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"))?;
            for change in changes {
                match change {
                    HistoryChange::Add(row) => {
                        let HistoryRow { run, at, kind, name, rule, reason, outcome, bytes, detail, undo } = *row;
                        let bytes = bytes.map(|bytes| i64::try_from(bytes).unwrap_or(i64::MAX));
                        let undo = undo.map(|Undo(json)| json);
                        insert.execute(params![run, at.nanos(), kind, &name[..], rule, reason, outcome, bytes, detail, undo])?
                    }
                    HistoryChange::Detail { kind, name, detail } => transaction.execute(
                        "UPDATE history SET detail = ?4 WHERE number =
                           (SELECT number FROM history WHERE run = ?1 AND kind = ?2 AND name = ?3 ORDER BY number DESC LIMIT 1)",
                        params![run, kind, &name[..], detail],
                    )?,
                    HistoryChange::Trim => transaction.execute(
                        "DELETE FROM history WHERE number <= (SELECT max(number) FROM history) - ?1 AND run != ?2",
                        params![MAX_HISTORY, run],
                    )?,
                };
            }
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
            at: Time::default(),
            kind: "file".into(),
            name: "/a".into(),
            rule: "files.a".into(),
            reason: "expired".into(),
            outcome: "deleted".into(),
            bytes: None,
            detail: None,
            undo: None,
        };
        let add = |run: &str, count: usize| {
            let rows =
                std::iter::repeat_with(|| HistoryChange::Add(Box::new(row(run)))).take(count);
            state
                .write_history(run, rows.chain([HistoryChange::Trim]))
                .unwrap();
        };
        add("large", MAX_HISTORY as usize + 10);
        assert_eq!(state.history().unwrap().len(), MAX_HISTORY as usize + 10);
        add("next", 1);
        let rows = state.history().unwrap();
        assert_eq!(
            (rows.len(), rows.last().unwrap().run.as_str()),
            (MAX_HISTORY as usize, "next")
        );
    }
}
