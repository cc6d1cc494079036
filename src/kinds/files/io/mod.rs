//! The filesystem. Below a fixed folder everything goes by descriptor: no link is followed, and no
//! mount is crossed.

mod above;
mod answers;
mod aside;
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
mod parent;
mod provider;
mod remove;
mod restored;
mod rights;
mod scan;
mod sightings;
mod strangers;
mod target;
mod temporary;
mod touched;
mod trash;
mod trashes;
mod tree;
mod trim;
mod trimmed;
mod unfinished;
mod young;

pub use answers::{trash_of, walk_one};
pub use aside::put_back;
pub use find::find;
pub use look::{git_root, real, stat};
pub use parent::Parent;
pub use provider::{Io, tidy};
pub use temporary::{remove_abandoned, temporary_in};
pub use touched::Touched;
pub use trash::restore;
pub use trashes::folders_with_trash;
