//! Files and path patterns, as every kind may refer to them.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use super::Text;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct FileId {
    pub device: u64,
    pub inode: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FileKind {
    #[default]
    File,
    Folder,
    Link,
    /// A socket, pipe or device.
    Special,
}

/// A path pattern: its fixed folder, and the glob for what lies below it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Glob {
    pub folder: Text,
    pub rest: Text,
    #[serde(default, skip_serializing_if = "Case::matters")]
    pub case: Case,
}

/// Whether two names that differ only in letter case are two files.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub enum Case {
    #[default]
    Matters,
    /// So is the way in which an accent is encoded, which on a Mac depends on the program that
    /// made the name.
    Ignored,
}

impl Case {
    fn matters(&self) -> bool {
        *self == Self::Matters
    }

    /// The form in which names and patterns are compared.
    #[inline]
    pub fn fold(self, text: &[u8]) -> Cow<'_, [u8]> {
        if self.matters() {
            return text.into();
        }
        let mut folded = Vec::with_capacity(text.len());
        for chunk in text.utf8_chunks() {
            let letters = chunk.valid().chars().flat_map(char::to_lowercase);
            folded.extend(letters.nfc().collect::<String>().bytes());
            folded.extend(chunk.invalid());
        }
        folded.into()
    }
}

impl Glob {
    pub fn new(folder: Text, rest: Text) -> Self {
        Self {
            folder,
            rest,
            case: Case::Matters,
        }
    }
}

/// Where a condition or a list looks.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    /// The folder that the policy spells out. If it is missing, the answer is unknown.
    pub fixed: Text,
    /// With no `rest`, the place is `folder` itself.
    pub glob: Glob,
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.folder.join(&self.rest).fmt(f)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.glob.rest.is_empty() {
            self.glob.folder.fmt(f)
        } else {
            self.glob.fmt(f)
        }
    }
}
