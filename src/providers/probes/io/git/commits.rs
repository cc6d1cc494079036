//! The commits that only this repository has.
//!
//! Git is asked about every ref and reflog, since a reftable repository has neither as files. It keeps
//! no note of where a tag came from, so that has to be inferred, and a tag counts as local unless
//! something speaks for a fetch.
//!
//! A tag's commit counts as fetched if no reflog says that it was made here, nobody who works in this clone
//! committed it after the clone was made, and it is no newer than the last fetch. For refs that servers name, such
//! as `refs/pipelines/*` and `refs/pull/*`, the first is enough.

use crate::model::number_in;
use crate::os::System;
use crate::os::sys;
use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;

use super::unsaved::lines_of;
use super::{Git, GitError, merged};
use crate::model::{HashSet, Text, at_or_below};
use crate::os::shares;
use crate::policy::absolute;
use std::cell::RefCell;

/// Only a fetch makes refs here.
const FROM_SERVERS: &str = "pipelines merge-requests pull pull-requests changes environments keep-around workloads prefetch";
/// Each worktree has its own.
const PER_WORKTREE: [&str; 3] = ["refs/worktree/*", "refs/bisect/*", "refs/rewritten/*"];
/// How many commits are named to git as saved. Any more count as unsaved.
const MOST_SAVED: usize = 20_000;

pub struct Repository<'a> {
    pub git: &'a Git,
    /// Its own git folder, and the one that its worktrees share.
    pub own: &'a Text,
    pub common: &'a Text,
    /// Its working trees. A commit that was fetched from one of them has no other copy.
    pub folders: &'a [Text],
    /// Each remote's name, with its folder if it is on this host.
    pub remotes: &'a [(String, Option<Text>)],
    /// Whether a fetch from a folder on this host saves a commit.
    pub trusts_this_host: bool,
    /// The folders that were trusted.
    pub copies: RefCell<BTreeSet<Text>>,
}

/// The folder that a remote's address names, unless that is on another host.
fn folder_at(git: &Git, address: &str) -> Option<Text> {
    let path = address.strip_prefix("file://").unwrap_or(address);
    let is_remote = path
        .split('/')
        .next()
        .is_some_and(|start| start.contains(':'));
    (!is_remote).then(|| absolute(&git.folder, path.as_bytes()))
}

pub fn remotes(git: &Git) -> Vec<(String, Option<Text>)> {
    let remotes = git.of_remotes("url");
    remotes
        .map(|(name, address)| (name, folder_at(git, &address)))
        .collect()
}

pub struct Ref {
    pub name: String,
    /// What it leads to, past any tag object.
    id: String,
    /// In seconds since 1970. `None` for what is no commit.
    committed: Option<i64>,
    /// An email address.
    committer: String,
}

/// What the reflogs say.
#[derive(Default)]
struct Reflogs {
    /// The commits that were made here.
    made: HashSet<String>,
    fetched: HashSet<String>,
    /// The email addresses of those who have worked here.
    users: HashSet<String>,
    oldest: Option<i64>,
    last_fetch: Option<i64>,
}

pub fn refs(git: &Git) -> Result<Vec<Ref>, GitError> {
    // Asking for a date makes a missing object an error.
    let format = "--format=%(refname) %(objectname) %(committerdate:unix) %(*objectname) %(*committerdate:unix) %(committeremail)%(*committeremail)";
    let parse = |line: &Text| {
        let line = line.to_string();
        let [name, id, date, peeled, peeled_date, committer] =
            line.splitn(6, ' ').collect::<Vec<_>>()[..]
        else {
            return Err(GitError::UnexpectedRef);
        };
        let (id, date) = if peeled.is_empty() {
            (id, date)
        } else {
            (peeled, peeled_date)
        };
        Ok(Ref {
            name: name.into(),
            id: id.into(),
            committed: number_in(date),
            committer: committer.trim_matches(['<', '>']).into(),
        })
    };
    git.lines(&["for-each-ref", format])?
        .iter()
        .map(parse)
        .collect()
}

/// The object id that a line starts with.
fn id_in(line: &Text) -> Option<String> {
    let word = line.split(u8::is_ascii_whitespace).next()?;
    (word.len() >= 40 && word.iter().all(u8::is_ascii_hexdigit))
        .then(|| Text::from(word).to_string())
}

impl Repository<'_> {
    /// Counts the commits that were neither fetched, pushed nor merged. In a linked worktree, only those that no
    /// shared ref has.
    pub fn local_commits(&self, system: &System, refs: &[Ref]) -> Result<usize, GitError> {
        let reflogs = self.reflogs(system)?;
        // A CI checkout or a shallow clone has commits that no remote-tracking branch names.
        let mut listed = lines_of(system, &self.common.join("shallow"))?;
        for folder in [self.own, self.common] {
            listed.extend(lines_of(system, &folder.join("FETCH_HEAD"))?);
        }
        let is_from_elsewhere = |line: &&Text| {
            let line = line.to_string();
            let about = line.rsplit_once('\t').map(|(_, about)| about);
            !about.is_some_and(|about| {
                self.is_own(
                    system,
                    about
                        .rsplit_once("' of ")
                        .map_or(about, |(_, source)| source),
                )
            })
        };
        let mut saved: Vec<String> = listed
            .iter()
            .filter(is_from_elsewhere)
            .filter_map(id_in)
            .collect();
        let mut inferred: HashSet<&String> = reflogs.fetched.iter().collect();

        let mut args = vec![
            "rev-list".to_owned(),
            "--parents".into(),
            "--ignore-missing".into(),
            "HEAD".into(),
        ];
        let mut remotes = vec!["--remotes".to_owned()];
        if self.own == self.common {
            let tracked = self.tracked_namespaces();
            let has_remote = refs.iter().any(|it| it.name.starts_with("refs/remotes/"))
                || reflogs.last_fetch.is_some();
            let was_fetched = |it: &&Ref| {
                let is_tracked = tracked.iter().any(|start| it.name.starts_with(start));
                is_tracked || self.is_fetched_tag(it, &reflogs, has_remote)
            };

            let untrusted: Vec<&str> = self
                .remotes
                .iter()
                .map(|(name, _)| &name[..])
                .filter(|name| self.is_own(system, name))
                .collect();
            args.extend(
                untrusted
                    .iter()
                    .map(|name| format!("--exclude=refs/remotes/{name}/*")),
            );
            args.extend(["--exclude=refs/stash", "--glob=refs/*", "--not"].map(Into::into));
            remotes.splice(
                ..0,
                untrusted.iter().map(|name| format!("--exclude={name}/*")),
            );
            args.extend(remotes.iter().cloned());
            let is_untrusted = |it: &&Ref| {
                untrusted
                    .iter()
                    .any(|name| it.name.starts_with(&format!("refs/remotes/{name}/")))
            };
            let trusted: HashSet<&String> = refs
                .iter()
                .filter(|it| !is_untrusted(it))
                .filter(was_fetched)
                .map(|it| &it.id)
                .collect();
            inferred.extend(trusted);
        } else {
            args.extend(PER_WORKTREE.map(|refs| format!("--glob={refs}")));
            args.push("--not".into());
            args.extend(PER_WORKTREE.map(|refs| format!("--exclude={refs}")));
            args.push("--glob=refs/*".into());
        }
        saved.extend(
            inferred
                .into_iter()
                .filter(|id| !reflogs.made.contains(*id))
                .cloned(),
        );
        args.extend(saved.into_iter().take(MOST_SAVED).chain(["--".into()]));
        let lines = self
            .git
            .lines(&args.iter().map(String::as_str).collect::<Vec<_>>())?;
        let with_parents = |line: &Text| {
            let mut ids = Vec::from_iter(line.to_string().split(' ').map(String::from));
            (ids.remove(0), ids)
        };
        merged::unmerged(
            self.git,
            &lines.iter().map(with_parents).collect(),
            &remotes,
        )
    }

    /// Whether a fetch from this remote, or this address, has saved nothing. That is so for one of the
    /// repository's own folders, and for a folder that is gone.
    fn is_own(&self, system: &System, source: &str) -> bool {
        let folder = match self.remotes.iter().find(|(name, _)| name == source) {
            Some((_, folder)) => folder.clone(),
            // A bare word is a remote that has been renamed since.
            None => folder_at(self.git, source).filter(|_| {
                source.starts_with('/') || (source.contains(['/', '.']) && !source.contains(' '))
            }),
        };
        let Some(folder) = folder else {
            return false;
        };
        // Git notes an address without its `.git`.
        let with_ending = Text::from([&folder[..], b".git"].concat().as_slice());
        let found = [folder, with_ending].into_iter().find_map(|path| {
            shares::through(system, &path, crate::os::real_path)
                .into_iter()
                .next()
        });
        match found.filter(|path| {
            self.trusts_this_host && !self.folders.iter().any(|own| at_or_below(path, own))
        }) {
            Some(copy) => {
                self.copies.borrow_mut().insert(copy);
                false
            }
            None => true,
        }
    }

    fn reflogs(&self, system: &System) -> Result<Reflogs, GitError> {
        let format = "--format=%ge%x09%H %gd %gs";
        let lines = self.git.lines(&[
            "log",
            "--walk-reflogs",
            "--all",
            "--ignore-missing",
            "--date=unix",
            format,
        ])?;
        let mut reflogs = Reflogs::default();
        for line in lines.iter().map(Text::to_string) {
            let (user, line) = line.split_once('\t').unwrap_or(("", &line));
            reflogs.users.insert(user.into());
            // `3f2a… main@{1767225600} fetch origin: fast-forward`
            let mut words = line.split(' ');
            let (Some(id), Some(selector), Some(action)) =
                (words.next(), words.next(), words.next())
            else {
                continue;
            };
            let time: Option<i64> = selector
                .rsplit('{')
                .next()
                .and_then(|it| number_in(it.trim_end_matches('}')));
            reflogs.oldest = reflogs.oldest.into_iter().chain(time).min();
            let is_fast_forward = line.to_lowercase().ends_with("fast-forward");
            match action.trim_end_matches(':') {
                "clone" | "fetch" => {
                    let command = line.rsplit_once(": ").map_or("", |(command, _)| command);
                    let named = command
                        .split(' ')
                        .skip(3)
                        .find(|word| !word.starts_with('-'));
                    let source = line
                        .split_once(" clone: from ")
                        .map(|(_, address)| address)
                        .or(named);
                    // `origin` is no folder, but `.` and `../worktree` are.
                    if !source.is_some_and(|source| self.is_own(system, source)) {
                        reflogs.fetched.insert(id.into());
                        reflogs.last_fetch = reflogs.last_fetch.max(time);
                    }
                }
                "commit" | "merge" | "pull" | "rebase" | "cherry-pick" | "revert" | "am"
                    if !is_fast_forward && !line.contains("(start)") =>
                {
                    reflogs.made.insert(id.into());
                }
                _ => {}
            }
        }
        Ok(reflogs)
    }

    /// Where only fetches write: what servers name, and what a remote is set to fetch into.
    fn tracked_namespaces(&self) -> Vec<String> {
        // A bare repository may be that server.
        if self.git.folder == *self.common {
            return Vec::new();
        }
        let settings = Vec::from_iter(self.git.of_remotes("fetch"));
        let configured = settings
            .iter()
            .filter_map(|(_, refs)| refs.rsplit_once(':')?.1.strip_suffix('*'));
        let is_for_work = |start: &&str| {
            ["refs/heads/", "refs/tags/", "refs/notes/"]
                .iter()
                .any(|own| own.starts_with(start))
        };
        let named = FROM_SERVERS.split(' ').map(|name| format!("refs/{name}/"));
        configured
            .filter(|start| !is_for_work(start))
            .map(String::from)
            .chain(named)
            .collect()
    }

    /// Whether a tag's commit came from elsewhere, given that no reflog says that it was made here.
    #[expect(
        clippy::disallowed_methods,
        reason = "in doubt, a tag counts as unsaved"
    )]
    fn is_fetched_tag(&self, tag: &Ref, reflogs: &Reflogs, has_remote: bool) -> bool {
        const HOUR: i64 = 3600;
        let Some(committed) = tag.committed.filter(|_| tag.name.starts_with("refs/tags/")) else {
            return false;
        };
        let born = self
            .common
            .path()
            .metadata()
            .and_then(|meta| meta.created())
            .ok();
        let born = born
            .and_then(|time| jiff::Timestamp::try_from(time).ok())
            .map(|time| time.as_second());
        let fetched_at = self
            .common
            .join("FETCH_HEAD")
            .path()
            .metadata()
            .ok()
            .map(|meta| meta.ctime());
        // A clone packs its tags, so a loose one has come later.
        let is_loose = !matches!(sys::kind_at(&self.common.join(&tag.name)), Ok(None));
        if fetched_at.is_none() && (is_loose || !has_remote) {
            return false;
        }
        // A dropped stash and a removed worktree take their reflogs along. But what they made is by
        // somebody who works here, and is newer than the repository.
        if Some(committed) >= born && reflogs.users.contains(&tag.committer) {
            return false;
        }
        // While the reflogs reach back to the start, they have every ordinary commit that was made here.
        let are_reflogs_whole = reflogs
            .oldest
            .is_some_and(|oldest| born.is_none_or(|born| oldest <= born + HOUR));
        if are_reflogs_whole {
            Some(committed) <= reflogs.last_fetch.max(fetched_at)
        } else {
            Some(committed) < born
        }
    }
}
