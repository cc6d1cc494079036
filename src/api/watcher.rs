//! What goes on between two sweeps: following the Docker engine's events, and measuring the disks.

use crate::engine::{apply::measured_space, select};
use crate::model::WarningCode;
use crate::providers::{Local, docker::io::Follower};
use crate::{Cancel, Error, Lapse, Plan, Selection, Warning};
use std::time::{Duration, Instant};

use crate::model::Disk;
use crate::os::disk;

/// How often the disks are measured.
const POLL: Duration = Duration::from_secs(1);
/// The least pause while a target stays broken. More may have come of age by then.
const RETRY: Duration = Duration::from_secs(60);

/// Keeps watch between the sweeps of a daemon. It notes which images short-lived containers use, which a sweep
/// alone would miss, and can end the pause when a disk runs low.
pub struct Watcher {
    every: Duration,
    cancel: Cancel,
    /// Those of the latest plan, if the disks are watched.
    disks: Option<Vec<Disk>>,
    /// That of the latest sweep.
    local: Option<Local>,
    follower: Option<Follower>,
    has_planned: bool,
    has_met_targets: bool,
    /// The last sweep's deletions freed little, so more of them would only lose more.
    is_futile: bool,
    started: Instant,
}

impl Watcher {
    /// `every` is the pause. With `on_low_space`, it ends within seconds of a `min_free` being broken.
    pub fn new(every: Duration, on_low_space: bool, cancel: &Cancel) -> Self {
        Self {
            every,
            cancel: cancel.clone(),
            disks: on_low_space.then(Vec::new),
            local: None,
            follower: None,
            has_planned: false,
            has_met_targets: false,
            is_futile: false,
            started: Instant::now(),
        }
    }

    /// Call this before each sweep, with what it will be given. It follows the engine that the policy names now.
    pub fn before(
        &mut self,
        lapse: &Lapse,
        selection: &Selection,
    ) -> Result<Option<Warning>, Error> {
        let session = lapse.session()?;
        let (policy, local) = (&session.rulebook.policy, &session.world.local);
        let selected = select::rules(local, policy, selection)?;
        if self.disks.is_some()
            && self.local.is_none()
            && !policy
                .rules
                .iter()
                .any(|rule| selected.has_rule(rule) && selected.frees_space(rule))
        {
            return Err(Error::usage(
                "--on-low-space has nothing to watch: no selected rule has `min_free` or `min_free_inodes`",
            ));
        }
        self.local = Some(local.clone());

        let engine = &session.world.docker;
        let is_followed = session.rulebook.settings.docker.is_mentioned(policy)
            && !selection.without_docker
            && !selection.dry_run;
        let address = engine
            .endpoint()
            .ok()
            .filter(|_| is_followed)
            .map(|endpoint| endpoint.address);
        self.follower
            .take_if(|follower| Some(&follower.address) != address.as_ref());
        if let Some(address) = address.filter(|_| self.follower.is_none()) {
            let help = "images that only short-lived containers use may look unused; raise the limit on threads";
            match Follower::start(engine.clone(), address) {
                Ok(follower) => self.follower = Some(follower),
                Err(error) => {
                    return Ok(Some(WarningCode::StateNotSaved.says(error).help(help))
                        .filter(|it| policy.gives(it)));
                }
            }
        }
        Ok(None)
    }

    /// Call this after each sweep that got as far as a plan.
    pub fn after(&mut self, whole: &Plan) {
        let plan = whole.own();
        self.has_planned = true;
        if let Some(disks) = &mut self.disks {
            *disks = plan.disks.iter().map(Disk::targets_only).collect();
        }
        self.is_futile = whole
            .report
            .as_ref()
            .is_some_and(|report| !measured_space::freed_less(plan, report).is_empty());
        let mut on_disks = plan
            .ceilings
            .iter()
            .filter(|ceiling| ceiling.key.is_free_space());
        self.has_met_targets = !whole.selection.dry_run
            && plan.refusal.is_none()
            && on_disks.all(|ceiling| ceiling.met == Some(true));
    }

    /// Waits until the next sweep is due, `is_wanted` says so, or somebody cancels. Then saves the uses that the engine's
    /// events have shown, and returns a warning if that fails.
    #[must_use]
    pub fn wait(&mut self, is_wanted: impl FnMut() -> bool) -> Option<Warning> {
        self.pause(is_wanted);
        (self.started, self.has_met_targets) = (Instant::now(), false);
        let (follower, local) = self.follower.as_ref().zip(self.local.as_ref())?;
        let uses = Some(follower.take()).filter(|uses| !uses.is_empty())?;
        let error = local.state.note_uses(&follower.address, &uses).err()?;
        Some(Warning::of_state(
            "the use of images and volumes was not saved",
            error,
        ))
    }

    /// For each target, whether it is broken. One that cannot be measured may be.
    fn broken(&self) -> Vec<bool> {
        let mut broken = Vec::new();
        let Some(local) = &self.local else {
            return broken;
        };
        for disk in self.disks.iter().flatten() {
            let space = disk::space_for(local, &disk.pool.path);
            for goal in &disk.goals {
                let level = space.as_ref().map_or(0, |space| goal.level(*space, *space));
                broken.extend(goal.targets.iter().map(|(_, target)| level < *target));
            }
        }
        broken
    }

    /// A target that a sweep could not meet does not start the next one at once, or lapse would do
    /// nothing else for as long as the disk is full.
    fn pause(&self, mut is_wanted: impl FnMut() -> bool) {
        let took = self.started.elapsed();
        let start = Instant::now();
        let retry = RETRY.max(10 * took);
        let mut was_broken = self.broken();
        // It has broken again just after the sweep.
        if self.has_met_targets {
            was_broken.fill(false);
        }
        let mut next_poll = POLL;
        while start.elapsed() < self.every && !is_wanted() {
            if !self.cancel.sleep(crate::os::TICK.min(self.every)) {
                return;
            }
            if self.disks.is_none() || start.elapsed() < next_poll {
                continue;
            }
            next_poll = start.elapsed() + POLL;
            let broken = self.broken();
            let has_just_broken = broken.iter().zip(&was_broken).any(|(is, was)| *is && !was);
            let may_be_low = broken.contains(&true) || !self.has_planned;
            if has_just_broken || (may_be_low && !self.is_futile && start.elapsed() >= retry) {
                break;
            }
            was_broken = broken;
        }
    }
}
