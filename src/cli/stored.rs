//! Files that lapse writes for later: saved plans and snapshots, and how any output file is
//! replaced.
//!
//! A stored file is an envelope around a body. The envelope names the format and its version, and
//! has a checksum that shows damage and edits. It is the same for every version; only
//! [`Stored::from_body`] knows the versions.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::failure::describe;
use crate::kinds::files;
use crate::model::{Text, value_digest, without_bom};
use crate::os::interrupt;

/// `format`, `format_version`, `checksum` and `body`.
const ENVELOPE_KEYS: usize = 4;
/// Linux's own limit on a chain of symbolic links.
const MOST_LINKS: usize = 40;

#[derive(Debug, thiserror::Error)]
#[error("cannot write {} ({})", .path.display(), describe(.error))]
pub struct WriteError {
    pub path: PathBuf,
    pub error: io::Error,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot use {} as a {what}: {problem}", .path.display())]
pub struct LoadError {
    path: PathBuf,
    what: &'static str,
    problem: Problem,
}

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("{}", describe(.0))]
    Unreadable(io::Error),
    #[error("it is truncated")]
    Truncated,
    #[error("it is not valid JSON ({0})")]
    NotJson(serde_json::Error),
    #[error("lapse did not write it as one")]
    OtherFormat,
    #[error("its format is version {0}, which needs a newer lapse")]
    NewerVersion(u64),
    #[error("it has been edited or damaged: its checksum does not match")]
    Edited,
    #[error("it is damaged ({0})")]
    Damaged(serde_json::Error),
}

pub trait Stored: Serialize + DeserializeOwned {
    /// What messages call it, as in "a saved plan".
    const WHAT: &str;
    const FORMAT: &str;
    /// The version that `save` writes, and the newest that `load` reads.
    const VERSION: u64;

    /// Reads a body whose envelope has been checked. The version is in `1..=VERSION`.
    ///
    /// Upgrades a body of an older version.
    fn from_body(version: u64, body: Value) -> Result<Self, serde_json::Error>;

    fn to_body(&self) -> Result<Value, serde_json::Error> {
        serde_json::to_value(self)
    }

    fn save(&self, path: &Path) -> Result<(), WriteError> {
        let body = self.to_body().map_err(|error| WriteError {
            path: path.into(),
            error: error.into(),
        })?;
        let mut file = json!({
            "format": Self::FORMAT,
            "format_version": Self::VERSION,
            "checksum": value_digest(&body),
        });
        // Moved in, since `json!` would copy it.
        file["body"] = body;
        replace(path, &(file.to_string() + "\n"), 0o600)
    }

    fn load(path: &Path) -> Result<Self, LoadError> {
        let refuse = |problem| LoadError {
            path: path.into(),
            what: Self::WHAT,
            problem,
        };
        let (version, body) = open_envelope(path, Self::FORMAT, Self::VERSION).map_err(refuse)?;
        Self::from_body(version, body).map_err(|error| refuse(Problem::Damaged(error)))
    }
}

/// Checks a file's envelope, and returns its format version and its body.
fn open_envelope(path: &Path, format: &str, newest_version: u64) -> Result<(u64, Value), Problem> {
    let text = fs::read_to_string(path).map_err(Problem::Unreadable)?;
    let mut file: Value = match serde_json::from_str(without_bom(&text)) {
        Ok(file) => file,
        Err(error) if error.is_eof() => return Err(Problem::Truncated),
        Err(error) => return Err(Problem::NotJson(error)),
    };
    if file["format"] != format {
        return Err(Problem::OtherFormat);
    }
    let Some(version @ 1..) = file["format_version"].as_u64() else {
        return Err(Problem::Edited);
    };
    if version > newest_version {
        return Err(Problem::NewerVersion(version));
    }
    let has_only_its_keys = file
        .as_object()
        .is_some_and(|keys| keys.len() == ENVELOPE_KEYS);
    if !has_only_its_keys || file["checksum"] != value_digest(&file["body"]).to_string() {
        return Err(Problem::Edited);
    }
    Ok((version, file["body"].take()))
}

/// Writes a file so that a reader sees the old or the new one, and never half. A symbolic link
/// stays, and the file that it names is replaced. A pipe or a device is written to.
pub fn replace(path: &Path, text: &str, mode: u32) -> Result<(), WriteError> {
    let written = match file_to_replace(path) {
        Ok(Some(file)) => replace_file(&file, text, mode),
        Ok(None) => interrupt::ending_at_once(|| fs::write(path, text)),
        Err(error) => Err(error),
    };
    written.map_err(|error| WriteError {
        path: path.into(),
        error,
    })
}

fn replace_file(path: &Path, text: &str, mode: u32) -> io::Result<()> {
    let folder = folder_of(path);
    // What an earlier run has left only takes room.
    let _ = files::io::remove_abandoned(&Text::of_path(folder.join(".")), &Default::default());
    let mut file = files::io::temporary_in(&folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file()
        .set_permissions(PermissionsExt::from_mode(mode))?;
    file.persist(path)?;
    Ok(())
}

/// Follows the symbolic links at the end of `path` to a regular file, which need not exist yet.
///
/// `None` means that there is no file to replace: the path leads to a pipe, a device or an open
/// descriptor.
pub fn file_to_replace(path: &Path) -> io::Result<Option<PathBuf>> {
    let mut path = path.to_owned();
    for _ in 0..=MOST_LINKS {
        // On macOS, that is where `/dev/stdout` leads, and it looks like the open file itself.
        if path.starts_with("/dev/fd") {
            return Ok(None);
        }
        let metadata = match path.symlink_metadata() {
            Ok(metadata) => metadata,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Some(path)),
            Err(error) => return Err(error),
        };
        if !metadata.is_symlink() {
            return Ok(metadata.is_file().then_some(path));
        }
        let folder = folder_of(&path).canonicalize()?;
        // `/dev/stdout` leads to `/proc/self/fd/1`. Even if that is a file, the caller holds it
        // open, and would not see a new file that took its name.
        if folder.starts_with("/proc") {
            return Ok(None);
        }
        if is_planted(&metadata, &folder.metadata()?) {
            return Err(Errno::ACCESS.into());
        }
        path = folder.join(path.read_link()?);
    }
    Err(Errno::LOOP.into())
}

/// Whether this is another user's link in a shared folder such as `/tmp`, which could aim a write
/// at any file. The kernel's `fs.protected_symlinks` has the same rule, but does not apply to a
/// link that lapse reads itself.
fn is_planted(link: &fs::Metadata, folder: &fs::Metadata) -> bool {
    const STICKY_AND_WORLD_WRITABLE: u32 = 0o1002;
    let is_shared = folder.mode() & STICKY_AND_WORLD_WRITABLE == STICKY_AND_WORLD_WRITABLE;
    is_shared && link.uid() != folder.uid() && link.uid() != rustix::process::geteuid().as_raw()
}

/// The folder that holds `path`. For a bare name that is `.`, where `Path::parent` gives an empty
/// path.
pub fn folder_of(path: &Path) -> PathBuf {
    Path::new(".").join(path.parent().unwrap_or(path))
}
