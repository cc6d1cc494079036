//! The filesystem. Below a fixed folder everything goes by descriptor: no link is followed, no mount crossed.

mod find;
mod look;
mod names;
mod parents;
mod remove;
mod scan;
mod sys;
mod touched;
mod trash;
mod tree;

use std::io::{self, Read};

pub use find::{find, found, way_from};
pub use look::{above, listing, owned, real, space, stat};
pub use remove::{Method, Remover, Target};
pub use scan::scan;
pub use sys::{open_file, target_of};
pub use touched::Touched;
pub use trash::{restore, trash};
pub use tree::{Walk, activity_root, walk};

use crate::model::MAX_INPUT_BYTES;

/// All of an input, up to the limit.
pub fn read_limited(input: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match input.take(MAX_INPUT_BYTES + 1).read_to_end(&mut bytes)? as u64 {
        ..=MAX_INPUT_BYTES => Ok(bytes),
        _ => Err(too_large()),
    }
}

pub fn too_large() -> io::Error {
    io::Error::other("it is larger than the limit of 256 MiB")
}
