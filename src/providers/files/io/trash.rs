//! Quarantine. Each path lies as `item` in a folder of its own in `.lapse-trash`, beside a label
//! that says where it came from. The trash needs no state, so it survives the loss of one.

use crate::os::System;
use crate::providers::Local;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{
    AtFlags, CWD, FlockOperation, Mode, OFlags, flock, mkdirat, openat, renameat, unlinkat,
};
use rustix::io::Errno;

use super::parent::{Parent, modified_at};
use super::target::{RemoveError, unlinked};
use crate::model::{FileKind, Outcome, Text, Unknown, Warning, digest, last_part, parts};
use crate::os::names::Names;
use crate::os::sys::{self, Meta, if_present};
use crate::os::{OsError, now, shares};
use crate::providers::files::label;
use crate::providers::files::readings::{LEFTOVER_PREFIX, TRASH, Trash, TrashLabel, Trashed};

const ITEM: &str = "item";
const LABEL: &str = "label.json";
/// Keeps a trash in a working tree out of `git status` and `git add`.
const IGNORE: &str = ".gitignore";
const MAX_LABEL_BYTES: u64 = 1 << 20;
/// Hosts that share a trash differ by less than this.
const AHEAD: std::time::Duration = std::time::Duration::from_secs(60);

/// Moving a folder to another parent rewrites its `..`, which needs it to be writable.
fn moving(
    from: impl AsFd,
    name: &[u8],
    meta: &Meta,
    rename: impl FnOnce() -> rustix::io::Result<()>,
) -> rustix::io::Result<()> {
    if meta.kind != FileKind::Folder || meta.mode.contains(Mode::WUSR) {
        return rename();
    }
    let folder = sys::open_folder(from, name)?;
    rustix::fs::fchmod(&folder, meta.mode | Mode::WUSR)?;
    rename().and(rustix::fs::fchmod(&folder, meta.mode))
}

/// Makes a folder in the trash, and locks it. Until it has its item it looks like what a crash
/// leaves, and the lock is what keeps another policy's run from removing it.
fn make_slot(trash: &OwnedFd, name: &[u8]) -> rustix::io::Result<OwnedFd> {
    loop {
        mkdirat(trash, name, Mode::RWXU)?;
        let Some(slot) = if_present(sys::open_folder(trash, name))? else {
            continue;
        };
        // Where there are no locks, the other run still removes no slot that has an item.
        let _ = flock(&slot, FlockOperation::LockExclusive);
        if if_present(sys::meta(trash, name))?.is_some() {
            return Ok(slot);
        }
    }
}

fn is_bare(slot: &OwnedFd) -> rustix::io::Result<bool> {
    let names = Names::all(sys::open_folder(slot, c".")?)?;
    Ok(names.iter().all(|(name, _)| {
        [LABEL, IGNORE]
            .map(str::as_bytes)
            .contains(&name.to_bytes())
    }))
}

/// Removes what lapse has written into a slot.
fn clear(slot: &OwnedFd) -> rustix::io::Result<()> {
    [LABEL, IGNORE]
        .into_iter()
        .try_for_each(|name| if_present(unlinkat(slot, name, AtFlags::empty())).map(drop))
}

/// When root cleans a user's own folder, that user must still be able to use its trash.
fn hand_over(made: impl AsFd, folder: &Meta, item: &Meta) {
    if folder.owner == item.owner {
        let _ = rustix::fs::fchown(made, Some(rustix::fs::Uid::from_raw(folder.owner)), None);
    }
}

/// Whether another run is filling the slot. If not, none can until `slot` is closed.
fn is_being_filled(slot: &OwnedFd) -> bool {
    flock(slot, FlockOperation::NonBlockingLockShared) == Err(Errno::WOULDBLOCK)
}

/// Removes a slot that has nothing but a label, and never anything more.
pub(super) fn remove_bare_slot(trash: &Parent, name: &[u8]) -> Outcome {
    let attempt = || {
        let slot = sys::open_folder(&trash.open, name)?;
        if is_being_filled(&slot) || !is_bare(&slot)? {
            return Ok(Outcome::Skipped(
                "another run is quarantining a path in it".into(),
            ));
        }
        clear(&slot)?;
        Ok(unlinked(unlinkat(&trash.open, name, AtFlags::REMOVEDIR)))
    };
    match attempt() {
        Err(Errno::NOENT) => Outcome::AlreadyGone,
        other => other.unwrap_or_else(|error| RemoveError::from(error).into()),
    }
}

/// Moves `name` from `parent` into the trash in `fixed`. The label is durable before the move. Returns
/// the name of its folder there.
pub(super) fn put(
    fixed: &Parent,
    parent: &Parent,
    name: &[u8],
    meta: &Meta,
    label: &TrashLabel,
) -> io::Result<Vec<u8>> {
    let is_new = match mkdirat(&fixed.open, TRASH, Mode::RWXU) {
        Ok(()) => true,
        Err(Errno::EXIST) => false,
        Err(error) => return Err(error.into()),
    };
    let trash = sys::open_folder(&fixed.open, TRASH)?;
    if is_new {
        hand_over(&trash, &fixed.meta, meta);
    }
    // The name shows in plans, so it starts like the path's own.
    let start = last_part(&label.path);
    let start = &start[..start.len().min(100)];
    let own = [
        start.strip_prefix(b".").unwrap_or(start),
        format!("@{}-{:x}", label.run, meta.id.inode).as_bytes(),
        &digest(&label.path).as_bytes()[..4],
    ]
    .concat();
    let slot = make_slot(&trash, &own)?;
    let moved = (|| {
        hand_over(&slot, &fixed.meta, meta);
        let write = |name: &str, text: &[u8]| {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let mut file = File::from(openat(&slot, name, flags, Mode::RUSR | Mode::WUSR)?);
            hand_over(&file, &fixed.meta, meta);
            file.write_all(text).map(|()| file)
        };
        write(IGNORE, b"*\n")?;
        write(LABEL, &label::encode(label.clone())?)?.sync_all()?;
        Ok(moving(&parent.open, name, meta, || {
            renameat(&parent.open, name, &slot, ITEM)
        })?)
    })();
    if moved.is_err() && matches!(sys::meta(&slot, ITEM), Err(Errno::NOENT)) {
        // What stays is listed as a leftover.
        let _ = (clear(&slot), unlinkat(&trash, &own[..], AtFlags::REMOVEDIR));
    }
    moved.map(|()| own)
}

fn read_label(slot: &Text) -> io::Result<TrashLabel> {
    let value: serde_json::Value = serde_json::from_reader(io::BufReader::new(
        sys::open_file(&slot.join(LABEL), false)?.take(MAX_LABEL_BYTES),
    ))?;
    let label = label::decode(value)?;
    let leaves = |path: &Text| {
        path.starts_with(b"/")
            || parts(path).next().is_none()
            || parts(path).any(|part| part == b"..")
    };
    if leaves(&label.path) || label.worktrees.iter().any(|(link, _)| leaves(link)) {
        Err(io::Error::other("its path leads out of the folder"))
    } else {
        Ok(label)
    }
}

/// A label from the future was written under a wrong clock. Its quarantine then counts from its slot's
/// ctime, which [`start_anew_if_ahead`] has put right.
fn by_a_right_clock(mut label: TrashLabel, slot: &Meta) -> TrashLabel {
    if label.at > now().plus(AHEAD) {
        let start = slot.changed.min(now());
        if let Some((_, until)) = &mut label.promise {
            *until = start.plus(until.since(label.at));
        }
        label.at = start;
    }
    label
}

pub(super) fn start_anew_if_ahead(system: &System, Trashed { entry, .. }: &Trashed) {
    if entry.stat.times.changed > now().plus(AHEAD) {
        let slot = entry.path.clone();
        // If this fails, the next apply tries again.
        let _ = shares::on(system, &entry.path, move || {
            rustix::fs::utimensat(
                sys::reach(&slot)?,
                c".",
                &modified_at(now()),
                AtFlags::empty(),
            )
        });
    }
}

/// What is in the trash of a fixed folder.
pub fn trash(folder: &Text, local: &Local) -> Result<Trash, Unknown> {
    let path = folder.join(TRASH);
    let cannot = |error| Unknown::cannot_read(&path, error);
    let mut trash = Trash::default();
    let open = match sys::open_folder(CWD, &path[..]) {
        Err(Errno::NOENT) => return Ok(trash),
        other => other.map_err(cannot)?,
    };
    let (own, names) = (
        sys::meta_of(&open).map_err(cannot)?,
        Names::all(&open).map_err(cannot)?,
    );
    for (name, _) in names.iter() {
        let slot = path.join(name.to_bytes());
        let mut read = || {
            let Some(meta) =
                if_present(sys::meta(&open, name))?.filter(|meta| meta.kind == FileKind::Folder)
            else {
                return Ok(());
            };
            let entry = meta.entry(slot.clone(), &own, now(), local);
            if name.to_bytes().starts_with(LEFTOVER_PREFIX.as_bytes()) {
                trash.leftovers.push(entry);
                return Ok(());
            }
            let Some(opened) = if_present(sys::open_folder(&open, name))? else {
                return Ok(());
            };
            if is_being_filled(&opened) {
                return Ok(());
            }
            // That is what a crash before the move, or after a restore, leaves.
            if is_bare(&opened)? {
                trash.leftovers.push(entry);
            } else {
                trash.items.push(Trashed {
                    entry,
                    label: by_a_right_clock(read_label(&slot)?, &meta),
                });
            }
            io::Result::Ok(())
        };
        if let Err(error) = read() {
            trash
                .unreadable
                .push((slot.clone(), Unknown::cannot_read(slot.join(LABEL), error)));
        }
    }
    trash.items.sort_by(|a, b| a.entry.path.cmp(&b.entry.path));
    trash.unreadable.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(trash)
}

#[derive(Debug, thiserror::Error)]
pub enum RestoreError {
    #[error("something else is there now")]
    Occupied,
    #[error("that folder is on another filesystem; copy {0} there instead")]
    OtherFilesystem(Text),
    #[error("git's entry for it cannot be put back ({0})")]
    GitEntry(OsError),
    #[error(transparent)]
    Os(OsError),
}

/// Moves a path from the trash in `folder` to `place`, making the folders between `top` and that. Never
/// overwrites, and follows no link.
pub fn restore(
    folder: &Text,
    item: &Trashed,
    (top, place): (&Text, &Text),
    local: &Local,
) -> Result<Vec<Warning>, RestoreError> {
    let origin = folder.join(&item.label.path);
    if place.path().symlink_metadata().is_ok() {
        return Err(RestoreError::Occupied);
    }
    let device = |path: &Text| sys::meta(CWD, &path[..]).map(|meta| meta.id.device);
    if device(top) != device(folder) {
        return Err(RestoreError::OtherFilesystem(item.entry.path.join(ITEM)));
    }
    let slot = &item.entry.path;
    for (number, (link, _)) in item.label.worktrees.iter().enumerate() {
        super::git_entries::restore(
            slot,
            number,
            &slot.join(ITEM).join(link),
            [&origin, place].map(|at| at.join(link)),
            local,
        )
        .map_err(|error| RestoreError::GitEntry(error.into()))?;
    }
    let names: Vec<_> = parts(crate::model::below(place, top).unwrap_or_default()).collect();
    let attempt = || {
        let (name, folders) = names.split_last().ok_or(Errno::INVAL)?;
        let parent = folders.iter().try_fold(sys::reach(top)?, |at, name| {
            match mkdirat(&at, *name, Mode::from_raw_mode(0o777)) {
                Ok(()) | Err(Errno::EXIST) => sys::open_folder(&at, *name),
                Err(error) => Err(error),
            }
        })?;
        let slot = sys::reach(&item.entry.path)?;
        moving(&slot, ITEM.as_bytes(), &sys::meta(&slot, ITEM)?, || {
            sys::rename_to_free(&slot, ITEM.as_bytes(), &parent, name)
        })?;
        // The state also notes the time, and an empty slot is listed as a leftover, so neither of
        // these has to work.
        let _ = rustix::fs::utimensat(
            &parent,
            *name,
            &modified_at(now()),
            AtFlags::SYMLINK_NOFOLLOW,
        );
        let _ = (
            clear(&slot),
            unlinkat(CWD, &item.entry.path[..], AtFlags::REMOVEDIR),
        );
        Ok(())
    };
    attempt().map_err(|error| match error {
        Errno::EXIST => RestoreError::Occupied,
        other => RestoreError::Os(other.into()),
    })?;
    let settle = |(link, commit): &(Text, Text)| {
        super::git_entries::settle(local, &place.join(link), commit)
    };
    Ok(item.label.worktrees.iter().filter_map(settle).collect())
}
