//! What one entry of a store says, as JSON text.
//!
//! Parsed, an entry takes ten times the room, and a policy asks for two or three of its fields. So it
//! stays a slice of the store's text, and a field is looked up when it is wanted.

use std::fmt;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::readings::keys_of;
use crate::model::{Text, number_in, parse_stored};

/// It has been parsed once, and so is valid.
#[derive(Clone, Debug)]
pub struct EntryText(Text);

impl EntryText {
    /// `entry` is a part of `store`, and valid JSON.
    pub fn within(store: &Text, entry: &str) -> Self {
        Self(store.slice(entry.as_bytes()))
    }

    /// The text of its whole store, as that was read.
    pub fn store(&self) -> Text {
        self.0.whole_buffer()
    }

    pub fn text(&self) -> &str {
        self.0.utf8().expect("JSON is UTF-8")
    }

    pub fn parse(&self) -> Value {
        parse_stored(self.text()).expect("it has been parsed before")
    }
}

/// As [`super::readings::field`], in an entry's text.
#[expect(
    clippy::disallowed_methods,
    reason = "the text is valid, so only what has no members fails"
)]
pub fn field(entry: &str, path: &str) -> Option<Value> {
    fn member<'t>(text: &'t str, key: &str) -> Option<&'t str> {
        let Slices(members) =
            serde_json::from_str(Some(text).filter(|it| it.starts_with(['{', '[']))?).ok()?;
        let is_key = |spelled: &str| match spelled.contains('\\') {
            true => serde_json::from_str::<String>(spelled).is_ok_and(|it| it == key),
            false => spelled[1..spelled.len() - 1] == *key,
        };
        let found = match text.starts_with('[') {
            true => members.get(number_in::<usize>(key)?),
            false => members
                .iter()
                .rfind(|(spelled, _)| spelled.is_some_and(|it| is_key(it.get()))),
        };
        Some(found?.1.get())
    }
    let found = member(entry, path).or_else(|| keys_of(path).try_fold(entry, member))?;
    parse_stored(found)
        .ok()
        .filter(|value: &Value| !value.is_null())
}

impl From<Value> for EntryText {
    fn from(value: Value) -> Self {
        Self(value.to_string().into())
    }
}

impl Serialize for EntryText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.parse().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for EntryText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(Self::from)
    }
}

/// The keys and values of one container, as slices of its text.
pub struct Slices<'a>(pub Vec<(Option<&'a RawValue>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Slices<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Slices(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Slices<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = map.next_entry()? {
            self.0.push((Some(key), value));
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(value) = items.next_element()? {
            self.0.push((None, value));
        }
        Ok(self)
    }
}
