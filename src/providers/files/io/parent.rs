//! A folder whose entries lapse changes. It gets its mtime back afterwards, so that cleaning does not
//! make it young, unless somebody else has changed it meanwhile.

use crate::providers::files::io::Touched;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};

use rustix::fs::{AtFlags, Timespec, Timestamps, UTIME_OMIT};
use rustix::io::Result;

use super::others_changes::OthersChanges;
use crate::model::{FileId, HashMap, Time};
use crate::os::arrivals::Watch;
use crate::os::now;
use crate::os::sys::{self, Meta};

/// The change lasts until the last `Parent` of that folder is dropped.
pub struct Parent<'t> {
    pub open: OwnedFd,
    pub meta: Meta,
    change: Arc<Mutex<Change>>,
    touched: &'t Touched,
}

#[derive(Default)]
pub struct Parents {
    /// Each has a lock of its own, so that a folder on a hung mount stops no other.
    changes: Mutex<HashMap<FileId, Arc<Mutex<Change>>>>,
    others_changes: OthersChanges,
}

#[derive(Default)]
struct Change {
    users: usize,
    /// The mtime before it.
    modified: Time,
    /// `None` if the system gave none. The folder then stays young, which only keeps it longer.
    watch: Option<Watch>,
}

pub fn modified_at(time: Time) -> Timestamps {
    let last_modification = Timespec {
        tv_sec: time.seconds(),
        tv_nsec: time.nanos().rem_euclid(1_000_000_000) as _,
    };
    Timestamps {
        last_access: Timespec {
            tv_sec: 0,
            tv_nsec: UTIME_OMIT,
        },
        last_modification,
    }
}

impl<'t> Parent<'t> {
    /// Reaches the folder through no link.
    pub fn reach(folder: &[u8], touched: &'t Touched) -> Result<Self> {
        Self::new(sys::reach(folder)?, touched)
    }

    pub fn new(open: OwnedFd, touched: &'t Touched) -> Result<Self> {
        let Parents {
            changes,
            others_changes,
        } = &touched.parents;
        let meta = sys::meta_of(&open)?;
        let shared = changes
            .lock()
            .expect("no holder panics")
            .entry(meta.id)
            .or_default()
            .clone();
        let mut change = shared.lock().expect("no holder panics");
        if change.users == 0 {
            // The watch comes first, so that a change is either in these times or in its news.
            change.watch = others_changes.watch(&open);
            let before = sys::meta_of(&open)?;
            change.modified = before.modified;
            touched.begin(&before);
        }
        change.users += 1;
        drop(change);
        Ok(Self {
            open,
            meta,
            change: shared,
            touched,
        })
    }

    /// Notes that lapse itself is about to make this name, or to move something to it.
    pub fn expect(&self, name: &[u8]) {
        if let Some(watch) = self.change.lock().expect("no holder panics").watch {
            self.touched.parents.others_changes.expect(watch, name);
        }
    }

    fn set_modified(&self, time: Time) {
        // Only the folder's owner may. Otherwise it looks recently used to later runs.
        let _ = rustix::fs::utimensat(&self.open, c".", &modified_at(time), AtFlags::empty());
    }

    /// Sets the mtime back. Returns the folder as it is then, if all that happened to it was lapse's
    /// doing.
    #[expect(
        clippy::disallowed_methods,
        reason = "without it, the folder only looks younger"
    )]
    fn restore(&self, watch: Watch, modified: Time) -> Option<Meta> {
        let others_changes = &self.touched.parents.others_changes;
        if others_changes.have_come(watch, &self.open) {
            return None;
        }
        self.set_modified(modified);
        let after = sys::meta_of(&self.open).ok();
        if others_changes.have_come(watch, &self.open) {
            self.set_modified(now());
            return None;
        }
        after
    }
}

impl Drop for Parent<'_> {
    fn drop(&mut self) {
        let Parents {
            changes,
            others_changes,
        } = &self.touched.parents;
        let mut change = self.change.lock().expect("no holder panics");
        change.users -= 1;
        if change.users > 0 {
            return;
        }
        let mut after = None;
        if let Some(watch) = change.watch.take() {
            after = self.restore(watch, change.modified);
            others_changes.stop(watch);
        }
        self.touched
            .end(self.meta.id, after.map(|meta| meta.stamps()));
        drop(change);
        let mut changes = changes.lock().expect("no holder panics");
        // The map has one reference, and this has the other.
        if Arc::strong_count(&self.change) == 2 {
            changes.remove(&self.meta.id);
        }
    }
}
