//! How the reader hands a provider its own keys.

use std::time::Duration;

use super::table::{Field, Table};
use crate::model::{Kind, RuleId};
use crate::policy::description::{Description, RuleKind};
use crate::policy::rule::{Condition, GroupBy, Since, Vocabulary};

/// All the providers as one.
pub trait KindReader {
    fn descriptions(&self) -> Vec<Description>;

    /// Hands the part to the provider that has described it.
    fn read(&mut self, part: Part);
}

/// A part of a policy that one provider reads, with the place for what the common keys need of it.
pub enum Part<'p, 'a> {
    /// A top-level table, or one entry of a table of named tables. These come before the rules.
    Table(&'p str, Field<'a>),
    Rule(RuleHead, &'p Table<'a>, &'p mut Option<Scope>),
    /// The condition that the field names. The table has its options.
    Condition(
        Field<'a>,
        &'p Table<'a>,
        &'p AskingRule<'p>,
        &'p mut Option<Condition>,
    ),
    /// An item of a record's `owns`. The field has the name of what is owned.
    Owned(
        Field<'a>,
        #[cfg_attr(not(feature = "kubernetes"), allow(dead_code))] &'p Table<'a>,
    ),
    /// Each [`Self::Table`] once more, so that one which no rule uses can be refused.
    TableAfterRules(&'p str, Field<'a>),
}

impl Part<'_, '_> {
    pub fn is_for(&self, provider: &Description) -> bool {
        match self {
            Self::Table(key, _) | Self::TableAfterRules(key, _) => {
                provider.tables.iter().any(|own| own.name == *key)
            }
            Self::Rule(head, ..) => provider.all_rules().any(|own| own.word == head.kind.word),
            Self::Condition(field, ..) => provider
                .conditions
                .iter()
                .any(|own| own.key.name == field.key),
            Self::Owned(field, _) => provider
                .ownable
                .iter()
                .any(|(kind, _)| kind.word() == field.key),
        }
    }
}

/// What is known of a rule before its own keys are read.
#[derive(Clone, Copy)]
pub struct RuleHead {
    pub id: RuleId,
    pub kind: RuleKind,
    /// For each of its commands.
    pub timeout: Duration,
}

/// What the common keys need to know of a rule's own.
pub struct Scope {
    pub vocabulary: Vocabulary,
    pub since: Since,
    /// The word that `since` is, or stands for by default.
    pub since_word: Option<&'static str>,
    pub default_group: Option<GroupBy>,
    /// It deletes what is alive too.
    pub includes_live: bool,
    /// The kinds that its resources own.
    pub owns: Vec<Kind>,
    /// One of its own keys is a command, so `timeout` has a use.
    pub has_commands: bool,
    /// It keeps its resources in lapse's state, which is found by the policy's `name`.
    pub needs_policy_name: bool,
}

impl Scope {
    /// Of a rule that has no default group, spares what is alive, owns nothing and runs nothing.
    pub fn plain(vocabulary: Vocabulary, since: Since, since_word: Option<&'static str>) -> Self {
        Self {
            vocabulary,
            since,
            since_word,
            default_group: None,
            includes_live: false,
            owns: Vec::new(),
            has_commands: false,
            needs_policy_name: false,
        }
    }
}

/// The rule that a condition stands in.
pub struct AskingRule<'a> {
    pub head: RuleHead,
    pub scope: &'a Scope,
}

impl AskingRule<'_> {
    /// Notes a mistake unless the condition `field` `fits` this rule. `what` is what it asks about.
    pub fn require(&self, fits: bool, field: Field, what: &str) {
        if !fits {
            field.misplaced(
                format!("`{}` has no effect on {}", field.key, self.head.kind.word),
                format!("it asks about {what}"),
            );
        }
    }
}
