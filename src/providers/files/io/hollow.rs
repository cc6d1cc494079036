//! Whether a path has no content, as the dump of a job that failed has none.

use crate::os::System;
use std::io::{self, Read};

use crate::model::{FileKind, Text, Unknown};
use crate::os::names::Names;
use crate::os::open_file;
use crate::os::sys::{self, at_path};

/// An empty `tar` archive is this many zeros, and no empty compressed file is longer.
const LONGEST: u64 = 10_240;

pub fn is_hollow(system: &System, top: &Text) -> Result<bool, Unknown> {
    let mut paths = vec![top.clone()];
    while let Some(path) = paths.pop().filter(|_| !system.is_cancelled()) {
        let mut has_content = || {
            let meta = at_path(&path, |at, name| sys::meta(at, name))?;
            if meta.kind == FileKind::Folder {
                let names = at_path(&path, |at, name| Names::all(sys::open_folder(at, name)?))?;
                paths.extend(names.iter().map(|(name, _)| path.join(name.to_bytes())));
            }
            if meta.kind != FileKind::File || meta.length == 0 || meta.length > LONGEST {
                return Ok(meta.kind == FileKind::File && meta.length > 0);
            }
            let mut bytes = Vec::new();
            open_file(&path, false)?
                .take(LONGEST)
                .read_to_end(&mut bytes)?;
            io::Result::Ok(!packs_nothing(&bytes))
        };
        match has_content() {
            Ok(true) => return Ok(false),
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                return Err(Unknown::cannot_enter(&path, error));
            }
            Ok(false) | Err(_) => {}
        }
    }
    Ok(true)
}

/// Each format says so in its framing, so nothing has to be unpacked.
fn packs_nothing(bytes: &[u8]) -> bool {
    /// The checksum and the length of an empty `tar` archive, as gzip ends with them.
    const EMPTY_TAR: &[u8] = b"\x9a\xde\x1d\x27\x00\x28\x00\x00";
    let zeros_at = |at: usize, count: usize| {
        bytes
            .get(at..at + count)
            .is_some_and(|it| it.iter().all(|byte| *byte == 0))
    };
    match bytes {
        // Several gzip files may be joined, and only the last one's length is at the end.
        [0x1f, 0x8b, ..] => {
            bytes.len() < 320 && (bytes.ends_with(&[0; 8]) || bytes.ends_with(EMPTY_TAR))
        }
        // bzip2's end mark, where its first block would be.
        [b'B', b'Z', b'h', _, rest @ ..] => rest.starts_with(b"\x17\x72\x45\x38\x50\x90"),
        // xz's index, where its first block would be.
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => zeros_at(12, 2),
        // zstd's first block is its last, and has no bytes.
        [0x28, 0xb5, 0x2f, 0xfd, flags, ..] => {
            let is_single = usize::from(flags >> 5 & 1);
            let header = 6 - is_single
                + [0, 1, 2, 4][usize::from(flags & 3)]
                + [is_single, 2, 4, 8][usize::from(flags >> 6)];
            bytes.get(header..header + 3) == Some(&[1, 0, 0])
        }
        // lz4's end mark, where its first block would be.
        [0x04, 0x22, 0x4d, 0x18, flags, ..] => {
            zeros_at(7 + usize::from(flags & 8) + 4 * usize::from(flags & 1), 4)
        }
        // Each entry of a zip's directory has its file's length.
        [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => (0..bytes.len())
            .filter(|at| bytes[*at..].starts_with(b"PK\x01\x02"))
            .all(|at| zeros_at(at + 24, 4)),
        _ => bytes.len().is_multiple_of(512) && zeros_at(0, bytes.len()),
    }
}
