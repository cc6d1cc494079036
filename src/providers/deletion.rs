//! What the executor and the providers tell each other about a deletion.

use std::fmt::Display;

use super::{Asker, Local, World, files, records};
use crate::model::{Asked, Identity, Invocation, Outcome, Plan, Resource, Text, Undo, Version};
use crate::os::{Deadline, System};
use crate::verify::Permit;

/// What the removals of one call have in common.
pub struct Occasion<'p> {
    pub plan: &'p Plan,
    /// The id of the run.
    pub run: &'p str,
    /// When the latest look at them goes stale.
    pub fresh: Deadline,
    /// The policy has hooks or probes, which may have run since that look.
    pub follows_commands: bool,
    /// The records that own any of them.
    pub owners: std::sync::Arc<records::io::Owners>,
    pub one_by_one: &'p dyn OneByOne,
}

/// For removals that each run a command, so that leases cannot wait for the whole batch. Each number is a resource's index.
pub trait OneByOne: Sync {
    /// Those that a lease is waiting for.
    fn awaited(&self) -> Vec<usize>;

    /// Does one removal, unless a lease has come to forbid it. A lease that comes later waits for it. `run` gets the command's input.
    fn remove(
        &self,
        resource: usize,
        timeout: std::time::Duration,
        run: &dyn Fn(Option<std::fs::File>) -> RemovalOutcome,
    ) -> RemovalOutcome;
}

/// What came of trying one removal.
#[derive(Clone)]
pub enum RemovalOutcome {
    Settled(Outcome),
    /// It is deleted, and this puts it back.
    Undoable(Undo),
    /// The look at it went stale before its turn came. It is looked at again.
    Stale,
    /// Something that the look rested on has changed. It is looked at again, but only a few times.
    Outdated,
    /// It has changed since the look at it, and so is skipped. But if lapse has run or stopped
    /// something that may have done that, the rules judge it once more.
    Changed,
    /// It needs a little space, and the disk has none. It is tried again once the run has freed some,
    /// and otherwise fails for this reason.
    NoRoom(String),
}

impl RemovalOutcome {
    pub const CHANGED: &str = "it changed after lapse had checked it";

    /// `None` if it may be tried again.
    pub fn outcome(&self) -> Option<&Outcome> {
        match self {
            Self::Settled(outcome) => Some(outcome),
            Self::Undoable(_) => Some(&Outcome::Deleted),
            Self::Stale | Self::Outdated | Self::Changed | Self::NoRoom(_) => None,
        }
    }

    pub fn why(&self) -> Option<&str> {
        match self {
            Self::Settled(outcome) => outcome.why(),
            Self::NoRoom(why) => Some(why),
            Self::Stale | Self::Undoable(_) => None,
            Self::Changed | Self::Outdated => Some(Self::CHANGED),
        }
    }
}

impl From<Outcome> for RemovalOutcome {
    fn from(outcome: Outcome) -> Self {
        Self::Settled(outcome)
    }
}

/// One deletion of a plan.
#[derive(Clone, Copy)]
pub struct Deletion<'p> {
    /// Of `resource`, in the plan.
    pub index: usize,
    pub resource: &'p Resource,
    pub ticket: Option<&'p Ticket>,
}

/// What a provider needs to delete one resource, besides what the plan has.
pub enum Ticket {
    /// An added provider's item has these commands from its rules, each by its key.
    Commands(Vec<(&'static str, Invocation)>),
    /// A container that this plan stops has the volume mounted. So it may still be written to, but
    /// cannot be replaced.
    MountedVolume,
    #[cfg(feature = "kubernetes")]
    Object(Box<super::kubernetes::Ticket>),
    Record(std::sync::Arc<records::Ticket>),
    Path(Box<files::Ticket>),
}

impl<'p> Deletion<'p> {
    pub fn of_path(self) -> Option<&'p files::Ticket> {
        let Ticket::Path(ticket) = self.ticket? else {
            return None;
        };
        Some(ticket)
    }

    pub fn of_record(self) -> Option<&'p std::sync::Arc<records::Ticket>> {
        let Ticket::Record(ticket) = self.ticket? else {
            return None;
        };
        Some(ticket)
    }

    pub fn lane(self, system: &System) -> Lane {
        if self.resource.kind().is_path() {
            files::io::lane(system, self.resource)
        } else if let Some(ticket) = self.of_record() {
            // One edit, or one round of commands, at a time. It takes every entry that is ready.
            Lane {
                name: "store",
                instance: Some(ticket.lane.clone()),
                width: 1,
                batch: Batch::All,
            }
        } else if self.resource.removal().is_some_and(|it| it.drain.is_some())
            && !self.resource.kind().is_unguarded
        {
            Lane::DRAIN
        } else {
            let instance = self
                .resource
                .identity()
                .endpoint
                .map(|it| it.as_str().into());
            Lane {
                name: "server",
                instance,
                width: 8,
                batch: Batch::One,
            }
        }
    }

    /// How many files a second look at it has to read. A look lists a whole engine, store or namespace,
    /// however few of its resources it is about.
    pub fn cost_of_look(self) -> u64 {
        self.of_path()
            .map_or(self.resource.kind().is_path().into(), |ticket| {
                ticket.entries
            })
    }

    /// What a second look should expect, given all that this run has changed itself. No version
    /// means any.
    pub fn expected(self, local: &Local) -> (Identity, Option<Version>) {
        if self.resource.kind().is_path() {
            let (identity, version) = local.touched.as_now(self.resource);
            return (identity, Some(version));
        }
        let may_change = matches!(self.ticket, Some(Ticket::MountedVolume));
        (
            self.resource.identity(),
            (!may_change).then(|| self.resource.version()),
        )
    }
}

/// Leave to remove some resources of one provider, for [`Provider::remove`](super::Provider::remove).
pub struct Permits<'p> {
    pub(crate) world: &'p World,
    pub(crate) occasion: &'p Occasion<'p>,
    pub(crate) all: &'p [(&'p Permit<'p>, Option<&'p Ticket>)],
}

/// What came of each permit. Only [`Permits::each`] makes one.
pub struct Removed(pub(crate) Vec<RemovalOutcome>);

/// What a provider has done with one permit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RemoveResult {
    /// It has removed the resource.
    Deleted,
    /// Something else got there first.
    AlreadyGone,
    /// It has left the resource, for this reason.
    Skipped(String),
    /// It has had to wait, and the permit is no longer [fresh](super::Permit::is_fresh). lapse looks at the resource
    /// again. After a few such answers, it skips the resource.
    Stale,
}

impl<'p> Permits<'p> {
    /// Calls `remove` for each resource. The listing behind a permit may be some seconds old. So if `remove` can see
    /// that the resource is alive or used now, or no longer at the permit's [version](super::Permit::version), it skips it.
    ///
    /// An error fails this deletion and skips those that had to wait for it. The rest go on.
    pub fn each<E: Display>(
        self,
        mut remove: impl FnMut(&super::Permit) -> Result<RemoveResult, E>,
    ) -> Removed {
        let outcome = |deletion| match remove(&super::Permit::new(&self, deletion)) {
            Ok(RemoveResult::Deleted) => Outcome::Deleted.into(),
            Ok(RemoveResult::AlreadyGone) => Outcome::AlreadyGone.into(),
            Ok(RemoveResult::Skipped(why)) => Outcome::Skipped(why).into(),
            Ok(RemoveResult::Stale) => RemovalOutcome::Outdated,
            Err(error) => Outcome::Failed(error.to_string()).into(),
        };
        Removed(self.deletions().map(outcome).collect())
    }

    pub(super) fn deletions(&self) -> impl Iterator<Item = Deletion<'p>> {
        self.all.iter().map(|&(permit, ticket)| Deletion {
            index: permit.index(),
            resource: permit.resource(),
            ticket,
        })
    }
}

/// Deletions that wait on the same thing share a lane, and with it a limit on how many run at once.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    pub name: &'static str,
    /// Tells lanes of one name apart, such as one for each store.
    pub instance: Option<Text>,
    pub width: usize,
    pub batch: Batch,
}

/// Which of a lane's ready deletions are removed in one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Batch {
    One,
    /// Neighbours in one folder.
    Siblings,
    /// As many as are quick to look at together.
    Light,
    All,
}

impl Lane {
    /// For hooks, and for deletions that run a command of the policy.
    pub const COMMANDS: Self = Self {
        name: "commands",
        instance: None,
        width: 8,
        batch: Batch::One,
    };
    /// Waiting for something to exit costs nothing, so all wait side by side.
    pub const DRAIN: Self = Self {
        name: "drain",
        instance: None,
        width: 256,
        batch: Batch::One,
    };
}

/// What has become of a planned resource that a second look did not find.
pub enum Absence {
    Gone,
    /// It exists, but no rule has it any more.
    StillThere,
    /// The listing that it would be in does not have it. If that listing could be read, it is gone.
    NotListed,
    /// It is known only by its contents, so an edit and a removal look alike.
    ChangedOrGone,
}

impl Absence {
    pub fn of(asker: &Asker, resource: &Resource) -> Asked<Self> {
        if resource.kind().is_path() {
            return files::io::absence(asker, resource);
        } else if records::DESCRIPTION.kinds.contains(&resource.kind()) {
            return records::io::absence(asker, resource);
        }
        #[cfg(feature = "kubernetes")]
        if super::kubernetes::still_has(asker, resource) {
            return Ok(Self::StillThere);
        }
        Ok(Self::NotListed)
    }
}
