//! Which items a rule of an added kind matches.

use super::Item;
use crate::policy::{
    Captures, Field, LabelPattern, Names, Pattern, RuleHead, Scope, Table, Vocabulary,
};

#[derive(Debug)]
pub struct Selectors {
    names: Vec<Pattern>,
    exclude: Vec<Pattern>,
    labels: Vec<LabelPattern>,
    exclude_labels: Vec<LabelPattern>,
}

impl Selectors {
    pub fn read(rule: RuleHead, table: &Table) -> Self {
        table.check_selects(rule, table.has("names") || table.has("labels"));
        Self {
            names: table.some("names", |field: Field| {
                field.warned_of_regex(Names::OfObjects).pattern()
            }),
            exclude: table.names_to_keep("exclude"),
            labels: table.some("labels", |field| field.label_pattern()),
            exclude_labels: table.each("exclude_labels", |field| field.label_pattern()),
        }
    }

    pub fn scope(&self, rule: RuleHead, table: &Table) -> Scope {
        let labels = self
            .labels
            .iter()
            .flat_map(|label| [Some(&label.key), label.value.as_ref()])
            .flatten();
        let captures = self
            .names
            .iter()
            .chain(labels)
            .flat_map(Pattern::capture_names);
        let vocabulary = Vocabulary::new(captures, &["label.", "place"]);
        let (since, word) = table.since(rule, &vocabulary, &[("used", ())], "{label.date}");
        Scope::plain(vocabulary, since, word.map(|(word, ())| word))
    }

    /// The first of the rule's keys that leaves the item out.
    pub fn failing_key(&self, item: &Item) -> Option<&'static str> {
        let is_in = |patterns: &[Pattern], text: &str| {
            patterns.iter().any(|it| it.matches(text.as_bytes()))
        };
        let failures = [
            (
                "names",
                !self.names.is_empty() && !is_in(&self.names, &item.name),
            ),
            (
                "exclude",
                is_in(&self.exclude, &item.name) || is_in(&self.exclude, &item.id),
            ),
            (
                "labels",
                self.labels.iter().any(|it| it.find(&item.labels).is_none()),
            ),
            (
                "exclude_labels",
                self.exclude_labels.iter().any(|it| it.keeps(&item.labels)),
            ),
        ];
        failures
            .into_iter()
            .find(|(_, fails)| *fails)
            .map(|(key, _)| key)
    }

    /// Whether the answer depends on a label's value that a snapshot has left out.
    pub fn cannot_tell(&self, item: &Item) -> bool {
        let mut patterns = self.labels.iter().chain(&self.exclude_labels);
        !matches!(self.failing_key(item), Some("names" | "exclude"))
            && patterns.any(|it| it.cannot_tell(&item.labels))
    }

    pub fn captures(&self, item: &Item) -> Captures {
        let (name, mut captures) = (item.name.as_bytes(), Captures::new());
        if let Some(pattern) = self.names.iter().find(|it| it.matches(name)) {
            pattern.capture(name, &mut captures);
        }
        self.labels
            .iter()
            .for_each(|label| label.capture(&item.labels, &mut captures));
        captures
    }
}
