//! Reading, checking, removing and restoring entries, whichever of the three stores they are in.

use super::error::{RestoreError, StoreError};
use super::json;
use super::ledger::Removing;
use super::stream::objects;
use crate::kinds::local::Local;
use crate::kinds::records::graph::{StoreAddress, Ticket};
use crate::kinds::records::readings::{Record, Step, Store};
use crate::kinds::records::undo::Removed;
use crate::model::{Doubt, HashSet, Invocation, Outcome, Reading, Text, value_digest};
use crate::os;

/// An entry to remove, and whether to take it even if it changed.
pub type Planned<'a> = (&'a Ticket, bool);

pub fn read_commands(run: &Invocation, folder: &Text) -> Reading<Store> {
    let printed = os::output(run, folder)?;
    let values = objects(&printed).map_err(|why| {
        Doubt::Invalid.because(format_args!("the output of `{}` {why}", run.shown()))
    })?;
    let record = |(position, value)| Record {
        steps: vec![Step {
            key: None,
            position,
        }],
        version: value_digest(&value),
        value: value.into(),
        written: None,
        ledger: None,
    };
    Ok(Store::Entries(
        values
            .into_iter()
            .map(serde_json::Value::Object)
            .enumerate()
            .map(record)
            .collect(),
    ))
}

fn listed(local: &Local, list: &Invocation, planned: &[Planned]) -> Reading<Vec<Removing>> {
    let Store::Entries(records) = read_commands(list, &local.folder)? else {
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
        }) => json::check(file, lock.as_ref(), layout, planned),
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

/// Removes entries of one store, in one edit where the store allows it.
pub fn remove(local: &Local, planned: &[Planned]) -> Vec<Outcome> {
    let outcomes = match planned.first().map(|(entry, _)| &*entry.store) {
        Some(StoreAddress::Json {
            file,
            lock,
            layout,
            prune,
        }) => json::remove(file, lock.as_ref(), layout, *prune, planned, &local.touched),
        Some(StoreAddress::Ledger { rule }) => ledger(local, rule, planned, false).map(|found| {
            let outcome = |(found, (entry, _)): (Removing, &Planned)| match found {
                Removing::Done => Removed::Ledger {
                    rule: rule.clone(),
                    record: entry.record.clone(),
                }
                .into_outcome(),
                Removing::Missing => Outcome::AlreadyGone,
                Removing::Changed => changed(),
            };
            found.into_iter().zip(planned).map(outcome).collect()
        }),
        Some(StoreAddress::Commands(_)) | None => {
            let delete = |(entry, _): &Planned| {
                let Some(command) = &entry.command else {
                    return Outcome::Failed("it has no delete command".into());
                };
                match os::hook(command, &local.folder) {
                    Ok(()) => Removed::Command {
                        value: entry.record.value.clone(),
                    }
                    .into_outcome(),
                    Err(error) => Outcome::Failed(error.to_string()),
                }
            };
            Ok(planned.iter().map(delete).collect())
        }
    };
    outcomes.unwrap_or_else(|error| vec![Outcome::Failed(error.to_string()); planned.len()])
}

fn ledger(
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
pub fn preview(planned: &[Planned]) -> Option<Result<(Text, String, String), StoreError>> {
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
        json::preview(file, lock.as_ref(), layout, *prune, planned)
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
            (Some(file), _) => json::restore(file, &entries),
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
