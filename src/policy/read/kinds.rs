//! How the reader hands a family its own keys.

use std::time::Duration;

use super::table::{Field, Table};
use crate::model::{Kind, RuleId};
use crate::policy::dialect::{Dialect, RuleKind};
use crate::policy::rule::{Condition, GroupBy, Since, Vocabulary};

/// All the families as one. Each call is for a key that one of their dialects declares.
pub trait KindReader {
    fn dialects(&self) -> Vec<Dialect>;
    fn read_table(&mut self, key: &str, field: Field);
    fn read_scope(&mut self, rule: RuleHead, table: &Table) -> Scope;
    fn read_condition(
        &mut self,
        field: Field,
        table: &Table,
        rule: &AskingRule,
    ) -> Option<Condition>;
    fn read_owned(&mut self, field: Field, table: &Table);
    fn review_table(&self, key: &str, field: Field);
}

/// What is known of a rule before its own keys are read.
#[derive(Clone, Copy)]
pub struct RuleHead {
    pub id: RuleId,
    pub kind: &'static RuleKind,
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
