//! What this run has changed itself, which a second look must not take for somebody's activity.

use std::fs::File;
use std::io;
use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::kinds::files::keys::FILE;
use crate::model::{
    FileId, HashMap, HashSet, Identity, OWN_DRIFT, Resource, Serial, Text, Time, Version,
};
use crate::os::sys;

#[derive(Default)]
pub struct Touched {
    /// Folders and hard-linked files whose times it has changed.
    ids: RwLock<HashSet<FileId>>,
    /// Saves a walk the lock until there is something to find.
    any: AtomicBool,
    /// The store files that it has replaced with one that has no entries, and their mtimes.
    emptied: RwLock<HashMap<Text, (Identity, Time)>>,
}

impl Touched {
    pub fn add(&self, ids: impl IntoIterator<Item = FileId>) {
        self.ids.write().expect("no holder panics").extend(ids);
        self.any.store(true, Ordering::SeqCst);
    }

    #[inline]
    pub(super) fn contains(&self, id: FileId) -> bool {
        self.any.load(Ordering::SeqCst) && self.ids.read().expect("no holder panics").contains(&id)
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
        match (emptied.get(&resource.name), &resource.version) {
            (Some((identity, written)), Version::Time(planned))
                if resource.kind() == FILE
                    && (resource.is_forced() || *written <= planned.plus(OWN_DRIFT)) =>
            {
                (identity.clone(), Version::Time(*written))
            }
            _ => (resource.identity.clone(), resource.version.clone()),
        }
    }
}
