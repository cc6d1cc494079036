//! The work that would be lost with a repository.

use super::is_a;
use crate::model::FileKind;
use crate::os::System;
use crate::os::sys;
use rustix::fs::CWD;
use std::io::ErrorKind;

use super::commits::{self, Repository};
use super::{Git, GitError, cannot_ask, lfs, split, working_tree};
use crate::model::{Text, Unknown, counted, last_part, parent_of};
use crate::os::{open_file, read_file};
use crate::policy::absolute;
use crate::providers::files::io::real;
use crate::providers::probes::readings::GitWork;

/// The lines of one of a repository's own files. A missing file has none.
pub(super) fn lines_of(system: &System, path: &Text) -> Result<Vec<Text>, Unknown> {
    match read_file(system, path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        other => other
            .map(|bytes| split(&bytes, b'\n'))
            .map_err(|error| Unknown::cannot_read(path, error)),
    }
}

/// What would be lost with a `.git` file or folder and its working tree, or with a bare repository.
pub fn git(system: &System, repository: &Text) -> Result<GitWork, Unknown> {
    inspect(system, repository, Extent::WithFiles).map_err(|why| cannot_ask(repository, why))
}

pub fn tracks(system: &System, root: &Text, path: &Text) -> Result<bool, Unknown> {
    let ask = || {
        let (mut git, [own, _]) = Git::open(system, &root.join(".git"))?;
        git.options.push("--literal-pathspecs".into());
        git.paths.push(path.clone());
        Ok(!keeping_times(&own, || git.output(&["ls-files", "-z", "--"]))??.is_empty())
    };
    ask().map_err(|why| cannot_ask(root, why))
}

/// How much of a repository would be lost.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    WithFiles,
    GitFolderAlone,
}

#[expect(clippy::disallowed_methods, reason = "in doubt, git is asked")]
pub(super) fn inspect(
    system: &System,
    repository: &Text,
    extent: Extent,
) -> Result<GitWork, GitError> {
    // Some tools leave an empty `.git` in their caches, to hide them from git.
    if repository
        .path()
        .symlink_metadata()
        .is_ok_and(|meta| meta.is_file() && meta.len() == 0)
    {
        return Ok(GitWork::default());
    }
    let (git, [own, common]) = Git::open(system, repository)?;

    let is_linked = own != common;
    let mut unsaved = Vec::new();
    let mut note = |count: usize, noun: &str, rest: &str| {
        if count > 0 {
            unsaved.push(counted(count, noun) + rest);
        }
    };
    if extent == Extent::WithFiles && working_tree(repository).is_some() {
        let [changed, untracked, overlooked] = keeping_times(&own, || changes(system, &git))??;
        note(changed, "changed file", "");
        note(untracked, "untracked path", "");
        note(overlooked, "file", " that git is told to overlook");
    }
    let refs = commits::refs(&git)?;
    note(
        usize::from(!is_linked && refs.iter().any(|it| it.name == "refs/stash")),
        "stash",
        "",
    );
    let worktrees = worktrees(system, &common)?;
    let main_folder = parent_of(&common)
        .filter(|_| last_part(&common) == b".git")
        .unwrap_or(&common);
    let mut own_folders = worktrees.clone();
    own_folders.push(main_folder.into());
    let mut repository_at = Repository {
        git: &git,
        own: &own,
        common: &common,
        folders: &own_folders,
        remotes: &commits::remotes(&git)?,
        trusts_this_host: false,
        copies: Default::default(),
    };
    let mut commits = repository_at.local_commits(system, &refs)?;
    // A copy on this host is weighed only if it is needed, since the plan may delete it.
    if commits > 0 {
        repository_at.trusts_this_host = true;
        commits = repository_at.local_commits(system, &refs)?;
    }
    let mut copies = Vec::from_iter(repository_at.copies.take());
    note(
        commits,
        "commit",
        if is_linked {
            " on no branch"
        } else {
            " on no remote"
        },
    );
    // Each may have put changes aside that no stash lists.
    let under_way = [
        "rebase-merge",
        "rebase-apply",
        "sequencer",
        "MERGE_HEAD",
        "MERGE_AUTOSTASH",
    ];
    let signs: Result<Vec<bool>, Unknown> = under_way
        .iter()
        .map(|name| exists(&own.join(name)))
        .collect();
    if signs?.contains(&true) {
        unsaved.push("a rebase or merge is under way".into());
    }
    if is_linked && exists(&own.join("locked"))? {
        unsaved.push("the worktree is locked".into());
    }
    for module in submodules(system, &own.join("modules"))? {
        let inner = inspect(system, &module, extent)?;
        copies.extend(inner.copies);
        unsaved.extend(
            inner
                .unsaved
                .map(|what| format!("{what} in the submodule {}", Text::from(last_part(&module)))),
        );
    }
    Ok(GitWork {
        copies,
        unsaved: (!unsaved.is_empty()).then(|| unsaved.join(", ")),
        worktrees: if is_linked { Vec::new() } else { worktrees },
    })
}

/// Git updates the mtime of a split index's shared file whenever it reads it, which would make the
/// folder young.
fn keeping_times<T>(own: &Text, read_index: impl FnOnce() -> T) -> Result<T, Unknown> {
    let shared = entries(own)?
        .into_iter()
        .filter(|path| last_part(path).starts_with(b"sharedindex."));
    let times: Vec<_> = shared
        .flat_map(|path| {
            open_file(&path, false).and_then(|file| Ok((file.metadata()?.modified()?, file)))
        })
        .collect();
    let result = read_index();
    for (modified, file) in times {
        // If lapse may not set the time, git could not have changed it either.
        let _ = file.set_modified(modified);
    }
    Ok(result)
}

/// How many files are changed, untracked, and marked so that `git status` does not look at them.
fn changes(system: &System, git: &Git) -> Result<[usize; 3], GitError> {
    // Each submodule is asked by itself, with its own filters off.
    let status = git.lines(&[
        "status",
        "--porcelain=v2",
        "-z",
        "--no-renames",
        "--untracked-files=normal",
        "--ignore-submodules=dirty",
    ]);
    let index = git.lines(&["ls-files", "-v", "-z"]);
    let lines = status.iter().flatten();
    let modified: Vec<&[u8]> = lines.filter_map(only_modified).collect();
    let unchanged = lfs::count_unchanged(system, git, &modified);
    let mut status = status?;
    // The settings may ask for headers.
    status.retain(|line| !line.starts_with(b"# "));
    let index = index?;
    let untracked = status.iter().filter(|line| line.starts_with(b"? ")).count();
    // A sparse checkout marks the files that it leaves out in the same way.
    let is_overlooked = |line: &&Text| matches!(&line[..], [b'S' | b'a'..=b'z', b' ', name @ ..] if git.folder.join(name).path().symlink_metadata().is_ok());
    Ok([
        status.len() - untracked - unchanged?,
        untracked,
        index.iter().filter(is_overlooked).count(),
    ])
}

/// The path in a line of `git status`, if only its contents differ, and only from the index.
fn only_modified(line: &Text) -> Option<&[u8]> {
    match line.splitn(9, |&byte| byte == b' ').collect::<Vec<_>>()[..] {
        [b"1", b".M", b"N...", _, index_mode, own_mode, _, _, path] if index_mode == own_mode => {
            Some(path)
        }
        _ => None,
    }
}

/// What is in one of a repository's own folders. A missing folder is empty.
pub(super) fn entries(folder: &Text) -> Result<Vec<Text>, Unknown> {
    match folder.path().read_dir().and_then(|entries| {
        entries
            .map(|entry| Ok(Text::of_path(entry?.path())))
            .collect()
    }) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        other => other.map_err(|error| Unknown::cannot_read(folder, error)),
    }
}

/// The repositories of submodules, which outlive their working trees. Their names may hold slashes.
fn submodules(system: &System, modules: &Text) -> Result<Vec<Text>, Unknown> {
    let is_folder = |path: &Text| {
        let found = sys::if_present(sys::meta(CWD, &path[..]))
            .map_err(|error| Unknown::cannot_read(path, error))?;
        Ok::<_, Unknown>(found.is_some_and(|meta| meta.kind == FileKind::Folder))
    };
    let mut found = Vec::new();
    let mut folders = vec![modules.clone()];
    while let Some(folder) = folders.pop() {
        if !is_folder(&folder)? {
            continue;
        }
        if is_a(system, FileKind::File, &folder.join("HEAD"))? {
            found.push(folder);
        } else {
            folders.extend(entries(&folder)?);
        }
    }
    found.sort();
    Ok(found)
}

fn exists(path: &Text) -> Result<bool, Unknown> {
    path.path()
        .try_exists()
        .map_err(|error| Unknown::cannot_read(path, error))
}

/// The linked worktrees that still exist.
fn worktrees(system: &System, common: &Text) -> Result<Vec<Text>, Unknown> {
    let mut found = Vec::new();
    for admin in entries(&common.join("worktrees"))? {
        let Some(link) = lines_of(system, &admin.join("gitdir"))?
            .first()
            .map(|link| absolute(&admin, link))
        else {
            continue;
        };
        // A locked worktree may be on a disk that is not plugged in.
        if exists(&link)? || exists(&admin.join("locked"))? {
            found.push(real(system, &parent_of(&link).unwrap_or(b"/").into())?);
        }
    }
    found.sort();
    Ok(found)
}
