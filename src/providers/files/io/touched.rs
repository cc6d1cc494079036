//! What this run has changed itself, which a second look must not take for somebody's activity.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, RwLock};

use super::parent::Parents;
use crate::model::{FileId, HashMap, Identity, OWN_DRIFT, Resource, Serial, Text, Time, Version};
use crate::os::now;
use crate::os::sys::{self, Meta};
use crate::providers::files::keys::FILE;
use crate::providers::files::readings::file_key;

#[derive(Default)]
pub struct Touched {
    own: RwLock<HashMap<FileId, Own>>,
    /// Saves a walk the lock until there is something to find.
    any: AtomicBool,
    /// The stores that this run has emptied, each with its new identity and mtime.
    emptied: RwLock<HashMap<Text, (Identity, Time)>>,
    pub(super) parents: Parents,
    /// The keys of the files that earlier runs have made, and of those that this one has.
    made_earlier: OnceLock<HashSet<u64>>,
    made: Mutex<Vec<u64>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamps {
    pub modified: Time,
    pub changed: Time,
}

#[derive(Clone, Copy)]
enum Own {
    /// It has lost another of its names, or lapse has made it. Its ctime says nothing.
    File,
    /// lapse is changing the folder, which had these times.
    Changing(Stamps),
    /// lapse has changed the folder's times from `before` to `after`. Any other times are somebody
    /// else's doing.
    Changed {
        before: Stamps,
        after: Stamps,
        ended: Time,
    },
}

impl Meta {
    pub(super) fn stamps(&self) -> Stamps {
        Stamps {
            modified: self.modified,
            changed: self.changed,
        }
    }
}

impl Touched {
    fn set(&self, id: FileId, own: Own) {
        self.own.write().expect("no holder panics").insert(id, own);
        self.any.store(true, Ordering::SeqCst);
    }

    #[inline]
    fn get(&self, id: FileId) -> Option<Own> {
        if !self.any.load(Ordering::SeqCst) {
            return None;
        }
        self.own.read().expect("no holder panics").get(&id).copied()
    }

    pub(super) fn contains(&self, id: FileId) -> bool {
        self.get(id).is_some()
    }

    /// Notes files whose ctime this run moves.
    pub fn add_files(&self, ids: impl IntoIterator<Item = FileId>) {
        ids.into_iter().for_each(|id| self.set(id, Own::File));
    }

    /// Notes a file that lapse has made and given an old time, so that it does not count as unpacked.
    pub fn add_made(&self, meta: &Meta) {
        self.set(meta.id, Own::File);
        self.made
            .lock()
            .expect("no holder panics")
            .push(file_key(meta.id, meta.born));
    }

    pub(super) fn take_made(&self) -> Vec<u64> {
        std::mem::take(&mut self.made.lock().expect("no holder panics"))
    }

    pub(super) fn recall_made(&self, read: impl FnOnce() -> HashSet<u64>) {
        self.made_earlier.get_or_init(read);
    }

    pub(super) fn has_made(&self, meta: &Meta) -> bool {
        let earlier = self.made_earlier.get();
        matches!(self.get(meta.id), Some(Own::File))
            || earlier.is_some_and(|made| made.contains(&file_key(meta.id, meta.born)))
    }

    /// The times that a file would have but for this run. `asked` is a moment before `meta` was read.
    #[inline]
    pub(super) fn others_stamps(&self, meta: &Meta, asked: Time) -> Stamps {
        let found = meta.stamps();
        match self.get(meta.id) {
            Some(Own::File) => Stamps {
                changed: Time::default(),
                ..found
            },
            Some(Own::Changing(before)) => before,
            Some(Own::Changed { before, after, .. }) if found == after => before,
            // It may have been read in the middle of the change.
            Some(Own::Changed {
                before,
                after,
                ended,
            }) if asked <= ended && found.changed <= after.changed => before,
            Some(Own::Changed { .. }) | None => found,
        }
    }

    /// Notes that this run is about to change a folder, or to rename it.
    pub(super) fn begin(&self, folder: &Meta) {
        self.set(folder.id, Own::Changing(self.others_stamps(folder, now())));
    }

    /// As [`Self::begin`], for a folder whose ctime is that of an earlier run's rename.
    pub(super) fn begin_again(&self, folder: &Meta) {
        self.set(
            folder.id,
            Own::Changing(Stamps {
                changed: Time::default(),
                ..folder.stamps()
            }),
        );
    }

    /// Notes how this run has left a folder; `None` if somebody else may have had a hand in it.
    pub(super) fn end(&self, folder: FileId, after: Option<Stamps>) {
        match (self.get(folder), after) {
            (Some(Own::Changing(before)), Some(after)) => self.set(
                folder,
                Own::Changed {
                    before,
                    after,
                    ended: now(),
                },
            ),
            _ => drop(self.own.write().expect("no holder panics").remove(&folder)),
        }
    }

    /// Notes that `new` takes the place of the store at `path`, and has no entries.
    pub fn add_emptied(&self, path: &Text, new: &File) -> io::Result<()> {
        let meta = sys::meta_of(new)?;
        let identity = Identity {
            kind: FILE,
            endpoint: None,
            alias: path.clone(),
            serial: Serial::Numbers(meta.id.device, meta.id.inode, meta.born),
        };
        self.emptied
            .write()
            .expect("no holder panics")
            .insert(path.clone(), (identity, meta.modified));
        Ok(())
    }

    /// What a planned resource is now. A store that lapse has emptied is a new file, but the one
    /// that was planned.
    pub fn as_now(&self, resource: &Resource) -> (Identity, Version) {
        let emptied = self.emptied.read().expect("no holder panics");
        match (emptied.get(resource.name()), &resource.version()) {
            (Some((identity, written)), Version::Time(planned))
                if resource.kind() == FILE
                    && (resource.is_forced() || *written <= planned.plus(OWN_DRIFT)) =>
            {
                (identity.clone(), Version::Time(*written))
            }
            _ => (resource.identity(), resource.version()),
        }
    }
}
