//! Writes history beside the deletions, so that they never wait for it and a full disk does not
//! stop them. Before a deletion come only its undo, and a line in the run's journal file, from which
//! `recovery` finishes what a kill has cut short.
//!
//! So a record's row is there before its entry goes, and says `started` until the outcome is noted. A restore from
//! such a row does not keep the entry's layout. All other rows are written within about two seconds of their
//! deletion. If the state cannot be written, the entry is removed all the same.

use super::recovery::{begun, hooks_of};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use crate::model::{HashMap, Outcome, Plan, Progress, Report, Time, Undo};
use crate::os::Clock;
use crate::providers::Local;
use crate::state::{HistoryChange, HistoryRow, JournalFile, Line, State, StateError};

/// How long rows are gathered for one transaction; less once one of them is an entry's only copy.
const GATHER: Duration = Duration::from_secs(2);
const GATHER_UNDOS: Duration = Duration::from_millis(20);

pub struct Journal<'a> {
    notes: Sender<Note>,
    clock: &'a Clock,
    writer: &'a Writer<'a>,
    file: &'a JournalFile,
    /// Whether that file has each resource.
    is_begun: Mutex<Vec<bool>>,
    /// For the deletions that are about to be noted.
    undos: Mutex<HashMap<usize, Undo>>,
    /// Why it lacks a hook.
    failure: &'a Mutex<Option<StateError>>,
}

/// A row is made only when it is written, since a run may delete far faster than SQLite inserts.
struct Note {
    resource: usize,
    at: Time,
    news: News,
}

enum News {
    Settled(Outcome, Option<Undo>),
    HookFailed(String),
    /// It has no place in the history after all.
    NotDone,
}

/// Calls `run` with a journal, and returns its result with whether all the history was saved.
pub fn with_journal(
    local: &Local,
    plan: &Plan,
    id: &str,
    run: impl FnOnce(&Journal) -> Report,
) -> (Report, Result<(), StateError>) {
    let (notes, incoming) = channel();
    let incoming = Mutex::new(incoming);
    let writer = &Writer {
        state: &local.state,
        plan,
        run: id,
        early_rows: Mutex::default(),
    };
    let write = || writer.write_all(&incoming.lock().expect("there is one writer"));
    let file = &local.state.new_journal(id, local.clock.now());
    let failure = &Mutex::default();
    let (report, saved) = thread::scope(|scope| {
        let thread = thread::Builder::new().spawn_scoped(scope, write);
        let is_begun = vec![false; plan.resources.len()].into();
        let report = run(&Journal {
            notes,
            clock: &local.clock,
            writer,
            file,
            is_begun,
            failure,
            undos: Mutex::default(),
        });
        // Where the system gave no thread, the notes have waited in the channel.
        let saved = thread.map_or_else(
            |_| write(),
            |thread| thread.join().expect("the writer does not panic"),
        );
        (report, saved)
    });
    // A removal that failed may have taken effect all the same, as one whose reply was lost.
    let has_failed = report.count("failed") > 0
        && report
            .outcomes
            .iter()
            .zip(&plan.resources)
            .any(|(outcome, resource)| {
                matches!(outcome, Some(Outcome::Failed(_))) && !hooks_of(resource).is_empty()
            });
    if saved.is_ok() && report.failed_hooks == 0 && !has_failed {
        file.keep(&local.state, &[]);
    }
    let failure = failure.lock().expect("no holder panics").take();
    (report, saved.and(failure.map_or(Ok(()), Err)))
}

impl Journal<'_> {
    /// Writes a row for each resource, which stands until its outcome is known.
    pub fn note_undos(&self, undos: impl Iterator<Item = (usize, Undo)>) {
        let at = self.clock.now();
        let row = |(resource, undo)| {
            let row = HistoryRow {
                outcome: HistoryRow::STARTED.into(),
                detail: Some("what came of it was not noted".into()),
                undo: Some(undo),
                ..self.writer.row(resource, at)
            };
            (resource, HistoryChange::Add(Box::new(row)))
        };
        let is_first_try =
            |(resource, _): &(usize, Undo)| !self.writer.early_rows().contains_key(resource);
        let (resources, rows): (Vec<usize>, Vec<_>) = undos.filter(is_first_try).map(row).unzip();
        if rows.is_empty() {
            return;
        }
        // On a full disk the deletion goes ahead, and its own row is tried again later.
        if let Ok(numbers) = self
            .writer
            .state
            .write_history(self.writer.run, rows.into_iter())
        {
            self.writer
                .early_rows()
                .extend(resources.into_iter().zip(numbers));
        }
    }

    /// Notes in the file that these removals are about to be tried, with all that goes with them.
    pub fn note_begun(&self, resources: impl Iterator<Item = usize>) {
        let plan = self.writer.plan;
        let mut resources: Vec<usize> = resources.collect();
        let mut next = 0;
        while let Some(&parent) = resources.get(next) {
            resources.extend(plan.deleted_with(parent));
            next += 1;
        }
        let mut is_begun = self.is_begun.lock().expect("no holder panics");
        resources.retain(|resource| !std::mem::replace(&mut is_begun[*resource], true));
        drop(is_begun);
        let at = self.clock.now();
        let line = |index: &usize| Line::Begun(*index, begun(plan, *index, at).into());
        if !resources.is_empty() {
            let has_hooks = resources
                .iter()
                .any(|it| !hooks_of(&plan.resources[*it]).is_empty());
            self.add(resources.iter().map(line), has_hooks);
        }
    }

    /// Notes that these have gone. That comes before a lease can hear of it, and have the name taken again.
    pub fn note_done(&self, resources: impl Iterator<Item = usize>) {
        self.add(resources.map(Line::Done), false);
    }

    /// On a full disk the deletions go ahead without their lines. That is worth a warning only for a hook.
    fn add(&self, lines: impl IntoIterator<Item = Line>, has_hooks: bool) {
        if let Err(error) = self.file.add(self.writer.state, lines, has_hooks)
            && has_hooks
        {
            *self.failure.lock().expect("no holder panics") = Some(error);
        }
    }

    fn note_in_file(&self, event: &Progress) {
        let has_hooks = |index: usize| !hooks_of(&self.writer.plan.resources[index]).is_empty();
        let is_begun = |index: usize| self.is_begun.lock().expect("no holder panics")[index];
        match *event {
            Progress::Settled(index, outcome) if outcome.is_done() && has_hooks(index) => {
                self.note_begun([index].into_iter());
                self.add([Line::Done(index)], false);
            }
            Progress::Settled(
                index,
                Outcome::Skipped(_) | Outcome::Spared | Outcome::Abandoned(_),
            ) if is_begun(index) => self.add([Line::Stayed(index)], false),
            Progress::HookRan(index) => self.add([Line::Hooked(index)], false),
            Progress::Settled(..) | Progress::HookFailed(..) => {}
        }
    }

    pub fn keep_undo(&self, resource: usize, undo: Undo) {
        self.undos
            .lock()
            .expect("no holder panics")
            .insert(resource, undo);
    }

    pub fn note(&self, event: &Progress) {
        self.note_in_file(event);
        let (resource, news) = match *event {
            Progress::HookRan(_) => return,
            Progress::Settled(
                resource,
                Outcome::Skipped(_) | Outcome::Spared | Outcome::Abandoned(_),
            ) => {
                if !self.writer.early_rows().contains_key(&resource) {
                    return;
                }
                (resource, News::NotDone)
            }
            Progress::Settled(resource, outcome) => {
                let undo = self
                    .undos
                    .lock()
                    .expect("no holder panics")
                    .remove(&resource);
                (resource, News::Settled(outcome.clone(), undo))
            }
            Progress::HookFailed(resource, why) => (resource, News::HookFailed(why.into())),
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
    /// The number of the row that was written before each resource's removal.
    early_rows: Mutex<HashMap<usize, i64>>,
}

impl Writer<'_> {
    fn early_rows(&self) -> MutexGuard<'_, HashMap<usize, i64>> {
        self.early_rows.lock().expect("no holder panics")
    }
    fn write_all(&self, incoming: &Receiver<Note>) -> Result<(), StateError> {
        let mut unsaved = Vec::new();
        let mut has_rows = false;
        let mut due = Instant::now() + GATHER;
        loop {
            match incoming.recv_timeout(due.saturating_duration_since(Instant::now())) {
                Ok(note) => {
                    if matches!(note.news, News::Settled(_, Some(_))) {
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
        let changes = notes.iter().flat_map(|note| {
            let early = self.early_rows().get(&note.resource).copied();
            let replaces = early.filter(|_| !matches!(note.news, News::HookFailed(_)));
            replaces
                .map(HistoryChange::Remove)
                .into_iter()
                .chain(self.change(note))
        });
        self.state
            .write_history(self.run, changes.chain(last))
            .map(drop)
    }

    /// With no outcome yet.
    fn row(&self, resource: usize, at: Time) -> HistoryRow {
        let resource = &self.plan.resources[resource];
        HistoryRow {
            run: self.run.into(),
            at,
            kind: resource.kind().word().into(),
            name: resource.name().clone(),
            rule: resource
                .rules
                .first()
                .map_or("", |rule| self.plan.address(*rule))
                .into(),
            reason: resource.decision.reason().into(),
            outcome: String::new(),
            bytes: resource.bytes,
            detail: None,
            undo: None,
        }
    }

    fn change(&self, Note { resource, at, news }: &Note) -> Option<HistoryChange> {
        let planned = &self.plan.resources[*resource];
        let (outcome, undo) = match news {
            News::NotDone => return None,
            News::HookFailed(why) => {
                return Some(HistoryChange::Detail {
                    kind: planned.kind().word(),
                    name: planned.name().clone(),
                    detail: why.clone(),
                });
            }
            News::Settled(outcome, undo) => (outcome, undo),
        };
        let mut row = self.row(*resource, *at);
        row.outcome = outcome.word().into();
        let origin = planned
            .notes
            .as_ref()
            .and_then(|notes| notes.origin.as_ref());
        row.detail = outcome
            .why()
            .map(Into::into)
            .or(origin.map(HistoryRow::purge_of));
        row.undo.clone_from(undo);
        row.bytes = row.bytes.filter(|_| *outcome != Outcome::AlreadyGone);
        Some(HistoryChange::Add(Box::new(row)))
    }
}
