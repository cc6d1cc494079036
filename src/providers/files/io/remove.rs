//! Removing paths, each only if it is still the file that was planned, and nobody has come to use it.

use super::above::Cursor;
use crate::providers::Local;
use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Instant;

use rustix::fs::{AtFlags, unlinkat};

use super::emptier::Emptier;
use super::lookout::{Lookout, Survey};
use super::parent::Parent;
use super::target::{Method, RemoveError, Target, unlinked, unreached};
use super::trash;
use crate::model::{FileId, Outcome, Text, Unknown, folders_above};
use crate::os::sys::Meta;
use crate::os::{Deadline, now};
use crate::providers::RemovalOutcome;
use crate::providers::files::readings::{KEEP_MARKER, TrashLabel};

pub struct Remover {
    pub(super) local: Local,
    pub(super) lookout: Lookout,
    pub(super) emptier: Emptier,
    /// The locked folders that have already sent a file back for another look.
    locked: Mutex<HashSet<FileId>>,
}

/// A folder that some targets are in.
pub(super) struct Home<'t> {
    pub parent: Parent<'t>,
    /// It and the folders above it.
    pub above: Vec<(Text, FileId)>,
}

/// How many folders above a path are a few system calls.
const NEAR: usize = 32;

impl Remover {
    pub fn new(local: Local) -> Self {
        Self {
            lookout: Lookout::new(&local),
            local,
            emptier: Emptier::new(),
            locked: Mutex::default(),
        }
    }

    /// Opens a target's folder, unless a keep marker has come to be in it or above it. A command may
    /// have put one anywhere and in any letter case. Otherwise, the far and the odd ones are left to
    /// the looks.
    pub(super) fn home(
        &self,
        target: &Target,
        follows_commands: bool,
    ) -> Result<Home<'_>, Outcome> {
        let parent = Parent::reach(target.folder(), &self.local.touched).map_err(unreached)?;
        let count = if follows_commands {
            usize::MAX
        } else {
            NEAR.max(target.holding_folders)
        };
        let folders: Vec<Text> = folders_above(&target.path)
            .take(count)
            .map(Text::from)
            .collect();
        let cannot_tell = |cause: Unknown| Outcome::Abandoned(cause.to_string());
        let mut cursor = Cursor::default();
        let mut above = Vec::new();
        for folder in folders.into_iter().rev() {
            let (id, is_marked) = cursor.glance(&folder).map_err(cannot_tell)?;
            let mut marker = is_marked.then(|| KEEP_MARKER.into());
            if follows_commands {
                marker = cursor.marker(&folder).map_err(cannot_tell)?;
            }
            if let Some(name) = marker {
                return Err(Outcome::Skipped(format!(
                    "{} keeps all below its folder",
                    folder.join(name)
                )));
            }
            above.push((folder, id));
        }
        above.reverse();
        Ok(Home { parent, above })
    }

    /// Whether a folder above has a lock that no look is known to have weighed. Only the planner knows
    /// which of those folders can keep a file.
    fn has_new_lock(&self, home: &Home) -> bool {
        let survey = self.lookout.recent();
        let Ok(uses) = &survey.uses else {
            return false;
        };
        let locked = home
            .above
            .iter()
            .filter(|(folder, id)| uses.reaching_down(folder, *id, false).next().is_some());
        let mut known = self.locked.lock().expect("no holder panics");
        locked.filter(|(_, id)| known.insert(*id)).count() > 0
    }

    /// Removes files that share one folder, for as long as the look at them is fresh. The first is
    /// always tried, so that a run gets on however slow its looks are.
    pub fn remove_files(
        &self,
        targets: &[Target],
        fresh: &Deadline,
        follows_commands: bool,
    ) -> Vec<RemovalOutcome> {
        let started = Instant::now();

        let parent = match self.home(&targets[0], follows_commands) {
            Ok(home) if self.has_new_lock(&home) => {
                return vec![RemovalOutcome::Stale; targets.len()];
            }
            Ok(home) => home.parent,
            Err(outcome) => return vec![outcome.into(); targets.len()],
        };
        let attempt = |(place, target): (usize, &Target)| {
            if place > 0 && fresh.has_passed() {
                return RemovalOutcome::Stale;
            }
            self.file(&parent, target, started)
                .unwrap_or_else(RemovalOutcome::from)
        };
        targets.iter().enumerate().map(attempt).collect()
    }

    fn file(
        &self,
        parent: &Parent,
        target: &Target,
        started: Instant,
    ) -> Result<RemovalOutcome, Outcome> {
        let meta = self.find_unused(target, parent, started, |survey| {
            let uses = survey
                .uses
                .as_ref()
                .map_err(|cause| Outcome::Abandoned(cause.to_string()))?;
            let usage = uses.of(&target.path, target.file).next();
            usage.map_or(Ok(()), |usage| Err(Outcome::Skipped(usage.describe("it"))))
        })?;
        // The planner ignores an mtime in the future, so such a time is no sign of a write.
        if target
            .seen
            .is_some_and(|seen| meta.modified > seen && meta.modified <= now())
        {
            return Err(Outcome::Skipped("it was written since the plan".into()));
        }
        Ok(match &target.method {
            Method::Quarantine(fixed, label) => self
                .quarantine(parent, target.name(), &meta, fixed, label)
                .map_or_else(RemovalOutcome::from, |_| Outcome::Quarantined.into()),
            _ => unlinked(unlinkat(&parent.open, target.name(), AtFlags::empty())).into(),
        })
    }

    /// The target, if it is still there and `is_unused` passes on a recent survey. That may still have a process
    /// which this run has stopped since, so only a survey from after `started` is believed to find a use.
    pub(super) fn find_unused(
        &self,
        target: &Target,
        parent: &Parent,
        started: Instant,
        is_unused: impl Fn(&Survey) -> Result<(), Outcome>,
    ) -> Result<Meta, Outcome> {
        let unused = is_unused(&self.lookout.recent())
            .or_else(|_| is_unused(&self.lookout.begun_after(started)));
        // If it has gone, its inode may have passed to a file that is in use.
        let meta = target.find(&self.local, parent)?;
        unused.map(|()| meta)
    }

    /// Moves `name` from `parent` to the trash in `fixed`. Returns its folder there.
    pub(super) fn quarantine(
        &self,
        parent: &Parent,
        name: &[u8],
        meta: &Meta,
        fixed: &[u8],
        label: &TrashLabel,
    ) -> Result<Text, RemoveError> {
        let opened = Parent::reach(fixed, &self.local.touched).map_err(std::io::Error::from);
        let slot = opened.and_then(|fixed| trash::put(&fixed, parent, name, meta, label));
        let slot = slot.map_err(|error| RemoveError::Quarantine(error.into()))?;
        Ok(Text::from(fixed)
            .join(crate::providers::files::readings::TRASH)
            .join(slot))
    }
}
