//! Plain data that every kind shares. Nothing here touches the world, and nothing here names a
//! kind.

mod ceiling;
pub mod census;
mod command;
mod concealed;
mod cycles;
mod decision;
mod disk;
mod edge;
mod event;
mod exposure;
mod identity;
mod kind;
mod lease;
mod notes;
mod place;
mod plan;
mod process;
mod reading;
mod removal;
mod sightings;
pub mod sources;
mod spent;
mod subject;
mod table;
mod tally;
mod text;
mod time;
mod unit;
mod warning;

pub use ceiling::{Ceiling, CeilingKey};
pub use command::{Invocation, Key, Tries};
pub use concealed::{conceal, is_concealed};
pub use cycles::Cycles;
pub use decision::{Cause, Decision, Evidence, Keeping};
pub use disk::{Disk, Eviction, Goal, Measured, Pool, Space};
pub use edge::{Edge, Firmness, Link, Need};
pub use event::{Outcome, Progress, Report, Undo};
pub use exposure::{Exposure, Shield};
pub use foldhash::{HashMap, HashSet};
pub use identity::{Identity, Serial, Version};
pub use kind::{Kind, KindTraits, Naming, SOURCE};
pub use lease::{Alias, Lease, Leases, Named, Until};
pub use notes::{MadeBy, Notes, Starts};
pub use place::{Case, FileId, FileKind, Glob, Place};
pub use plan::{FloorGroup, Grounds, Plan, Resource, RuleId, RuleSummary, Summary, chain};
pub use process::{
    Blindness, Downward, How, MountNeed, Namespace, Process, Processes, Use, User, parse_pid,
};
pub use reading::{
    Answered, Asked, Doubt, Missing, Pending, Reading, Unknown, all_answered, plainly,
};
pub use removal::{Hook, Quarantine, Removal};
pub use sightings::{Sighted, Sighting, Sightings};
pub use spent::Spent;
pub use subject::{Listed, Rows, Subject};
pub use table::{ClaimId, NodeId, Table};
pub use tally::{CONFIRMATION, Tallies, Tally, is_sudden_drop};
pub use text::{Sorted, digest_of, parse_stored, unprinted};
pub use text::{
    Text, at_or_below, below, counted, digest, folders_above, last_part, list_item, number_in,
    parent_of, parts, path_order, plain_form, printable, show_bytes, value_digest, without_bom,
};
pub use time::{DAY, OWN_DRIFT, Time};
pub use unit::{Unit, Units};
pub use warning::{Warning, WarningCode};

pub type IndexMap<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;

/// The most that one JSON store, or one command's output, may hold.
pub const MAX_INPUT_BYTES: u64 = 256 << 20;
/// The most that one reply of an engine, a cluster or a registry may hold.
#[cfg(feature = "http")]
pub const MAX_REPLY_BYTES: usize = 64 << 20;
/// How deep JSON from outside may nest.
pub const MAX_JSON_DEPTH: usize = 128;

/// The settings of a property test: the same cases on every run, and no file of failures.
#[cfg(test)]
pub fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
