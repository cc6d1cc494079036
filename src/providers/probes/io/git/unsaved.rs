//! The work that would be lost with a repository.

use super::is_a;
use crate::model::FileKind;
use crate::os::System;
use crate::os::sys;
use rustix::fs::CWD;
use std::io::ErrorKind;

use super::commits::{self, Repository};
use super::worktrees::named_by;
use super::{Git, GitError, cannot_ask, ignored, lfs, split, working_tree};
use crate::model::{Text, Unknown, at_or_below, counted, last_part, parent_of};
use crate::os::{open_file, read_file};
use crate::policy::absolute;
use crate::providers::files::io::real;
use crate::providers::probes::readings::{GitWork, Work};
use std::collections::BTreeSet;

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

/// Those of `paths` that the working tree `root` tracks, or tracks a file in.
pub fn tracked(system: &System, root: &Text, paths: &[Text]) -> Result<BTreeSet<Text>, Unknown> {
    /// How many fit on any command line.
    const PIECE: usize = 200;
    let ask = || {
        let link = root.join(".git");
        let mut git = Git::at(system, &link);
        git.options.push("--literal-pathspecs".into());
        let own = named_by(system, &link)?.unwrap_or(link);
        let mut tracked = BTreeSet::new();
        for piece in paths.chunks(PIECE) {
            git.paths = piece.into();
            let files = keeping_times(&own, || git.lines(&["ls-files", "-z", "--"]))??;
            for file in files.iter().map(|it| root.join(it)) {
                // Git may spell a name otherwise than the disk does, and then it could be in any of them.
                let own = piece.iter().find(|path| at_or_below(&file, path));
                tracked.extend(own.map_or(piece, std::slice::from_ref).iter().cloned());
            }
        }
        Ok(tracked)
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
    let main_folder = working_tree(&common).unwrap_or(common.clone());
    let mut work = Vec::new();
    let mut note = |kind: Work, count: usize, noun: &str, rest: &str| {
        if count > 0 {
            work.push((kind, counted(count, noun) + rest));
        }
    };
    if extent == Extent::WithFiles && working_tree(repository).is_some() {
        let status = keeping_times(&own, || status(system, &git))??;
        note(Work::Changes, status.changed, "changed file", "");
        note(Work::Untracked, status.untracked, "untracked path", "");
        note(
            Work::Changes,
            status.overlooked,
            "file",
            " that git is told to overlook",
        );
        let main = Some(&main_folder).filter(|_| is_linked);
        let precious = ignored::precious(system, &git.folder, status.ignored, main)?;
        if let Some(first) = precious.first() {
            let such = if precious.len() > 1 { ", such as" } else { ":" };
            note(
                Work::Ignored,
                precious.len(),
                "ignored file",
                &format!("{such} {first}"),
            );
        }
    }
    let refs = commits::refs(&git)?;
    note(
        Work::Stashes,
        usize::from(!is_linked && refs.iter().any(|it| it.name == "refs/stash")),
        "stash",
        "",
    );
    let worktrees = worktrees(system, &common)?;
    let mut own_folders = worktrees.clone();
    own_folders.push(main_folder);
    let mut repository_at = Repository {
        git: &git,
        own: &own,
        common: &common,
        folders: &own_folders,
        remotes: &commits::remotes(&git),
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
        Work::Commits,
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
        work.push((Work::Stashes, "a rebase or merge is under way".into()));
    }
    let is_locked = is_linked && exists(&own.join("locked"))?;
    for module in submodules(system, &own.join("modules"))? {
        let inner = inspect(system, &module, extent)?;
        copies.extend(inner.copies);
        let name = Text::from(last_part(&module));
        let in_it = |(kind, what)| (kind, format!("{what} in the submodule {name}"));
        work.extend(inner.work.into_iter().map(in_it));
    }
    Ok(GitWork {
        copies,
        unsaved: is_locked.then(|| "the worktree is locked".into()),
        work,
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

struct Status {
    changed: usize,
    untracked: usize,
    /// Marked so that `git status` does not look at them.
    overlooked: usize,
    /// A folder's path ends in `/`.
    ignored: Vec<Text>,
}

fn status(system: &System, git: &Git) -> Result<Status, GitError> {
    // Each submodule is asked by itself, with its own filters off.
    let status = git.lines(&[
        "status",
        "--porcelain=v2",
        "-z",
        "--no-renames",
        "--untracked-files=normal",
        "--ignored=matching",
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
    let ignored = status.extract_if(.., |line| line.starts_with(b"! "));
    let ignored = ignored.map(|line| Text::from(&line[2..])).collect();
    let untracked = status.iter().filter(|line| line.starts_with(b"? ")).count();
    // A sparse checkout marks the files that it leaves out in the same way.
    let is_overlooked = |line: &&Text| matches!(&line[..], [b'S' | b'a'..=b'z', b' ', name @ ..] if git.folder.join(name).path().symlink_metadata().is_ok());
    Ok(Status {
        changed: status.len() - untracked - unchanged?,
        untracked,
        overlooked: index.iter().filter(is_overlooked).count(),
        ignored,
    })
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
