//! Reading input whose size lapse does not control.

use crate::os::System;
use std::io::{self, Read};

use crate::model::{MAX_INPUT_BYTES, Text};

/// All of an input, up to the limit.
pub fn read_limited(input: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut input = input.take(MAX_INPUT_BYTES + 1);
    while input.by_ref().take(1 << 20).read_to_end(&mut bytes)? > 0 {
        super::shares::note_progress();
    }
    match bytes.len() as u64 {
        ..=MAX_INPUT_BYTES => Ok(bytes),
        _ => Err(too_large()),
    }
}

/// All of a regular file, which may be on a share.
pub fn read_file(system: &System, path: &Text) -> io::Result<Vec<u8>> {
    super::shares::through(system, path, |path| {
        read_limited(super::open_file(path, true)?)
    })
}

pub fn too_large() -> io::Error {
    io::Error::other("it is larger than the limit of 256 MiB")
}
