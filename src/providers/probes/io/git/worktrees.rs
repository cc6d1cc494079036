//! Linked worktrees, and the entries that their repository keeps for them.
//!
//! A worktree's `.git` file names its entry, `REPOSITORY/worktrees/NAME`, and the file `gitdir` in
//! that entry names the `.git` file. They belong together only while both say so: a copy of a
//! worktree names its original's entry.

use super::is_a;
use crate::model::FileKind;
use crate::os::System;
use rustix::fs::CWD;

use super::unsaved::{Extent, entries, inspect, lines_of};
use super::{Git, GitError, cannot_ask};
use crate::model::{Doubt, Text, Unknown, last_part, parent_of};
use crate::os::sys;
use crate::policy::absolute;
use crate::providers::files::io::real;
use crate::providers::probes::readings::{MOVES, Work, Worktree, WorktreeEntry};

fn folder_of(path: &Text) -> Text {
    parent_of(path).unwrap_or(b"/").into()
}

/// The folder that a `.git` file names, with links resolved. `None` if it is no such file.
pub(super) fn named_by(system: &System, link: &Text) -> Result<Option<Text>, Unknown> {
    if !is_a(system, FileKind::File, link)? {
        return Ok(None);
    }
    let lines = lines_of(system, link)?;
    let named = lines
        .first()
        .and_then(|line| line.trim_ascii_end().strip_prefix(b"gitdir: "));
    named
        .map(|named| real(system, &absolute(&folder_of(link), named)))
        .transpose()
}

/// The entry that a `.git` file names, if that names the file in turn.
pub fn entry_of(system: &System, link: &Text) -> Result<Option<Text>, Unknown> {
    let is_an_entry = |entry: &Text| last_part(&folder_of(entry)) == b"worktrees";
    let Some(entry) = named_by(system, link)?.filter(is_an_entry) else {
        return Ok(None);
    };
    let Some(back) = lines_of(system, &entry.join("gitdir"))?.pop() else {
        return Ok(None);
    };
    let back = real(system, &absolute(&entry, back.trim_ascii_end()))?;
    Ok((back == *link).then_some(entry))
}

pub fn worktree_entry(system: &System, link: &Text) -> Result<Option<WorktreeEntry>, Unknown> {
    let Some(folder) = entry_of(system, link)? else {
        return Ok(None);
    };
    let work =
        inspect(system, link, Extent::GitFolderAlone).map_err(|why| cannot_ask(link, why))?;
    let commit = head(&Git::at(system, link)).map_err(|why| cannot_ask(link, why))?;
    Ok(Some(WorktreeEntry {
        folder,
        commit,
        needed_for: work.in_words(Work::ALL),
    }))
}

/// Empty if `HEAD` names a branch that does not exist.
fn head(git: &Git) -> Result<Text, GitError> {
    Ok(git
        .run(&["rev-parse", "--quiet", "--verify", "HEAD"])?
        .stdout
        .trim_ascii()
        .into())
}

/// What has become of a worktree's commit and branch while it was in the trash.
pub enum Meanwhile {
    Nothing,
    /// Its branch has moved, gone or been checked out elsewhere. So it is now detached at its commit.
    BranchLost(Text),
    /// Git has dropped objects that it needs. Its entry would make `git gc` and `git fetch` fail.
    ObjectsLost,
}

/// Looks at a worktree that has just come back, and that had `commit` checked out.
pub fn settle_restored(system: &System, link: &Text, commit: &Text) -> Result<Meanwhile, Unknown> {
    let settle = || {
        let (git, [_, common]) = Git::open(system, link)?;
        let id = commit.to_string();
        let needed = [
            "rev-list",
            "--quiet",
            "--single-worktree",
            "--objects",
            "--indexed-objects",
            "--no-walk",
            &id,
            "--",
        ];
        if git.run(&needed)?.code != 0 {
            // git says the same of an object that it may not read as of one that is gone.
            check_readable(&common.join("objects"))?;
            return Ok(Meanwhile::ObjectsLost);
        }
        let branch = Text::from(git.output(&["branch", "--show-current"])?.trim_ascii());
        let users = listed(system, &common)?
            .into_iter()
            .filter(|it| it.branch == branch)
            .count();
        if branch.is_empty() || (users == 1 && head(&git)? == *commit) {
            return Ok(Meanwhile::Nothing);
        }
        git.output(&["update-ref", "--no-deref", "HEAD", &id])?;
        Ok(Meanwhile::BranchLost(branch))
    };
    if commit.is_empty() || !commit.iter().all(u8::is_ascii_hexdigit) {
        return Ok(Meanwhile::Nothing);
    }
    settle().map_err(|why| cannot_ask(link, why))
}

pub fn worktrees(system: &System, repository: &Text) -> Result<Vec<Worktree>, Unknown> {
    let dot_git = repository.join(".git");
    let common = match named_by(system, &dot_git)? {
        Some(separate) => separate,
        None if is_a(system, FileKind::Folder, &dot_git)? => real(system, &dot_git)?,
        None => repository.clone(),
    };
    // Most clones have none, and neither has a folder that is itself a linked worktree.
    let known = entries(&common.join("worktrees"))?;
    if known.is_empty() {
        return Ok(Vec::new());
    }
    // Git passes over an entry that it cannot read.
    for entry in &known {
        if is_a(system, FileKind::Folder, entry)? {
            lines_of(system, &entry.join("gitdir"))?;
        }
    }
    let mut found = Vec::new();
    for Worktree { path, branch, .. } in
        listed(system, &common).map_err(|why| cannot_ask(repository, why))?
    {
        let path = real(system, &path)?;
        // What is at that path now may be anything, such as a clone of its own.
        let Some(entry) =
            entry_of(system, &path.join(".git"))?.filter(|entry| known.contains(entry))
        else {
            continue;
        };
        if branch.is_empty() {
            let cause = format_args!("git cannot read {}", entry.join("HEAD"));
            return Err(Doubt::ProbeFailed.because(cause));
        }
        let mut moved = None;
        for file in MOVES.map(|name| entry.join(name)) {
            let found = sys::if_present(sys::meta(CWD, &file[..]))
                .map_err(|error| Unknown::cannot_read(&file, error))?;
            moved = moved.max(found.map(|meta| meta.modified));
        }
        found.push(Worktree {
            path,
            branch,
            moved,
        });
    }
    Ok(found)
}

fn listed(system: &System, common: &Text) -> Result<Vec<Worktree>, GitError> {
    let git = Git::new(
        system,
        common.clone(),
        vec!["--git-dir".into(), common.clone()],
    );
    let mut worktrees: Vec<Worktree> = Vec::new();
    for line in git.lines(&["worktree", "list", "--porcelain"])? {
        if let Some(path) = line.strip_prefix(b"worktree ") {
            worktrees.push(Worktree {
                path: path.into(),
                branch: Text::default(),
                moved: None,
            });
        } else if let Some(latest) = worktrees.last_mut() {
            if let Some(branch) = line.strip_prefix(b"branch ") {
                latest.branch = branch.strip_prefix(b"refs/heads/").unwrap_or(branch).into();
            } else if &line[..] == b"detached" {
                latest.branch = "HEAD".into();
            }
        }
    }
    Ok(worktrees)
}

/// Fails unless lapse may read all in a repository's folder of objects, which is two levels deep.
fn check_readable(objects: &Text) -> Result<(), Unknown> {
    let check = || {
        for folder in objects.path().read_dir()? {
            let folder = folder?.path();
            if folder.metadata()?.is_dir() {
                for file in folder.read_dir()? {
                    crate::os::sys::open_quietly(
                        rustix::fs::CWD,
                        &file?.path(),
                        rustix::fs::OFlags::NONBLOCK,
                    )?;
                }
            }
        }
        std::io::Result::Ok(())
    };
    check().map_err(|error| Unknown::cannot_read(objects, error))
}
