//! Writes history beside the deletions, so that they never wait for it and a full disk does not stop them.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::model::*;
use crate::providers::system::now;
use crate::state::{HistoryRow, State, StateError};

/// How long rows are gathered for one transaction; less once one of them is an entry's only copy.
const GATHER: Duration = Duration::from_secs(2);
const GATHER_ENTRIES: Duration = Duration::from_millis(20);

pub struct Journal {
    rows: Sender<HistoryRow>,
    writer: JoinHandle<Result<(), StateError>>,
}

impl Journal {
    pub fn start(state: State) -> Self {
        let (rows, incoming) = channel::<HistoryRow>();
        let writer = std::thread::spawn(move || {
            let (mut unsaved, mut due) = (Vec::new(), Instant::now() + GATHER);
            loop {
                match incoming.recv_timeout(due.saturating_duration_since(Instant::now())) {
                    Ok(row) => {
                        due = due.min(Instant::now() + if row.removed.is_some() { GATHER_ENTRIES } else { GATHER });
                        unsaved.push(row);
                    }
                    Err(RecvTimeoutError::Disconnected) => return state.add_history(&unsaved),
                    Err(RecvTimeoutError::Timeout) => {
                        // After a failure they wait for the next try, by when the deletions may have made room.
                        if state.add_history(&unsaved).is_ok() {
                            unsaved.clear();
                        }
                        due = Instant::now() + GATHER;
                    }
                }
            }
        });
        Self { rows, writer }
    }

    pub fn note(&self, run: &str, plan: &Plan, index: usize, outcome: &Outcome) {
        let resource = &plan.resources[index];
        if matches!(outcome, Outcome::Skipped(_) | Outcome::Abandoned(_)) {
            return;
        }
        let row = HistoryRow {
            run: run.into(),
            at: now(),
            kind: resource.kind.word().into(),
            name: resource.name.clone(),
            rule: resource.rules.first().map_or("", |rule| plan.address(*rule)).into(),
            reason: resource.decision.reason().into(),
            outcome: outcome.word().into(),
            bytes: resource.bytes,
            detail: outcome.why().map(Into::into),
            removed: if let Outcome::Deleted(removed) = outcome { removed.clone() } else { None },
        };
        self.rows.send(row).expect("the writer lives until it is finished");
    }

    pub fn finish(self) -> Result<(), StateError> {
        drop(self.rows);
        self.writer.join().expect("the writer does not panic")
    }
}
