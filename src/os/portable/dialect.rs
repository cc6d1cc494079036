//! What POSIX leaves open, for each system that this back end builds on.

use std::ffi::CStr;
use std::os::fd::BorrowedFd;

use rustix::fs::{OFlags, Stat};

use crate::model::Time;

/// What a file has beyond POSIX's `stat`.
pub struct Extras {
    pub born: Option<Time>,
    /// Not even root can remove it.
    pub frozen: bool,
}

#[cfg(target_os = "linux")]
pub use linux::{
    HAS_LOCKED, LSOF_OPTIONS, MOUNT_NAMES_TYPE, SEARCH_ONLY, UTF8_LOCALE, extras, in_stored_case,
};
#[cfg(target_os = "macos")]
pub use macos::{
    HAS_LOCKED, LSOF_OPTIONS, MOUNT_NAMES_TYPE, SEARCH_ONLY, UTF8_LOCALE, extras, in_stored_case,
};

/// The numbers are those of XNU's `sys/fcntl.h` and `sys/stat.h`.
#[cfg(target_os = "macos")]
mod macos {
    use super::{BorrowedFd, CStr, Extras, OFlags, Stat, Time};
    use crate::model::{Text, last_part, parent_of};

    /// `O_EXEC`, which with `O_DIRECTORY` is `O_SEARCH`.
    pub const SEARCH_ONLY: OFlags = OFlags::from_bits_retain(0x4000_0000);
    /// `FWASLOCKED`, among a descriptor's flags. `lsof` has no other sign of a `flock` here.
    pub const HAS_LOCKED: Option<u64> = Some(0x4000);
    pub const LSOF_OPTIONS: &[&str] = &[];
    pub const MOUNT_NAMES_TYPE: bool = false;
    pub const UTF8_LOCALE: &str = "UTF-8";

    /// `realpath` gives the stored case here, but would follow a link at the end.
    pub fn in_stored_case(path: Text) -> Text {
        let real = |path: &Text| path.path().canonicalize().map(Text::of_path);
        let stored = match parent_of(&path).filter(|_| path.path().is_symlink()) {
            Some(folder) => real(&folder.into()).map(|folder| folder.join(last_part(&path))),
            None => real(&path),
        };
        stored.unwrap_or(path)
    }

    pub fn extras(_: BorrowedFd, _: &CStr, stat: &Stat) -> Extras {
        /// `UF_IMMUTABLE`, which is Finder's "Locked", `UF_APPEND`, their `SF_` twins,
        /// `SF_RESTRICTED` and `SF_NOUNLINK`.
        const FROZEN: u32 = 0x2 | 0x4 | 0x2_0000 | 0x4_0000 | 0x8_0000 | 0x10_0000;
        let born = Time::from_seconds(stat.st_birthtime, stat.st_birthtime_nsec as u32);
        Extras {
            // A filesystem that keeps no such time gives 0 or -1.
            born: (stat.st_birthtime > 0).then_some(born),
            frozen: stat.st_flags & FROZEN != 0,
        }
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use rustix::fs::{AtFlags, StatxAttributes, StatxFlags, statx};

    use super::{BorrowedFd, CStr, Extras, OFlags, Stat, Time};

    pub const SEARCH_ONLY: OFlags = OFlags::PATH;
    pub const HAS_LOCKED: Option<u64> = None;
    /// List each process once, as on macOS, and not once for each thread. Skip the tables of TCP and UDP.
    pub const LSOF_OPTIONS: &[&str] = &["-Ki", "-X"];
    pub const MOUNT_NAMES_TYPE: bool = true;
    pub const UTF8_LOCALE: &str = "C.UTF-8";

    pub fn in_stored_case(path: crate::model::Text) -> crate::model::Text {
        crate::os::case::as_stored(path)
    }

    /// An empty `name` means `at` itself.
    pub fn extras(at: BorrowedFd, name: &CStr, _: &Stat) -> Extras {
        let flags = AtFlags::SYMLINK_NOFOLLOW | AtFlags::EMPTY_PATH;
        let found = statx(at, name, flags, StatxFlags::BTIME).ok();
        let with_birth = found.filter(|it| it.stx_mask & StatxFlags::BTIME.bits() != 0);
        let frozen = StatxAttributes::IMMUTABLE | StatxAttributes::APPEND;
        Extras {
            born: with_birth
                .map(|it| Time::from_seconds(it.stx_btime.tv_sec, it.stx_btime.tv_nsec)),
            frozen: found.is_some_and(|it| it.stx_attributes.intersects(frozen)),
        }
    }
}
