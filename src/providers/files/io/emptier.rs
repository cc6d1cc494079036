//! Emptying and removing a folder that nobody can reach by its own name any more.

use crate::os::System;
use std::ffi::CStr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use rayon::iter::ParallelIterator;
use rayon::slice::ParallelSlice;
use rustix::fs::{AtFlags, Mode, SeekFrom, renameat, unlinkat};
use rustix::io::Errno;

use super::parent::Parent;
use super::target::RemoveError;
use crate::model::{FileId, FileKind};
use crate::os::names::{Name, Names};
use crate::os::sys::{self, Meta};
use crate::os::{descriptor_limit, shares};
use crate::providers::files::readings::LEFTOVER_PREFIX;

/// Deletion waits on the disk, not on a core, so one large folder gets this many threads.
pub const THREADS: usize = 16;
/// A deeper folder is moved to the top first, so that no depth runs out of descriptors or stack.
const MOVE_UP_AT: usize = 16;
/// The limit where folders cannot be moved to the top.
pub const MAX_DEPTH: usize = 512;
/// How many names are read and sorted at a time, and how many one thread takes.
const BATCH: usize = 1 << 16;
const SHARE: usize = 32;

/// The depth at which a folder is moved to the top: [`MOVE_UP_AT`], or less if descriptors are
/// scarce.
fn move_up_depth() -> usize {
    // The executor removes up to `THREADS` folders at once, and there are as many helpers. Together
    // they get half of the descriptors. Each holds one for every level that it has
    // entered, and two more.
    let per_thread = descriptor_limit() / 2 / (2 * THREADS);
    per_thread.saturating_sub(2).clamp(1, MOVE_UP_AT)
}

/// It has the device too, since all the subvolumes of btrfs have one inode number.
pub fn leftover_name(FileId { device, inode }: FileId) -> String {
    format!("{LEFTOVER_PREFIX}{inode:x}.{device:x}")
}

pub struct Emptier {
    /// How many folders are being removed. With few, each is shared out among `helpers`.
    busy: AtomicUsize,
    helpers: OnceLock<Option<rayon::ThreadPool>>,
    move_up_depth: usize,
}

impl Emptier {
    pub fn new() -> Self {
        Self {
            busy: AtomicUsize::new(0),
            helpers: OnceLock::new(),
            move_up_depth: move_up_depth(),
        }
    }

    /// `None` if the system refuses the threads.
    #[expect(
        clippy::disallowed_methods,
        reason = "with no helpers, this thread does it all"
    )]
    fn helpers(&self) -> Option<&rayon::ThreadPool> {
        let start = || {
            rayon::ThreadPoolBuilder::new()
                .num_threads(THREADS)
                .stack_size(16 << 20)
                .build()
                .ok()
        };
        self.helpers.get_or_init(start).as_ref()
    }

    /// Removes the folder `name`, which [`enter`] has opened, with all that is in it.
    pub fn remove(
        &self,
        system: &System,
        parent: &Parent,
        name: &[u8],
        (top, meta): (OwnedFd, Meta),
    ) -> Result<(), RemoveError> {
        let emptying = Emptying {
            system,
            emptier: self,
            top: top.as_fd(),
            meta,
            moved_up: AtomicBool::new(false),
        };
        self.busy.fetch_add(1, Relaxed);
        let removed = emptying.finish(parent, name);
        self.busy.fetch_sub(1, Relaxed);
        removed.map_err(|cause| RemoveError::Partial {
            cause: Box::new(cause),
            rest: name.into(),
        })
    }
}

fn failure(name: &[u8], error: Errno) -> RemoveError {
    RemoveError::Entry {
        name: name.into(),
        cause: error.into(),
    }
}

/// Opens a folder on the same mount, and makes it writable. Files are never changed: they may be
/// hard links.
pub fn enter(
    system: &System,
    at: impl AsFd,
    name: &[u8],
    mount: &Meta,
) -> Result<(OwnedFd, Meta), RemoveError> {
    let open = sys::open_folder(at, name).map_err(|error| failure(name, error))?;
    let meta = sys::meta_of(&open).map_err(|error| failure(name, error))?;
    if meta.is_mounted_on(system, mount) {
        return Err(RemoveError::MountPoint(name.into()));
    }
    if !meta.mode.contains(Mode::RWXU) {
        // If this is refused and it matters, the first removal inside says so.
        let _ = rustix::fs::fchmod(&open, meta.mode | Mode::RWXU);
    }
    Ok((open, meta))
}

struct Emptying<'a> {
    system: &'a System,
    emptier: &'a Emptier,
    top: BorrowedFd<'a>,
    meta: Meta,
    moved_up: AtomicBool,
}

impl Emptying<'_> {
    fn finish(&self, parent: &Parent, name: &[u8]) -> Result<(), RemoveError> {
        // Some filesystems skip names in a listing while others are removed.
        let mut retries = 0..3;
        loop {
            self.empty(self.top, 0)?;
            match unlinkat(&parent.open, name, AtFlags::REMOVEDIR) {
                Ok(()) | Err(Errno::NOENT) => return Ok(()),
                Err(Errno::NOTEMPTY)
                    if self.moved_up.swap(false, Relaxed) || retries.next().is_some() => {}
                Err(error) => return Err(failure(name, error)),
            }
            rustix::fs::seek(self.top, SeekFrom::Start(0)).map_err(|error| failure(name, error))?;
        }
    }

    /// Goes on past a failure, to free what it can, and reports the first.
    fn empty(&self, folder: BorrowedFd, depth: usize) -> Result<(), RemoveError> {
        let mut result = Ok(());
        while let Some(names) = Names::next(folder, BATCH)
            .map_err(|error| failure(b".", error))?
            .map(Names::by_inode)
        {
            let all: Vec<_> = names.iter().collect();
            let each = |names: &[Name]| {
                names
                    .iter()
                    .map(|(name, kind)| self.entry(folder, name, *kind, depth))
                    .fold(Ok(()), Result::and)
            };
            let share = if all
                .iter()
                .filter(|(_, kind)| *kind == Some(FileKind::Folder))
                .count()
                > 1
            {
                1
            } else {
                SHARE
            };
            let is_near_top = depth < self.emptier.move_up_depth / 2;
            let worth_sharing =
                all.len() > share && is_near_top && self.emptier.busy.load(Relaxed) < THREADS / 4;
            let in_parallel = || {
                all.par_chunks(share)
                    .map(each)
                    .reduce(|| Ok(()), Result::and)
            };
            // A share has threads of its own, so that it cannot hang the helpers.
            result = result.and(if !worth_sharing {
                each(&all)
            } else if shares::is_on_a_shares_thread() {
                in_parallel()
            } else {
                self.emptier
                    .helpers()
                    .map_or_else(|| each(&all), |helpers| helpers.install(in_parallel))
            });
            if all.len() < BATCH {
                break;
            }
        }
        result
    }

    #[expect(clippy::disallowed_methods, reason = "the first error stands")]
    fn entry(
        &self,
        folder: BorrowedFd,
        name: &CStr,
        kind: Option<FileKind>,
        depth: usize,
    ) -> Result<(), RemoveError> {
        let mut unlinked = if kind == Some(FileKind::Folder) {
            Err(Errno::ISDIR)
        } else {
            unlinkat(folder, name, AtFlags::empty())
        };
        shares::note_progress();
        // POSIX, and so macOS, refuses to unlink a folder with `EPERM`.
        let is_folder = |meta: Meta| meta.kind == FileKind::Folder;
        if unlinked == Err(Errno::ISDIR)
            || (unlinked == Err(Errno::PERM) && sys::meta(folder, name).is_ok_and(is_folder))
        {
            let (inner, meta) = match enter(self.system, folder, name.to_bytes(), &self.meta) {
                Err(_) if matches!(sys::meta(folder, name), Err(Errno::NOENT)) => return Ok(()),
                other => other?,
            };
            if depth >= self.emptier.move_up_depth
                && renameat(folder, name, self.top, leftover_name(meta.id)).is_ok()
            {
                self.moved_up.store(true, Relaxed);
                return Ok(());
            }
            if depth >= MAX_DEPTH {
                return Err(RemoveError::TooDeep);
            }
            self.empty(inner.as_fd(), depth + 1)?;
            unlinked = unlinkat(folder, name, AtFlags::REMOVEDIR);
        }
        match unlinked {
            Ok(()) | Err(Errno::NOENT) => Ok(()),
            Err(error) => Err(failure(name.to_bytes(), error)),
        }
    }
}
