//! Removing folders with no window in which a job can enter one and lose its work.
//!
//! | Step | The folder is called | After a crash it is |
//! |---|---|---|
//! | 1. It is set aside, so that nobody new can enter. | `.lapse-aside-…` | put back |
//! | 2. The processes are read. If one uses it, it is put back. | the same | put back |
//! | 3. It is walked. If anything in it has changed, or its record has, it is put back. | the same | put back |
//! | 4. It is renamed once more, and emptied. | `.lapse-rm-…` | removed |
//!
//! A job that got in before step 1 is either still there in step 2, or has done all its writing
//! before step 3. Reading the processes is costly, so many folders take each step together.
//!
//! A job that enters just before step 1 keeps its files, but cannot reach them by their absolute path until it is
//! put back. An overlay refuses step 1 for a folder of its lower layer. The checks are then made in place, and miss
//! a job that enters after them. The files do stay in the lower layer.

use std::time::Instant;

use rustix::fs::{AtFlags, renameat, unlinkat};
use rustix::io::Errno;

use super::emptier::{THREADS, enter, leftover_name};
use super::lookout::Survey;
use super::remove::Remover;
use super::target::{Method, RemoveError, Target, replaced, unlinked};
use super::tree::{self, Walk};
use super::{aside, trash};
use crate::model::{HashMap, How, Outcome, Text, Unknown, last_part, plainly};
use crate::os::descriptor_limit;
use crate::os::sys::{self, Meta};
use crate::providers::RemovalOutcome;
use crate::providers::files::io::remove::Home;
use crate::providers::files::readings::{LEFTOVER_PREFIX, Pin, Tree};
use crate::providers::files::uses::{Uses, watchers, within};
use crate::providers::records::io::Owners;

/// A folder that is on its way out.
struct Leaving<'a> {
    target: &'a Target,
    home: &'a Home<'a>,
    meta: Meta,
    /// Where it is now. That is its own path where it could not be set aside.
    path: Text,
    /// For a long name.
    note: Option<aside::Note<'a>>,
}

/// A folder, or what has already come of it.
type Progress<'a> = Result<Leaving<'a>, RemovalOutcome>;

fn cannot_tell(cause: &Unknown) -> Outcome {
    Outcome::Abandoned(cause.to_string())
}

/// What becomes of the rest of a unit, once this has come of one member.
fn for_its_unit(member: &Target, attempt: &RemovalOutcome) -> Option<RemovalOutcome> {
    match attempt {
        RemovalOutcome::Settled(outcome) if outcome.is_done() => None,
        RemovalOutcome::Undoable(_) => None,
        RemovalOutcome::Settled(outcome) => Some(
            outcome
                .passed_on(format!("it goes only with {}", member.path))
                .into(),
        ),
        RemovalOutcome::Changed
        | RemovalOutcome::Stale
        | RemovalOutcome::Outdated
        | RemovalOutcome::NoRoom(_) => Some(RemovalOutcome::Stale),
    }
}

impl Remover {
    pub fn remove_folders(
        &self,
        targets: &[Target],
        owners: &Owners,
        follows_commands: bool,
    ) -> Vec<RemovalOutcome> {
        // Each home takes a descriptor, and all the removals together get an eighth of those.
        let most_homes = (descriptor_limit() / 8 / THREADS).max(1);
        let siblings: Vec<&[Target]> = targets.chunk_by(|a, b| a.folder() == b.folder()).collect();
        let rounds = siblings.chunks(most_homes);
        let count = rounds.len();
        (1..)
            .zip(rounds)
            .flat_map(|(number, siblings)| {
                self.remove_together(siblings, owners, number == count, follows_commands)
            })
            .collect()
    }

    fn remove_together(
        &self,
        siblings: &[&[Target]],
        owners: &Owners,
        is_last: bool,
        follows_commands: bool,
    ) -> Vec<RemovalOutcome> {
        let started = Instant::now();
        let homes: Vec<_> = siblings
            .iter()
            .map(|targets| self.home(&targets[0], follows_commands))
            .collect();
        let mut folders: Vec<Progress> = Vec::new();
        for (targets, home) in siblings.iter().zip(&homes) {
            folders.extend(targets.iter().map(|target| {
                let home = home.as_ref().map_err(Outcome::clone)?;
                Ok(self.set_aside(target, home, started)?)
            }));
        }

        if folders.iter().any(Result::is_ok) {
            let survey = self.lookout.begun_after(Instant::now());
            self.put_back_unless(&mut folders, |folder| Ok(folder.is_unused(&survey)?));
            let mut trees = self.walk(&folders, &survey).into_iter();
            self.put_back_unless(&mut folders, |folder| {
                folder.is_as_it_was(&trees.next().expect("each has been walked"), &survey)
            });
            let revived = owners.look_again();
            self.put_back_unless(&mut folders, |folder| {
                revived
                    .get(&folder.target.index)
                    .map_or(Ok(()), |outcome| Err(outcome.clone().into()))
            });
        }
        let all = siblings.iter().flat_map(|targets| *targets).zip(&folders);
        let staying: HashMap<usize, RemovalOutcome> = all
            .filter_map(|(target, progress)| {
                Some((
                    target.unit?,
                    for_its_unit(target, progress.as_ref().err()?)?,
                ))
            })
            .collect();
        self.put_back_unless(&mut folders, |folder| {
            folder
                .target
                .unit
                .and_then(|unit| staying.get(&unit))
                .cloned()
                .map_or(Ok(()), Err)
        });
        if is_last && folders.iter().flatten().all(|it| it.path != it.target.path) {
            owners.let_go();
        }
        let finish =
            |folder: Progress| folder.map_or_else(|attempt| attempt, |it| self.finish(&it));
        folders.into_iter().map(finish).collect()
    }

    fn set_aside<'a>(
        &self,
        target: &'a Target,
        home: &'a Home,
        started: Instant,
    ) -> Result<Leaving<'a>, Outcome> {
        let mut folder = Leaving {
            target,
            home,
            meta: home.parent.meta,
            path: target.path.clone(),
            note: None,
        };
        // A job that is known to be there is spared even a moment without its path.
        folder.meta = self.find_unused(target, &home.parent, started, |it| folder.is_unused(it))?;
        if !target
            .git_entries
            .iter()
            .all(|entry| entry.may_go(&self.local))
        {
            return Err(Outcome::Skipped(
                "git's entry for it was locked or changed since the plan".into(),
            ));
        }
        if matches!(target.method, Method::Discarded | Method::BareSlot) {
            return Ok(folder);
        }

        let meta = folder.meta;
        let rename = |name: &Text| {
            self.local.touched.begin(&meta);
            aside::rename(&home.parent, &meta, target.name(), name, &self.local)
        };
        let mut name = aside::name_for(&self.local, target.name());
        let mut renamed = rename(&name);
        if renamed == Err(Errno::NAMETOOLONG) {
            renamed = aside::Note::make(&self.local, &home.parent, &meta, target.name()).and_then(
                |note| {
                    name = folder.note.insert(note).aside.clone();
                    rename(&name)
                },
            );
        }
        match renamed {
            Ok(()) => folder.path = Text::from(target.folder()).join(name),
            Err(Errno::NOENT) => return Err(Outcome::AlreadyGone),
            // Whatever forbids the rename would forbid the last step too, with the folder already
            // emptied.
            Err(error @ (Errno::ACCESS | Errno::PERM | Errno::ROFS | Errno::BUSY)) => {
                return Err(RemoveError::from(error).into());
            }
            // The filesystem refuses: overlayfs for a lower folder, or one that is too full for a new name.
            Err(
                Errno::XDEV
                | Errno::NOSPC
                | Errno::DQUOT
                | Errno::NOTSUP
                | Errno::NOSYS
                | Errno::INVAL,
            ) => {}
            Err(error) => return Err(RemoveError::from(error).into()),
        }
        Ok(folder)
    }

    /// One tree for each folder that is still leaving.
    fn walk(&self, folders: &[Progress], survey: &Survey) -> Vec<Tree> {
        let walk = |folder: &Leaving| Walk::of(folder.path.clone());
        let open = survey.uses.iter().flat_map(Uses::ids).collect();
        tree::walk(
            folders.iter().flatten().map(walk).collect(),
            open,
            &self.local,
        )
    }

    fn put_back_unless(
        &self,
        folders: &mut [Progress],
        mut check: impl FnMut(&Leaving) -> Result<(), RemovalOutcome>,
    ) {
        for progress in folders {
            if let Ok(folder) = progress
                && let Err(attempt) = check(folder)
            {
                *progress = Err(self.put_back(folder, attempt));
            }
        }
    }

    /// Returns `attempt`, unless the folder cannot have its name back.
    fn put_back(&self, folder: &Leaving, attempt: RemovalOutcome) -> RemovalOutcome {
        if folder.path == folder.target.path {
            return attempt;
        }
        let parent = &folder.home.parent;
        let renamed = sys::meta(&parent.open, folder.name()).and_then(|meta| {
            self.local.touched.begin(&meta);
            aside::rename(
                parent,
                &meta,
                folder.name(),
                folder.target.name(),
                &self.local,
            )
        });
        let name = Text::from(folder.name());
        let why = attempt.why().unwrap_or_default();
        match renamed {
            Ok(()) | Err(Errno::NOENT) => attempt,
            Err(Errno::EXIST) => Outcome::Failed(format!(
                "{why}, but something else has taken its name; both are kept, this one as {name}"
            ))
            .into(),
            Err(error) => Outcome::Failed(format!(
                "{why}, but it cannot have its name back ({}); it is kept as {name}",
                plainly(error)
            ))
            .into(),
        }
    }

    /// Whatever has not been touched when this fails is put back.
    fn finish(&self, folder: &Leaving) -> RemovalOutcome {
        let parent = &folder.home.parent;
        // A walk that an interrupt cut short looks like a whole one.
        if self.local.is_cancelled() {
            return self.put_back(
                folder,
                Outcome::Abandoned("lapse was interrupted".into()).into(),
            );
        }
        let attempt = match sys::meta(&parent.open, folder.name()) {
            Err(Errno::NOENT) => Outcome::Skipped("another program has moved it".into()).into(),
            Err(error) => RemoveError::from(error).into(),
            // It was swapped between the look and the rename.
            Ok(meta) if meta.id != folder.meta.id => replaced().into(),
            Ok(meta) => match &folder.target.method {
                Method::Quarantine(fixed, label) => self
                    .quarantine(parent, folder.name(), &meta, fixed, label)
                    .and_then(|slot| self.remove_git_entries(folder.target, Some(&slot)))
                    .map_or_else(RemovalOutcome::from, |()| Outcome::Quarantined.into()),
                Method::IfEmpty => {
                    unlinked(unlinkat(&parent.open, folder.name(), AtFlags::REMOVEDIR)).into()
                }
                Method::BareSlot => trash::remove_bare_slot(parent, folder.name()).into(),
                Method::Whole | Method::Discarded => {
                    self.empty(folder).unwrap_or_else(Outcome::from).into()
                }
            },
        };
        match &attempt {
            RemovalOutcome::Settled(outcome) if outcome.is_done() => attempt,
            _ => self.put_back(folder, attempt),
        }
    }

    fn empty(&self, folder: &Leaving) -> Result<Outcome, RemoveError> {
        let parent = &folder.home.parent;
        let opened = enter(&self.local, &parent.open, folder.name(), &parent.meta)?;
        if opened.1.id != folder.meta.id {
            return Ok(replaced());
        }
        let leftover = leftover_name(folder.meta.id);
        let mut name = folder.name();
        if !name.starts_with(LEFTOVER_PREFIX.as_bytes()) {
            match renameat(&parent.open, name, &parent.open, leftover.as_str()) {
                Ok(()) => name = leftover.as_bytes(),
                Err(Errno::NOENT) => {
                    return Ok(Outcome::Skipped("another program has moved it".into()));
                }
                Err(error @ (Errno::ACCESS | Errno::PERM | Errno::ROFS | Errno::BUSY)) => {
                    return Err(error.into());
                }
                // It is removed in place, and must not be taken for whole should that be cut short.
                Err(_) if name == folder.target.name() => {}
                Err(_) => {
                    aside::rename(parent, &opened.1, name, folder.target.name(), &self.local)?;
                    name = folder.target.name();
                }
            }
        }
        // A folder that is removed in place has its name to the end.
        let is_renamed = name != folder.target.name();
        let early = is_renamed.then(|| self.remove_git_entries(folder.target, None));
        self.emptier.remove(&self.local, parent, name, opened)?;
        early.unwrap_or_else(|| self.remove_git_entries(folder.target, None))?;
        Ok(Outcome::Deleted)
    }

    /// With a `slot` in the trash, they are moved there.
    fn remove_git_entries(&self, target: &Target, slot: Option<&Text>) -> Result<(), RemoveError> {
        target
            .git_entries
            .iter()
            .enumerate()
            .try_for_each(|(number, entry)| {
                let removed = entry.remove(slot.map(|slot| (slot, number)), &self.local);
                removed.map_err(|error| RemoveError::GitEntry {
                    entry: entry.folder.clone(),
                    cause: error.into(),
                })
            })
    }
}

impl Leaving<'_> {
    fn name(&self) -> &[u8] {
        last_part(&self.path)
    }

    /// `/proc` gives a path by its new name, but a mount's options and a command line by its old one.
    fn is_unused(&self, survey: &Survey) -> Result<(), Outcome> {
        let uses = survey.uses.as_ref().map_err(cannot_tell)?;
        for own in [&self.target.path, &self.path] {
            let at = uses
                .of(own, self.target.file)
                .map(|usage| (usage, &own[..]));
            if let Some((usage, path)) = at.chain(uses.inside(own)).next() {
                return Err(Outcome::Skipped(usage.describe(within(path, own))));
            }
        }
        for (folder, id) in self.home.above.iter().take(self.target.holding_folders) {
            if let Some(usage) = uses.reaching_down(folder, *id, true).next() {
                return Err(Outcome::Skipped(usage.describe(folder)));
            }
        }
        Ok(())
    }

    fn is_as_it_was(&self, tree: &Tree, survey: &Survey) -> Result<(), RemovalOutcome> {
        if let Some(why) = self
            .hold_in(tree, survey)
            .map_err(|cause| cannot_tell(&cause))?
        {
            return Err(Outcome::Skipped(why).into());
        }
        match self.target.seen {
            Some(seen) if tree.times.changed > seen => Err(RemovalOutcome::Changed),
            _ => Ok(()),
        }
    }

    fn hold_in(&self, tree: &Tree, survey: &Survey) -> Result<Option<String>, Unknown> {
        let uses = survey.uses.as_ref().map_err(Unknown::clone)?;
        for (path, id) in &tree.open {
            if let Some(usage) = uses.of(path, *id).next() {
                return Ok(Some(usage.describe(within(path, &self.path))));
            }
        }
        match &tree.pinned {
            Some((path, Pin::MountPoint)) => {
                return Ok(Some(format!(
                    "{} is a mount point",
                    within(path, &self.path)
                )));
            }
            Some((path, _)) => {
                return Ok(Some(format!("it contains {}", within(path, &self.path))));
            }
            None => {}
        }
        if let Some(cause) = tree.unreadable.as_ref().or(tree.stuck.as_ref()) {
            return Err(cause.clone());
        }
        if tree.entries != 1 {
            return Ok(None);
        }
        let watches = survey.watches().as_ref().map_err(Unknown::clone)?;
        let watcher = watchers(watches, self.target.file).next();
        Ok(watcher.map(|pid| uses.by_process(pid, How::Watches).describe("it")))
    }
}
