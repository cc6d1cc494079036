//! POSIX cannot free a part of a file. So the first look at a log that needs trimming fails, and
//! the plan shows it as unknown.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;

fn unsupported() -> io::Error {
    io::Error::new(ErrorKind::Unsupported, "trim_to needs Linux")
}

pub fn allocated(_: &File) -> io::Result<Vec<Range<u64>>> {
    Err(unsupported())
}

pub fn collapse_start(_: &File, _length: u64) -> io::Result<bool> {
    Err(unsupported())
}

pub fn punch_start(_: &File, _length: u64) -> io::Result<()> {
    Err(unsupported())
}
