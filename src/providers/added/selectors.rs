//! Which items a rule of an added kind matches.

use super::Item;
use super::parts::split;
use crate::policy::{
    Captures, Command, Field, GroupBy, ItemKind, Key, LabelPattern, Names, PartWords, Pattern,
    RuleHead, Scope, Shape, Table, Template, Vocabulary,
};

#[derive(Debug)]
pub struct Selectors {
    pub kind: &'static ItemKind,
    /// Empty if its kind has no parts.
    pub parts: Vec<Pattern>,
    names: Vec<Pattern>,
    exclude: Vec<Pattern>,
    labels: Vec<LabelPattern>,
    exclude_labels: Vec<LabelPattern>,
    /// Its `since` is `"seen"`.
    pub is_dated_by_sight: bool,
    /// Each by its key.
    pub commands: Vec<(&'static str, Command)>,
}

/// `names` matches `pr-1`, so a pattern for `team/app:pr-1` would match nothing.
fn name_pattern(field: Field, parts: Option<PartWords>) -> Option<Pattern> {
    let pattern = field.warned_of_regex(Names::OfObjects).pattern()?;
    let has_a_part = pattern.has_tag() || pattern.text().contains('/');
    match parts.filter(|_| has_a_part) {
        Some(PartWords { key, placeholder }) => field.wrong(
            format!(
                "`{}` matches only what follows the {placeholder} and its colon",
                field.key
            ),
            format!("put the {placeholder} in `{key}`"),
        ),
        None => Some(pattern),
    }
}

fn part_patterns(table: &Table, PartWords { key, placeholder }: PartWords) -> Vec<Pattern> {
    table.need(key, "[\"…\"]");
    table.some(key, |field| {
        let pattern = field.warned_of_regex(Names::OfObjects).pattern()?;
        if pattern.has_tag() || pattern.text().contains('@') {
            let problem = format!("`{key}` matches only the {placeholder}");
            return field.wrong(problem, "put what follows its colon in `names`");
        }
        Some(pattern)
    })
}

impl Selectors {
    pub fn read(kind: &'static ItemKind, rule: RuleHead, table: &Table) -> (Self, Scope) {
        table.check_selects(rule, table.has("names") || table.has("labels"));
        let mut own = Self {
            kind,
            parts: kind
                .parts
                .map_or(Vec::new(), |words| part_patterns(table, words)),
            names: table.some("names", |field| name_pattern(field, kind.parts)),
            exclude: table.names_to_keep("exclude"),
            labels: table.some("labels", |field| field.label_pattern()),
            exclude_labels: table.each("exclude_labels", |field| field.label_pattern()),
            is_dated_by_sight: false,
            commands: Vec::new(),
        };
        let vocabulary = own.vocabulary();
        let words: &[_] = match kind.is_dated_by_sight {
            true => &[("seen", true), ("created", false)],
            false => &[("used", false)],
        };
        let (since, word) = table.since(rule, &vocabulary, words, "{label.date}");
        own.is_dated_by_sight = word.is_some_and(|(_, is_seen)| is_seen);
        let command = |key: &Key| {
            let field = table
                .get(key.name)
                .filter(|_| matches!(key.shape, Shape::Command))?;
            Some((key.name, field.command(Some(&vocabulary), rule.timeout)?))
        };
        own.commands = kind.keys.iter().filter_map(command).collect();
        let scope = Scope {
            has_commands: !own.commands.is_empty(),
            default_group: kind.parts.map(|words| GroupBy {
                template: Template::of_placeholder(words.placeholder),
                fallback: None,
            }),
            ..Scope::plain(vocabulary, since, word.map(|(word, _)| word))
        };
        (own, scope)
    }

    fn vocabulary(&self) -> Vocabulary {
        let labels = self
            .labels
            .iter()
            .flat_map(|label| [Some(&label.key), label.value.as_ref()]);
        let patterns = self.parts.iter().chain(&self.names).chain(labels.flatten());
        let mut built_in = [&["label.", "place"], self.kind.placeholders].concat();
        built_in.extend(
            self.kind
                .parts
                .iter()
                .flat_map(|it| [it.placeholder, self.kind.word()]),
        );
        Vocabulary::new(patterns.flat_map(Pattern::capture_names), &built_in)
    }

    pub fn has_part(&self, part: &str) -> bool {
        self.parts.iter().any(|it| it.matches(part.as_bytes()))
    }

    /// The item's part, and what `names` matches.
    fn split<'i>(&self, item: &'i Item) -> (&'i str, &'i str) {
        self.kind
            .parts
            .map_or(("", &item.name), |_| split(&item.name))
    }

    /// The first of the rule's keys that leaves the item out.
    pub fn failing_key(&self, item: &Item) -> Option<&'static str> {
        let is_in = |patterns: &[Pattern], text: &str| {
            patterns.iter().any(|it| it.matches(text.as_bytes()))
        };
        let (part, name) = self.split(item);
        let mut spellings = item
            .keys(true)
            .chain([name, part])
            .filter(|it| !it.is_empty());
        let failures = [
            ("names", !self.names.is_empty() && !is_in(&self.names, name)),
            ("exclude", spellings.any(|it| is_in(&self.exclude, it))),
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
        let ((part, name), mut captures) = (self.split(item), Captures::new());
        for (patterns, text) in [
            (&self.parts, part.as_bytes()),
            (&self.names, name.as_bytes()),
        ] {
            if let Some(pattern) = patterns.iter().find(|it| it.matches(text)) {
                pattern.capture(text, &mut captures);
            }
        }
        self.labels
            .iter()
            .for_each(|label| label.capture(&item.labels, &mut captures));
        captures
    }
}
