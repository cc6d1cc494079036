//! Removing paths, each only if it is still the file that was planned, and nobody has come to use it.

use std::sync::Arc;
use std::time::Instant;

use rustix::fs::{AtFlags, unlinkat};

use super::emptier::Emptier;
use super::lookout::{Lookout, Survey};
use super::parent::Parent;
use super::target::{Method, RemoveError, Target, unlinked, unreached};
use super::{Touched, trash};
use crate::kinds::contract::Attempt;
use crate::kinds::files::readings::TrashLabel;
use crate::model::{Outcome, Text};
use crate::os::sys::Meta;
use crate::os::{Deadline, now};

pub struct Remover {
    pub(super) touched: Arc<Touched>,
    pub(super) lookout: Lookout,
    pub(super) emptier: Emptier,
}

impl Remover {
    pub fn new(touched: Arc<Touched>) -> Self {
        Self {
            touched,
            lookout: Lookout::default(),
            emptier: Emptier::new(),
        }
    }

    /// Removes files that share one folder, for as long as the look at them is fresh. The first is
    /// always tried, so that a run gets on however slow its looks are.
    pub fn remove_files(&self, targets: &[Target], fresh: &Deadline) -> Vec<Attempt> {
        let started = Instant::now();
        let parent = match Parent::reach(targets[0].folder(), &self.touched) {
            Ok(parent) => parent,
            Err(error) => return vec![unreached(error).into(); targets.len()],
        };
        let attempt = |(place, target): (usize, &Target)| {
            if place > 0 && fresh.has_passed() {
                return Attempt::Stale;
            }
            self.file(&parent, target, started)
                .unwrap_or_else(Attempt::from)
        };
        targets.iter().enumerate().map(attempt).collect()
    }

    fn file(&self, parent: &Parent, target: &Target, started: Instant) -> Result<Attempt, Outcome> {
        self.unless_used(started, |survey| {
            let uses = survey
                .uses
                .as_ref()
                .map_err(|cause| Outcome::Abandoned(cause.to_string()))?;
            let usage = uses.of(&target.path, target.file).next();
            usage.map_or(Ok(()), |usage| Err(Outcome::Skipped(usage.describe("it"))))
        })?;
        let meta = target.find(parent)?;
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
                .map_or_else(Attempt::from, |_| Outcome::Quarantined.into()),
            _ => unlinked(unlinkat(&parent.open, target.name(), AtFlags::empty())).into(),
        })
    }

    /// Runs `check` on a recent survey. That may still have a process which this run has stopped
    /// since, so only one from after `started` is believed to find a use.
    pub(super) fn unless_used<E>(
        &self,
        started: Instant,
        check: impl Fn(&Survey) -> Result<(), E>,
    ) -> Result<(), E> {
        check(&self.lookout.recent()).or_else(|_| check(&self.lookout.begun_after(started)))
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
        let opened = Parent::reach(fixed, &self.touched).map_err(std::io::Error::from);
        let slot = opened.and_then(|fixed| trash::put(&fixed, parent, name, meta, label));
        let slot = slot.map_err(|error| RemoveError::Quarantine(error.into()))?;
        Ok(Text::from(fixed)
            .join(crate::kinds::files::readings::TRASH)
            .join(slot))
    }
}
