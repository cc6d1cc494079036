//! TOML to a checked [`Policy`]. Nothing downstream validates again.

mod dates;
mod deadline;
mod description;
mod diagnostic;
#[cfg(test)]
mod fuzz;
mod invalid;
mod item_kind;
pub mod keys;
mod label_pattern;
mod loosened;
mod named;
mod near_miss;
mod path_pattern;
mod pattern;
mod read;
mod regex_like;
mod rule;
mod schema;
mod source;
mod template;
mod units;
mod vars;

use std::collections::BTreeMap;
use std::time::Duration;

pub use dates::parse_time;
#[cfg(feature = "kubernetes")]
pub use deadline::KEEP;
pub use deadline::{Deadline, KEEP_UNTIL, keeping_mark};
pub use description::{ConditionKey, Description, Language, RuleKind, ThingKind};
pub use diagnostic::{Mistakes, Spot, nearest};
pub use invalid::Invalid;
pub use item_kind::{ItemKind, PartWords};
pub use keys::{Key, Lean, Shape};
pub use label_pattern::LabelPattern;
pub use loosened::loosened;
pub use named::Named;
pub use near_miss::is_near_miss;
pub use path_pattern::{PathMatcher, PathSet, Progress};
pub use pattern::{Captures, Pattern, escape, split};
pub use read::tests::{Probed, Test, Thing, read_given, tests};
pub use read::{AskingRule, Field, KindReader, Part, RuleHead, Scope, Table, parse, warning_code};
pub use regex_like::Names;
pub use rule::{
    Condition, Floor, GroupBy, KeepPattern, PathPattern, Probe, Retention, Rule, Since,
    TimeTemplate, Vocabulary,
};
pub use schema::schema;
pub use source::{MAX_POLICY_BYTES, Source, Sources};
pub use template::{Command, Form, PlaceTemplate, Template, Values, absolute, variable_name};
pub use units::{Minutes, Sizing, parse_duration, parse_size, show_age, show_duration};
pub use vars::Surroundings;

use crate::model::{Kind, RuleId, Text, Warning, WarningCode};

/// A table's keys, as [`Rule::written`] has a rule's.
pub type WrittenKeys = Vec<(Key, Vec<String>)>;

#[derive(Debug)]
pub struct Policy {
    /// The `name` key.
    pub name: Option<String>,
    /// Where relative paths start, and commands run.
    pub folder: Text,

    pub guard: Guard,
    pub rules: Vec<Rule>,
    /// Each other table, such as `lists.open`.
    pub tables: BTreeMap<String, WrittenKeys>,
    /// The word for each kind of rule, whether or not it has one of that kind.
    pub rule_kinds: Vec<&'static str>,
    /// The value of each `var.x` and `env.X` that the policy uses.
    pub variables: BTreeMap<String, String>,
    /// The default of each of those that has one, as it is written.
    pub defaults: BTreeMap<String, String>,
    pub variables_digest: String,
    pub named: Named,
    /// The variables that it declares or uses.
    pub variable_names: Vec<String>,

    /// What every plan warns of.
    pub warnings: Vec<Warning>,
}

/// Why a word does not name one rule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FindRuleError {
    #[error("the policy has no rule `{word}`; it has: {}", .addresses.join(", "))]
    NotFound {
        word: String,
        addresses: Vec<String>,
    },
    #[error("`{word}` names several rules; write one of: {}", .addresses.join(", "))]
    Ambiguous {
        word: String,
        addresses: Vec<String>,
    },
}

#[derive(Debug, Default)]
pub struct Guard {
    /// Each item of `protect` as it is written, with its variables filled in.
    pub protect: Vec<String>,
    pub protect_paths: Vec<KeepPattern>,
    /// By the word of the one kind of path that they are for.
    pub protect_paths_of: BTreeMap<&'static str, Vec<KeepPattern>>,
    /// Each with the one kind that it is for, if so.
    pub protect_names: Vec<(Option<Kind>, Pattern)>,
    pub max_deletes: Option<u64>,
    pub max_bytes: Option<u64>,
    pub over_limit: OverLimit,
    /// The warnings that are not given.
    pub allow: Vec<WarningCode>,
    pub local_pids: bool,
    pub mount_timeout: Option<Duration>,
    /// The command's flags stand for this table, since the policy is in no file.
    pub is_of_flags: bool,
}

impl Guard {
    /// What a person writes to accept a risk.
    pub fn allowing(&self, code: WarningCode) -> String {
        if self.is_of_flags {
            format!("`--allow {}`", code.word())
        } else {
            format!("allow = [\"{}\"] in [guard]", code.word())
        }
    }

    /// Adds what another policy protects. That one's fixed folders may be anywhere below this one's, so a relative
    /// pattern matches at any depth.
    pub fn protect_as(&mut self, other: &Self) {
        let anywhere = |it: &KeepPattern| KeepPattern {
            glob: it.glob.clone(),
            below_fixed: it
                .below_fixed
                .as_ref()
                .map(|rest| Text::from("**").join(rest)),
            names_one_place: it.names_one_place,
        };
        self.protect_paths
            .extend(other.protect_paths.iter().map(anywhere));
        for (kind, patterns) in &other.protect_paths_of {
            self.protect_paths_of
                .entry(kind)
                .or_default()
                .extend(patterns.iter().map(anywhere));
        }
        self.protect_names.extend_from_slice(&other.protect_names);
    }
}

/// What becomes of a plan that is over `max_deletes` or `max_bytes`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OverLimit {
    #[default]
    Refuse,
    OldestFirst,
}

impl Policy {
    /// Whether a warning is to be given, since `[guard] allow` does not name it.
    pub fn gives(&self, warning: &Warning) -> bool {
        !self.guard.allow.contains(&warning.code)
    }
    pub fn rule(&self, id: RuleId) -> &Rule {
        &self.rules[id as usize]
    }

    pub fn each_rule(&self) -> impl Iterator<Item = (RuleId, &Rule)> {
        (0..).zip(&self.rules)
    }

    /// The rule with this address, or with this name if only one has it.
    pub fn find_rule(&self, word: &str) -> Result<RuleId, FindRuleError> {
        if let Some((id, _)) = self.each_rule().find(|(_, rule)| rule.address == word) {
            return Ok(id);
        }
        let named: Vec<_> = self
            .each_rule()
            .filter(|(_, rule)| rule.name() == word)
            .collect();
        match named[..] {
            [(id, _)] => Ok(id),
            [] => {
                let addresses = self.rules.iter().map(|rule| rule.address.clone()).collect();
                Err(FindRuleError::NotFound {
                    word: word.into(),
                    addresses,
                })
            }
            _ => {
                let addresses = named.iter().map(|(_, rule)| rule.address.clone()).collect();
                Err(FindRuleError::Ambiguous {
                    word: word.into(),
                    addresses,
                })
            }
        }
    }
}

/// What a ceiling leaves alone unless `min_age` says otherwise.
pub const CEILING_MIN_AGE: std::time::Duration = std::time::Duration::from_secs(600);
