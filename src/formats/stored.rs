//! The envelope of saved plans and snapshots.
//!
//! A stored file is an envelope around a body. The envelope names the format and its version, and
//! has a checksum that shows damage and edits. It is the same for every version; only
//! [`Stored::from_body`] knows the versions.
//!
//! The checksum is of the body in its plain form: no spaces, and the keys in order. lapse writes that
//! form, so its own files are checked and read without building a tree of JSON values.

use super::OutputFile;
use crate::Error;
use crate::model::{digest_of, plainly};
use sha2::{Digest, Sha256};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::io::{BufReader, BufWriter, Read};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::model::{digest, plain_form, without_bom};

#[derive(Debug, thiserror::Error)]
enum Problem {
    #[error("{0}")]
    Unreadable(String),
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

/// Hashes all that passes through it.
struct Hashing<T>(T, Sha256);

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .write(bytes)
            .inspect(|count| self.1.update(&bytes[..*count]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0
            .read(bytes)
            .inspect(|count| self.1.update(&bytes[..*count]))
    }
}

/// What lapse writes before a body.
fn opening<S: Stored>() -> String {
    format!(
        r#"{{"format":"{}","format_version":{},"body":"#,
        S::FORMAT,
        S::VERSION
    )
}

/// What it writes after a body that has this hash.
fn closing(hash: Sha256) -> String {
    format!(",\"checksum\":\"{}\"}}\n", digest_of(hash))
}

/// Writes `head` in its plain form, with `items` in its empty array `key`. Only one item is in memory at a time.
pub fn write_around<T>(
    out: &mut dyn Write,
    head: &Value,
    key: &str,
    items: impl Iterator<Item = T>,
    write_item: impl Fn(&mut dyn Write, T) -> io::Result<()>,
) -> io::Result<()> {
    let head = plain_form(head);
    let (before, after) = head
        .split_once(&format!("\"{key}\":[]"))
        .expect("the head has an empty array there");
    write!(out, "{before}\"{key}\":[")?;
    for (place, item) in items.enumerate() {
        out.write_all(&b","[..place.min(1)])?;
        write_item(out, item)?;
    }
    write!(out, "]{after}")
}

/// Writes a file, whose body is as [`write_around`] makes it.
pub fn save<S: Stored, T>(
    file: &OutputFile,
    head: &Value,
    key: &str,
    items: impl Iterator<Item = T>,
    write_item: impl Fn(&mut dyn Write, T) -> io::Result<()>,
) -> Result<(), Error> {
    let write = |out: &mut dyn Write| {
        out.write_all(opening::<S>().as_bytes())?;
        let mut body = BufWriter::new(Hashing(&mut *out, Sha256::new()));
        write_around(&mut body, head, key, items, write_item)?;
        let Hashing(_, hash) = body.into_inner().map_err(io::IntoInnerError::into_error)?;
        out.write_all(closing(hash).as_bytes())
    };
    file.replace(0o600, write)
        .map_err(|error| file.failure(error))
}

/// Reads a file that is byte for byte as this version wrote it, without holding its text. For any other,
/// [`Stored::load`] says what is wrong.
pub fn stream<S: Stored + DeserializeOwned>(path: &Path) -> Option<S> {
    let size = path.metadata().ok().filter(fs::Metadata::is_file)?.len();
    let (opening, mut file) = (opening::<S>(), fs::File::open(path).ok()?);
    let mut start = vec![0; opening.len()];
    file.read_exact(&mut start)
        .ok()
        .filter(|()| start == opening.as_bytes())?;
    let length = size.checked_sub((opening.len() + closing(Sha256::new()).len()) as u64)?;
    let mut body = Hashing((&file).take(length), Sha256::new());
    let stored = serde_json::from_reader(BufReader::with_capacity(1 << 16, &mut body)).ok()?;
    (io::read_to_string(&file).ok()? == closing(body.1)).then_some(stored)
}

pub trait Stored: Sized {
    /// What messages call it, as in "a saved plan".
    const WHAT: &str;
    const FORMAT: &str;
    /// The version that `save` writes, and the newest that `load` reads.
    const VERSION: u64;

    /// Reads a body in its plain form, whose envelope has been checked. The version is in `1..=VERSION`.
    ///
    /// Upgrades a body of an older version.
    fn from_body(version: u64, body: &str) -> Result<Self, serde_json::Error>;

    fn load(path: &Path) -> Result<Self, Error> {
        let refuse = |problem: Problem| {
            Error::io(format_args!(
                "cannot use {} as a {}: {problem}",
                path.display(),
                Self::WHAT
            ))
        };
        let text = fs::read_to_string(path)
            .map_err(|error| refuse(Problem::Unreadable(plainly(error))))?;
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
