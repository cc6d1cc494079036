//! Reading the oldest part of a log: whether it is text, and where a trim would end.

use crate::os::System;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};

use rustix::fs::{Access, AtFlags, CWD, accessat};

use crate::model::{Text, Unknown, digest, plainly};
use crate::os::{cut, sys};
use crate::providers::files::readings::Surplus;

/// How much of its start tells whether a file is text.
const SAMPLE: usize = 8 << 10;
/// How much of it tells one start from another.
const FIRST_LINES: usize = 512;

/// How gzip, compress, bzip2, xz, zstd, lz4 and zip files start.
const COMPRESSED: [&[u8]; 7] = [
    b"\x1f\x8b",
    b"\x1f\x9d",
    b"BZh",
    b"\xfd7zXZ",
    b"\x28\xb5\x2f\xfd",
    b"\x04\x22\x4d\x18",
    b"PK\x03\x04",
];

pub struct Log {
    pub file: File,
    allocated: Vec<Range<u64>>,
    /// As `stat` counts them. That may be more than `allocated` has, where blocks are reserved past
    /// the end, or less, where the filesystem compresses.
    bytes: u64,
    block: u64,
}

pub fn surplus(system: &System, path: &Text, keep: u64) -> Result<Surplus, Unknown> {
    let read = || Log::new(sys::open_file(path, false)?)?.surplus(system, keep);
    let found = match read() {
        Err(error) if error.kind() == ErrorKind::NotFound => Surplus::None,
        other => other.map_err(|error| Unknown::cannot_enter("it", error))?,
    };
    if matches!(found, Surplus::Lines { .. })
        && let Err(error) = accessat(CWD, &path[..], Access::WRITE_OK, AtFlags::EACCESS)
    {
        return Err(crate::model::Doubt::Barred
            .because(format_args!("cannot write to it ({})", plainly(error))));
    }
    Ok(found)
}

impl Log {
    pub fn new(file: File) -> io::Result<Self> {
        let meta = file.metadata()?;
        Ok(Self {
            allocated: cut::allocated(&file)?,
            bytes: meta.blocks() * 512,
            block: meta.blksize().max(1),
            file,
        })
    }

    pub fn surplus(&self, system: &System, keep: u64) -> io::Result<Surplus> {
        let data: u64 = self
            .allocated
            .iter()
            .map(|range| range.end - range.start)
            .sum();
        let bytes = self.in_blocks(data.min(self.bytes).saturating_sub(keep));
        if bytes == 0 {
            return Ok(Surplus::None);
        }
        // A hole, or what a copy has made of one, is what an earlier trim or `copytruncate` leaves.
        let Some(first) = self.find(system, 0, |byte| byte != 0)? else {
            return Ok(Surplus::Binary);
        };
        let sample = self.read(first)?;
        Ok(
            if COMPRESSED.iter().any(|magic| sample.starts_with(magic)) {
                Surplus::Compressed
            } else if sample.contains(&0) {
                Surplus::Binary
            } else {
                let first_lines = [
                    &first.to_le_bytes(),
                    &sample[..sample.len().min(FIRST_LINES)],
                ]
                .concat();
                Surplus::Lines {
                    bytes,
                    start: digest(first_lines).into(),
                }
            },
        )
    }

    fn in_blocks(&self, bytes: u64) -> u64 {
        bytes - bytes % self.block
    }

    /// The offset before which `bytes` are allocated, rounded down to a block.
    pub fn offset_after(&self, mut bytes: u64) -> u64 {
        for range in &self.allocated {
            match bytes.checked_sub(range.end - range.start) {
                Some(left @ 1..) => bytes = left,
                Some(0) | None => return self.in_blocks(range.start + bytes),
            }
        }
        0
    }

    /// The offset of the first allocated byte, from `start` on, that `is_it`.
    pub fn find(
        &self,
        system: &System,
        start: u64,
        is_it: impl Fn(u8) -> bool,
    ) -> io::Result<Option<u64>> {
        for range in &self.allocated {
            for offset in (range.start.max(start)..range.end).step_by(SAMPLE) {
                if let Some(place) = self.read(offset)?.into_iter().position(&is_it) {
                    return Ok(Some(offset + place as u64));
                }
                if system.is_cancelled() {
                    return Err(ErrorKind::Interrupted.into());
                }
                crate::os::shares::note_progress();
            }
        }
        Ok(None)
    }

    fn read(&self, offset: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; SAMPLE];
        let length = self.file.read_at(&mut bytes, offset)?;
        bytes.truncate(length);
        Ok(bytes)
    }
}
