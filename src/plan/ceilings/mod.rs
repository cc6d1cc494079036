//! Stage: ceilings. Each takes the oldest resources that can really go, and no more than it needs.
//!
//! Every `max_count` group, every `max_size` and every filesystem with a ceiling on its free space has a
//! `Queue`. The queues take their turns in order, users before what they use, and each counts
//! what retention and the queues before it free.
//!
//! Doubt is what makes this hard. The promise is that a failed reading never adds a deletion: a
//! ceiling may take only what it would take however the doubts turned out. So the stage follows two
//! `Outlook`s at once:
//!
//! - in `maybe`, everything in doubt goes, so it frees the most that could be freed;
//! - in `surely`, nothing in doubt goes, so it frees the least.
//!
//! With no doubt the two are the same. Only what goes in `surely` is ever deleted.
//!
//! A full disk cannot wait for every doubt, so free space has a weaker promise: what is in doubt
//! counts only from its own place in the queue on (`doubts`), and not at all if lapse is barred from
//! it (`pools`).

mod doubts;
mod evictions;
mod facts;
mod knots;
mod line;
mod outlook;
mod pools;
mod queue;
mod queues;
mod report;
mod stranded;
mod take;
mod tally;

pub use evictions::Evictions;
pub use facts::Facts;
pub use queue::Queues;
pub use queues::line_up;
pub use report::{estimates, report};
pub use take::meet;
