//! Reading input whose size lapse does not control.

use std::io::{self, Read};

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
