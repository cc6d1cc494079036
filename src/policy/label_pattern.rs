//! `key` or `key=value`, for the labels of an engine's or a cluster's objects.

use std::collections::BTreeMap;

use super::{Captures, Field, Pattern, split};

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
                && self
                    .value
                    .as_ref()
                    .is_none_or(|pattern| pattern.matches(value.as_bytes()))
        };
        labels.iter().find(fits)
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
