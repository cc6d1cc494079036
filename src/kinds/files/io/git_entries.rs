//! Removing git's entry for a worktree together with the worktree, and bringing both back.
//!
//! An entry leaves just after its worktree has lost its name, and comes back just before that has it
//! again. So a crash leaves at worst an entry with no worktree, which `git worktree prune` drops, and
//! never a worktree with no entry.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, lchown, symlink};
use std::path::Path;

use super::parent::Parent;
use super::touched::Touched;
use crate::kinds::files::graph::GitEntry;
use crate::kinds::probes::io::entry_of;
use crate::model::{Text, last_part, parent_of};
use crate::os::read_file;
use crate::policy::absolute;

/// Where the entry for the label's worktree with this number lies, in its folder of the trash.
fn in_slot(slot: &Text, number: usize) -> Text {
    slot.join(format!("git-entry-{number}"))
}

fn folder_of(path: &[u8]) -> Text {
    parent_of(path).unwrap_or(b"/").into()
}

impl GitEntry {
    /// Whether it is still this worktree's, and nobody has locked it.
    pub(super) fn may_go(&self) -> bool {
        let is_locked = self
            .folder
            .join("locked")
            .path()
            .try_exists()
            .unwrap_or(true);
        !is_locked && entry_of(&self.link).is_ok_and(|entry| entry.as_ref() == Some(&self.folder))
    }

    /// `trash` is the worktree's folder in the trash, and this entry's number in its label.
    pub(super) fn remove(
        &self,
        trash: Option<(&Text, usize)>,
        touched: &Touched,
    ) -> io::Result<()> {
        // This keeps the repository from looking young, and follows no link.
        let _entries = Parent::reach(&folder_of(&self.folder), touched)?;
        // Somebody has already made a new worktree at that path.
        if self.link.path().exists() {
            return Ok(());
        }
        let removed = match trash {
            Some((slot, number)) => move_tree(self.folder.path(), in_slot(slot, number).path()),
            None => fs::remove_dir_all(self.folder.path()),
        };
        removed.or_else(|error| {
            if self.folder.path().exists() {
                Err(error)
            } else {
                Ok(())
            }
        })
    }
}

/// Puts one entry back into its repository. `link` is the worktree's `.git` file in the trash, and
/// `origin` is where that will be.
pub(super) fn restore(
    slot: &Text,
    number: usize,
    link: &Text,
    origin: &Text,
    touched: &Touched,
) -> io::Result<()> {
    let saved = in_slot(slot, number);
    // It never left, or an earlier try has put it back.
    if !saved.path().try_exists()? {
        return Ok(());
    }
    let text = read_file(link)?;
    let named = text
        .trim_ascii_end()
        .strip_prefix(b"gitdir: ")
        .ok_or_else(|| io::Error::other("its `.git` file is damaged"))?;
    let wanted = absolute(&folder_of(origin), named);
    let entries = lexically_plain(&folder_of(&wanted));
    let repository = folder_of(&entries);
    if last_part(&entries) != b"worktrees" || !repository.join("HEAD").path().exists() {
        return Err(io::Error::other(format!(
            "its repository {repository} is gone; restore that first"
        )));
    }
    if !entries.path().exists() {
        fs::create_dir(entries.path())?;
        own_like(entries.path(), &repository.path().metadata()?);
    }
    let entries = Text::of_path(entries.path().canonicalize()?);
    let _entries = Parent::reach(&entries, touched)?;

    // Git may have given the name to another worktree meanwhile.
    let mut name = last_part(&wanted).to_vec();
    while entries.join(&name).path().exists() {
        name.push(b'1');
    }
    let entry = entries.join(&name);
    if name != last_part(&wanted) {
        fs::write(link.path(), [b"gitdir: ", &entry[..], b"\n"].concat())?;
    }
    move_tree(saved.path(), entry.path())
}

/// Takes out each `..`, which a path from a folder that is not there yet cannot go through.
fn lexically_plain(path: &Text) -> Text {
    crate::model::parts(path).fold("/".into(), |plain: Text, part| {
        if part == b".." {
            folder_of(&plain)
        } else {
            plain.join(part)
        }
    })
}

/// An entry and its worktree may be on two filesystems.
fn move_tree(from: &Path, to: &Path) -> io::Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            let partial = to.with_added_extension("partial");
            if let Err(error) = copy_tree(from, &partial).and_then(|()| fs::rename(&partial, to)) {
                let _ = fs::remove_dir_all(&partial);
                return Err(error);
            }
            fs::remove_dir_all(from)
        }
        other => other,
    }
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    let meta = from.symlink_metadata()?;
    if meta.is_dir() {
        fs::create_dir(to)?;
        for entry in from.read_dir()? {
            let name = entry?.file_name();
            copy_tree(&from.join(&name), &to.join(&name))?;
        }
        fs::set_permissions(to, meta.permissions())?;
    } else if meta.is_symlink() {
        symlink(from.read_link()?, to)?;
    } else if meta.is_file() {
        fs::copy(from, to)?;
    } else {
        // Such as the socket of a file monitor.
        return Ok(());
    }
    own_like(to, &meta);
    Ok(())
}

/// Only root may give a file away, and only root needs to.
fn own_like(path: &Path, model: &fs::Metadata) {
    let _ = lchown(path, Some(model.uid()), Some(model.gid()));
}
