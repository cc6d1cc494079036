//! What was deleted, when and why.

use crate::model::last_part;
use rusqlite::{Row, Statement, params};

use super::{Problem, State, StateError};
use crate::model::{Cause, Text, Time, Undo};

/// How many rows are kept, besides those of the run that is being written. Rows with an undo are
/// counted apart, so that deleted files cannot push them out, and are dropped only a whole run at a
/// time.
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

impl HistoryRow {
    /// The outcome of a row that was written before its removal.
    pub const STARTED: &str = "started";
    /// Whether a person may mean it by this name, or by this last part of a path.
    pub fn is_called(&self, name: &Text) -> bool {
        self.name == *name || (self.has_parts() && last_part(self.origin()) == &name[..])
    }

    /// A cluster's names have parts as paths do: `Job/ci/build-1`.
    pub fn has_parts(&self) -> bool {
        self.name.starts_with(b"/") || self.kind == "object"
    }

    /// Whether lapse took it from its place. A log that was only trimmed is still there.
    pub fn is_a_removal(&self) -> bool {
        matches!(&self.outcome[..], "deleted" | "quarantined" | "terminating")
            && self.reason != Cause::Oversized.word()
    }

    /// The detail of a purge, whose row has a name from the trash.
    pub fn purge_of(origin: &Text) -> String {
        format!("it was {origin}")
    }

    /// Where it was before any quarantine.
    pub fn origin(&self) -> &[u8] {
        let detail = self
            .detail
            .as_deref()
            .filter(|_| self.reason == Cause::Purged.word());
        let origin = detail
            .and_then(|detail| detail.strip_prefix("it was "))
            .filter(|path| path.starts_with('/'));
        origin.map_or(&self.name, str::as_bytes)
    }
}

pub enum HistoryChange {
    Add(Box<HistoryRow>),
    /// Drops the row with this number.
    Remove(i64),
    /// Sets the detail of the run's latest row for this resource.
    Detail {
        kind: &'static str,
        name: Text,
        detail: String,
    },
    /// Drops the rows that are too old, unless a listener has yet to acknowledge them. It reads all of this run's, so it is for the end of a run.
    Trim,
}

pub(super) fn from_row(row: &Row) -> Result<HistoryRow, Problem> {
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

pub(super) const COLUMNS: &str =
    "run, at, kind, name, rule, reason, outcome, bytes, detail, removed";
const INSERT: &str = "INSERT INTO history VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0)";

const SET_DETAIL: &str = "UPDATE history SET detail = ?4 WHERE number =
    (SELECT number FROM history WHERE run = ?1 AND kind = ?2 AND name = ?3 ORDER BY number DESC LIMIT 1)";
const TRIM_PLAIN: &str =
    "DELETE FROM history WHERE number <= ?3 AND removed IS NULL AND run != ?2 AND number <=
    (SELECT number FROM history WHERE removed IS NULL ORDER BY number DESC LIMIT 1 OFFSET ?1)";
const TRIM_UNDOS: &str =
    "DELETE FROM history WHERE number <= ?2 AND removed IS NOT NULL AND run NOT IN
    (SELECT run FROM history WHERE removed IS NOT NULL ORDER BY number DESC LIMIT ?1)";

fn add(insert: &mut Statement, row: HistoryRow) -> rusqlite::Result<i64> {
    let HistoryRow {
        run,
        at,
        kind,
        name,
        rule,
        reason,
        outcome,
        bytes,
        detail,
        undo,
    } = row;
    let bytes = bytes.map(|bytes| i64::try_from(bytes).unwrap_or(i64::MAX));
    let undo = undo.map(|Undo(json)| json);
    let values = params![
        run,
        at.nanos(),
        kind,
        &name[..],
        rule,
        reason,
        outcome,
        bytes,
        detail,
        undo
    ];
    insert.insert(values)
}

impl State {
    /// Makes changes to the history of `run` in one transaction. Returns the number of each new row.
    pub fn write_history(
        &self,
        run: &str,
        changes: impl Iterator<Item = HistoryChange>,
    ) -> Result<Vec<i64>, StateError> {
        self.write(|transaction| {
            let mut added = Vec::new();
            let mut insert = transaction.prepare(INSERT)?;
            let mut remove = transaction.prepare("DELETE FROM history WHERE number = ?1")?;
            for change in changes {
                match change {
                    HistoryChange::Add(row) => added.push(add(&mut insert, *row)?),
                    HistoryChange::Remove(number) => drop(remove.execute([number])?),
                    HistoryChange::Detail { kind, name, detail } => {
                        transaction.execute(SET_DETAIL, params![run, kind, &name[..], detail])?;
                    }
                    HistoryChange::Trim => {
                        let heard = super::gone::heard_up_to(transaction)?.unwrap_or(i64::MAX);
                        transaction.execute(TRIM_PLAIN, params![MAX_HISTORY, run, heard])?;
                        transaction.execute(TRIM_UNDOS, [MAX_HISTORY, heard])?;
                    }
                }
            }
            Ok(added)
        })
    }

    /// The rows of one run, each with its number.
    pub fn history_of(&self, run: &str) -> Result<Vec<(i64, HistoryRow)>, StateError> {
        let rows = self.read(|transaction| {
            transaction
                .prepare(&format!(
                    "SELECT {COLUMNS}, number FROM history WHERE run = ?1"
                ))?
                .query_and_then([run], |row| Ok((row.get(10)?, from_row(row)?)))?
                .collect()
        })?;
        Ok(rows.unwrap_or_else(Vec::new))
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
    fn history_is_bounded_but_keeps_the_last_run_whole_and_no_file_pushes_an_undo_out() {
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
        let entry = HistoryRow {
            undo: Some(Undo("{}".into())),
            ..row("entry")
        };
        state
            .write_history("entry", [HistoryChange::Add(Box::new(entry))].into_iter())
            .unwrap();
        add("large", MAX_HISTORY as usize + 10);
        assert_eq!(state.history().unwrap().len(), MAX_HISTORY as usize + 11);
        add("next", 1);
        let rows = state.history().unwrap();
        assert_eq!(
            (rows.len(), rows.last().unwrap().run.as_str()),
            (MAX_HISTORY as usize + 1, "next")
        );
        assert_eq!(rows[0].run, "entry");

        // Once a program listens, a row stays until it has acknowledged that and all before it.
        let heard: Vec<i64> = state
            .gone(3)
            .unwrap()
            .iter()
            .map(|(number, _)| *number)
            .collect();
        state.acknowledge(&heard).unwrap();
        add("unheard", 10);
        assert_eq!(
            state.history().unwrap().len(),
            MAX_HISTORY as usize + 1 + 10 - 2
        );
    }
}
