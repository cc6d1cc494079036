//! The public API. Its types wrap those of the other modules, which are therefore free to change.

mod check;
mod clean;
mod event;
mod gone;
mod lapse;
mod lease;
mod ledger;
mod metrics;
mod plan;
mod policy;
mod restore;
mod selection;
mod serve;
mod sweep;
mod watcher;
mod why;

pub use check::{Checked, Liveness};
pub use event::Event;
pub use gone::Gone;
pub use lapse::{Builder, Lapse};
pub use lease::{Leased, Presence, Term};
pub use ledger::{Entry, Ledger, Scan, Synced};
pub use metrics::Metrics;
pub(crate) use plan::Cleaned;
pub use plan::{Action, Plan, Report, Resource};
pub use policy::Policy;
pub use restore::Restored;
pub use selection::{Review, Selection, Target};
pub use sweep::Sweep;
pub use watcher::Watcher;
pub use why::Explanation;
pub(crate) use why::Meaning;
