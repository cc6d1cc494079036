//! `key` or `key=value`, for the labels of an engine's or a cluster's objects.

use std::collections::BTreeMap;

use super::{Captures, Field, Pattern, split};
use crate::model::{conceal, is_concealed};

/// Each side is a pattern.
#[derive(Debug)]
pub struct LabelPattern {
    pub key: Pattern,
    pub value: Option<Pattern>,
}

impl Field<'_> {
    pub fn label_pattern(&self) -> Option<LabelPattern> {
        let text = self.filled()?.pattern();
        let key = split(&text, '=')[0];
        self.refuse_negation(&text)?;
        self.reader
            .named
            .borrow_mut()
            .label_keys
            .extend(Pattern::new(key));
        let value = text.get(key.len() + 1..).map(Pattern::new).transpose();
        Some(LabelPattern {
            key: self.check(Pattern::new(key))?,
            value: self.check(value)?,
        })
    }
}

impl LabelPattern {
    /// The first label that fits.
    pub fn find<'l>(
        &self,
        labels: &'l BTreeMap<String, String>,
    ) -> Option<(&'l String, &'l String)> {
        let fits = |(key, value): &(&String, &String)| {
            self.key.matches(key.as_bytes())
                && self.value.as_ref().is_none_or(|pattern| {
                    pattern.matches(value.as_bytes())
                        || pattern.exact().is_some_and(|exact| {
                            is_concealed(value.as_bytes()) && conceal(exact.as_bytes()) == **value
                        })
                })
        };
        labels.iter().find(fits)
    }

    /// As a pattern that keeps, it also takes a near miss: `Keep=True` for `keep=true`.
    pub fn keeps(&self, labels: &BTreeMap<String, String>) -> bool {
        let fits = |pattern: &Pattern, text: &str| {
            let is_near = |exact: &str| {
                !is_concealed(text.as_bytes()) && super::is_near_miss(text, true, &[exact])
            };
            pattern.matches(text.as_bytes()) || pattern.exact().is_some_and(is_near)
        };
        let has_key = |key: &str| {
            self.key.matches(key.as_bytes())
                || self
                    .key
                    .exact()
                    .is_some_and(|exact| exact.eq_ignore_ascii_case(key))
        };
        self.find(labels).is_some()
            || labels.iter().any(|(key, value)| {
                has_key(key)
                    && self
                        .value
                        .as_ref()
                        .is_none_or(|pattern| fits(pattern, value))
            })
    }

    /// Whether it has a wildcard for a value that a snapshot has concealed.
    pub fn cannot_tell(&self, labels: &BTreeMap<String, String>) -> bool {
        self.value
            .as_ref()
            .is_some_and(|pattern| pattern.exact().is_none())
            && labels.iter().any(|(key, value)| {
                is_concealed(value.as_bytes()) && self.key.matches(key.as_bytes())
            })
    }

    pub fn capture(&self, labels: &BTreeMap<String, String>, into: &mut Captures) {
        if let Some((key, value)) = self.find(labels) {
            self.key.capture(key.as_bytes(), into);
            self.value
                .iter()
                .for_each(|pattern| pattern.capture(value.as_bytes(), into));
        }
    }
}
