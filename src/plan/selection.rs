//! What one run may delete, and what it is for.

use std::sync::Arc;
use std::time::Duration;

use crate::model::{Cause, HashMap, Identity, Resource, Text, Time, Version};
use crate::policy::{Retention, Rule, Values};

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// `--only`: rule addresses and kinds. None means all.
    pub only: Vec<String>,
    /// `--where`: placeholders and their values. A resource needs one of the values of each.
    pub filters: Vec<(String, Text)>,
    pub older_than: Option<Duration>,
    /// For `destroy`: the names to take. No names means all that is otherwise selected.
    pub destroy: Option<Vec<Name>>,
    pub ignore_limits: bool,
    pub purpose: Purpose,
    pub bound: Option<Arc<Bound>>,
}

/// A name from the command line.
#[derive(Clone, Debug)]
pub struct Name {
    pub text: Text,
    /// What it is if it is a path, from the caller's folder.
    pub path: Option<Text>,
}

/// What the plan is wanted for, which sets how much is measured and probed.
#[derive(Clone, Debug, Default)]
pub enum Purpose {
    /// What the decisions need, and no more.
    #[default]
    Decide,
    /// For `why`: exact ages, and only the probes that bear on what has this name.
    Explain(Name),
    /// For `status`: exact ages and sizes, and only the probes that bear on a ceiling.
    Count,
    /// For a snapshot: everything, due or not, so that another policy can be judged on the same
    /// readings.
    Survey,
}

/// The deletions of an earlier plan, which this one may not go beyond.
#[derive(Debug, Default)]
pub struct Bound {
    pub shown: HashMap<Identity, Shown>,
    /// Set for a second look at some of them. Floors and ceilings then stand as they were decided.
    pub focus: Option<Focus>,
}

/// The part of an earlier plan that a second look is about. A kind may leave all else out of the
/// graph.
#[derive(Debug, Default)]
pub struct Focus {
    /// The resources to judge again, in about the order of that plan.
    pub judged: Vec<Identity>,
    /// What has to go before or with them. The earlier plan's decisions on these stand.
    pub related: Vec<Identity>,
    /// What floors have kept in their stead. The look has to show whether these are still there.
    pub picked: Vec<Identity>,
}

/// One deletion of an earlier plan.
#[derive(Clone, Debug)]
pub struct Shown {
    /// `None` for what may change until it is deleted.
    pub version: Option<Version>,
    pub cause: Cause,
    pub since: Option<Time>,
    pub forced: bool,
    /// A second look is about others, and takes this deletion as decided.
    pub stands: bool,
}

impl Bound {
    /// Whether the earlier decision on a resource stands, because a second look is about others.
    pub fn stands(&self, identity: &Identity) -> bool {
        self.look_up(identity).stands
    }

    pub(super) fn look_up(&self, identity: &Identity) -> Earlier<'_> {
        let shown = self.shown.get(identity);
        Earlier {
            shown,
            stands: shown.map_or(self.focus.is_some(), |shown| shown.stands),
        }
    }
}

/// What an earlier plan says of one resource.
#[derive(Clone, Copy)]
pub struct Earlier<'a> {
    /// `None` if that plan does not delete it.
    pub shown: Option<&'a Shown>,
    /// This is a second look at other resources, so the earlier decision on this one stands.
    pub stands: bool,
}

impl Shown {
    pub fn of(resource: &Resource) -> Option<Self> {
        Some(Self {
            version: Some(resource.version.clone()),
            cause: resource.cause()?,
            since: resource.since,
            forced: resource.is_forced(),
            stands: false,
        })
    }
}

impl Selection {
    pub fn has_rule(&self, rule: &Rule) -> bool {
        let is_named = self.only.is_empty()
            || self
                .only
                .iter()
                .any(|word| *word == rule.address || word == rule.kind.word);
        is_named && self.filters.iter().all(|(key, _)| rule.vocabulary.has(key))
    }

    pub fn retention(&self, rule: &Rule) -> Option<Retention> {
        match self
            .older_than
            .filter(|_| self.has_rule(rule) && !rule.is_off())
        {
            Some(Duration::ZERO) => Some(Retention::Immediate),
            Some(span) => Some(Retention::After(span)),
            None => rule.retention,
        }
    }

    pub fn focus(&self) -> Option<&Focus> {
        self.bound.as_ref()?.focus.as_ref()
    }

    pub fn is_survey(&self) -> bool {
        matches!(self.purpose, Purpose::Survey)
    }

    pub(super) fn needs_exact_ages(&self) -> bool {
        !matches!(self.purpose, Purpose::Decide)
    }

    pub(super) fn needs_all_sizes(&self) -> bool {
        matches!(self.purpose, Purpose::Count | Purpose::Survey)
    }

    /// Whether floors and ceilings are to be worked out.
    pub(super) fn weighs_groups(&self) -> bool {
        self.destroy.is_none() && self.focus().is_none()
    }

    /// Whether the filters let these values pass. `if_missing` is the answer for a placeholder with
    /// no value.
    pub(super) fn passes(&self, values: &dyn Values, if_missing: bool) -> bool {
        let is_allowed = |key: &String, value: Text| {
            self.filters
                .iter()
                .any(|(other, wanted)| other == key && *wanted == value)
        };
        self.filters.iter().all(|(key, _)| {
            values
                .value(key)
                .map_or(if_missing, |value| is_allowed(key, value))
        })
    }
}
