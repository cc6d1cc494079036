//! Reading, checking, removing and restoring entries, whichever of the three stores they are in.

use crate::os::System;
use std::io::ErrorKind;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::error::{RestoreError, StoreError};
use super::json;
use super::ledger::Removing;
use super::stream::objects;
use crate::model::{Doubt, HashMap, HashSet, Outcome, Text, Unknown, value_digest};
use crate::os::{self, shares};
use crate::providers::RemovalOutcome;
use crate::providers::local::Local;
use crate::providers::records::graph::{StoreAddress, Ticket};
use crate::providers::records::readings::{Record, Step, Store, ask};
use crate::providers::records::undo::Removed;
use crate::providers::{Lane, Occasion};
use std::collections::BTreeSet;

/// An entry to remove, and whether to take it even if it changed.
pub type Planned<'a> = (&'a std::sync::Arc<Ticket>, bool);

/// How long an entry may still be listed after its `delete` has succeeded.
const LAG: Duration = Duration::from_secs(3);

pub fn read_commands(
    system: &System,
    list: &ask::CommandStore,
    folder: &Text,
) -> Result<Store, Unknown> {
    parse_listing(list, &os::output(system, &list.run, folder)?)
}

fn parse_listing(
    ask::CommandStore { run, select }: &ask::CommandStore,
    printed: &[u8],
) -> Result<Store, Unknown> {
    let in_order = |(position, object)| {
        (
            vec![Step {
                key: None,
                position,
            }],
            serde_json::Value::Object(object),
        )
    };
    let entries = if select.is_empty() {
        objects(printed).map(|all| {
            (
                all.into_iter().enumerate().map(in_order).collect(),
                Vec::new(),
            )
        })
    } else {
        json::selected(printed, select)
    };
    let (entries, lacks) = entries.map_err(|why| {
        Doubt::Invalid.because(format_args!("the output of `{}` {why}", run.shown()))
    })?;
    let record = |(steps, value): (Vec<Step>, serde_json::Value)| Record {
        steps: steps.into(),
        version: value_digest(&value),
        value: value.into(),
        written: None,
        ledger: None,
    };
    Ok(json::store_of(
        entries.into_iter().map(record).collect(),
        lacks,
    ))
}

fn listed(
    local: &Local,
    list: &ask::CommandStore,
    planned: &[Planned],
) -> Result<Vec<Removing>, Unknown> {
    let (Store::Entries(records) | Store::Partial(records, _)) =
        read_commands(local, list, &local.folder)?
    else {
        return Ok(vec![Removing::Changed; planned.len()]);
    };
    let versions: HashSet<_> = records.iter().map(|record| &record.version).collect();
    let is_there = |(entry, forced): &Planned| *forced || versions.contains(&entry.record.version);
    Ok(planned
        .iter()
        .map(|entry| {
            if is_there(entry) {
                Removing::Done
            } else {
                Removing::Changed
            }
        })
        .collect())
}

/// Does work on a JSON store, which a mount that hangs cannot make last for ever.
pub fn beside<T: Send + 'static>(
    local: &Local,
    file: &Text,
    lock: Option<&Text>,
    work: impl FnOnce(&Local) -> T + Send + 'static,
) -> Result<T, StoreError> {
    let lock_is_reachable = lock.map_or(Ok(()), |lock| shares::through(local, lock, |_| Ok(())));
    // Any other trouble with the lock is reported by whatever takes it.
    let done = match lock_is_reachable {
        Err(error) if error.kind() == ErrorKind::TimedOut => Err(error),
        _ => local.on(file, work),
    };
    done.map_err(|error| StoreError::Unreadable(Unknown::cannot_read(file, error)))
}

/// As [`beside`], for work on planned entries.
fn with_entries<T: Send + 'static>(
    local: &Local,
    file: &Text,
    lock: Option<&Text>,
    planned: &[Planned],
    work: impl FnOnce(&Local, &Text, Option<&Text>, &[Planned]) -> Result<T, StoreError>
    + Send
    + 'static,
) -> Result<T, StoreError> {
    let entries: Vec<(std::sync::Arc<Ticket>, bool)> = planned
        .iter()
        .map(|(entry, forced)| (std::sync::Arc::clone(entry), *forced))
        .collect();
    let (own_file, own_lock) = (file.clone(), lock.cloned());
    beside(local, file, lock, move |local| {
        let planned: Vec<Planned> = entries
            .iter()
            .map(|(entry, forced)| (entry, *forced))
            .collect();
        work(local, &own_file, own_lock.as_ref(), &planned)
    })?
}

/// How to put an entry back, from what it said when it was planned. That lacks a JSON entry's own
/// layout, which is known only once it is cut out.
pub fn as_planned(
    Ticket {
        store,
        record,
        anchor,
        ..
    }: &Ticket,
) -> Removed {
    match &**store {
        StoreAddress::Json {
            file, lock, layout, ..
        } => Removed::Json {
            file: file.clone(),
            lock: lock.clone(),
            steps: record.steps.to_vec(),
            text: record.value.text().into(),
            anchor: anchor.clone(),
            require: layout.require.clone(),
        },
        StoreAddress::Ledger { rule } => Removed::Ledger {
            rule: rule.clone(),
            record: record.clone(),
        },
        StoreAddress::Commands(_) => Removed::Command {
            value: record.value.parse().into(),
        },
    }
}

pub fn changed() -> Outcome {
    Outcome::Skipped("its entry changed since the plan".into())
}

/// Looks at entries of one store just before their things are deleted. `None` for each that is
/// still as planned.
pub fn check(local: &Local, planned: &[Planned]) -> Vec<Option<Outcome>> {
    let found = match planned.first().map(|(entry, _)| &*entry.store) {
        Some(StoreAddress::Ledger { rule }) => ledger(local, rule, planned, true),
        Some(StoreAddress::Json {
            file, lock, layout, ..
        }) => {
            let layout = layout.clone();
            with_entries(
                local,
                file,
                lock.as_ref(),
                planned,
                move |local, file, lock, planned| json::check(file, lock, &layout, planned, local),
            )
        }
        Some(StoreAddress::Commands(list)) => {
            listed(local, list, planned).map_err(StoreError::Unreadable)
        }
        None => Ok(Vec::new()),
    };
    let outcome = |(found, (_, forced)): (Removing, &Planned)| match found {
        Removing::Done => None,
        Removing::Missing if *forced => None,
        Removing::Missing => Some(Outcome::Skipped("its entry is gone".into())),
        Removing::Changed => Some(changed()),
    };
    found.map_or_else(
        |error| vec![Some(Outcome::Abandoned(error.to_string())); planned.len()],
        |found| found.into_iter().zip(planned).map(outcome).collect(),
    )
}

/// Removes entries of one store, in one edit where the store allows it. `resources` has their indices in the plan.
pub fn remove(
    local: &Local,
    planned: &[Planned],
    resources: &[usize],
    occasion: &Occasion,
) -> Vec<RemovalOutcome> {
    let outcomes = match planned.first().map(|(entry, _)| &*entry.store) {
        Some(StoreAddress::Json {
            file,
            lock,
            layout,
            prune,
        }) => {
            let (layout, prune) = (layout.clone(), *prune);
            with_entries(
                local,
                file,
                lock.as_ref(),
                planned,
                move |local, file, lock, planned| {
                    json::remove(file, lock, &layout, prune, planned, local)
                },
            )
        }
        Some(StoreAddress::Ledger { rule }) => ledger(local, rule, planned, false).map(|found| {
            let outcome = |(found, (entry, _)): (Removing, &Planned)| match found {
                Removing::Done => as_planned(entry).into_outcome(),
                Removing::Missing => Outcome::AlreadyGone.into(),
                Removing::Changed => changed().into(),
            };
            found.into_iter().zip(planned).map(outcome).collect()
        }),
        Some(StoreAddress::Commands(list)) => {
            return delete_listed(local, list, planned, resources, occasion);
        }
        None => Ok(Vec::new()),
    };
    match outcomes {
        Ok(attempts) => attempts,
        Err(error) if error.is_out_of_space() => {
            vec![RemovalOutcome::NoRoom(error.to_string()); planned.len()]
        }
        Err(error) => vec![Outcome::Failed(error.to_string()).into(); planned.len()],
    }
}

/// Runs `delete` for each entry, for as long as the look at them is fresh. A command can exit 0 and remove
/// nothing, so the store is then listed again.
fn delete_listed(
    local: &Local,
    list: &ask::CommandStore,
    planned: &[Planned],
    resources: &[usize],
    occasion: &Occasion,
) -> Vec<RemovalOutcome> {
    // A hook may have run since the look, and an entry may have been revived meanwhile.
    let found = match planned.iter().all(|(_, forced)| *forced) {
        true => vec![Removing::Done; planned.len()],
        false => match listed(local, list, planned) {
            Ok(found) => found,
            Err(cause) => return vec![Outcome::Abandoned(cause.to_string()).into(); planned.len()],
        },
    };
    let attempts = Mutex::new(vec![RemovalOutcome::Stale; planned.len()]);
    let places: HashMap<usize, usize> = resources.iter().copied().zip(0..).collect();
    let waiting = Mutex::new(BTreeSet::from_iter(0..planned.len()));
    // What a lease waits for goes first. If that is not in this batch, the batch ends, so that the next can take it.
    let next = || {
        let mut waiting = waiting.lock().expect("no holder panics");
        let awaited = occasion.one_by_one.awaited();
        let urgent = awaited
            .iter()
            .filter_map(|it| places.get(it))
            .find(|place| waiting.contains(place))
            .copied();
        let gives_way = urgent.is_none() && awaited.iter().any(|it| !places.contains_key(it));
        let has_ended = waiting.len() < planned.len()
            && (gives_way || occasion.fresh.has_passed() || local.is_cancelled());
        urgent
            .or(waiting.first().copied())
            .filter(|place| !has_ended && waiting.remove(place))
    };
    let delete_some = || {
        while let Some(place) = next() {
            let entry = planned[place].0;
            let outcome = match &entry.command {
                _ if found[place] != Removing::Done => changed().into(),
                None => Outcome::Failed("it has no delete command".into()).into(),
                Some(command) => {
                    occasion
                        .one_by_one
                        .remove(resources[place], command.timeout, &|input| {
                            match os::hook_with_input(local, command, &local.folder, input) {
                                Ok(()) => as_planned(entry).into_outcome(),
                                Err(error) => Outcome::Failed(error.to_string()).into(),
                            }
                        })
                }
            };
            attempts.lock().expect("no holder panics")[place] = outcome;
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..Lane::COMMANDS.width.min(planned.len()) {
            // With fewer threads it only takes longer.
            let _ = std::thread::Builder::new().spawn_scoped(scope, delete_some);
        }
        delete_some();
    });
    let mut attempts = attempts.into_inner().expect("no holder panics");

    let is_deleted = |place: &usize| matches!(attempts[*place], RemovalOutcome::Undoable(_));
    let mut unconfirmed: Vec<usize> = (0..planned.len()).filter(is_deleted).collect();
    let (start, mut pause) = (Instant::now(), Duration::from_millis(50));
    while !unconfirmed.is_empty() {
        let why = match os::output_to_the_end(local, &list.run, &local.folder)
            .and_then(|printed| parse_listing(list, &printed))
        {
            Ok(store) => {
                let is_listed = still_listed(&store, planned[0].0);
                unconfirmed.retain(|place| is_listed(planned[*place].0));
                "`delete` succeeded, but `list` still has the entry".into()
            }
            Err(cause) => format!(
                "`delete` succeeded, but lapse cannot tell whether the entry is gone: {cause}"
            ),
        };
        if start.elapsed() >= LAG {
            unconfirmed
                .drain(..)
                .for_each(|place| attempts[place] = Outcome::Failed(why.clone()).into());
        } else if !unconfirmed.is_empty() {
            std::thread::sleep(pause);
            pause *= 2;
        }
    }
    attempts
}

/// Tells whether a store has an entry: as it was, or changed but with the same id.
fn still_listed(store: &Store, sample: &Ticket) -> impl Fn(&Ticket) -> bool + use<> {
    let records = match store {
        Store::Entries(records) | Store::Partial(records, _) => &records[..],
        Store::Foreign(_) => &[],
    };
    let name =
        |record: &Record, anchor| json::stable_name(&record.steps, record.value.text(), anchor);
    let versions: HashSet<(Option<Text>, Text)> = records
        .iter()
        .map(|it| (name(it, &sample.anchor), it.version.clone()))
        .collect();
    let names: HashSet<Text> = versions
        .iter()
        .filter_map(|(name, _)| name.clone())
        .collect();
    move |entry| match json::stable_name(
        &entry.record.steps,
        entry.record.value.text(),
        &entry.anchor,
    ) {
        Some(name) if !entry.has_namesake => names.contains(&name),
        name => versions.contains(&(name, entry.record.version.clone())),
    }
}

pub(super) fn ledger(
    local: &Local,
    rule: &str,
    planned: &[Planned],
    only_check: bool,
) -> Result<Vec<Removing>, StoreError> {
    let records: Vec<_> = planned
        .iter()
        .map(|(entry, forced)| (&entry.record, *forced))
        .collect();
    Ok(local.state.remove_records(rule, &records, only_check)?)
}

/// A JSON store's text now, and as it would be without these entries.
pub fn preview(
    local: &Local,
    planned: &[Planned],
) -> Option<Result<(Text, String, String), StoreError>> {
    let StoreAddress::Json {
        file,
        lock,
        layout,
        prune,
    } = &*planned.first()?.0.store
    else {
        return None;
    };
    Some(
        json::preview(local, file, lock.as_ref(), layout, *prune, planned)
            .map(|(before, after)| (file.clone(), before, after)),
    )
}

/// Puts removed entries back, each store in one edit. Never overwrites.
pub fn restore(local: &Local, removed: &[&Removed]) -> Vec<Result<(), RestoreError>> {
    let mut stores: std::collections::BTreeMap<_, Vec<usize>> = Default::default();
    for (index, entry) in removed.iter().enumerate() {
        let store = match entry {
            Removed::Json { file, .. } => (Some(file), None),
            Removed::Ledger { rule, .. } => (None, Some(rule)),
            Removed::Command { .. } => (None, None),
        };
        stores.entry(store).or_default().push(index);
    }
    let mut results = vec![Ok(()); removed.len()];
    for (store, indices) in stores {
        let entries: Vec<_> = indices.iter().map(|index| removed[*index]).collect();
        let restored = match store {
            (Some(file), _) => {
                let entries: Vec<Removed> = entries.into_iter().cloned().collect();
                let own = file.clone();
                let restore =
                    move |local: &Local| json::restore(local, &own, &Vec::from_iter(&entries));
                beside(local, file, None, restore)
                    .map_err(RestoreError::from)
                    .flatten()
            }
            (_, Some(rule)) => {
                let records: Vec<_> = entries
                    .iter()
                    .filter_map(|entry| {
                        if let Removed::Ledger { record, .. } = entry {
                            Some(record)
                        } else {
                            None
                        }
                    })
                    .collect();
                local
                    .state
                    .restore_records(rule, &records, local.clock.now())
                    .map_err(|error| StoreError::from(error).into())
            }
            _ => Err(RestoreError::NoAddCommand),
        };
        for (place, index) in indices.into_iter().enumerate() {
            results[index] = match &restored {
                Ok(was_restored) if was_restored[place] => Ok(()),
                Ok(_) => Err(RestoreError::Exists),
                Err(error) => Err(error.clone()),
            };
        }
    }
    results
}
