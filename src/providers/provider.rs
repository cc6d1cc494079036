//! The one trait that joins a kind of resource to lapse.

use super::{Inspection, Listing, Moment, Permits, Removed, Setting};
use crate::policy::Description;

/// A source of resources: it says what they are called, lists them, and removes one when it is
/// handed a permit. Docker, Kubernetes, records and paths are providers too.
///
/// lapse decides. A provider never judges an age or a rule, and gets a permit only for what a plan has
/// shown and a second listing has borne out.
///
/// [`Builder::provider`](crate::Builder::provider) clones the value for each policy that it reads. The
/// methods block, and `remove` is called from up to eight threads at once.
pub trait Provider: Send + Sync + 'static {
    /// The kinds of resource that it adds to the policy language.
    fn describe(&self) -> Description;

    /// Reads the keys that [`Kind::keys`](crate::provider::Kind::keys) has declared, once for each rule of its kinds.
    /// Each of its [tables](Description::tables) comes before those. It touches nothing outside the value.
    fn configure(&mut self, setting: &mut Setting) {
        let _ = setting;
    }

    /// Lists all that exists, by calling [`Listing::read`] once for each place that has resources. It is
    /// called several times for one plan, so all its I/O belongs in the closure that it passes there.
    fn list<'a>(&'a self, listing: &mut Listing<'a>);

    /// Takes a closer look at one resource, with [`Inspection::hold_if`]. This is for what is too
    /// costly to find out about everything.
    fn inspect(&self, inspection: &mut Inspection) {
        let _ = inspection;
    }

    /// Removes the resources that it has permits for, and nothing else, with [`Permits::each`].
    fn remove(&self, permits: Permits) -> Removed;

    /// Saves what later runs need to know. Only an apply calls it, at each [`Stage`](super::Stage).
    fn remember(&self, moment: &mut Moment) {
        let _ = moment;
    }
}
