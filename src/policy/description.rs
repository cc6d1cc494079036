//! What one provider adds to the policy language.

use super::keys;
use super::keys::{Key, Shape};
use crate::model::Kind;

/// What a provider adds to the policy language.
#[derive(Clone, Copy)]
pub struct Description {
    /// An added provider has only these and `tables`. They stand for its kinds, rules and things.
    pub(crate) items: &'static [super::ItemKind],
    pub(crate) kinds: &'static [Kind],
    pub(crate) rules: &'static [RuleKind],
    /// Top-level tables, such as `[docker]`.
    pub(crate) tables: &'static [Key],
    pub(crate) conditions: &'static [ConditionKey],
    /// Keys that stand beside its conditions, other than those that any provider's may have.
    pub(crate) condition_options: &'static [Key],
    /// The kinds that `owns` can name, each by its word, with the documentation of that key.
    pub(crate) ownable: &'static [(Kind, &'static str)],
    /// What a test can describe.
    pub(crate) things: &'static [ThingKind],
}

impl Description {
    /// A provider with these kinds. Put a kind before those that its items use, since their ceilings are met
    /// in this order.
    pub const fn of(kinds: &'static [super::ItemKind]) -> Self {
        Self {
            items: kinds,
            kinds: &[],
            rules: &[],
            tables: &[],
            conditions: &[],
            condition_options: &[],
            ownable: &[],
            things: &[],
        }
    }

    /// Gives the policy top-level tables of the provider's own. Each is made by [`Key::tables`].
    #[must_use]
    pub const fn tables(self, tables: &'static [Key]) -> Self {
        Self { tables, ..self }
    }

    pub(crate) fn all_kinds(&self) -> impl Iterator<Item = Kind> + use<> {
        self.kinds
            .iter()
            .copied()
            .chain(self.items.iter().map(super::ItemKind::kind))
    }

    pub(super) fn all_rules(&self) -> impl Iterator<Item = RuleKind> + use<> {
        self.rules.iter().copied().chain(
            (0..=u8::MAX)
                .zip(self.items)
                .filter_map(|(number, kind)| kind.rule_kind(number)),
        )
    }

    fn all_things(&self) -> impl Iterator<Item = ThingKind> + use<> {
        self.things
            .iter()
            .copied()
            .chain(self.items.iter().filter_map(super::ItemKind::thing_kind))
    }
}

/// One kind of item in a test's `given`: the `folder` of `{ folder = "jobs/1", age = "3d" }`.
#[derive(Clone, Copy)]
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
#[derive(Clone, Copy, Debug)]
pub struct RuleKind {
    pub word: &'static str,
    pub doc: &'static str,
    /// What it matches.
    pub resource: Kind,
    /// Its keys, besides those of every rule.
    pub keys: &'static [Key],
    /// Those that an added provider reads itself.
    pub more_keys: &'static [Key],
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

/// The whole language: the common keys, and every description's.
pub struct Language {
    pub rules: Vec<RuleKind>,
    pub tables: Vec<Key>,
    pub conditions: Vec<ConditionKey>,
    pub condition_options: Vec<Key>,
    pub ownable: Vec<(Kind, &'static str)>,
    pub things: Vec<ThingKind>,
}

impl RuleKind {
    pub fn has_key(&self, name: &str) -> bool {
        self.keys.iter().any(|key| key.name == name)
    }

    pub(super) fn all_keys(&self) -> Vec<Key> {
        [self.keys, self.more_keys, keys::EVERY_RULE].concat()
    }
}

impl Language {
    pub fn new(mut descriptions: Vec<Description>) -> Self {
        // Most policies are about paths, so messages and the reference name those first.
        descriptions.sort_by_key(|description| {
            !description.rules.iter().any(|rule| rule.resource.is_path())
        });
        let own_options = descriptions
            .iter()
            .flat_map(|description| description.condition_options);
        Self {
            rules: descriptions
                .iter()
                .flat_map(Description::all_rules)
                .collect(),
            things: descriptions
                .iter()
                .flat_map(Description::all_things)
                .collect(),
            tables: descriptions
                .iter()
                .flat_map(|description| description.tables)
                .copied()
                .collect(),
            conditions: descriptions
                .iter()
                .flat_map(|description| description.conditions)
                .copied()
                .collect(),
            condition_options: own_options
                .chain(keys::CONDITION_OPTIONS)
                .copied()
                .collect(),
            ownable: descriptions
                .iter()
                .flat_map(|description| description.ownable)
                .copied()
                .collect(),
        }
    }

    /// A word that is empty or means two things, which only an added provider can cause.
    pub fn clash(&self) -> Option<&'static str> {
        let names = |keys: Vec<Key>| keys.iter().map(|key| key.name).collect::<Vec<_>>();
        let words = self.things.iter().map(|it| it.key).collect();
        let lists = [self.top_keys(), words]
            .into_iter()
            .chain(self.rules.iter().map(RuleKind::all_keys));
        lists.map(names).find_map(|mut names| {
            names.sort_unstable();
            names
                .windows(2)
                .find(|pair| pair[0].is_empty() || pair[0] == pair[1])
                .map(|pair| pair[0])
        })
    }

    pub(super) fn top_keys(&self) -> Vec<Key> {
        let rules = self
            .rules
            .iter()
            .map(|kind| Key::new(kind.word, Shape::Rules(*kind), kind.doc));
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
