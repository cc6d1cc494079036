//! The folders that things are removed from. Each gets its mtime back, so that cleaning does not
//! make it young.

use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};

use rustix::fs::{AtFlags, Timespec, Timestamps, UTIME_OMIT};
use rustix::io::Result;

use super::Touched;
use crate::model::{HashMap, Text, Time};
use crate::os::sys::{self, Meta};

pub struct Parent {
    pub open: OwnedFd,
    /// As it was before the first of the removals that now share it.
    pub meta: Meta,
}

#[derive(Default)]
pub struct Parents(Mutex<HashMap<Text, (Arc<Parent>, usize)>>);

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

impl Parents {
    /// Calls `change` with the folder, reached through no link.
    pub fn change<T>(
        &self,
        folder: &Text,
        touched: &Touched,
        change: impl FnOnce(&Parent) -> T,
    ) -> Result<T> {
        let parent = {
            let mut all = self.0.lock().expect("no holder panics");
            if !all.contains_key(folder) {
                let open = sys::reach(folder)?;
                let meta = sys::meta_of(&open)?;
                touched.add([meta.id]);
                all.insert(folder.clone(), (Arc::new(Parent { open, meta }), 0));
            }
            let (parent, users) = all.get_mut(folder).expect("just inserted");
            *users += 1;
            parent.clone()
        };
        let result = change(&parent);
        let mut all = self.0.lock().expect("no holder panics");
        let (_, users) = all.get_mut(folder).expect("kept while it has a user");
        *users -= 1;
        if *users == 0 {
            all.remove(folder);
            // Only the folder's owner may set its mtime. Otherwise it looks recently used, which
            // only keeps it longer.
            let _ = rustix::fs::utimensat(
                &parent.open,
                c".",
                &modified_at(parent.meta.modified),
                AtFlags::empty(),
            );
        }
        Ok(result)
    }
}
