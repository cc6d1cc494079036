//! A file with a JSON value on each line, which some processes append to while others read it.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use rustix::fs::OFlags;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::os::if_there;
use crate::state::share_like_its_folder;

/// With the flag that marks a descriptor as lapse's own.
fn options() -> std::fs::OpenOptions {
    let mut options = File::options();
    options
        .read(true)
        .custom_flags(OFlags::NONBLOCK.bits().cast_signed());
    options
}

pub fn open(path: &Path) -> io::Result<File> {
    options().open(path)
}

/// Opens it for appending. A new one may be written by whoever may write its folder.
pub fn open_or_create(path: &Path) -> io::Result<File> {
    if let Some(file) = if_there(options().append(true).open(path))? {
        return Ok(file);
    }
    match options().append(true).create_new(true).open(path) {
        Ok(file) => {
            share_like_its_folder(&file, path.parent().unwrap_or(path), 0o666).map(|()| file)
        }
        Err(error) if error.kind() == ErrorKind::AlreadyExists => options().append(true).open(path),
        Err(error) => Err(error),
    }
}

/// Whether `path` still leads to `file`.
pub fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    let own = file.metadata()?;
    Ok(if_there(path.metadata())?
        .is_some_and(|now| (now.dev(), now.ino()) == (own.dev(), own.ino())))
}

/// The whole lines from `offset` on, which moves past them. A last line with no end is still being written, or
/// was torn.
pub fn read_from<T: DeserializeOwned>(mut file: &File, offset: &mut u64) -> io::Result<Vec<T>> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(*offset))?;
    file.read_to_end(&mut bytes)?;
    let whole = bytes
        .split_inclusive(|byte| *byte == b'\n')
        .filter(|line| line.ends_with(b"\n"));
    let damaged =
        |_| io::Error::other("it is damaged, or from a newer lapse; if it is damaged, remove it");
    let lines = whole
        .clone()
        .map(serde_json::from_slice)
        .collect::<Result<_, _>>()
        .map_err(damaged)?;
    *offset += whole.map(|line| line.len() as u64).sum::<u64>();
    Ok(lines)
}

/// Adds the lines, or none. Returns how many bytes that took. No other writer may be at work.
pub fn append<T: Serialize>(
    mut file: &File,
    lines: impl IntoIterator<Item = T>,
) -> io::Result<u64> {
    let mut bytes = Vec::new();
    for line in lines {
        serde_json::to_writer(&mut bytes, &line)?;
        bytes.push(b'\n');
    }
    if let Err(error) = file.write_all(&bytes) {
        let _ = drop_torn_end(file);
        return Err(error);
    }
    Ok(bytes.len() as u64)
}

/// Cuts off what a full disk or a power cut has left of a last line. Returns the file's length.
pub fn drop_torn_end(file: &File) -> io::Result<u64> {
    let length = file.metadata()?.len();
    let (mut end, mut byte) = (length, [0]);
    while end > 0
        && file
            .read_exact_at(&mut byte, end - 1)
            .map(|()| byte != *b"\n")?
    {
        end -= 1;
    }
    if end < length {
        file.set_len(end)?;
    }
    Ok(end)
}

/// Puts a file with just these lines in the place of `path`. It is locked before it has that name.
pub fn replace<T: Serialize>(
    path: &Path,
    lines: impl IntoIterator<Item = T>,
    flushes: bool,
) -> io::Result<(File, u64)> {
    let draft = path.with_added_extension("new");
    let write = || {
        let file = open_or_create(&draft)?;
        file.lock()?;
        file.set_len(0)?;
        let length = append(&file, lines)?;
        if flushes {
            file.sync_data()?;
        }
        std::fs::rename(&draft, path).map(|()| (file, length))
    };
    write().inspect_err(|_| drop(std::fs::remove_file(&draft)))
}
