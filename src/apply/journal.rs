//! Writes history beside the deletions, so that they never wait for it and a full disk does not
//! stop them.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use crate::kinds::Local;
use crate::model::{Event, Outcome, Plan, Time};
use crate::os::Clock;
use crate::state::{HistoryChange, HistoryRow, State, StateError};

/// How long rows are gathered for one transaction; less once one of them is an entry's only copy.
const GATHER: Duration = Duration::from_secs(2);
const GATHER_UNDOS: Duration = Duration::from_millis(20);

pub struct Journal<'a> {
    notes: Sender<Note>,
    clock: &'a Clock,
}

/// A row is made only when it is written, since a run may delete far faster than SQLite inserts.
struct Note {
    resource: usize,
    at: Time,
    news: News,
}

enum News {
    Settled(Outcome),
    HookFailed(String),
}

/// Calls `run` with a journal, and returns its result with whether all the history was saved.
pub fn with_journal<T>(
    local: &Local,
    plan: &Plan,
    id: &str,
    run: impl FnOnce(&Journal) -> T,
) -> (T, Result<(), StateError>) {
    let (notes, incoming) = channel();
    let incoming = Mutex::new(incoming);
    let write = || {
        Writer {
            state: &local.state,
            plan,
            run: id,
        }
        .write_all(&incoming.lock().expect("there is one writer"))
    };
    thread::scope(|scope| {
        let writer = thread::Builder::new().spawn_scoped(scope, write);
        let result = run(&Journal {
            notes,
            clock: &local.clock,
        });
        // Where the system gave no thread, the notes have waited in the channel.
        let saved = writer.map_or_else(
            |_| write(),
            |writer| writer.join().expect("the writer does not panic"),
        );
        (result, saved)
    })
}

impl Journal<'_> {
    pub fn note(&self, event: &Event) {
        let (resource, news) = match *event {
            Event::Settled(_, Outcome::Skipped(_) | Outcome::Abandoned(_)) => return,
            Event::Settled(resource, outcome) => (resource, News::Settled(outcome.clone())),
            Event::HookFailed(resource, why) => (resource, News::HookFailed(why.into())),
        };
        self.notes
            .send(Note {
                resource,
                at: self.clock.now(),
                news,
            })
            .expect("the receiver outlives the journal");
    }
}

struct Writer<'a> {
    state: &'a State,
    plan: &'a Plan,
    run: &'a str,
}

impl Writer<'_> {
    fn write_all(&self, incoming: &Receiver<Note>) -> Result<(), StateError> {
        let mut unsaved = Vec::new();
        let mut has_rows = false;
        let mut due = Instant::now() + GATHER;
        loop {
            match incoming.recv_timeout(due.saturating_duration_since(Instant::now())) {
                Ok(note) => {
                    if matches!(note.news, News::Settled(Outcome::Deleted(Some(_)))) {
                        due = due.min(Instant::now() + GATHER_UNDOS);
                    }
                    unsaved.push(note);
                    has_rows = true;
                }
                Err(RecvTimeoutError::Timeout) => {
                    // After a failure they wait for the next try, by when the deletions may have
                    // made room.
                    if unsaved.is_empty() || self.write(&unsaved, None).is_ok() {
                        unsaved.clear();
                    }
                    due = Instant::now() + GATHER;
                }
                Err(RecvTimeoutError::Disconnected) if has_rows => {
                    return self.write(&unsaved, Some(HistoryChange::Trim));
                }
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
        }
    }

    fn write(&self, notes: &[Note], last: Option<HistoryChange>) -> Result<(), StateError> {
        self.state.write_history(
            self.run,
            notes.iter().map(|note| self.change(note)).chain(last),
        )
    }

    fn change(&self, Note { resource, at, news }: &Note) -> HistoryChange {
        let resource = &self.plan.resources[*resource];
        let kind = resource.kind().word();
        let name = resource.name.clone();
        match news {
            News::HookFailed(why) => HistoryChange::Detail {
                kind,
                name,
                detail: why.clone(),
            },
            News::Settled(outcome) => HistoryChange::Add(Box::new(HistoryRow {
                run: self.run.into(),
                at: *at,
                kind: kind.into(),
                name,
                rule: resource
                    .rules
                    .first()
                    .map_or("", |rule| self.plan.address(*rule))
                    .into(),
                reason: resource.decision.reason().into(),
                outcome: outcome.word().into(),
                bytes: resource
                    .bytes
                    .filter(|_| !matches!(outcome, Outcome::AlreadyGone)),
                detail: outcome.why().map(Into::into),
                undo: if let Outcome::Deleted(undo) = outcome {
                    undo.as_deref().cloned()
                } else {
                    None
                },
            })),
        }
    }
}
