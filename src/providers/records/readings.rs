//! Questions for the stores that hold records, and their answers. Snapshots store these types,
//! field by field.
#![deny(clippy::wildcard_enum_match_arm)]

use crate::model::number_in;
use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{Invocation, Text, Time};
use crate::providers::inventory::questions;
use crate::providers::{Effects, Speed};

questions! {
    Records;
    JsonStore { file: Text, layout: Arc<Layout>, lock: Option<Text> } -> Store;
    /// `select` has a pattern for each level, or none.
    CommandStore { run: Invocation, select: Vec<Text> } -> Store;
    Ledger { rule: String } -> Store;
    /// As `Ledger`, with only the entry that has this id.
    LedgerEntry { rule: String, id: String } -> Store;
    /// Each rule name that the ledger has entries for, and how many.
    LedgerRules {} -> Vec<(String, usize)>;
    /// Which fields of its records a snapshot has. Only a snapshot answers this.
    KeptFields {} -> self::KeptFields;
}

impl Question {
    pub fn effects(&self) -> Effects {
        let (runs_a_command, speed) = match self {
            Self::CommandStore(_) => (true, Speed::Waits),
            Self::JsonStore(_) => (false, Speed::Waits),
            Self::Ledger(_) | Self::LedgerEntry(_) | Self::LedgerRules(_) | Self::KeptFields(_) => {
                (false, Speed::Quick)
            }
        };
        Effects {
            runs_a_command,
            uses_network: false,
            speed,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeptFields {
    /// As placeholders: `field.dir`.
    pub plain: BTreeSet<String>,
    /// As variables: `LAPSE_FIELD_TOKEN`.
    pub concealed: BTreeSet<String>,
}

/// A key that `select` spells out, and that a document does not have where it should.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lack {
    /// The dotted path that is missing.
    pub path: String,
    /// How many levels of `select` come after it.
    pub levels_below: usize,
    /// Something beside it has members, and so could be it under another name.
    pub has_neighbour: bool,
}

/// Where the entries are in a JSON file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Layout {
    /// A pattern for each level.
    pub select: Vec<Text>,
    /// Top-level keys, and their values as JSON.
    pub require: Vec<(String, String)>,
}

/// One step from a JSON value to a value inside it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Step {
    /// `None` in an array.
    pub key: Option<Arc<str>>,
    pub position: usize,
}

impl Step {
    /// What a capture makes of it.
    pub fn text(&self) -> String {
        self.key
            .as_deref()
            .map_or_else(|| self.position.to_string(), Into::into)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// Where it is in a JSON file.
    pub steps: Arc<[Step]>,
    pub value: super::entry_text::EntryText,
    /// The `value_digest` of all that it says.
    pub version: Text,
    /// When it was last written, if its store says.
    pub written: Option<Time>,
    pub ledger: Option<Box<LedgerFacts>>,
}

/// What the ledger knows of an entry besides its fields.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LedgerFacts {
    pub id: String,
    pub group: Option<String>,
    /// A sync has listed it, and no later one of that group is believed to have left it out.
    pub live: bool,
    pub created: Time,
    pub stopped: Option<Time>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reports: Vec<Report>,
}

/// What one group has last said of an entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub group: Option<String>,
    pub at: Time,
    pub standing: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Standing {
    /// The group's last sync has it.
    Listed,
    /// It was added after that sync, which therefore could not have it.
    Added,
    /// A sync left it out together with nearly all of its group.
    Missed,
    /// A later one has left it out too. The time is still that of the first.
    MissedAgain,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Store {
    Entries(Vec<Record>),
    /// The entries of a document that may have more where `select` does not look.
    Partial(Vec<Record>, Vec<Lack>),
    /// A JSON file that is not the store that the rule expects, and how.
    Foreign(String),
}

/// The fields that make up an entry's id, which tell it from its neighbours even after it changed.
pub type Anchor = Vec<(String, Value)>;

/// The keys of a dotted path. In quotes, a dot is part of the key.
pub(super) fn keys_of(path: &str) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    let separates = move |c: char| {
        is_quoted ^= c == '"';
        c == '.' && !is_quoted
    };
    path.split(separates).map(|key| key.trim_matches('"'))
}

/// The value at a dotted path, such as `a.b`, `items.0` or `labels."app.io/name"`. Null counts as
/// missing.
pub fn field<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    let step = |value: &'a Value, key: &str| match value.as_array() {
        Some(items) => items.get(number_in::<usize>(key)?),
        None => value.get(key),
    };
    value
        .get(path)
        .or_else(|| keys_of(path).try_fold(value, step))
        .filter(|found| !found.is_null())
}
