//! The filesystem. Below a fixed folder everything goes by descriptor: no link is followed, and no
//! mount is crossed.

mod above;
mod answers;
mod apply;
mod aside;
mod borrowers;
mod emptier;
mod entry;
mod find;
mod footing;
mod git_entries;
mod hollow;
mod host;
mod last_look;
mod log_start;
mod look;
mod lookout;
mod others_changes;
mod parent;
mod recognise;
mod remove;
mod restored;
mod rights;
mod scan;
mod sightings;
mod target;
mod temporary;
mod touched;
mod trash;
mod trashes;
pub mod tree;
mod trim;
mod trimmed;
mod unfinished;
mod young;

pub use answers::{answer, open_files};
pub use answers::{trash_of, walk_one};
pub use apply::{absence, begin, end, lane, remember, remove, tidy, went_with};
pub use aside::{AfterACrash, put_back};
pub use find::find;
pub use look::{real, stat};
pub use parent::Parent;
pub use remove::Remover;
pub use temporary::{remove_abandoned, temporary_in};
pub use touched::Touched;
pub use trash::restore;
