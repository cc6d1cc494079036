//! Names and paths, which may hold any bytes.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use sha2::{Digest, Sha256};

/// Shared bytes: a path, a Docker name, an argument. Displays invalid UTF-8 as `\xNN`.
///
/// Sorts `/` before every other byte, so that a folder is directly followed by all that is below
/// it.
///
/// It is a part of a buffer that others may share, so the paths of a search take no allocation each.
#[derive(Clone)]
pub struct Text {
    buffer: triomphe::ThinArc<(), u8>,
    start: u32,
    end: u32,
}

impl Default for Text {
    fn default() -> Self {
        "".into()
    }
}

impl Eq for Text {}

/// Equal texts mostly share their bytes, which then need not be read.
impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(&self[..], &other[..]) || self[..] == other[..]
    }
}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self[..].hash(state);
    }
}

impl Text {
    pub fn of_path(path: impl AsRef<OsStr>) -> Self {
        path.as_ref().as_bytes().into()
    }

    /// `part`, which lies in this text, without copying it.
    pub fn slice(&self, part: &[u8]) -> Self {
        let start = part.as_ptr().addr() - self.as_ptr().addr();
        assert!(
            start + part.len() <= self.len(),
            "it is a part of this text"
        );
        let start = self.start + start as u32;
        Self {
            buffer: self.buffer.clone(),
            start,
            end: start + part.len() as u32,
        }
    }

    /// The text that this is a [`Self::slice`] of, or else itself.
    pub fn whole_buffer(&self) -> Self {
        Self {
            buffer: self.buffer.clone(),
            start: 0,
            end: self.buffer.slice.len() as u32,
        }
    }

    pub fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(self))
    }

    pub fn utf8(&self) -> Option<&str> {
        str::from_utf8(self).ok()
    }

    /// This path with `name` below it.
    pub fn join(&self, name: impl AsRef<[u8]>) -> Self {
        let folder = self.strip_suffix(b"/").unwrap_or(self);
        [folder, b"/", name.as_ref()].concat().as_slice().into()
    }
}

impl std::ops::Deref for Text {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.buffer.slice[self.start as usize..self.end as usize]
    }
}

impl AsRef<[u8]> for Text {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl From<&[u8]> for Text {
    fn from(bytes: &[u8]) -> Self {
        let end = u32::try_from(bytes.len()).expect("no input is as large as 4 GB");
        Self {
            buffer: triomphe::ThinArc::from_header_and_slice((), bytes),
            start: 0,
            end,
        }
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        text.as_bytes().into()
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        text.as_bytes().into()
    }
}

impl Ord for Text {
    fn cmp(&self, other: &Self) -> Ordering {
        if std::ptr::eq(&self[..], &other[..]) {
            Ordering::Equal
        } else {
            path_order(self, other)
        }
    }
}

impl PartialOrd for Text {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for chunk in self.utf8_chunks() {
            f.write_str(chunk.valid())?;
            chunk
                .invalid()
                .iter()
                .try_for_each(|byte| write!(f, "\\x{byte:02x}"))?;
        }
        Ok(())
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.to_string())
    }
}

/// Stored as a string where that loses nothing, else as an array of bytes.
impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.utf8() {
            Some(text) => serializer.serialize_str(text),
            None => serializer.collect_seq(self.iter()),
        }
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;
        impl<'de> Visitor<'de> for Either {
            type Value = Text;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string or an array of bytes")
            }

            fn visit_str<E>(self, text: &str) -> Result<Text, E> {
                Ok(text.into())
            }

            fn visit_seq<A: SeqAccess<'de>>(self, seq: A) -> Result<Text, A::Error> {
                let bytes =
                    Vec::<u8>::deserialize(serde::de::value::SeqAccessDeserializer::new(seq))?;
                Ok(bytes.as_slice().into())
            }
        }
        deserializer.deserialize_any(Either)
    }
}

/// The order of [`Text`].
pub fn path_order(a: &[u8], b: &[u8]) -> Ordering {
    // Neighbours share long prefixes, so skip them a word at a time.
    let skip = 8 * a
        .as_chunks::<8>()
        .0
        .iter()
        .zip(b.as_chunks::<8>().0)
        .take_while(|(x, y)| x == y)
        .count();
    let rank = |byte: u8| if byte == b'/' { 0 } else { u16::from(byte) + 1 };
    match a[skip..].iter().zip(&b[skip..]).find(|(x, y)| x != y) {
        Some((x, y)) => rank(*x).cmp(&rank(*y)),
        None => a.len().cmp(&b.len()),
    }
}

/// The folder that holds an absolute path; `None` for `/`.
pub fn parent_of(path: &[u8]) -> Option<&[u8]> {
    let slash = path
        .iter()
        .rposition(|&byte| byte == b'/')
        .filter(|_| path.len() > 1)?;
    Some(&path[..slash.max(1)])
}

/// The folders above an absolute path, nearest first.
pub fn folders_above(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::successors(parent_of(path), |folder| parent_of(folder))
}

pub fn last_part(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

pub fn parts(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/')
        .filter(|part| !part.is_empty() && *part != b".")
}

/// What follows `folder` in `path`, if `path` lies strictly below it.
pub fn below<'a>(path: &'a [u8], folder: &[u8]) -> Option<&'a [u8]> {
    let folder = folder.strip_suffix(b"/").unwrap_or(folder);
    path.strip_prefix(folder)?
        .strip_prefix(b"/")
        .filter(|rest| !rest.is_empty())
}

pub fn at_or_below(path: &[u8], folder: &[u8]) -> bool {
    path == folder || below(path, folder).is_some()
}

/// Text that cannot move a terminal's cursor, start a line or reorder what follows it.
pub fn printable(text: impl fmt::Display) -> String {
    let text = text.to_string();
    let unsafe_char = |c: char| {
        c.is_control()
            || matches!(c, '\u{200e}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(unsafe_char) {
        return text;
    }
    text.chars()
        .map(|c| {
            if unsafe_char(c) {
                c.escape_default().to_string()
            } else {
                c.to_string()
            }
        })
        .collect()
}

/// The name that lapse prints as `shown`: a line break for `\n`, a byte for `\xff`. Any other
/// backslash stands for itself.
pub fn unprinted(shown: &str) -> Text {
    let mut name = Vec::new();
    let mut rest = shown;
    while let Some(at) = rest.find('\\') {
        name.extend(&rest.as_bytes()[..at]);
        rest = &rest[at..];
        let escaped = escape_at(rest).filter(|meant| rest.starts_with(&printable(meant)));
        let meant = escaped.unwrap_or_else(|| "\\".into());
        name.extend(meant.iter());
        rest = &rest[printable(meant).len()..];
    }
    name.extend(rest.as_bytes());
    name.as_slice().into()
}

fn escape_at(text: &str) -> Option<Text> {
    Some(match text.as_bytes().get(1)? {
        b'n' => "\n".into(),
        b'r' => "\r".into(),
        b't' => "\t".into(),
        b'x' => Text::from(&[u8::from_str_radix(text.get(2..4)?, 16).ok()?][..]),
        b'u' => {
            let digits = text.get(3..text.find('}')?)?;
            char::from_u32(u32::from_str_radix(digits, 16).ok()?)?
                .to_string()
                .into()
        }
        _ => return None,
    })
}

/// Text without the byte order mark that Windows editors put first.
pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// A digest that is the same in every release: the first 128 bits of SHA-256, in hex.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    digest_of(Sha256::new_with_prefix(bytes))
}

pub fn digest_of(hash: Sha256) -> String {
    let first_half = hash.finalize()[..16].try_into().expect("it is 16 bytes");
    format!("{:032x}", u128::from_be_bytes(first_half))
}

/// A digest of a JSON value that does not depend on its key order or spacing.
pub fn value_digest(value: &Value) -> Text {
    digest(plain_form(value)).into()
}

/// A JSON value with no spaces, and with its keys in order.
pub fn plain_form(value: &Value) -> String {
    serde_json::to_string(&Sorted(value)).expect("a JSON value serialises")
}

/// Serialises a JSON value with its keys in order.
pub struct Sorted<'a>(pub &'a Value);

impl Serialize for Sorted<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Object(members) => {
                let sorted: BTreeMap<_, _> = members
                    .iter()
                    .map(|(key, value)| (key, Sorted(value)))
                    .collect();
                sorted.serialize(serializer)
            }
            Value::Array(items) => serializer.collect_seq(items.iter().map(Sorted)),
            scalar => scalar.serialize(serializer),
        }
    }
}

/// A line of a list, or a text to look up in one, as they are compared: trimmed, and if asked in
/// lower case.
pub fn list_item(text: &[u8], lowercase: bool) -> Text {
    match str::from_utf8(text).map(|text| without_bom(text).trim()) {
        Ok(text) if lowercase => text.to_lowercase().into(),
        Ok(text) => text.into(),
        Err(_) if lowercase => text.trim_ascii().to_ascii_lowercase().as_slice().into(),
        Err(_) => text.trim_ascii().into(),
    }
}

/// `1.2 GB`.
pub fn show_bytes(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().si().to_string()
}

/// `1 file`, `2 files`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The number that a text spells, if it spells one.
pub fn number_in<T: std::str::FromStr>(text: impl AsRef<[u8]>) -> Option<T> {
    str::from_utf8(text.as_ref()).ok()?.parse().ok()
}

/// Reads JSON that lapse stored. A record may nest as deep as `MAX_JSON_DEPTH`, which serde_json
/// alone would refuse.
pub fn parse_stored<T: serde::de::DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    let mut parser = serde_json::Deserializer::from_str(json);
    parser.disable_recursion_limit();
    let value = T::deserialize(&mut parser)?;
    parser.end()?;
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_sorts_directly_before_all_that_is_below_it() {
        let mut paths = [
            "/long-prefix/a-b",
            "/long-prefix/a/b",
            "/long-prefix/a",
            "/long-prefix/a b",
        ]
        .map(Text::from);
        paths.sort();
        assert_eq!(
            paths,
            [
                "/long-prefix/a",
                "/long-prefix/a/b",
                "/long-prefix/a b",
                "/long-prefix/a-b"
            ]
            .map(Text::from)
        );
    }

    #[test]
    fn a_namesake_prefix_is_not_below() {
        assert_eq!(below(b"/a/b", b"/a"), Some(&b"b"[..]));
        assert_eq!(below(b"/a", b"/"), Some(&b"a"[..]));
        assert_eq!(below(b"/ab", b"/a"), None);
        assert_eq!(below(b"/", b"/"), None);
    }

    #[test]
    fn any_bytes_survive_storage_and_print_safely() {
        let text = Text::from(&b"caf\xe9\n\x1b[2J"[..]);
        assert_eq!(
            serde_json::from_str::<Text>(&serde_json::to_string(&text).unwrap()).unwrap(),
            text
        );
        assert_eq!(printable(&text), r"caf\xe9\n\u{1b}[2J");
    }
}
