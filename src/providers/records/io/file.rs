//! Another program's file: read under its lock, and replaced atomically.
//!
//! With no lock, lapse waits until nobody has saved the file for 20 ms. It then exchanges its new file with the old
//! one, and reads the old one once more. If the program has saved meanwhile, its file gets its place back and lapse
//! starts again, for about a second. Should the program have written to both in that instant, the other is kept as
//! `NAME.lapse-…`. On a filesystem that cannot exchange files, a save in the instant before the replacement is
//! lost.
//!
//! The new file has the old one's mode, owner and extended attributes, and its mtime plus 1 µs. So lapse's own edit
//! lets no newer process pass for a recorded one, and a program that compares mtimes exactly still sees a change.

use crate::model::{FileId, FileKind};
use crate::providers::Local;
use std::fs::{File, Metadata, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rustix::fs::{
    Access, AtFlags, CWD, RenameFlags, XattrFlags, fgetxattr, fsetxattr, lgetxattr, llistxattr,
};
use rustix::io::Errno;
use rustix::process::geteuid;

use super::error::{LockError, StoreError, WriteError};
use crate::model::{MAX_INPUT_BYTES, Text, Time, last_part, parent_of};
use crate::os::{if_there, open_file, read_limited, shares, sys, too_large};
use crate::providers::files::io::{Parent, stat};

const LOCK_WAIT: Duration = Duration::from_secs(60);
const OWNERS_WAIT: Duration = Duration::from_millis(100);

pub struct Contents {
    pub bytes: Text,
    meta: Metadata,
}

/// What came of replacing a store.
pub enum Replaced {
    /// This is the store now.
    By(File),
    /// Its owner has saved it meanwhile, and that save stands.
    No,
    /// Its owner has written to both the old file and the new. The old one is kept under this name.
    Conflict(Text),
}

/// Changes with each write to a file, and if another takes its place.
pub type Stamp = (u64, u64, u64, i64, i64);

pub fn stamp(meta: &Metadata) -> Stamp {
    (
        meta.dev(),
        meta.ino(),
        meta.len(),
        meta.mtime(),
        meta.mtime_nsec(),
    )
}

/// Takes the owner's lock until the result is dropped. Only a writer creates the lock file.
pub fn lock(
    local: &Local,
    lock: Option<&Text>,
    store: &Text,
    writes: bool,
) -> Result<Option<File>, StoreError> {
    let Some(path) = lock else { return Ok(None) };
    take(local, path, store, writes).map_err(|cause| StoreError::Lock {
        lock: path.clone(),
        cause,
    })
}

/// As [`lock`] for a writer. But a full disk has no room for a lock file that is missing, until what the entries own is gone.
pub fn lock_as_writer(
    local: &Local,
    path: Option<&Text>,
    store: &Text,
) -> Result<Option<File>, StoreError> {
    match lock(local, path, store, true) {
        Err(error) if error.is_out_of_space() => lock(local, path, store, false),
        other => other,
    }
}

/// The folder that `path` is in, as one that lapse changes.
fn parent<'t>(path: &Text, local: &'t Local) -> io::Result<Parent<'t>> {
    let parent = Parent::new(
        sys::open_place(parent_of(path).unwrap_or(b"/"))?,
        &local.touched,
    )?;
    parent.expect(last_part(path));
    Ok(parent)
}

/// Makes a lock file with the store's owner, mode and mtime, so that it makes no folder young.
fn create_lock(path: &Text, store: &Metadata, local: &Local) -> io::Result<()> {
    let _parent = parent(path, local)?;
    let mut options = File::options();
    options
        .write(true)
        .create_new(true)
        .mode(store.mode() & 0o666);
    match options.open(path.path()) {
        Ok(file) => {
            local.touched.add_made(&sys::meta_of(&file)?);
            file.set_modified(store.modified()?)?;
            copy_owner(&file, store)
        }
        Err(error) if error.kind() == ErrorKind::AlreadyExists && !path.path().is_symlink() => {
            Ok(())
        }
        Err(error) => Err(error),
    }
}

#[expect(
    clippy::disallowed_methods,
    reason = "in doubt, the lock is taken anew"
)]
fn take(local: &Local, path: &Text, store: &Text, writes: bool) -> Result<Option<File>, LockError> {
    let start = Instant::now();
    let identity = |meta: Metadata| (meta.dev(), meta.ino());
    loop {
        let file = match (open_file(path, true), store.path().metadata()) {
            (Err(error), Ok(store)) if error.kind() == ErrorKind::NotFound && writes => {
                create_lock(path, &store, local)?;
                continue;
            }
            // With no lock file there is nobody to wait for. But if the store exists and the lock's
            // folder does not, the policy names the wrong path, and that stays an error.
            (Err(error), store)
                if error.kind() == ErrorKind::NotFound
                    && (store.is_err()
                        || parent_of(path).is_some_and(|folder| {
                            matches!(sys::kind_at(folder), Ok(Some(FileKind::Folder)))
                        })) =>
            {
                return Ok(None);
            }
            (Ok(file), Ok(store)) if identity(file.metadata()?) == identity(store.clone()) => {
                return Err(LockError::IsTheStore);
            }
            (file, _) => file?,
        };
        let attempt = if writes {
            file.try_lock()
        } else {
            file.try_lock_shared()
        };
        match attempt {
            Ok(()) => {
                // The owner may have removed the lock file meanwhile. A lock on the removed file
                // keeps nobody out.
                let held = identity(file.metadata()?);
                if path
                    .path()
                    .metadata()
                    .is_ok_and(|now| identity(now) == held)
                {
                    return Ok(Some(file));
                }
            }
            Err(TryLockError::WouldBlock) => {}
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
        shares::note_progress();
        // A save that is half done is not JSON, so it makes the answer unknown and not wrong.
        if !writes && start.elapsed() > OWNERS_WAIT && local.stores.is_for_an_owner.load(Relaxed) {
            return Ok(None);
        }
        if start.elapsed() > LOCK_WAIT || !local.cancel.sleep(Duration::from_micros(500)) {
            return Err(LockError::Held {
                seconds: start.elapsed().as_secs(),
            });
        }
    }
}

/// Gives a new file the owner and group of the store.
fn copy_owner(file: &File, store: &Metadata) -> io::Result<()> {
    let own = file.metadata()?;
    if (own.uid(), own.gid()) == (store.uid(), store.gid()) {
        Ok(())
    } else {
        fchown(file, Some(store.uid()), Some(store.gid()))
    }
}

/// Extended attributes hold access lists and security labels, without which the owner might be
/// locked out.
#[expect(clippy::disallowed_methods, reason = "in doubt, the attribute is set")]
fn copy_attributes(store: &Text, new: &File) -> io::Result<()> {
    /// The kernel's limit on a list of names, and on one value.
    const MOST: usize = 1 << 16;
    let mut names = vec![0; MOST];
    let mut wanted = vec![0; MOST];
    let mut present = vec![0; MOST];
    let length = match llistxattr(store.path(), &mut names[..]) {
        Err(Errno::NOTSUP | Errno::NOENT) => 0,
        other => other?,
    };
    for name in names[..length]
        .split(|&byte| byte == 0)
        .filter(|name| !name.is_empty())
    {
        let length = lgetxattr(store.path(), name, &mut wanted[..])?;
        if !fgetxattr(new, name, &mut present[..])
            .is_ok_and(|has| present[..has] == wanted[..length])
        {
            fsetxattr(new, name, &wanted[..length], XattrFlags::empty())?;
        }
    }
    Ok(())
}

fn has_stamp(path: &Path, expected: Stamp) -> io::Result<bool> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        other => Ok(stamp(&other?) == expected),
    }
}

/// Compares a megabyte at a time, since a store may have hundreds.
fn starts_with(file: &mut File, bytes: &[u8]) -> io::Result<bool> {
    let mut found = Vec::new();
    for expected in bytes.chunks(1 << 20) {
        found.clear();
        io::Read::read_to_end(
            &mut io::Read::take(&mut *file, expected.len() as u64),
            &mut found,
        )?;
        if found != expected {
            return Ok(false);
        }
    }
    Ok(true)
}

impl Contents {
    /// Whether the file can be replaced, which has to be known before anything that its entries own
    /// is deleted.
    pub fn check_replaceable(&self, local: &Local, path: &Text) -> Result<(), StoreError> {
        let folder = parent_of(path).unwrap_or(b"/");
        let cause = if let Err(error) =
            rustix::fs::accessat(CWD, folder, Access::WRITE_OK, AtFlags::EACCESS)
        {
            WriteError::Os(error.into())
        } else if !geteuid().is_root() && geteuid().as_raw() != self.meta.uid() {
            WriteError::NotOwner
        } else if matches!(stat(path, local), Ok(Some(entry)) if entry.stat.mount_point) {
            WriteError::MountPoint
        } else {
            return Ok(());
        };
        Err(StoreError::Write {
            file: path.clone(),
            cause,
        })
    }

    /// `None` if the file does not exist. If it has the bytes of `earlier`, those are shared.
    pub fn read(path: &Text, earlier: Option<Text>) -> io::Result<Option<Self>> {
        let mut file = match open_file(path, false) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            other => other?,
        };
        let meta = file.metadata()?;
        if meta.len() > MAX_INPUT_BYTES {
            return Err(too_large());
        }
        if let Some(bytes) = earlier {
            if starts_with(&mut file, &bytes)? && bytes.len() as u64 == meta.len() {
                return Ok(Some(Self { bytes, meta }));
            }
            io::Seek::rewind(&mut file)?;
        }
        let text = String::from_utf8(read_limited(file)?)
            .map_err(|_| io::Error::other("it is not UTF-8"))?;
        Ok(Some(Self {
            bytes: text.into(),
            meta,
        }))
    }

    pub fn text(&self) -> &str {
        self.bytes.utf8().expect("it was read as UTF-8")
    }

    /// Whether the file is still as it was read, byte for byte.
    fn is_current(&self, path: &Text) -> io::Result<bool> {
        let mut file = match open_file(path, false) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            other => other?,
        };
        Ok(starts_with(&mut file, &self.bytes)? && has_stamp(path.path(), stamp(&self.meta))?)
    }

    /// Whether its mode, owner and attributes are still those that were read. An exchange moves the ctime too, so this tells only before one.
    fn has_its_ctime(&self, path: &Text) -> io::Result<bool> {
        let ctime = |meta: &Metadata| (meta.ctime(), meta.ctime_nsec());
        Ok(if_there(path.path().symlink_metadata())?
            .is_some_and(|now| ctime(&now) == ctime(&self.meta)))
    }

    pub fn id(&self) -> FileId {
        FileId {
            device: self.meta.dev(),
            inode: self.meta.ino(),
        }
    }

    pub fn written(&self) -> Time {
        Time::from_seconds(self.meta.mtime(), self.meta.mtime_nsec() as u32)
    }

    /// Replaces the file, unless it has changed or gone since it was read.
    ///
    /// An owner that takes no lock may save between the last comparison and the replacement. So the two files are exchanged, and
    /// the old one is looked at once more. If it is not what was read, or somebody has it open for writing, it gets its place back.
    pub fn replace(
        &self,
        path: &Text,
        text: &str,
        is_locked: bool,
        local: &Local,
    ) -> io::Result<Replaced> {
        let folder = path.path().parent().unwrap_or(Path::new("/"));
        let _parent = parent(path, local)?;
        let mut new = crate::providers::files::io::temporary_in(folder)?;
        new.write_all(text.as_bytes())?;
        copy_owner(new.as_file(), &self.meta)?;
        copy_attributes(path, new.as_file())?;
        new.as_file().set_permissions(self.meta.permissions())?;
        // The mtime says when the owner last wrote, which dates the pids in it. It moves by just
        // enough for an owner that watches it to notice.
        new.as_file()
            .set_modified(self.meta.modified()? + Duration::from_micros(1))?;
        new.as_file().sync_all()?;
        local.touched.add_made(&sys::meta_of(new.as_file())?);
        let written = new.as_file().try_clone()?;
        let own = stamp(&written.metadata()?);
        let draft = Text::of_path(new.path());
        // Unlike a rename, an exchange cannot bring back a file that was removed at the last moment.
        let exchange = || {
            rustix::fs::renameat_with(CWD, draft.path(), CWD, path.path(), RenameFlags::EXCHANGE)
        };
        let is_unwritten = || {
            let writer = (!is_locked).then(|| local.stores.writer_of(local, self.id()));
            matches!(writer, None | Some(Ok(None))) && matches!(self.is_current(&draft), Ok(true))
        };
        // Dropping `new` removes whichever file has the draft's name by then.
        let attempt = || {
            if !self.is_current(path)? || !self.has_its_ctime(path)? {
                return Ok(Replaced::No);
            }
            match exchange() {
                Ok(()) => {}
                Err(Errno::NOENT) => return Ok(Replaced::No),
                Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
                    return Ok(Replaced::By(new.persist(path.path())?));
                }
                Err(error) => return Err(io::Error::from(error)),
            }
            if matches!(has_stamp(draft.path(), stamp(&self.meta)), Ok(true)) && is_unwritten() {
                return Ok(Replaced::By(written));
            }
            if matches!(has_stamp(path.path(), own), Ok(true))
                && exchange().is_ok()
                && matches!(has_stamp(draft.path(), own), Ok(true))
            {
                return Ok(Replaced::No);
            }
            // Nothing says which of the two files has all that the owner has saved.
            let copy = Text::from(
                [
                    &path[..],
                    format!(".lapse-{}", local.clock.now().nanos()).as_bytes(),
                ]
                .concat()
                .as_slice(),
            );
            new.keep().map_err(|error| error.error)?;
            std::fs::rename(draft.path(), copy.path()).map(|()| Replaced::Conflict(copy))
        };
        // Two rules may edit one store, which may have no lock. Neither may write between the
        // other's last comparison and its exchange.
        let replaced = local.alone_on(self.meta.dev(), attempt)?;
        if let Replaced::By(file) = &replaced {
            // The owner may lock its store itself.
            let _ = file.unlock();
            File::open(folder)?.sync_all()?;
        }
        Ok(replaced)
    }
}
