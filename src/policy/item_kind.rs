//! A kind of resource that a provider adds to the policy language through the public API.

use super::keys::{self, Key, Shape};
use super::{RuleKind, ThingKind};
use crate::model::{Kind, KindTraits, Naming};

/// A kind of resource, with the word for its rules. Declare it as a `const`.
///
/// Its rules have the keys of every rule, and `names`, `exclude`, `labels`, `exclude_labels`, `all` and
/// `max_size`. In a policy's test, `{ WORD = "NAME" }` describes one, with `age`, `size`, `labels`, `alive`,
/// `in_use`, `uses`, `twin`, `rule`, `keep_if` and `expect`.
#[derive(Debug)]
pub struct ItemKind {
    traits: KindTraits,
    /// The word for its rules, if it has any.
    rules: Option<&'static str>,
    doc: &'static str,
    pub(crate) keys: &'static [Key],
    pub(crate) parts: Option<PartWords>,
    pub(crate) placeholders: &'static [&'static str],
    pub(crate) is_dated_by_sight: bool,
}

/// What a policy calls the parts of a place.
#[derive(Clone, Copy, Debug)]
pub struct PartWords {
    /// The key by which a rule chooses them: `repos`.
    pub key: &'static str,
    /// `repo`.
    pub placeholder: &'static str,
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
        "in_use",
        Shape::Flag,
        "Something in one of the clusters or engines of `used_by` uses it.",
    ),
    Key::new(
        "rule",
        Shape::Text,
        "It is in the place of this rule. Default: in every place.",
    ),
    Key::new(
        "uses",
        Shape::Texts,
        "The names of the things that it needs, as an index needs its images.",
    ),
    Key::new(
        "twin",
        Shape::Text,
        "It is a second name for this thing, as two tags of one image are.",
    ),
];

impl ItemKind {
    /// `word` is what plans call one, such as `job`. `rules` starts the tables of its rules, as `jobs` does
    /// `[jobs.old]`. No other kind may have either.
    pub const fn new(word: &'static str, rules: &'static str) -> Self {
        Self {
            rules: Some(rules),
            ..Self::without_rules(word)
        }
    }

    /// A kind that no rule matches. An item of it goes once all the items that [use](crate::provider::Item::uses) it
    /// have gone, as an image with no tag goes after its index.
    pub const fn without_rules(word: &'static str) -> Self {
        // Nothing is known to refuse its deletion, so it always gets a second look.
        let traits = KindTraits {
            is_unguarded: true,
            ..KindTraits::named(word, Naming::Unique)
        };
        Self {
            traits,
            rules: None,
            doc: "Rules for a kind that this program has added.",
            keys: &[],
            parts: None,
            placeholders: &[],
            is_dated_by_sight: false,
        }
    }

    /// One sentence about its rules, for the policy's schema.
    #[must_use]
    pub const fn doc(self, doc: &'static str) -> Self {
        Self { doc, ..self }
    }

    /// Gives its rules more keys, for [`Provider::configure`](crate::provider::Provider::configure) to read.
    #[must_use]
    pub const fn keys(self, keys: &'static [Key]) -> Self {
        Self { keys, ..self }
    }

    /// Says that its places are read in [parts](crate::provider::Parts), as a registry is by repository.
    ///
    /// `key` is one of its [keys](Self::keys), in which each rule has names or patterns for its parts. Templates have
    /// an item's part as `placeholder`, and the rest of its name as the kind's word: `{repo}` and `{tag}`. Floors
    /// count within each part.
    #[must_use]
    pub const fn in_parts(self, key: &'static str, placeholder: &'static str) -> Self {
        Self {
            parts: Some(PartWords { key, placeholder }),
            ..self
        }
    }

    /// Gives its templates more placeholders. [`Item::value`](crate::provider::Item::value) fills them in.
    #[must_use]
    pub const fn placeholders(self, placeholders: &'static [&'static str]) -> Self {
        Self {
            placeholders,
            ..self
        }
    }

    /// For a place that cannot say when an item came or was used. Its age then counts from when an apply first
    /// listed its id, or last found it in use. A rule with `since = "created"` takes
    /// [`Facts::used`](crate::provider::Facts::used) instead.
    #[must_use]
    pub const fn dated_by_sight(mut self) -> Self {
        self.is_dated_by_sight = true;
        self.traits.is_held_for_long = true;
        self
    }

    /// Says that a deletion frees no space until something else has run. `by` names that, such as `the registry's own
    /// garbage collector`. Plans and reports say so.
    #[must_use]
    pub const fn freed_by(mut self, by: &'static str) -> Self {
        self.traits.freed_by = Some(by);
        self
    }

    pub(crate) fn word(&self) -> &'static str {
        self.traits.word
    }

    pub(crate) fn has_rules(&self) -> bool {
        self.rules.is_some()
    }

    pub(crate) fn kind(&'static self) -> Kind {
        Kind(&self.traits)
    }

    /// `number` is its place among its provider's kinds.
    pub(super) fn rule_kind(&'static self, number: u8) -> Option<RuleKind> {
        let turn = number.saturating_add(100);
        Some(RuleKind {
            word: self.rules?,
            doc: self.doc,
            resource: self.kind(),
            keys: RULE_KEYS,
            more_keys: self.keys,
            turn,
            turn_as_contents: turn,
        })
    }

    pub(super) fn thing_kind(&'static self) -> Option<ThingKind> {
        let doc = match self.parts {
            Some(_) => "One with this whole name, such as `\"team/app:pr-1\"`.",
            None => "One with this name.",
        };
        self.has_rules().then_some(ThingKind {
            key: Key::new(self.word(), Shape::Text, doc),
            resource: Some(self.kind()),
            options: THING_KEYS,
        })
    }
}
