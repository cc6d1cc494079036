//! The filesystem as one process sees it, and what lapse calls the same files.

use std::fs::File;
use std::io::{self, Read};
use std::sync::{Arc, Mutex};

use rustix::io::Errno;

use crate::model::{HashMap, Text, at_or_below};
use crate::os::Mounts;
use crate::os::links::{Way, link_target};

#[derive(Clone)]
pub struct View {
    /// Shared by the processes that have the same mounts and root.
    pub mounts: Arc<Mounts>,
    /// What to put before one of its paths to reach that file. Empty for lapse's own view.
    root: Text,
}

pub struct Views {
    pub own: View,
    /// By the first line of `mountinfo`, which starts with an id that no other mount has.
    known: Mutex<HashMap<Vec<u8>, Arc<Mounts>>>,
}

/// A process that is exiting has no namespace any more.
fn as_gone(error: io::Error) -> io::Error {
    match Errno::from_io_error(&error) {
        Some(Errno::INVAL) => Errno::SRCH.into(),
        _ => error,
    }
}

fn first_mount(process: &str) -> io::Result<Vec<u8>> {
    let mut start = [0; 128];
    let length = File::open(format!("{process}/mountinfo"))?.read(&mut start)?;
    let line = start[..length].split(|&byte| byte == b'\n').next();
    Ok(line.unwrap_or_default().to_vec())
}

impl Views {
    pub fn new() -> io::Result<Self> {
        let mounts = Arc::new(Mounts::of_process("/proc/self")?);
        let known = HashMap::from_iter([(first_mount("/proc/self")?, mounts.clone())]);
        let own = View {
            mounts,
            root: Text::default(),
        };
        Ok(Self {
            own,
            known: Mutex::new(known),
        })
    }

    /// `process` is its folder in `/proc`.
    pub fn of(&self, process: &str) -> io::Result<View> {
        let key = first_mount(process).map_err(as_gone)?;
        let known = || self.known.lock().expect("no reader panics");
        let seen_before = known().get(&key).cloned();
        let mounts = match seen_before {
            Some(mounts) => mounts,
            None => {
                let read = Arc::new(Mounts::of_process(process).map_err(as_gone)?);
                known().entry(key).or_insert(read).clone()
            }
        };
        Ok(if Arc::ptr_eq(&mounts, &self.own.mounts) {
            self.own.clone()
        } else {
            View {
                mounts,
                root: format!("{process}/root").into(),
            }
        })
    }
}

impl View {
    pub fn is_lapses(&self) -> bool {
        self.root.is_empty()
    }
    /// The name by which lapse can look at one of this view's paths. `None` on a share, and in `/proc`,
    /// where `self` would mean lapse.
    pub fn reach(&self, path: &[u8]) -> Option<Text> {
        let is_off_limits = self.mounts.passes_a_share(path) || at_or_below(path, b"/proc");
        (!is_off_limits).then(|| [&self.root, path].concat().as_slice().into())
    }

    /// Resolves an absolute path. A name that cannot be looked at counts as no link.
    pub fn way_of(&self, path: &[u8]) -> Option<Way> {
        let target_of =
            |next: &Text| Ok(self.reach(next).and_then(|link| link_target(&link).ok()?));
        Way::of(path, target_of).ok()
    }

    /// What `own` calls one of this view's paths, which has no link in it.
    pub fn names_in(&self, own: &Self, path: &Text) -> Vec<Text> {
        match self.mounts.locate(path) {
            Some(location) => own.mounts.paths_to(&location),
            // In a chroot, the mount that holds the root is not listed.
            None => Vec::from_iter(self.is_lapses().then(|| path.clone())),
        }
    }
}
