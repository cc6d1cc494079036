//! Removing paths, each only if it is still the file that was planned.
//!
//! A folder is renamed before it is emptied, so that a crash never leaves half of it under its own
//! name.

use std::ffi::CStr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};

use rayon::iter::ParallelIterator;
use rayon::slice::ParallelSlice;
use rustix::fs::{AtFlags, Mode, RenameFlags, SeekFrom, renameat, unlinkat};
use rustix::io::Errno;

use super::parents::{Parent, Parents};
use super::{Touched, trash};
use crate::kinds::files::readings::{LEFTOVER_PREFIX, TrashLabel};
use crate::model::{FileId, FileKind, Outcome, Text, Time, below, last_part, parent_of, plainly};
use crate::os::names::{Name, Names};
use crate::os::sys::{self, Meta, if_present};
use crate::os::{OsError, descriptor_limit, now};

/// Deletion waits on the disk, not on a core, so one large folder gets this many threads.
const THREADS: usize = 16;
/// A deeper folder is moved to the top first, so that no depth runs out of descriptors or stack.
const MOVE_UP_AT: usize = 16;
/// The limit where folders cannot be moved to the top.
const MAX_DEPTH: usize = 512;
/// How many names are read and sorted at a time, and how many one thread takes.
const BATCH: usize = 1 << 16;
const SHARE: usize = 32;

#[derive(Debug, thiserror::Error)]
enum RemoveError {
    #[error(transparent)]
    Os(OsError),
    #[error("it is not below its trash")]
    OutsideTrashFolder,
    #[error("cannot move it to the trash ({0})")]
    Quarantine(OsError),
    #[error("cannot remove {name} ({cause})")]
    Entry { name: Text, cause: OsError },
    #[error("{0} is a mount point")]
    MountPoint(Text),
    #[error("its folders nest more than {MAX_DEPTH} deep, on a filesystem that cannot move them")]
    TooDeep,
    #[error("{cause}; the rest is in {rest}")]
    Partial { cause: Box<RemoveError>, rest: Text },
}

impl From<Errno> for RemoveError {
    fn from(error: Errno) -> Self {
        Self::Os(error.into())
    }
}

/// The depth at which a folder is moved to the top: [`MOVE_UP_AT`], or less if descriptors are
/// scarce.
fn move_up_depth() -> usize {
    // The executor removes up to `THREADS` folders at once, and there are as many helpers. Together
    // they get three quarters of the descriptors. Each holds one for every level that it has
    // entered, and two more.
    let per_thread = descriptor_limit() / 4 * 3 / (2 * THREADS);
    per_thread.saturating_sub(2).clamp(1, MOVE_UP_AT)
}

pub struct Target<'a> {
    pub path: &'a Text,
    pub file: FileId,
    pub born: Option<Time>,
    /// The mtime that a file must still have.
    pub modified: Option<Time>,
    pub method: Method<'a>,
}

pub enum Method<'a> {
    Whole,
    IfEmpty,
    Quarantine {
        folder: &'a Text,
        rule: &'a str,
        run: &'a str,
    },
}

pub struct Remover {
    touched: Arc<Touched>,
    parents: Parents,
    /// How many folders are being removed. With few, each is shared out among `helpers`.
    busy: AtomicUsize,
    helpers: OnceLock<Option<rayon::ThreadPool>>,
    move_up_depth: usize,
}

impl Remover {
    pub fn new(touched: Arc<Touched>) -> Self {
        Self {
            touched,
            parents: Parents::default(),
            busy: AtomicUsize::new(0),
            helpers: OnceLock::new(),
            move_up_depth: move_up_depth(),
        }
    }

    /// `None` if the system refuses the threads.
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

    /// Removes paths that share one folder.
    pub fn remove(&self, targets: &[Target]) -> Vec<Outcome> {
        let Some(folder) = targets.first().and_then(|target| parent_of(target.path)) else {
            return Vec::new();
        };
        let each = |parent: &Parent| {
            let failed = |error: RemoveError| Outcome::Failed(error.to_string());
            targets
                .iter()
                .map(|target| self.one(parent, target).unwrap_or_else(failed))
                .collect()
        };
        self.parents
            .change(&folder.into(), &self.touched, each)
            .unwrap_or_else(|error| {
                let outcome = match error {
                    Errno::NOENT => Outcome::AlreadyGone,
                    Errno::NOTDIR | Errno::LOOP => {
                        Outcome::Skipped("a folder above it was replaced".into())
                    }
                    error => {
                        Outcome::Failed(format!("cannot open its folder ({})", plainly(error)))
                    }
                };
                vec![outcome; targets.len()]
            })
    }

    fn one(&self, parent: &Parent, target: &Target) -> Result<Outcome, RemoveError> {
        let name = last_part(target.path);
        let Some(meta) = if_present(sys::meta(&parent.open, name))? else {
            return Ok(Outcome::AlreadyGone);
        };
        if !meta.is(target.file, target.born) || meta.is_mounted_on(&parent.meta) {
            return Ok(Outcome::Skipped("it was replaced since the plan".into()));
        }
        // The planner ignores an mtime in the future, so such a time is no sign of a write.
        if target
            .modified
            .is_some_and(|planned| meta.modified > planned && meta.modified <= now())
        {
            return Ok(Outcome::Skipped("it was written since the plan".into()));
        }
        let unlinked = match target.method {
            Method::Quarantine { folder, rule, run } => {
                let path = below(target.path, folder)
                    .ok_or(RemoveError::OutsideTrashFolder)?
                    .into();
                let label = TrashLabel {
                    path,
                    rule: rule.into(),
                    run: run.into(),
                    at: now(),
                };
                let moved = self.parents.change(folder, &self.touched, |fixed| {
                    trash::put(fixed, parent, name, &meta, &label)
                });
                return moved
                    .map_err(std::io::Error::from)
                    .flatten()
                    .map(|()| Outcome::Quarantined)
                    .map_err(|error| RemoveError::Quarantine(error.into()));
            }
            Method::Whole if meta.kind == FileKind::Folder => {
                return self.folder(parent, name, &meta);
            }
            Method::Whole => unlinkat(&parent.open, name, AtFlags::empty()),
            Method::IfEmpty => unlinkat(&parent.open, name, AtFlags::REMOVEDIR),
        };
        match unlinked {
            Ok(()) => Ok(Outcome::Deleted(None)),
            Err(Errno::NOENT) => Ok(Outcome::AlreadyGone),
            Err(Errno::NOTEMPTY | Errno::EXIST) => {
                Ok(Outcome::Skipped("it is not empty any more".into()))
            }
            Err(error) => Err(error.into()),
        }
    }

    fn folder(&self, parent: &Parent, name: &[u8], meta: &Meta) -> Result<Outcome, RemoveError> {
        let aside = leftover_name(meta.id.inode);
        let is_aside = name.starts_with(LEFTOVER_PREFIX.as_bytes());
        let current = if is_aside {
            name
        } else {
            match renameat(&parent.open, name, &parent.open, aside.as_str()) {
                Ok(()) => aside.as_bytes(),
                Err(Errno::NOENT) => return Ok(Outcome::AlreadyGone),
                // Whatever forbids the rename would forbid the last step too, with the folder
                // already emptied.
                Err(error @ (Errno::ACCESS | Errno::PERM | Errno::ROFS | Errno::BUSY)) => {
                    return Err(error.into());
                }
                // The filesystem refuses: overlayfs for a lower folder, or any that is too full for
                // a longer name.
                Err(_) => name,
            }
        };
        let (top, opened) = enter(&parent.open, current, &parent.meta)?;
        if opened.id != meta.id {
            // It was swapped between the look and the rename.
            let _ = rustix::fs::renameat_with(
                &parent.open,
                current,
                &parent.open,
                name,
                RenameFlags::NOREPLACE,
            );
            return Ok(Outcome::Skipped("it was replaced since the plan".into()));
        }
        self.busy.fetch_add(1, Relaxed);
        let removed = Emptying {
            remover: self,
            top: top.as_fd(),
            meta: opened,
            moved_up: AtomicBool::new(false),
        }
        .finish(parent, current);
        self.busy.fetch_sub(1, Relaxed);
        removed
            .map(|()| Outcome::Deleted(None))
            .map_err(|cause| RemoveError::Partial {
                cause: Box::new(cause),
                rest: current.into(),
            })
    }
}

pub fn leftover_name(inode: u64) -> String {
    format!("{LEFTOVER_PREFIX}{inode:x}")
}

fn failure(name: &[u8], error: Errno) -> RemoveError {
    RemoveError::Entry {
        name: name.into(),
        cause: error.into(),
    }
}

/// Opens a folder on the same mount, and makes it writable. Files are never changed: they may be
/// hard links.
fn enter(at: impl AsFd, name: &[u8], mount: &Meta) -> Result<(OwnedFd, Meta), RemoveError> {
    let open = sys::open_folder(at, name).map_err(|error| failure(name, error))?;
    let meta = sys::meta_of(&open).map_err(|error| failure(name, error))?;
    if meta.is_mounted_on(mount) {
        return Err(RemoveError::MountPoint(name.into()));
    }
    if meta.mode & 0o700 != 0o700 {
        // If this is refused and it matters, the first removal inside says so.
        let _ = rustix::fs::fchmod(&open, Mode::from_raw_mode(meta.mode | 0o700));
    }
    Ok((open, meta))
}

struct Emptying<'a> {
    remover: &'a Remover,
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
            let is_near_top = depth < self.remover.move_up_depth / 2;
            let worth_sharing =
                all.len() > share && is_near_top && self.remover.busy.load(Relaxed) < THREADS / 4;
            let helpers = if worth_sharing {
                self.remover.helpers()
            } else {
                None
            };
            result = result.and(match helpers {
                Some(helpers) => helpers.install(|| {
                    all.par_chunks(share)
                        .map(each)
                        .reduce(|| Ok(()), Result::and)
                }),
                None => each(&all),
            });
            if all.len() < BATCH {
                break;
            }
        }
        result
    }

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
        if unlinked == Err(Errno::ISDIR) {
            let (inner, meta) = match enter(folder, name.to_bytes(), &self.meta) {
                Err(_) if matches!(sys::meta(folder, name), Err(Errno::NOENT)) => return Ok(()),
                other => other?,
            };
            if depth >= self.remover.move_up_depth
                && renameat(folder, name, self.top, leftover_name(meta.id.inode)).is_ok()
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
