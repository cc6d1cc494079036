//! The placeholders of a record.

use crate::model::{RuleId, Text, Unknown, below};
use crate::policy::Form;
use crate::policy::{Captures, Policy, Rule, Values};
use crate::providers::records::entry_text::field;
use crate::providers::records::keys::{RecordScope, Settings, StoreKind};
use crate::providers::records::readings::{Record, Step};
use serde_json::Value;

#[derive(Clone, Copy)]
pub struct Fields<'a> {
    pub rule: &'a Rule,
    pub scope: &'a RecordScope,
    pub record: &'a Record,
    /// The captures of `files`, with `file` and `dir`.
    pub store: &'a Captures,
}

/// The name that plans give an entry of the ledger, which the rule's `id` template may make of its
/// id and fields.
#[expect(
    clippy::disallowed_methods,
    reason = "a record with no id is already unknown"
)]
pub fn ledger_name(
    settings: &Settings,
    policy: &Policy,
    rule: RuleId,
    record: &Record,
) -> Option<Text> {
    Fields {
        rule: policy.rule(rule),
        scope: settings.rules.get(&rule)?,
        record,
        store: &Captures::new(),
    }
    .id()
    .ok()
}

impl<'a> Fields<'a> {
    /// The field that a placeholder names, with its type.
    pub fn stored(self, placeholder: &str) -> Option<Value> {
        field(
            self.record.value.text(),
            placeholder.strip_prefix("field.")?,
        )
    }

    pub fn id(self) -> Result<Text, Unknown> {
        match &self.scope.id {
            Some(template) => template.render_name(&BeforeId(self)),
            None => BeforeId(self).need("id"),
        }
    }

    /// Its group in the ledger, or its file and the keys above it: `sessions.json: sandboxes.web`.
    pub fn place(self, policy_folder: &Text) -> Option<Text> {
        let Some(file) = self.store.value("file") else {
            return self
                .record
                .ledger
                .as_ref()?
                .group
                .as_deref()
                .map(Text::from);
        };
        let file = Text::from(below(&file, policy_folder).unwrap_or(&file));
        match &self.record.steps[..] {
            [] | [_] => Some(file),
            [above @ .., _] => {
                let keys: Vec<String> = above.iter().map(Step::text).collect();
                Some(format!("{file}: {}", keys.join(".")).into())
            }
        }
    }

    fn captured(&self, placeholder: &str) -> Option<Text> {
        let (StoreKind::Json { select, .. } | StoreKind::Commands { select, .. }) =
            &self.scope.store
        else {
            return None;
        };
        let mut captures = Captures::new();
        for (level, step) in select.iter().zip(self.record.steps.iter()) {
            if level.capture_names().iter().any(|name| name == placeholder) {
                level.capture(step.text().as_bytes(), &mut captures);
            }
        }
        captures
            .value(placeholder)
            .or_else(|| self.store.value(placeholder))
    }

    /// `field.a.b` for each value that is no object, the shallowest first.
    fn field_names(&self) -> Vec<String> {
        /// Enough for any record, and few enough for the kernel's limit on a command's environment.
        const MOST: usize = 500;
        let mut names = Vec::new();
        let whole = self.record.value.parse();
        let mut level = vec![("field".to_owned(), &whole)];
        while !level.is_empty() && names.len() < MOST {
            let members = level.iter().flat_map(|(prefix, value)| {
                value
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(move |(key, value)| (format!("{prefix}.{key}"), value))
            });
            level = members.take(MOST - names.len()).collect();
            names.extend(
                level
                    .iter()
                    .filter(|(_, value)| !value.is_object())
                    .map(|(name, _)| name.clone()),
            );
        }
        names
    }
}

impl Values for Fields<'_> {
    #[expect(
        clippy::disallowed_methods,
        reason = "a record with no id is already unknown"
    )]
    fn value(&self, placeholder: &str) -> Option<Text> {
        match placeholder {
            _ if self.rule.vocabulary.is_capture(placeholder) => self.captured(placeholder),

            "id" | "name" => self.id().ok(),
            "group" => self
                .record
                .ledger
                .as_ref()?
                .group
                .as_deref()
                .map(Text::from),
            "file" | "dir" => self.store.value(placeholder),
            _ => {
                let value = self.stored(placeholder)?;
                Some(
                    value
                        .as_str()
                        .map_or_else(|| value.to_string().into(), Text::from),
                )
            }
        }
    }

    fn form(&self, placeholder: &str) -> Form {
        match self.stored(placeholder) {
            None | Some(Value::String(_) | Value::Null) => Form::Text,
            Some(Value::Number(_) | Value::Bool(_)) => Form::NumberOrFlag,
            Some(Value::Array(_) | Value::Object(_)) => Form::Structure,
        }
    }

    fn all(&self) -> Vec<(String, Text)> {
        self.rule.vocabulary.fill_in(self, self.field_names())
    }
}

/// What the `id` template itself sees. There `{id}` is the ledger's id, if the record has one.
struct BeforeId<'a>(Fields<'a>);

impl Values for BeforeId<'_> {
    fn value(&self, placeholder: &str) -> Option<Text> {
        let Self(fields) = self;
        if matches!(placeholder, "id" | "name") && !fields.rule.vocabulary.is_capture(placeholder) {
            return Some(fields.record.ledger.as_ref()?.id.as_str().into());
        }
        fields.value(placeholder)
    }

    fn form(&self, placeholder: &str) -> Form {
        self.0.form(placeholder)
    }

    fn all(&self) -> Vec<(String, Text)> {
        Vec::new()
    }
}
