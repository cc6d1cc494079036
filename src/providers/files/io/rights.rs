//! Which other users have a right to a path.

use std::sync::LazyLock;

use rustix::fs::Mode;

use crate::model::{FileKind, Text};
use crate::os::sys::Meta;
use crate::providers::files::readings::Others;

/// The user and the group that lapse runs as.
#[derive(Clone, Copy)]
pub struct Rights {
    user: u32,
    group: u32,
}

impl Rights {
    pub fn own() -> Self {
        static OWN: LazyLock<Rights> = LazyLock::new(|| Rights {
            user: crate::os::uid(),
            group: rustix::process::getegid().as_raw(),
        });
        *OWN
    }

    #[inline]
    fn granted(self, meta: &Meta, to_group: Mode, to_all: Mode) -> Others {
        match (meta.mode.contains(to_group), meta.mode.contains(to_all)) {
            (false, false) => Others::Nobody,
            (true, false) if meta.group == self.group => Others::OwnGroup,
            _ => Others::Strangers,
        }
    }

    /// By its owner and mode. A link's mode means nothing.
    #[inline]
    pub fn writers(self, meta: &Meta) -> Others {
        match meta.kind {
            _ if meta.owner != self.user => Others::Owner,
            FileKind::Link => Others::Nobody,
            _ => self.granted(meta, Mode::WGRP, Mode::WOTH),
        }
    }

    /// As [`Self::writers`], with its access list. That shows in the mode as a right of the group.
    #[inline]
    pub fn listed_writers(self, meta: &Meta, path: impl FnOnce() -> Text) -> Others {
        match self.writers(meta) {
            Others::OwnGroup if has_access_list(&path()) => Others::Strangers,
            writers => writers,
        }
    }

    /// The group's right to enter may stand for an access list, so it counts as anybody's.
    #[inline]
    pub fn visitors(self, folder: &Meta) -> Others {
        match self.granted(folder, Mode::XGRP, Mode::XOTH) {
            Others::Nobody if folder.owner == self.user => Others::Nobody,
            _ => Others::Strangers,
        }
    }
}

fn has_access_list(path: &Text) -> bool {
    let found = rustix::fs::lgetxattr(&path[..], "system.posix_acl_access", &mut [0u8; 0][..]);
    found.is_ok() || found == Err(rustix::io::Errno::IO)
}
