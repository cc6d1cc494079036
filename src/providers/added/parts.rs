//! A place that is read one part at a time.

use super::{Item, Users};
use crate::providers::Host;

/// Why a provider could not do something. Plans show its words, so they have no secret in them.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// A place that is too large to list whole, such as a registry. lapse reads only the parts that a rule names, and before
/// a deletion only the part that it is in. A part that cannot be read stops no other.
///
/// So no item may need one of another part. An item's name and its id start with its part, and then `:` or `@`, as in
/// `team/app:pr-1`. A rule's `names` match what follows that.
pub trait Parts: Sync {
    /// The name of every part. lapse asks only if a rule has a pattern for its parts.
    fn names(&self, host: Host) -> Result<Vec<String>, Failure>;

    /// **All** that a part has, or an error. `None` if there is no such part.
    fn read(&self, host: Host, part: &str) -> Result<Option<Vec<Item>>, Failure>;

    /// The item with this id and all that it leads to, or nothing if there is none. lapse asks about an id that
    /// [`Self::read`] has not listed, but that something uses or that is still to be deleted.
    fn find(&self, host: Host, part: &str, id: &str) -> Result<Vec<Item>, Failure>;

    /// The clusters and engines that run its items.
    fn users(&self) -> &Users;
}

/// `team/app` and `pr-1`, of `team/app:pr-1`.
pub fn split(name: &str) -> (&str, &str) {
    name.split_once([':', '@']).unwrap_or(("", name))
}
