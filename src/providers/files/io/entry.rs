//! From what the kernel says of a file to a reading.

use crate::model::{FileKind, Text, Time};
use crate::os::sys::Meta;
use crate::providers::Local;
use crate::providers::files::io::rights::Rights;
use crate::providers::files::readings::{Entry, Stat, Times};

impl Meta {
    /// A time before 2000 or in the future gives way to the ctime, which no program can set. Times
    /// that this run has moved itself are left out.
    #[inline]
    pub(super) fn times(&self, now: Time, local: &Local) -> Times {
        let others = local.touched.others_stamps(self, now);
        let ctime = others.changed;
        let believed = |time: Time| time.believed().filter(|time| *time <= now).unwrap_or(ctime);
        let modified = believed(others.modified);
        let changed = ctime.max(modified);
        // Listing a folder moves its atime, so only a file's counts.
        let read = if self.kind == FileKind::File {
            modified.max(believed(self.read))
        } else {
            modified
        };
        Times {
            modified,
            changed,
            read,
            used: changed.max(read),
        }
    }

    pub(super) fn entry(&self, path: Text, folder: &Self, now: Time, local: &Local) -> Entry {
        Entry {
            stat: self.stat(&path, folder, now, local),
            path,
        }
    }

    pub(super) fn stat(&self, path: &[u8], folder: &Self, now: Time, local: &Local) -> Stat {
        let Self {
            id,
            kind,
            born,
            bytes,
            links,
            ..
        } = *self;
        let times = self.times(now, local);
        let writers = Rights::own().listed_writers(self, || path.into());
        Stat {
            writers,
            id,
            kind,
            born,
            times,
            bytes,
            links,
            mount_point: self.is_mounted_on(local, folder),
        }
    }
}
