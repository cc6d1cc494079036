//! Finding a file's allocated parts, and giving some of them back while it is being written.

use std::fs::File;
use std::io;
use std::ops::Range;

use rustix::fs::{FallocateFlags, SeekFrom, fallocate, seek};
use rustix::io::Errno;

/// The ranges that are no holes, in order. Without support for holes, that is the whole file.
pub fn allocated(file: &File) -> io::Result<Vec<Range<u64>>> {
    let mut ranges: Vec<Range<u64>> = Vec::new();
    let length = file.metadata()?.len();
    let mut offset = 0;
    while offset < length {
        let found = seek(file, SeekFrom::Data(offset))
            .and_then(|start| Ok(start..seek(file, SeekFrom::Hole(start))?));
        let range = match found {
            Err(Errno::NXIO) => break,
            other => other?,
        };
        offset = range.end;
        ranges.push(range);
    }
    Ok(ranges)
}

/// Removes the first `length` bytes, a whole number of blocks, and moves the rest up. Returns whether
/// the filesystem can do that, as ext4 and XFS can.
pub fn collapse_start(file: &File, length: u64) -> io::Result<bool> {
    match fallocate(file, FallocateFlags::COLLAPSE_RANGE, 0, length) {
        Ok(()) => Ok(true),
        // XFS reserves some blocks for the move, which a full disk may not have.
        Err(Errno::OPNOTSUPP | Errno::INVAL | Errno::NOSPC) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Frees the first `length` bytes, which then read as NULs. Nothing moves.
pub fn punch_start(file: &File, length: u64) -> io::Result<()> {
    Ok(fallocate(
        file,
        FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE,
        0,
        length,
    )?)
}
