//! The filesystem. Below a fixed folder everything goes by descriptor: no link is followed, and no
//! mount is crossed.

mod entry;
mod find;
mod host;
mod look;
mod parents;
mod provider;
mod remove;
mod restored;
mod scan;
mod touched;
mod trash;
mod tree;

pub use find::{find, way_from};
pub use look::{real, space, stat};
pub use provider::{Io, walk_one};
pub use scan::scan;
pub use touched::Touched;
pub use trash::{restore, trash};
