//! What one family of kinds adds to the policy language.

use super::keys;
use super::keys::{Key, Shape};
use crate::model::Kind;

#[derive(Clone, Copy)]
pub struct Dialect {
    pub rules: &'static [RuleKind],
    /// Top-level tables, such as `[docker]`.
    pub tables: &'static [Key],
    pub conditions: &'static [ConditionKey],
    /// Keys that stand beside its conditions, other than those that any family's may have.
    pub condition_options: &'static [Key],
    /// The kinds that `owns` can name, each by its word, with the documentation of that key.
    pub ownable: &'static [(Kind, &'static str)],
    /// What a test can describe.
    pub things: &'static [ThingKind],
}

/// One kind of item in a test's `given`: the `folder` of `{ folder = "jobs/1", age = "3d" }`.
pub struct ThingKind {
    pub key: Key,
    /// `None` for what no rule deletes, such as a disk.
    pub resource: Option<Kind>,
    /// Its keys, besides those of every resource.
    pub options: &'static [Key],
}

impl ThingKind {
    pub(super) fn all_keys(&self) -> Vec<Key> {
        let common = if self.resource.is_some() {
            keys::EVERY_RESOURCE
        } else {
            &[]
        };
        [&[self.key], self.options, common].concat()
    }
}

/// One kind of rule: the `folders` of `[folders.NAME]`.
#[derive(Debug)]
pub struct RuleKind {
    pub word: &'static str,
    pub doc: &'static str,
    /// What it matches.
    pub resource: Kind,
    /// Its keys, besides those of every rule.
    pub keys: &'static [Key],
    /// Ceilings are met from the lowest turn up, so users must have a lower turn than what they
    /// use.
    pub turn: u8,
    /// The turn of a rule whose resources keep no parent. It is after the turns of what they can be
    /// inside.
    pub turn_as_contents: u8,
}

#[derive(Clone, Copy)]
pub struct ConditionKey {
    pub key: Key,
    /// The keys that may stand beside it.
    pub options: &'static [&'static str],
}

/// The whole language: the common keys, and every dialect's.
pub struct Language {
    pub rules: Vec<&'static RuleKind>,
    pub tables: Vec<Key>,
    pub conditions: Vec<ConditionKey>,
    pub condition_options: Vec<Key>,
    pub ownable: Vec<(Kind, &'static str)>,
    pub things: Vec<&'static ThingKind>,
}

impl RuleKind {
    pub fn has_key(&self, name: &str) -> bool {
        self.keys.iter().any(|key| key.name == name)
    }

    pub(super) fn all_keys(&self) -> Vec<Key> {
        [self.keys, keys::EVERY_RULE].concat()
    }
}

impl Language {
    pub fn new(mut dialects: Vec<Dialect>) -> Self {
        // Most policies are about paths, so messages and the reference name those first.
        dialects.sort_by_key(|dialect| !dialect.rules.iter().any(|rule| rule.resource.is_path()));
        let own_options = dialects
            .iter()
            .flat_map(|dialect| dialect.condition_options);
        Self {
            rules: dialects.iter().flat_map(|dialect| dialect.rules).collect(),
            things: dialects.iter().flat_map(|dialect| dialect.things).collect(),
            tables: dialects
                .iter()
                .flat_map(|dialect| dialect.tables)
                .copied()
                .collect(),
            conditions: dialects
                .iter()
                .flat_map(|dialect| dialect.conditions)
                .copied()
                .collect(),
            condition_options: own_options
                .chain(keys::CONDITION_OPTIONS)
                .copied()
                .collect(),
            ownable: dialects
                .iter()
                .flat_map(|dialect| dialect.ownable)
                .copied()
                .collect(),
        }
    }

    pub(super) fn top_keys(&self) -> Vec<Key> {
        let rules = self
            .rules
            .iter()
            .map(|kind| Key::new(kind.word, Shape::Rules(kind), kind.doc));
        keys::TOP
            .iter()
            .chain(&self.tables)
            .copied()
            .chain(rules)
            .collect()
    }

    pub(super) fn condition_keys(&self) -> Vec<Key> {
        self.conditions
            .iter()
            .map(|condition| condition.key)
            .chain(self.condition_options.iter().copied())
            .collect()
    }

    pub fn owns_keys(&self) -> Vec<Key> {
        let things = self
            .ownable
            .iter()
            .map(|(kind, doc)| Key::new(kind.word(), Shape::Text, doc));
        things.chain(keys::OWNS_OPTIONS.iter().copied()).collect()
    }
}
