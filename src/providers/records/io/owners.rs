//! The last look at an owned thing includes its record.
//!
//! A program revives an entry by changing it. If the store has a `lock`, lapse holds that from this look until the thing has lost
//! its name. So a program that finds its folder under the lock, and changes the entry, keeps the folder. Any other store is read
//! once more after the folder has been set aside. There a program changes the entry first, and then looks for the folder.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::{Arc, Mutex};

use super::file::lock_as_writer;
use super::lookout::Turn;
use super::{Planned, stores};
use crate::model::{HashMap, Outcome, Text};
use crate::os::shares;
use crate::providers::Local;
use crate::providers::records::graph::{StoreAddress, Ticket};

/// A record, and one of its things that is about to be removed.
pub struct Owner {
    /// In the plan.
    pub thing: usize,
    pub name: Text,
    pub ticket: Arc<Ticket>,
}

pub struct Owners {
    local: Local,
    /// Each has the entries of one store.
    by_store: Vec<Vec<Owner>>,
    held: Mutex<Vec<(Option<File>, Turn)>>,
}

fn lock_of(owner: &Owner) -> Option<(&Text, &Text)> {
    match &*owner.ticket.store {
        StoreAddress::Json { file, lock, .. } => Some((file, lock.as_ref()?)),
        StoreAddress::Ledger { .. } | StoreAddress::Commands(_) => None,
    }
}

impl Owners {
    /// Takes the stores' locks, and looks. Also returns what becomes of each thing that may not go.
    pub fn look(local: &Local, owners: Vec<Owner>) -> (Self, HashMap<usize, Outcome>) {
        let mut staying = HashMap::default();
        let mut by_store: BTreeMap<Text, Vec<Owner>> = BTreeMap::new();
        for owner in owners {
            by_store
                .entry(owner.ticket.lane.clone())
                .or_default()
                .push(owner);
        }
        // Several stores may share a lock. All threads take the locks in one order.
        let mut by_lock: BTreeMap<Text, Vec<&Vec<Owner>>> = BTreeMap::new();
        for owners in by_store.values() {
            if let Some((_, lock)) = lock_of(&owners[0]) {
                let real = match crate::providers::files::io::real(local, lock) {
                    Ok(real) => real,
                    Err(_) => lock.clone(),
                };
                by_lock.entry(real).or_default().push(owners);
            }
        }
        let mut held = Vec::new();
        for (real, sharing) in by_lock {
            let (file, lock) = lock_of(&sharing[0][0]).expect("it has a lock");
            let (turn, own) = (local.stores.turn(&real), (file.clone(), lock.clone()));
            match stores::beside(local, file, Some(lock), move |local| {
                lock_as_writer(local, Some(&own.1), &own.0)
            })
            .flatten()
            {
                Ok(file) => held.push((file, turn)),
                Err(error) => staying.extend(
                    sharing
                        .into_iter()
                        .flatten()
                        .map(|it| (it.thing, Outcome::Abandoned(error.to_string()))),
                ),
            }
        }
        let owners = Self {
            local: local.clone(),
            by_store: by_store.into_values().collect(),
            held: held.into(),
        };
        let changed = owners.changed(|_| true);
        (owners, changed.into_iter().chain(staying).collect())
    }

    /// As [`Self::look`], for the stores that may have changed since. A write to the ledger waits for what is under way.
    pub fn look_again(&self) -> HashMap<usize, Outcome> {
        shares::away(|| {
            self.changed(|owner| {
                lock_of(owner).is_none()
                    && !matches!(*owner.ticket.store, StoreAddress::Ledger { .. })
            })
        })
    }

    /// Gives the locks up before the slow part of a removal.
    pub fn let_go(&self) {
        self.held.lock().expect("no holder panics").clear();
    }

    fn changed(&self, is_wanted: impl Fn(&Owner) -> bool) -> HashMap<usize, Outcome> {
        let mut staying = HashMap::default();
        for owners in self.by_store.iter().filter(|owners| is_wanted(&owners[0])) {
            let planned: Vec<Planned> = owners.iter().map(|it| (&it.ticket, false)).collect();
            match self
                .local
                .stores
                .are_unchanged(&self.local, &owners[0].ticket.store, &planned)
            {
                Ok(found) => {
                    let changed = owners
                        .iter()
                        .zip(found)
                        .filter(|(_, is_unchanged)| !is_unchanged);
                    staying.extend(changed.map(|(it, _)| {
                        (
                            it.thing,
                            Outcome::Skipped(format!(
                                "its record {} changed since the plan",
                                it.name
                            )),
                        )
                    }));
                }
                Err(error) => staying.extend(
                    owners
                        .iter()
                        .map(|it| (it.thing, Outcome::Abandoned(error.to_string()))),
                ),
            }
        }
        staying
    }
}
