//! Files that lapse writes for later: saved plans and snapshots, and how any output file is
//! replaced.
//!
//! A stored file is an envelope around a body. The envelope names the format and its version, and
//! has a checksum that shows damage and edits. It is the same for every version; only
//! [`Stored::from_body`] knows the versions.
//!
//! The checksum is of the body in its plain form: no spaces, and the keys in order. lapse writes that
//! form, so its own files are checked and read without building a tree of JSON values.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use super::failure::describe;
use crate::kinds::files;
use crate::model::{Text, digest, plain_form, without_bom};
use crate::os::interrupt;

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

    /// Reads a body in its plain form, whose envelope has been checked. The version is in `1..=VERSION`.
    ///
    /// Upgrades a body of an older version.
    fn from_body(version: u64, body: &str) -> Result<Self, serde_json::Error>;

    fn to_body(&self) -> Result<Value, serde_json::Error> {
        serde_json::to_value(self)
    }

    fn save(&self, path: &Path) -> Result<(), WriteError> {
        let body = self.to_body().map_err(|error| WriteError {
            path: path.into(),
            error: error.into(),
        })?;
        let body = plain_form(&body);
        let (format, version, checksum) = (Self::FORMAT, Self::VERSION, digest(&body));
        let file = format!(
            r#"{{"format":"{format}","format_version":{version},"checksum":"{checksum}","body":{body}}}"#
        );
        replace(path, &(file + "\n"), 0o600)
    }

    fn load(path: &Path) -> Result<Self, LoadError> {
        let refuse = |problem| LoadError {
            path: path.into(),
            what: Self::WHAT,
            problem,
        };
        let text = fs::read_to_string(path).map_err(|error| refuse(Problem::Unreadable(error)))?;
        let (version, body) =
            open_envelope(without_bom(&text), Self::FORMAT, Self::VERSION).map_err(refuse)?;
        Self::from_body(version, &body).map_err(|error| refuse(Problem::Damaged(error)))
    }
}

/// Checks a file's envelope, and returns its format version and its body in the plain form.
fn open_envelope<'t>(
    text: &'t str,
    format: &str,
    newest_version: u64,
) -> Result<(u64, Cow<'t, str>), Problem> {
    let mut file: BTreeMap<String, &RawValue> = match serde_json::from_str(text) {
        Ok(file) => file,
        Err(error) if error.is_eof() => return Err(Problem::Truncated),
        Err(error) if error.is_data() => return Err(Problem::OtherFormat),
        Err(error) => return Err(Problem::NotJson(error)),
    };
    let body = file.remove("body").ok_or(Problem::Edited);
    let mut take = |key| {
        let json = file.remove(key).map_or("null", RawValue::get);
        serde_json::from_str::<Value>(json).map_err(Problem::NotJson)
    };
    if take("format")? != format {
        return Err(Problem::OtherFormat);
    }
    let Some(version @ 1..) = take("format_version")?.as_u64() else {
        return Err(Problem::Edited);
    };
    if version > newest_version {
        return Err(Problem::NewerVersion(version));
    }
    let (checksum, body) = (take("checksum")?, body?.get());
    if !file.is_empty() {
        return Err(Problem::Edited);
    }
    if checksum == digest(body) {
        return Ok((version, body.into()));
    }
    // A formatter may have been at it.
    let body = plain_form(&serde_json::from_str(body).map_err(Problem::NotJson)?);
    if checksum != digest(&body) {
        return Err(Problem::Edited);
    }
    Ok((version, body.into()))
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
