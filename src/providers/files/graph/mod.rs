//! Paths as items of the graph.
#![deny(clippy::wildcard_enum_match_arm)]

mod ages;
mod borrowed;
mod checksums;
mod emptied;
mod footing;
mod fresh_copies;
mod gather;
mod hidden;
mod holds;
mod index;
mod made;
mod near_misses;
mod nodes;
mod owned;
mod pointers;
mod rotation;
mod search;
mod second_look;
mod sites;
mod surplus;
mod unfinished;
mod worktrees;

pub use footing::{check_mounted, locate};
pub use gather::is_mentioned;
pub use index::Nodes;
pub use nodes::{Ticket, is_there, pool_at};
pub use owned::{OwnedPath, own};
pub use pointers::Pointers;
pub use rotation::is_rotated;
pub use search::report_unsearched;
pub use worktrees::GitEntry;

pub use gather::{gather, sources};
