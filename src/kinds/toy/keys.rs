//! The keys of a `toys` rule.

use std::collections::BTreeMap;

use crate::kinds::contract::Keys;
use crate::model::{Kind, KindTraits, Naming, RuleId, Text};
use crate::policy;
use crate::policy::keys::MAX_SIZE;
use crate::policy::{
    AskingRule, Condition, Dialect, Field, Key, RuleHead, RuleKind, Scope, Shape, Vocabulary,
};

pub const TOY: Kind = Kind(&KindTraits {
    word: "toy",
    naming: Naming::Unique,
    can_run: false,
    is_slow_to_date: false,
    is_unguarded: false,
});

#[derive(Debug, Default)]
pub struct Settings {
    pub shelves: BTreeMap<RuleId, Text>,
}

impl Keys for Settings {
    const KINDS: &[Kind] = &[TOY];
    const DIALECT: Dialect = Dialect {
        things: super::given::THINGS,
        rules: &[RuleKind {
            word: "toys",
            doc: "Rules for toys.",
            resource: TOY,
            keys: &[
                Key::new("shelf", Shape::Text, "The folder that holds the toys."),
                MAX_SIZE,
            ],
            turn: 100,
            turn_as_contents: 100,
        }],
        tables: &[],
        conditions: &[],
        condition_options: &[],
        ownable: &[],
    };

    fn read_scope(&mut self, rule: RuleHead, table: &policy::Table) -> Scope {
        if let Some(shelf) = table
            .need("shelf", "\"/srv/shelf\"")
            .and_then(|field| field.text())
        {
            self.shelves.insert(rule.id, shelf.into());
        }
        let vocabulary = Vocabulary::new([], &[]);
        let (since, word) = table.since(rule, &vocabulary, &[("made", ())], "{name}");
        Scope {
            vocabulary,
            since,
            since_word: word.map(|(word, ())| word),
            default_group: None,
            includes_live: false,
            owns: Vec::new(),
            has_commands: false,
            needs_policy_name: false,
        }
    }

    fn read_table(&mut self, _: &str, _: Field) {}

    fn review_table(&self, _: &str, _: Field) {}

    fn read_owned(&mut self, _: Field, _: &policy::Table) {}

    fn read_condition(&mut self, _: Field, _: &policy::Table, _: &AskingRule) -> Option<Condition> {
        None
    }
}
