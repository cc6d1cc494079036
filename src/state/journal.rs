//! What a run has begun and not yet finished, in a file beside the database.
//!
//! History is written in batches, and a hook runs after its deletion, so a kill can come between. A run
//! therefore adds a line here before each removal, which costs one `write`. It removes the file at its
//! end, unless something is still owed. The next apply finishes whatever such a file has.
//!
//! The file is `STATE.RUN.NUMBER.journal`. Each line is one [`Line`] as JSON, and one that a crash has
//! torn is passed over.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::{State, StateError};
use crate::model::{Invocation, Text, Time};

const EXTENSION: &str = "journal";

/// Each number is that of a resource in the run's plan.
#[derive(Serialize, Deserialize)]
pub enum Line {
    Begun(usize, Box<Begun>),
    /// It is gone.
    Done(usize),
    /// It has its row of history.
    Noted(usize),
    /// Its hooks have run.
    Hooked(usize),
    Stayed(usize),
    /// These two are added after a kill, by whoever is about to take the kind and name again. That one has found it gone,
    FoundGone((String, Text)),
    /// or has deleted it, with a row of history and hooks of its own.
    Redone((String, Text)),
}

/// A removal that is about to be tried.
#[derive(Clone, Serialize, Deserialize)]
pub struct Begun {
    pub at: Time,
    pub kind: String,
    pub name: Text,
    /// What tells it from a namesake.
    pub id: String,
    pub rule: String,
    pub reason: String,
    /// The outcome that it has if it goes.
    pub outcome: String,
    pub bytes: Option<u64>,
    /// Its `after_delete` commands, each with the address of its rule.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hooks: Vec<(String, Invocation)>,
    /// The digest of the variables that those were filled in with.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub variables: String,
}

/// All that a file says of one removal.
#[derive(Clone)]
pub struct Entry {
    pub begun: Begun,
    pub is_done: bool,
    pub is_noted: bool,
}

pub struct JournalFile {
    pub run: String,
    path: PathBuf,
    /// Opened at the first line.
    file: Mutex<Option<File>>,
}

impl State {
    pub fn new_journal(&self, run: &str, now: Time) -> JournalFile {
        JournalFile {
            run: run.into(),
            path: self.file(&format!("{run}.{}.{EXTENSION}", now.nanos())),
            file: Mutex::default(),
        }
    }

    /// Adds the lines to each journal that an earlier run has left.
    pub fn add_to_journals(&self, lines: Vec<Line>) -> Result<(), StateError> {
        if lines.is_empty() {
            return Ok(());
        }
        let bytes = encode(lines).map_err(|error| self.failure(EXTENSION, error))?;
        for journal in self.journals()? {
            // On a full disk that costs an event, which is better than to refuse a lease.
            let _ = File::options()
                .append(true)
                .open(journal.path)
                .and_then(|mut file| file.write_all(&bytes));
        }
        Ok(())
    }

    /// Those that earlier runs have left, oldest first.
    pub fn journals(&self) -> Result<Vec<JournalFile>, StateError> {
        let list = || {
            self.check_reach()?;
            let mut found = Vec::new();
            for entry in self.folder.read_dir()? {
                let name = entry?.file_name().to_string_lossy().into_owned();
                if let [stem, run, _, EXTENSION] = name.split('.').collect::<Vec<_>>()[..]
                    && stem == self.stem
                    && !is_being_written(&self.folder.join(&name))
                {
                    found.push(JournalFile {
                        run: run.into(),
                        path: self.folder.join(&name),
                        file: Mutex::default(),
                    });
                }
            }
            found.sort_by(|a, b| a.path.cmp(&b.path));
            io::Result::Ok(found)
        };
        match list() {
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                Ok(Vec::new())
            }
            other => other.map_err(|error| self.failure(EXTENSION, error)),
        }
    }
}

fn encode(lines: impl IntoIterator<Item = Line>) -> io::Result<Vec<u8>> {
    // The first break ends a line that a full disk has cut short.
    let mut bytes = b"\n".to_vec();
    for line in lines {
        serde_json::to_writer(&mut bytes, &line)?;
        bytes.push(b'\n');
    }
    Ok(bytes)
}

/// It is locked for as long as it is open, since a lease may finish a deletion beside an apply.
fn create(state: &State, path: &Path) -> io::Result<File> {
    state.make_file(path, 0o600)?;
    // Where there are no locks, a row of history may be written twice.
    File::options()
        .append(true)
        .open(path)
        .inspect(|file| drop(file.lock()))
}

fn is_being_written(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock)))
}

impl JournalFile {
    /// With `is_precious`, the lines may use the state's reserve, and outlast a power cut too.
    pub fn add(
        &self,
        state: &State,
        lines: impl IntoIterator<Item = Line>,
        is_precious: bool,
    ) -> Result<(), StateError> {
        let write = || {
            let bytes = encode(lines)?;
            state.check_reach()?;
            if is_precious {
                state.tend_reserve();
            }
            let mut slot = self.file.lock().expect("no holder panics");
            let file = match &mut *slot {
                Some(file) => file,
                empty => empty.insert(
                    state
                        .make_folder()
                        .and_then(|()| create(state, &self.path))?,
                ),
            };
            file.write_all(&bytes)?;
            if is_precious {
                file.sync_data()
            } else {
                Ok(())
            }
        };
        write().map_err(|error| state.failure(EXTENSION, error))
    }

    pub fn entries(&self, state: &State) -> Result<Vec<Entry>, StateError> {
        let read = || {
            let mut entries: BTreeMap<usize, Entry> = BTreeMap::new();
            let mut is_redone = BTreeMap::new();
            for line in BufReader::new(File::open(&self.path)?).split(b'\n') {
                let mut change = |number, change: fn(&mut Entry)| {
                    entries.get_mut(&number).into_iter().for_each(change)
                };
                match serde_json::from_slice(&line?) {
                    Ok(Line::Begun(number, begun)) => drop(entries.insert(
                        number,
                        Entry {
                            begun: *begun,
                            is_done: false,
                            is_noted: false,
                        },
                    )),
                    Ok(Line::Done(number)) => change(number, |entry| entry.is_done = true),
                    Ok(Line::Noted(number)) => change(number, |entry| entry.is_noted = true),
                    Ok(Line::Hooked(number)) => change(number, |entry| entry.begun.hooks.clear()),
                    Ok(Line::Stayed(number)) => drop(entries.remove(&number)),
                    Ok(Line::FoundGone(name)) => _ = is_redone.entry(name).or_insert(false),
                    Ok(Line::Redone(name)) => _ = is_redone.entry(name).or_insert(true),
                    Err(_) => {}
                }
            }
            entries.retain(|_, Entry { begun, is_done, .. }| {
                let is_redone = is_redone.get(&(begun.kind.clone(), begun.name.clone()));
                *is_done |= is_redone == Some(&false);
                *is_done || is_redone.is_none()
            });
            io::Result::Ok(entries.into_values().collect())
        };
        read().map_err(|error| state.failure(EXTENSION, error))
    }

    /// Leaves just these entries, and with none no file. If that fails, the next apply reads the old ones
    /// once more, which at worst runs a hook again.
    pub fn keep(&self, state: &State, entries: &[Entry]) {
        if entries.is_empty() {
            let _ = fs::remove_file(&self.path);
            return;
        }
        let lines = entries.iter().enumerate().flat_map(|(number, entry)| {
            let facts = [
                entry.is_done.then_some(Line::Done(number)),
                entry.is_noted.then_some(Line::Noted(number)),
            ];
            [Line::Begun(number, entry.begun.clone().into())]
                .into_iter()
                .chain(facts.into_iter().flatten())
        });
        let new = self.path.with_extension("new");
        let _ = fs::remove_file(&new);
        let replace = || {
            let mut file = create(state, &new)?;
            file.write_all(&encode(lines)?)?;
            file.sync_data()?;
            fs::rename(&new, &self.path)
        };
        if replace().is_err() {
            let _ = fs::remove_file(new);
        }
    }
}
