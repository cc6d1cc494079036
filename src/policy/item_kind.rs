//! A kind of resource that a program adds to the policy language.

use super::keys::{self, Key, Shape};
use super::{RuleKind, ThingKind};
use crate::model::{Kind, KindTraits, Naming};

/// A kind of resource, with the word for its rules. Declare it as a `const`.
///
/// Its rules have the keys of every rule, and `names`, `exclude`, `labels`, `exclude_labels`, `all` and
/// `max_size`. In a policy's test, `{ WORD = "NAME" }` describes one, with `age`, `size`, `labels`, `alive`,
/// `uses`, `rule`, `keep_if` and `expect`.
#[derive(Debug)]
pub struct ItemKind {
    traits: KindTraits,
    rules: &'static str,
    keys: &'static [Key],
}

const RULE_KEYS: &[Key] = &[
    keys::NAMES,
    keys::EXCLUDE,
    keys::LABELS,
    keys::EXCLUDE_LABELS,
    keys::ALL,
    keys::MAX_SIZE,
];

const THING_KEYS: &[Key] = &[
    keys::SIZE,
    Key::new("labels", Shape::Values, "Its labels."),
    Key::new("alive", Shape::Flag, "It is alive."),
    Key::new(
        "rule",
        Shape::Text,
        "It is in the place of this rule. Default: in every place.",
    ),
    Key::new(
        "uses",
        Shape::Texts,
        "The names of the provider's things that it needs.",
    ),
];

impl ItemKind {
    /// `word` is what plans call one, such as `job`. `rules` starts the tables of its rules, as `jobs` does
    /// `[jobs.old]`. No other kind may have either.
    pub const fn new(word: &'static str, rules: &'static str) -> Self {
        // Nothing is known to refuse its deletion, so it always gets a second look.
        let traits = KindTraits {
            is_unguarded: true,
            ..KindTraits::named(word, Naming::Unique)
        };
        Self {
            traits,
            rules,
            keys: &[],
        }
    }

    /// Gives its rules more keys, for [`Provider::configure`](crate::provider::Provider::configure) to read.
    #[must_use]
    pub const fn keys(self, keys: &'static [Key]) -> Self {
        Self { keys, ..self }
    }

    pub(crate) fn word(&self) -> &'static str {
        self.traits.word
    }

    pub(super) fn kind(&'static self) -> Kind {
        Kind(&self.traits)
    }

    /// `number` is its place among its provider's kinds.
    pub(super) fn rule_kind(&'static self, number: u8) -> RuleKind {
        let turn = number.saturating_add(100);
        RuleKind {
            word: self.rules,
            doc: "Rules for a kind that this program has added.",
            resource: self.kind(),
            keys: RULE_KEYS,
            more_keys: self.keys,
            turn,
            turn_as_contents: turn,
        }
    }

    pub(super) fn thing_kind(&'static self) -> ThingKind {
        let key = Key::new(
            self.word(),
            Shape::Text,
            "One of a kind that this program has added.",
        );
        ThingKind {
            key,
            resource: Some(self.kind()),
            options: THING_KEYS,
        }
    }
}
