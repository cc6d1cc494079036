//! Stage: ceilings. A ceiling (`max_count`, `max_size`, `min_free`) deletes resources that are not due yet, oldest
//! first, until its target is met.
//!
//! # The common case
//!
//! A rule has `max_count = 3` and six folders, `a` (the oldest) to `f`. Retention already deletes `a`, and a
//! shell works in `b`. Three have to go. `a` counts as one. `b` cannot go, so the ceiling passes over it. It
//! takes `c` and `d`, and stops.
//!
//! `queues` and `pools` line the resources up: one `Queue` for each `max_count` group, each `max_size`, and each
//! filesystem with a ceiling on its free space. `take` then gives the queues their turns. A kind that uses
//! another has the earlier turn (`RuleKind::turn`), so containers go before images. Each queue counts what retention
//! and the earlier queues free. It passes over what a floor keeps and what is younger than `min_age`, as it does
//! over what is held. `report` says afterwards how near each ceiling came.
//!
//! # When something is unknown
//!
//! Say that `b` is not held, but its probe has failed. If the probe had said no, the ceiling would have taken `b`
//! and `c`. If it had said yes, `c` and `d`. A failed reading must never add a deletion, so the ceiling takes only
//! what it would take either way: `c`. The plan shows `b` as unknown, `d` stays, and the ceiling is not met.
//!
//! To find what goes either way, the stage keeps two `Projection`s, each a set of resources:
//!
//! - `maybe` has what goes in at least one of the outcomes: `a`, `b`, `c` and `d`;
//! - `surely` has what goes in every one: `a` and `c`.
//!
//! With nothing unknown the two are the same. Only what is in `surely` is ever deleted.
//!
//! A full disk cannot wait for every unknown, so a ceiling on free space has a weaker promise. An unknown resource
//! counts only once the queue has come to its age (`doubts`). One that lapse has no right to read or remove
//! never counts (`pools`).
//!
//! # Four words
//!
//! A ceiling has *reached* a member once it has come to it and needed it gone. A reached member is *taken* if it
//! could go (`c`), and *wanted* while something else that may yet go holds it. It is *reserved* if only a doubt keeps
//! it (`b`), and then nothing goes in its stead.

mod cursor;
mod cycles;
mod doubts;
mod evictions;
mod facts;
mod pools;
mod projection;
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
