//! Leave to remove one item.

use super::Failure;
use crate::model::{Serial, Version};
use crate::os::{self, Deadline};
use crate::providers::{Deletion, Host, Local, Permits, Ticket};

/// Leave to remove one resource, now.
pub struct Permit<'p> {
    deletion: Deletion<'p>,
    local: &'p Local,
    fresh: &'p Deadline,
}

impl<'p> Permit<'p> {
    pub(in crate::providers) fn new(permits: &Permits<'p>, deletion: Deletion<'p>) -> Self {
        Self {
            deletion,
            local: &permits.world.local,
            fresh: &permits.occasion.fresh,
        }
    }

    /// The word of its kind.
    pub fn kind(&self) -> &'static str {
        self.deletion.resource.kind().word()
    }

    /// The place that listed it.
    pub fn place(&self) -> String {
        let place = self.deletion.resource.identity().endpoint;
        place.map_or(String::new(), |place| place.to_string())
    }

    /// Its name, as it was listed.
    pub fn name(&self) -> String {
        String::from_utf8_lossy(self.deletion.resource.name()).into()
    }

    /// Its id, as it was listed. Remove by this, since a name may have passed to another.
    pub fn id(&self) -> String {
        let Serial::Text(id) = &self.deletion.resource.identity().serial else {
            return String::new();
        };
        String::from_utf8_lossy(id).into()
    }

    /// The version that the plan has judged.
    pub fn version(&self) -> String {
        let Version::Digest(version) = &self.deletion.resource.version() else {
            return String::new();
        };
        String::from_utf8_lossy(version).into()
    }

    /// The machine and the run.
    pub fn host(&self) -> Host<'p> {
        self.local.host()
    }

    /// Whether the listing behind it is still recent. A removal that has had to wait asks this, and if not returns
    /// [`Stale`](crate::provider::RemoveResult::Stale).
    pub fn is_fresh(&self) -> bool {
        !self.fresh.has_passed()
    }

    /// Runs the [command](crate::provider::Key::command) that one of the resource's rules has as `key`. `None` if no
    /// rule has that key.
    pub fn run(&self, key: &str) -> Option<Result<(), Failure>> {
        let Ticket::Commands(commands) = self.deletion.ticket? else {
            return None;
        };
        let (_, command) = commands.iter().find(|(own, _)| *own == key)?;
        Some(os::hook(self.local, command, &self.local.folder).map_err(Into::into))
    }
}
