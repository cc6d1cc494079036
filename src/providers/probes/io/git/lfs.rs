//! Git LFS files that only look changed.
//!
//! The index has a pointer to such a file, and a filter turns the one into the other. lapse runs no
//! filter, so once the file's times have moved, git takes it for changed.

use crate::os::System;
use std::io::{self, Read};

use sha2::{Digest, Sha256};

use super::{Git, GitError, split};
use crate::model::{HashMap, Text};
use crate::os::{open_file, shares};

/// How many of the `modified` paths still have the contents that their pointers name.
#[expect(
    clippy::disallowed_methods,
    reason = "in doubt, a file counts as changed"
)]
pub fn count_unchanged(system: &System, git: &Git, modified: &[&[u8]]) -> Result<usize, GitError> {
    if modified.is_empty() {
        return Ok(0);
    }
    let options = "grep --cached -z --no-color --no-line-number --no-column --no-heading --no-recurse-submodules -F";
    let args: Vec<&str> = options
        .split(' ')
        .chain(["oid sha256:", "--", ":(attr:filter=lfs)"])
        .collect();
    // If it fails, the files count as changed.
    let lines = split(&git.run(&args)?.stdout, b'\n');
    let pointers: HashMap<&[u8], &[u8]> = lines
        .iter()
        .filter_map(|line| {
            let (path, rest) = line.split_at(line.iter().position(|&byte| byte == 0)?);
            Some((path, rest.strip_prefix(b"\0oid sha256:")?))
        })
        .collect();
    let is_unchanged = |path: &&&[u8]| {
        pointers.get(**path).is_some_and(|named| {
            shares::through(system, &git.folder.join(path), sha256)
                .is_ok_and(|found| found.as_bytes() == *named)
        })
    };
    Ok(modified.iter().filter(is_unchanged).count())
}

fn sha256(path: &Text) -> io::Result<String> {
    let mut file = open_file(path, false)?;
    let mut hash = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    loop {
        shares::note_progress();
        match file.read(&mut buffer)? {
            0 => {
                return Ok(hash
                    .finalize()
                    .iter()
                    .map(|byte| format!("{byte:02x}"))
                    .collect());
            }
            length => hash.update(&buffer[..length]),
        }
    }
}
