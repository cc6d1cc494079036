//! The placeholders of one resource, as one rule sees it.

use std::cell::LazyCell;

use crate::model::Text;
use crate::policy::{Captures, Rule, Values, Vocabulary};

/// A rule's captures, and the values that are built into its kind. A capture wins over a built-in
/// of its name.
pub struct Placeholders<'a, Capture, BuiltIn> {
    vocabulary: &'a Vocabulary,
    captures: LazyCell<Captures, Capture>,
    built_in: BuiltIn,
    /// The resource's placeholders of the form `label.KEY`, which the vocabulary has only as a
    /// prefix.
    keyed: Vec<String>,
}

impl<'a, Capture, BuiltIn> Placeholders<'a, Capture, BuiltIn>
where
    Capture: FnOnce() -> Captures + 'a,
    BuiltIn: Fn(&str) -> Option<Text> + 'a,
{
    /// `capture` is called at most once, and only if a capture is wanted.
    pub fn boxed(
        rule: &'a Rule,
        capture: Capture,
        built_in: BuiltIn,
        keyed: Vec<String>,
    ) -> Box<dyn Values + 'a> {
        Box::new(Self {
            vocabulary: &rule.vocabulary,
            captures: LazyCell::new(capture),
            built_in,
            keyed,
        })
    }
}

impl<Capture: FnOnce() -> Captures, BuiltIn: Fn(&str) -> Option<Text>> Values
    for Placeholders<'_, Capture, BuiltIn>
{
    fn value(&self, placeholder: &str) -> Option<Text> {
        if self.vocabulary.is_capture(placeholder) {
            self.captures.value(placeholder)
        } else {
            (self.built_in)(placeholder)
        }
    }

    fn all(&self) -> Vec<(String, Text)> {
        self.vocabulary.fill_in(self, self.keyed.clone())
    }
}
