//! Removing git's entry for a worktree together with the worktree, and bringing both back.
//!
//! An entry leaves just after its worktree has lost its name, and comes back just before that has it
//! again. So a crash leaves at worst an entry with no worktree, which `git worktree prune` drops, and
//! never a worktree with no entry.

use crate::os::System;
use crate::providers::Local;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, lchown, symlink};
use std::path::Path;

use super::parent::Parent;
use crate::model::{Text, Warning, WarningCode, last_part, parent_of};
use crate::os::read_file;
use crate::policy::absolute;
use crate::providers::files::graph::GitEntry;
use crate::providers::probes::io::{Meanwhile, entry_of, settle_restored};

/// Where the entry for the label's worktree with this number lies, in its folder of the trash.
fn in_slot(slot: &Text, number: usize) -> Text {
    slot.join(format!("git-entry-{number}"))
}

fn folder_of(path: &[u8]) -> Text {
    parent_of(path).unwrap_or(b"/").into()
}

impl GitEntry {
    /// Whether it is still this worktree's, and nobody has locked it.
    #[expect(clippy::disallowed_methods, reason = "a failure keeps the entry")]
    pub(super) fn may_go(&self, system: &System) -> bool {
        let is_locked = self
            .folder
            .join("locked")
            .path()
            .try_exists()
            .unwrap_or(true);
        !is_locked
            && entry_of(system, &self.link).is_ok_and(|entry| entry.as_ref() == Some(&self.folder))
    }

    /// `trash` is the worktree's folder in the trash, and this entry's number in its label.
    pub(super) fn remove(&self, trash: Option<(&Text, usize)>, local: &Local) -> io::Result<()> {
        // This keeps the repository from looking young, and follows no link.
        let _entries = Parent::reach(&folder_of(&self.folder), &local.touched)?;
        // Somebody has already made a new worktree at that path.
        if self.link.path().try_exists()? {
            return Ok(());
        }
        let removed = match trash {
            Some((slot, number)) => move_tree(self.folder.path(), in_slot(slot, number).path()),
            None => fs::remove_dir_all(self.folder.path()),
        };
        removed.or_else(|error| match self.folder.path().try_exists() {
            Ok(false) => Ok(()),
            Ok(true) | Err(_) => Err(error),
        })
    }
}

/// Puts one entry back into its repository. `link` is the worktree's `.git` file in the trash, which was
/// at `origin` and will be at `place`.
pub(super) fn restore(
    slot: &Text,
    number: usize,
    link: &Text,
    [origin, place]: [Text; 2],
    local: &Local,
) -> io::Result<()> {
    let saved = in_slot(slot, number);
    // It never left, or an earlier try has put it back.
    if !saved.path().try_exists()? {
        return Ok(());
    }
    let text = read_file(local, link)?;
    let named = text
        .trim_ascii_end()
        .strip_prefix(b"gitdir: ")
        .ok_or_else(|| io::Error::other("its `.git` file is damaged"))?;
    let wanted = absolute(&folder_of(&origin), named);
    let entries = lexically_plain(&folder_of(&wanted));
    let repository = folder_of(&entries);
    if last_part(&entries) != b"worktrees" || !repository.join("HEAD").path().try_exists()? {
        return Err(io::Error::other(format!(
            "its repository {repository} is gone; restore that first"
        )));
    }
    if !entries.path().try_exists()? {
        fs::create_dir(entries.path())?;
        own_like(entries.path(), &repository.path().metadata()?);
    }
    let entries = Text::of_path(entries.path().canonicalize()?);
    let _entries = Parent::reach(&entries, &local.touched)?;

    // Git may have given the name to another worktree meanwhile.
    let mut name = last_part(&wanted).to_vec();
    while entries.join(&name).path().try_exists()? {
        name.push(b'1');
    }
    let entry = entries.join(&name);
    if name != last_part(&wanted) || place != origin {
        rewrite(saved.join("gitdir").path(), &[&place[..], b"\n"])?;
        rewrite(link.path(), &[b"gitdir: ", &entry[..], b"\n"])?;
    }
    move_tree(saved.path(), entry.path())
}

/// Follows no link, since the file is its user's.
fn rewrite(file: &Path, parts: &[&[u8]]) -> io::Result<()> {
    let before = file.symlink_metadata()?;
    fs::remove_file(file)?;
    io::Write::write_all(&mut fs::File::create_new(file)?, &parts.concat())?;
    own_like(file, &before);
    Ok(())
}

/// Makes a worktree that has come back agree with its repository as that is now. `link` is its `.git`
/// file.
#[expect(clippy::disallowed_methods, reason = "the warning says what is left")]
pub(super) fn settle(system: &System, link: &Text, commit: &Text) -> Option<Warning> {
    let worktree = folder_of(link);
    let warning = |what: String, help: &str| {
        Some(
            WarningCode::WorktreeChanged
                .says(format_args!("{worktree} {what}"))
                .help(help),
        )
    };
    match settle_restored(system, link, commit) {
        Ok(Meanwhile::Nothing) => None,
        Ok(Meanwhile::BranchLost(branch)) => warning(
            format!(
                "is detached at {commit}, since its branch {branch} has moved, gone or been checked out elsewhere"
            ),
            "give it a branch with `git switch`",
        ),
        Ok(Meanwhile::ObjectsLost) => {
            let removed = entry_of(system, link)
                .ok()
                .flatten()
                .map(|entry| fs::remove_dir_all(entry.path()));
            let is_plain = matches!(removed, Some(Ok(()))) && fs::remove_file(link.path()).is_ok();
            let help = if is_plain {
                "its files are back as a plain folder"
            } else {
                "copy its files, then run `git worktree remove --force`"
            };
            warning(
                "needs a commit or a staged file that git has dropped meanwhile".into(),
                help,
            )
        }
        Err(cause) => warning(
            format!("could not be checked: {cause}"),
            "run `git status` in it",
        ),
    }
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
