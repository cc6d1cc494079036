//! What a snapshot leaves out of a record: every field that the policy does not name.

use serde_json::Value;

use super::readings::{Answer, KeptFields, Store, ask};
use crate::model::{Reading, conceal};
use crate::policy::{Named, variable_name};
use crate::providers::{self, Inventory};

pub fn redact(inventory: &mut Inventory, named: &Named) {
    let kept = KeptFields::for_plans_of(named);
    inventory.rewrite(|_, reading| {
        if let Reading::Known(providers::Answer::Records(answer)) = reading
            && let Answer::JsonStore(store) | Answer::CommandStore(store) | Answer::Ledger(store) =
                &mut **answer
            && let Store::Entries(records) | Store::Partial(records, _) = store
        {
            for record in records {
                record.value = kept
                    .of("field", &record.value.parse())
                    .unwrap_or_default()
                    .into();
            }
        }
    });
    inventory.set(ask::KeptFields {}, Reading::Known(kept));
}

impl KeptFields {
    pub fn for_plans_of(named: &Named) -> Self {
        let plain = named
            .placeholders
            .iter()
            .filter(|name| name.starts_with("field."));
        Self {
            // That is an entry's name, unless its rule says otherwise.
            plain: plain.cloned().chain(["field.id".into()]).collect(),
            concealed: named
                .passed
                .iter()
                .filter(|name| name.starts_with("LAPSE_FIELD_"))
                .cloned()
                .collect(),
        }
    }

    /// A field that `needed` has, and these lack.
    pub fn lacks(&self, needed: &Self) -> Option<String> {
        let is_plain = |variable: &&String| {
            self.plain
                .iter()
                .any(|name| variable_name(name) == **variable)
        };
        let plain = needed
            .plain
            .difference(&self.plain)
            .map(|name| format!("{{{name}}}"));
        let passed = needed
            .concealed
            .difference(&self.concealed)
            .filter(|it| !is_plain(it));
        plain
            .chain(passed.map(|variable| format!("${variable}")))
            .next()
    }

    /// What stays of the value that has this dotted name.
    fn of(&self, name: &str, value: &Value) -> Option<Value> {
        if self.plain.contains(name) || value.is_null() {
            return Some(value.clone()).filter(|it| !it.is_null());
        }
        if self.concealed.contains(&variable_name(name)) {
            let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
            return Some(conceal(text.as_bytes()).into());
        }
        let inner = |key: &dyn std::fmt::Display, value| self.of(&format!("{name}.{key}"), value);
        match value {
            Value::Object(members) => {
                let kept = members
                    .iter()
                    .filter_map(|(key, value)| Some((key.clone(), inner(key, value)?)));
                Some(kept.collect::<serde_json::Map<_, _>>())
                    .filter(|kept| !kept.is_empty())
                    .map(Value::Object)
            }
            Value::Array(items) => {
                let kept: Vec<Value> = items
                    .iter()
                    .enumerate()
                    .map(|(index, item)| inner(&index, item).unwrap_or_default())
                    .collect();
                kept.iter()
                    .any(|item| !item.is_null())
                    .then_some(Value::Array(kept))
            }
            _ => None,
        }
    }
}
