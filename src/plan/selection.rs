//! What one run may delete, and what it is for.

use std::sync::Arc;
use std::time::Duration;

use crate::model::{Cause, CeilingKey, Identity, Resource, Spent, Text, Time, Version};
use crate::policy::{Retention, Rule, Values};

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// `--only`: rule addresses and kinds. None means all.
    pub only: Vec<String>,
    /// `--except`: likewise.
    pub except: Vec<String>,
    /// For `clean`: what lies in a selected thing is selected with it, unless `except` names its rule.
    pub takes_contents: bool,
    /// The providers whose engine is not to be asked, by the word of their table.
    pub without: Vec<&'static str>,
    /// `--where`: placeholders and their values. A resource needs one of the values of each.
    pub filters: Vec<(String, Text)>,
    pub older_than: Option<Duration>,
    /// `--free`: a ceiling for this run alone, which wants this many bytes freed.
    pub free: Option<u64>,
    /// For `destroy`: the names to take. No names means all that is otherwise selected.
    pub destroy: Option<Vec<Name>>,
    /// For `trash empty`: the names of what is in the trash and is to go now. Nothing else goes.
    pub purges: Option<Arc<crate::model::HashSet<Text>>>,
    /// Only what has one of these kinds and names may go, if its rules find it due. It does not wait for its `due_for`.
    pub particular: Option<Arc<crate::model::HashSet<(String, Text)>>>,
    pub ignore_limits: bool,
    pub ignores_leases: bool,
    /// By the earlier rounds of this run.
    pub spent: Spent,
    pub purpose: Purpose,
    pub shows_sizes: ShownSizes,
    /// For `--against`: the plan is about a change of policy. It also says what could go at any age.
    pub is_compared: bool,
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
    /// For a check: what the rules make of the one thing that has this name. A kind may leave all else out of the
    /// graph, so there are no floors, ceilings or limits, and no wait.
    Check(Name),
}

/// Which sizes are measured just to be shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ShownSizes {
    /// Those of deletions, where that is cheap.
    #[default]
    Cheap,
    /// Those of all that is due or alive, but not of what is young.
    Overdue,
    /// Those of everything. The plan is then listed by size.
    All,
}

/// The deletions of an earlier plan, which this one may not go beyond.
#[derive(Debug, Default)]
pub struct Bound {
    pub shown: crate::model::IndexMap<Identity, Shown>,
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
    /// For a part of something, the most of it that may go.
    pub bytes: Option<u64>,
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
            version: Some(resource.version()),
            cause: resource.cause()?,
            since: resource.since,
            bytes: resource.bytes.filter(|_| resource.kind().is_part()),
            forced: resource.is_forced(),
            stands: false,
        })
    }
}

fn is_among(rule: &Rule, words: &[String]) -> bool {
    words
        .iter()
        .any(|word| *word == rule.address || word == rule.kind.word)
}

impl Selection {
    pub fn has_rule(&self, rule: &Rule) -> bool {
        let is_named = self.only.is_empty() || is_among(rule, &self.only);
        let has_keys = self.filters.iter().all(|(key, _)| rule.vocabulary.has(key));
        is_named && has_keys && !is_among(rule, &self.except)
    }

    /// Whether what the rule matches is selected where it lies in a selected thing.
    pub(super) fn has_contents_of(&self, rule: &Rule) -> bool {
        self.takes_contents && !is_among(rule, &self.except)
    }

    /// The rule's ceilings in this run: its own, and `--free`.
    pub fn ceilings(&self, rule: &Rule) -> impl Iterator<Item = CeilingKey> + use<> {
        let has_free = self.free.is_some() && rule.can_free_space() && self.has_rule(rule);
        rule.ceilings().chain(has_free.then_some(CeilingKey::Free))
    }

    pub fn has_ceiling(&self, rule: &Rule) -> bool {
        self.ceilings(rule).next().is_some()
    }

    /// Whether a ceiling of the rule depends on sizes.
    pub fn weighs_sizes(&self, rule: &Rule) -> bool {
        !rule.is_off() && self.ceilings(rule).any(|key| key != CeilingKey::MaxCount)
    }

    /// Whether a ceiling of the rule depends on a filesystem's free space.
    pub fn frees_space(&self, rule: &Rule) -> bool {
        !rule.is_off() && self.ceilings(rule).any(CeilingKey::is_free_space)
    }

    pub fn retention(&self, rule: &Rule) -> Option<Retention> {
        match self
            .older_than
            .filter(|_| self.has_rule(rule) || self.has_contents_of(rule))
            .filter(|_| !rule.is_off() && rule.has_retention_or_ceiling())
        {
            Some(Duration::ZERO) => Some(Retention::Immediate),
            Some(span) => Some(Retention::After(span)),
            None => rule.retention,
        }
    }

    pub fn focus(&self) -> Option<&Focus> {
        self.bound.as_ref()?.focus.as_ref()
    }

    /// The one name that a check is about.
    pub fn checked(&self) -> Option<&Name> {
        if let Purpose::Check(name) = &self.purpose {
            Some(name)
        } else {
            None
        }
    }

    /// Whether it is a `destroy` or a `trash empty`.
    pub fn is_for_particular_things(&self) -> bool {
        self.destroy.is_some() || self.purges.is_some()
    }

    pub fn is_survey(&self) -> bool {
        matches!(self.purpose, Purpose::Survey)
    }

    pub(super) fn needs_exact_ages(&self) -> bool {
        // If every folder is walked to its end for its size, a walk that stops early saves nothing.
        !matches!(self.purpose, Purpose::Decide | Purpose::Check(_))
            || self.shows_sizes == ShownSizes::All
    }

    pub(super) fn needs_all_sizes(&self) -> bool {
        matches!(self.purpose, Purpose::Count | Purpose::Survey)
    }

    /// Whether floors and ceilings are to be worked out.
    pub(super) fn weighs_groups(&self) -> bool {
        !self.is_for_particular_things() && self.focus().is_none() && self.checked().is_none()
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
