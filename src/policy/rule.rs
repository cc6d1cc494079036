//! A checked rule: what makes a resource due, and what keeps one. What it matches is its kind's
//! business.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::tz::TimeZone;

use super::dates::read_time;
use super::deadline::DeadlineKeys;
use super::description::RuleKind;
use super::path_pattern::PathMatcher;
use super::template::{Command, Template, Values};
use super::units::{Sizing, show_duration};
use crate::model::{CeilingKey, Glob, Kind, Text, Time, Tries, Unknown, show_bytes};

#[derive(Debug)]
pub struct Rule {
    pub kind: RuleKind,
    /// `KIND.NAME`.
    pub address: String,
    pub vocabulary: Vocabulary,
    pub since: Since,
    /// It deletes what is alive too.
    pub includes_live: bool,
    /// The kinds that its resources own.
    pub owns: Vec<Kind>,
    pub retention: Option<Retention>,
    pub deadline: DeadlineKeys,
    pub min_age: Option<Duration>,
    /// For how long applies have to agree that a resource should go.
    pub due_for: Option<Duration>,
    /// The age at which a resource is due if all that it owns is missing.
    pub gone_after: Option<Duration>,
    pub floors: Vec<(Floor, usize)>,
    pub max_count: Option<u64>,
    pub max_size: Option<u64>,
    pub min_free: Option<Sizing>,
    pub min_free_inodes: Option<Sizing>,
    /// The size above which the oldest part of a resource is due.
    pub trim_to: Option<u64>,
    pub max_deletes: Option<u64>,
    /// In percent.
    pub max_share: Option<f64>,
    pub group_by: Option<GroupBy>,
    /// Resources for which this gives one value, in any rules, go together or not at all.
    pub unit: Option<Template>,
    pub keep_if: Vec<Condition>,
    pub quarantine: Option<Duration>,
    pub before_delete: Option<Command>,
    pub after_delete: Option<Command>,
    pub drain: Duration,
    /// The items of each key that has a lean, as they are written, with their variables filled in.
    pub written: BTreeMap<&'static str, Vec<String>>,
}

#[derive(Debug)]
pub struct GroupBy {
    pub template: Template,
    /// The group of a resource that lacks the template's placeholder, as an untagged image lacks
    /// `{repo}`.
    pub fallback: Option<&'static str>,
}

#[derive(Debug)]
pub struct PathPattern {
    pub glob: Glob,
    pub matcher: PathMatcher,
}

/// A path pattern that keeps. A relative one applies both at the policy's folder and at a rule's
/// fixed folder.
#[derive(Debug)]
pub struct KeepPattern {
    pub glob: Glob,
    /// The pattern to apply below a rule's fixed folder.
    pub below_fixed: Option<Text>,
    /// It starts with `/` or `./`, so `below_fixed` counts only for a rule that it would otherwise miss.
    pub names_one_place: bool,
}

/// The placeholders that a rule's resources can have.
#[derive(Clone, Debug, Default)]
pub struct Vocabulary {
    pub captures: Vec<String>,
    /// One that ends in `.` takes any suffix.
    pub built_in: Vec<&'static str>,
    /// The built-in ones that take a reading of their own, and so are in no command's environment.
    pub costly: &'static [&'static str],
}

#[derive(Debug)]
pub enum Since {
    /// One of the kind's own words, such as `"modified"`.
    Own,
    Template(TimeTemplate),
    /// Its resources have no time.
    Never,
}

#[derive(Debug)]
pub struct TimeTemplate {
    pub template: Template,
    /// For strptime.
    pub format: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retention {
    Off,
    Immediate,
    After(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Floor {
    Last,
    Hourly,
    Daily,
    Weekly,
    Monthly,
    Yearly,
}

/// One item of `keep_if`. The provider that declares its key has the rest, and answers it.
#[derive(Debug)]
pub struct Condition {
    pub key: &'static str,
    /// Its number among that provider's conditions.
    pub test: usize,
    /// It is asked after the others, since a yes from one of those makes it needless.
    pub is_costly: bool,
    pub runs_a_command: bool,
    /// Something other than this host's kernel answers it, and may be wrong about many resources at once.
    pub is_checked_for_drops: bool,
    /// Something in it is nearly a placeholder. It gets no value, so a no would mean nothing.
    pub slip: Option<String>,
}

/// A command whose exit answers a condition.
#[derive(Debug)]
pub struct Probe {
    pub command: Command,
    pub tries: Tries,
}

impl GroupBy {
    pub fn render(&self, values: &dyn Values) -> Result<Text, Unknown> {
        self.template
            .render(values)
            .or_else(|cause| self.fallback.map(Text::from).ok_or(cause))
    }
}

impl TimeTemplate {
    pub fn read(&self, values: &dyn Values, zone: &TimeZone, now: Time) -> Result<Time, Unknown> {
        read_time(
            &self.template.render(values)?,
            self.format.as_deref(),
            zone,
            now,
        )
    }
}

impl Floor {
    pub const ALL: [Self; 6] = [
        Self::Last,
        Self::Hourly,
        Self::Daily,
        Self::Weekly,
        Self::Monthly,
        Self::Yearly,
    ];

    pub fn key(self) -> &'static str {
        match self {
            Self::Last => "keep_last",
            Self::Hourly => "keep_hourly",
            Self::Daily => "keep_daily",
            Self::Weekly => "keep_weekly",
            Self::Monthly => "keep_monthly",
            Self::Yearly => "keep_yearly",
        }
    }
}

impl Vocabulary {
    /// `{name}` and `{id}` are built into every kind.
    pub fn new<'a>(
        captures: impl IntoIterator<Item = &'a String>,
        built_in: &[&'static str],
    ) -> Self {
        let mut captures: Vec<String> = captures.into_iter().cloned().collect();
        captures.sort();
        captures.dedup();
        Self {
            captures,
            built_in: [&["name", "id"], built_in].concat(),
            costly: &[],
        }
    }

    pub fn is_capture(&self, placeholder: &str) -> bool {
        self.captures.iter().any(|capture| capture == placeholder)
    }

    /// Each placeholder that `values` has, with its value. `keyed` has those of the form
    /// `label.KEY`.
    pub fn fill_in(&self, values: &dyn Values, keyed: Vec<String>) -> Vec<(String, Text)> {
        let built_in = self.built_in.iter().filter(|name| {
            !name.ends_with('.') && !self.is_capture(name) && !self.costly.contains(name)
        });
        let names = keyed
            .into_iter()
            .chain(built_in.map(ToString::to_string))
            .chain(self.captures.iter().cloned());
        names
            .filter_map(|name| values.value(&name).map(|value| (name, value)))
            .collect()
    }
    pub fn has(&self, placeholder: &str) -> bool {
        let fits = |known: &&str| match known.ends_with('.') {
            true => placeholder
                .strip_prefix(known)
                .is_some_and(|rest| !rest.is_empty()),
            false => *known == placeholder,
        };
        self.is_capture(placeholder) || self.built_in.iter().any(fits)
    }
}

impl Rule {
    pub fn name(&self) -> &str {
        &self.address[self.kind.word.len() + 1..]
    }

    pub fn is_off(&self) -> bool {
        self.retention == Some(Retention::Off)
    }

    pub fn ceilings(&self) -> impl Iterator<Item = CeilingKey> + use<> {
        let keys = [
            self.max_count.map(|_| CeilingKey::MaxCount),
            self.max_size.map(|_| CeilingKey::MaxSize),
            self.min_free.map(|_| CeilingKey::MinFree),
            self.min_free_inodes.map(|_| CeilingKey::MinFreeInodes),
        ];
        keys.into_iter().flatten()
    }

    /// Whether it can find a resource due that has no deadline of its own.
    pub fn has_retention_or_ceiling(&self) -> bool {
        self.retention.is_some() || self.ceilings().next().is_some()
    }

    /// Whether it has only `trim_to`, and so never deletes a whole resource.
    pub fn only_trims(&self) -> bool {
        !self.has_retention_or_ceiling() && self.deadline.is_empty()
    }

    /// Whether it deletes resources that have an age, and whose deletion frees space.
    pub fn can_free_space(&self) -> bool {
        let takes_space = self
            .kind
            .keys
            .iter()
            .any(|key| key.name == super::keys::MIN_FREE.name);
        let deletes =
            !self.is_off() && self.has_retention_or_ceiling() && self.quarantine.is_none();
        takes_space && deletes && !matches!(self.since, Since::Never)
    }

    /// Whether a hook or a probe runs before it deletes.
    pub fn runs_commands_first(&self) -> bool {
        self.before_delete.is_some() || self.keep_if.iter().any(|it| it.runs_a_command)
    }

    /// The items of `keep_if` that may be wrong about many resources at once.
    pub fn checked_for_drops(&self) -> impl Iterator<Item = &Condition> {
        self.keep_if.iter().filter(|it| it.is_checked_for_drops)
    }

    pub fn is_checked_for_drops(&self) -> bool {
        self.checked_for_drops().next().is_some()
    }

    pub fn has_hooks(&self) -> bool {
        self.before_delete.is_some() || self.after_delete.is_some()
    }

    /// The kinds that it can delete: what it matches, and what that owns.
    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        std::iter::once(self.kind.resource).chain(self.owns.iter().copied())
    }

    /// `retention 14d, keep last 3`.
    pub fn terms(&self, retention: Option<Retention>) -> String {
        let retention = retention.map(|retention| match retention {
            Retention::Off => "retention off".into(),
            Retention::Immediate => "retention immediate".into(),
            Retention::After(span) => format!("retention {}", show_duration(span)),
        });
        let floors = self
            .floors
            .iter()
            .map(|(floor, count)| format!("{} {count}", floor.key().replace('_', " ")));
        let own = |key: &str| {
            Some(format!(
                "{key} {}",
                self.written.get(key)?.concat().trim_matches('"')
            ))
        };
        let rest = [
            own("ttl"),
            own("expires"),
            self.due_for
                .map(|span| format!("due for {}", show_duration(span))),
            self.max_count.map(|count| format!("max count {count}")),
            self.max_size
                .map(|size| format!("max size {}", show_bytes(size))),
            self.min_free.map(|free| format!("min free {free}")),
            self.min_free_inodes
                .map(|free| format!("min free inodes {free}")),
            self.trim_to
                .map(|size| format!("trim to {}", show_bytes(size))),
            self.quarantine
                .map(|span| format!("quarantine {}", show_duration(span))),
        ];
        retention
            .into_iter()
            .chain(floors)
            .chain(rest.into_iter().flatten())
            .collect::<Vec<_>>()
            .join(", ")
    }
}
