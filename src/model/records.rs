//! Readings of the stores that hold records.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Text, Time, digest};

/// How deep JSON from outside may nest.
pub const MAX_JSON_DEPTH: usize = 128;

/// The most that one run's rewrites move a store's mtime.
pub const STORE_DRIFT: Duration = Duration::from_millis(10);

/// One step from a JSON value to a value inside it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Step {
    /// `None` in an array.
    pub key: Option<String>,
    pub position: usize,
}

impl Step {
    /// What a capture makes of it.
    pub fn text(&self) -> String {
        self.key.clone().unwrap_or_else(|| self.position.to_string())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// Where it is in a JSON file.
    pub steps: Vec<Step>,
    pub value: Arc<Value>,
    /// The [`value_digest`] of all that it says.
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
    pub live: bool,
    pub created: Time,
    pub stopped: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Store {
    Entries(Vec<Record>),
    /// A JSON file that is not the store that the rule expects, and how.
    Foreign(String),
}

/// An entry that lapse removed, with all that is needed to put it back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Removed {
    Json {
        file: Text,
        lock: Option<Text>,
        steps: Vec<Step>,
        text: String,
        anchor: Anchor,
        require: Vec<(String, String)>,
    },
    Ledger {
        rule: String,
        record: Record,
    },
    /// lapse has no command that puts it back.
    Command {
        value: Arc<Value>,
    },
}

/// The fields that make up an entry's id, which tell it from its neighbours even after it changed.
pub type Anchor = Vec<(String, Value)>;

/// The value at a dotted path, such as `a.b` or `items.0`. Null counts as missing.
pub fn field<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    let step = |value: &'a Value, key: &str| match value {
        Value::Array(items) => items.get(key.parse::<usize>().ok()?),
        _ => value.get(key),
    };
    value.get(path).or_else(|| path.split('.').try_fold(value, step)).filter(|found| !found.is_null())
}

/// A digest of a value that does not depend on its key order or spacing.
pub fn value_digest(value: &Value) -> Text {
    struct Sorted<'a>(&'a Value);
    impl Serialize for Sorted<'_> {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            match self.0 {
                Value::Object(members) => members
                    .iter()
                    .map(|(key, value)| (key, Sorted(value)))
                    .collect::<BTreeMap<_, _>>()
                    .serialize(serializer),
                Value::Array(items) => serializer.collect_seq(items.iter().map(Sorted)),
                scalar => scalar.serialize(serializer),
            }
        }
    }
    digest(serde_json::to_vec(&Sorted(value)).expect("a JSON value serialises")).into()
}
