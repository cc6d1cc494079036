//! What the removals of one run share of their looks at the stores.

use std::os::unix::fs::MetadataExt;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::error::StoreError;
use super::file::{Stamp, stamp};
use super::ledger::Removing;
use super::{Planned, json, stores};
use crate::model::{FileId, HashMap, HashSet, Text, Time, Unknown};
use crate::os::{self, shares};
use crate::providers::Local;
use crate::providers::records::graph::StoreAddress;
use crate::providers::records::readings::{Record, Store};

/// Two writes within this time may leave a file with the same stamp.
const SAME_TICK: Duration = Duration::from_millis(50);
/// The longest that a lock is left free for its owner, between two of a run's uses.
const REST: Duration = Duration::from_millis(50);

/// Each file that is open for writing, with the pid of a writer.
type Writers = Result<HashMap<FileId, u32>, Unknown>;

/// The latest look at one store.
type Latest = Arc<Mutex<Option<Seen>>>;

#[derive(Default)]
pub struct Lookout {
    /// With when the reading began.
    writers: Mutex<Option<(Instant, Writers)>>,
    seen: Mutex<HashMap<Arc<StoreAddress>, Latest>>,
    /// The caller may itself hold a store's lock. So a read waits for that only briefly, and then does without.
    pub is_for_an_owner: AtomicBool,
    /// For each lock, when it may be taken again. `None` while it is held.
    turns: Mutex<HashMap<Text, Option<Instant>>>,
}

/// What a store had.
struct Seen {
    began: Instant,
    /// Of a file, with its ctime. While it has this stamp, it need not be read again.
    stamp: Option<(Stamp, Time)>,
    /// `None` if it was byte for byte as in the plan.
    entries: Option<HashSet<EntryKey>>,
}

type EntryKey = (Vec<Option<Arc<str>>>, Text);

fn key(record: &Record) -> EntryKey {
    (
        record.steps.iter().map(|step| step.key.clone()).collect(),
        record.version.clone(),
    )
}

fn keys(store: Store) -> HashSet<EntryKey> {
    match store {
        Store::Entries(records) | Store::Partial(records, _) => records.iter().map(key).collect(),
        Store::Foreign(_) => HashSet::default(),
    }
}

/// The right to take a store's lock. Without turns, a run's threads would pass the lock among themselves for as long as it runs.
pub struct Turn {
    lookout: Arc<Lookout>,
    lock: Text,
    began: Instant,
}

impl Drop for Turn {
    fn drop(&mut self) {
        let next = Instant::now() + self.began.elapsed().min(REST);
        self.lookout
            .turns
            .lock()
            .expect("no holder panics")
            .insert(self.lock.clone(), Some(next));
    }
}

impl Lookout {
    /// A process that has the file open for writing now.
    pub fn writer_of(&self, local: &Local, file: FileId) -> Result<Option<u32>, Unknown> {
        let asked = Instant::now();
        shares::away(|| {
            let mut latest = self.writers.lock().expect("no holder panics");
            latest.take_if(|(began, _)| *began < asked);
            let (_, writers) = latest.get_or_insert_with(|| (Instant::now(), os::writers(local)));
            Ok(writers
                .as_ref()
                .map_err(Unknown::clone)?
                .get(&file)
                .copied())
        })
    }

    pub fn turn(self: &Arc<Self>, lock: &Text) -> Turn {
        loop {
            let mut turns = self.turns.lock().expect("no holder panics");
            if turns
                .get(lock)
                .is_none_or(|next| next.is_some_and(|next| next <= Instant::now()))
            {
                turns.insert(lock.clone(), None);
                return Turn {
                    lookout: self.clone(),
                    lock: lock.clone(),
                    began: Instant::now(),
                };
            }
            drop(turns);
            std::thread::sleep(Duration::from_micros(500));
        }
    }

    /// For each of one store's entries, whether it is still as it was planned. It takes no lock.
    pub fn are_unchanged(
        &self,
        local: &Local,
        store: &Arc<StoreAddress>,
        planned: &[Planned],
    ) -> Result<Vec<bool>, StoreError> {
        let asked = Instant::now();
        let seen = self
            .seen
            .lock()
            .expect("no holder panics")
            .entry(store.clone())
            .or_default()
            .clone();
        let mut seen = seen.lock().expect("no holder panics");
        let now = match (&**store, seen.take()) {
            (StoreAddress::Ledger { rule }, _) => {
                return Ok(stores::ledger(local, rule, planned, true)?
                    .into_iter()
                    .map(|it| it == Removing::Done)
                    .collect());
            }
            (_, Some(earlier)) if earlier.began >= asked => earlier,
            (StoreAddress::Commands(list), _) => {
                let began = Instant::now();
                let listed = stores::read_commands(local, list, &local.folder)
                    .map_err(StoreError::Unreadable)?;
                Seen {
                    began,
                    stamp: None,
                    entries: Some(keys(listed)),
                }
            }
            (StoreAddress::Json { file, layout, .. }, earlier) => {
                let (own, layout, sample) = (file.clone(), layout.clone(), planned[0].0.clone());
                stores::beside(local, file, None, move |_| {
                    let began = Instant::now();
                    let stamp = match own.path().symlink_metadata() {
                        Ok(meta) => Some((
                            stamp(&meta),
                            Time::from_seconds(meta.ctime(), meta.ctime_nsec() as u32),
                        )),
                        Err(_) => None,
                    };
                    if let Some(earlier) =
                        earlier.filter(|it| it.stamp.is_some() && it.stamp == stamp)
                    {
                        return Ok::<_, StoreError>(Seen { began, ..earlier });
                    }
                    let stamp = stamp.filter(|(_, changed)| os::now().since(*changed) > SAME_TICK);
                    let entries = match json::contents(&own, &[(&sample, false)])? {
                        Some(contents) if contents.bytes == sample.record.value.store() => None,
                        Some(contents) => Some(keys(
                            json::parse_store(&contents, &layout)
                                .map_err(|error| error.in_file(&own))?,
                        )),
                        None => Some(HashSet::default()),
                    };
                    Ok(Seen {
                        began,
                        stamp,
                        entries,
                    })
                })??
            }
        };
        let entries = &seen.insert(now).entries;
        Ok(planned
            .iter()
            .map(|(ticket, _)| {
                entries
                    .as_ref()
                    .is_none_or(|all| all.contains(&key(&ticket.record)))
            })
            .collect())
    }
}
