//! A saved plan: an upper bound on what a later apply deletes, and nothing more.
//!
//! These types are the file's own, so the planner's can change without changing it.

use std::sync::Arc;
use std::time::Duration;

use super::{OutputFile, Stored, stored};
use crate::Error;
use crate::model::IndexMap;
use serde::{Deserialize, Serialize};
use std::path::Path;

use super::v1::{self, Upgrade};
use crate::model::{Cause, Identity, Kind, Outcome, Plan, Resource, Serial, Text, Time, Version};
use crate::plan::{Bound, Selection, Shown};
use crate::policy::show_duration;
use crate::providers::Settings;
use crate::providers::files::readings::Host;

#[derive(Serialize, Deserialize)]
pub struct SavedPlan {
    pub(super) origin: Origin,
    /// The flag that made it a plan for another time or from a snapshot.
    pub(super) hypothetical: Option<String>,
    pub(super) at: Time,
    pub(super) only: Vec<String>,
    pub(super) filters: Vec<(String, Text)>,
    pub(super) except: Vec<String>,
    pub(super) older_than: Option<Duration>,
    pub(super) free: Option<u64>,
    pub(super) deletions: Deletions,
}

/// The deletions, in the form that the planner takes them. A file may have a million.
#[derive(Default)]
pub(super) struct Deletions {
    shown: IndexMap<Identity, Shown>,
    /// For each of those, its name and its rules.
    labels: Vec<(Text, Arc<Vec<String>>)>,
    /// Those that are not paths. Their kind or their engine may not be known yet.
    unplaced: Vec<SavedDeletion>,
}

impl Deletions {
    fn push(&mut self, deletion: SavedDeletion) {
        match crate::providers::files::PATHS
            .iter()
            .find(|kind| kind.word() == deletion.kind)
        {
            Some(kind) => self.place(*kind, deletion),
            None => self.unplaced.push(deletion),
        }
    }

    fn place(&mut self, kind: Kind, deletion: SavedDeletion) {
        if self
            .shown
            .insert(deletion.identity(kind), deletion.shown())
            .is_none()
        {
            let SavedDeletion {
                name, alias, rules, ..
            } = deletion;
            let rules = match self.labels.last() {
                Some((_, last)) if **last == rules => last.clone(),
                _ => rules.into(),
            };
            self.labels
                .push((if name == alias { alias } else { name }, rules));
        }
    }
}

impl From<Vec<SavedDeletion>> for Deletions {
    fn from(all: Vec<SavedDeletion>) -> Self {
        let mut deletions = Self::default();
        all.into_iter().for_each(|it| deletions.push(it));
        deletions
    }
}

/// [`SavedPlan::save`] writes them from the plan itself.
impl Serialize for Deletions {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq([0; 0])
    }
}

impl<'de> Deserialize<'de> for Deletions {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> serde::de::Visitor<'de> for Deletions {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a list of deletions")
    }

    fn visit_seq<A: serde::de::SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(deletion) = items.next_element()? {
            self.push(deletion);
        }
        Ok(self)
    }
}

/// What a plan was made from. Variables may be secrets, so only their digest is kept.
#[derive(Serialize, Deserialize)]
pub struct Origin {
    pub(super) policy: String,
    pub(super) variables: String,
    pub(super) host: String,
    pub(super) machine: String,
}

/// The fields are in the order of their names, so it is written in the plain form.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedDeletion {
    pub alias: Text,
    /// For a part of something, the most of it that may go.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    pub cause: SavedCause,
    pub endpoint: SavedEndpoint,
    pub kind: std::borrow::Cow<'static, str>,
    pub name: Text,
    pub rules: Vec<String>,
    pub serial: SavedSerial,
    pub since: Option<Time>,
    pub version: SavedVersion,
    /// `destroy` takes it. No such plan is ever in a file.
    #[serde(skip)]
    pub forced: bool,
}

/// Stored as its word.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct SavedCause(pub Cause);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum SavedEndpoint {
    ThisHost,
    Address(String),
    /// Version 1 did not say which Docker engine an object was on.
    #[serde(skip)]
    SomeEngine,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum SavedSerial {
    Text(Text),
    Numbers(u64, u64, Option<Time>),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum SavedVersion {
    None,
    Time(Time),
    Digest(Text),
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a word that this lapse knows")]
pub struct UnknownWord(String);

/// Why a saved plan does not fit this run.
#[derive(Debug, thiserror::Error)]
pub enum Mismatch {
    #[error("the saved plan was made with {0}, so it is not about this host as it is")]
    Hypothetical(String),
    #[error("the saved plan was made on another host ({0})")]
    Host(String),
    #[error("the saved plan was made from another policy text; plan again")]
    Policy,
    #[error("the saved plan was made with other variables; pass the same ones, or plan again")]
    Variables,
    #[error("the saved plan was made with --older-than {}; pass that again", show_duration(*.0))]
    WithOlderThan(Duration),
    #[error("the saved plan was made without --older-than")]
    WithoutOlderThan,
    #[error("the saved plan was made with --free {0}B; pass that again")]
    WithFree(u64),
    #[error("the saved plan was made without --free")]
    WithoutFree,
}

impl Stored for SavedPlan {
    const WHAT: &str = "saved plan";
    const FORMAT: &str = "lapse-plan";
    const VERSION: u64 = 2;

    fn from_body(version: u64, body: &str) -> serde_json::Result<Self> {
        match version {
            1 => serde_json::from_str(body).map(v1::SavedPlan::upgrade),
            _ => serde_json::from_str(body),
        }
    }
}

impl Origin {
    pub fn new(host: &Host, policy: String, variables: &str) -> Self {
        Self {
            policy,
            variables: variables.into(),
            host: host.name.clone(),
            machine: host.machine.clone(),
        }
    }
}

impl SavedPlan {
    /// The same in memory as [`Self::save`] and [`Self::open`] would make it.
    pub fn new(host: &Host, whole: &crate::Plan) -> Self {
        let mut saved = Self::head(host, whole);
        SavedDeletion::all_of(whole.own()).for_each(|it| saved.deletions.push(it));
        saved
    }

    pub fn save(host: &Host, whole: &crate::Plan, file: &OutputFile) -> Result<(), Error> {
        let head = serde_json::to_value(Self::head(host, whole)).map_err(Error::io)?;
        stored::save::<Self, _>(
            file,
            &head,
            "deletions",
            SavedDeletion::all_of(whole.own()),
            |out, it| Ok(serde_json::to_writer(out, &it)?),
        )
    }

    pub fn open(path: &Path) -> Result<Self, Error> {
        stored::stream(path).map_or_else(|| Self::load(path), Ok)
    }

    fn head(host: &Host, whole: &crate::Plan) -> Self {
        let (plan, selection) = (whole.own(), &whole.resolved);
        Self {
            origin: Origin::new(host, whole.policy.clone(), &plan.variables_digest),
            hypothetical: whole.hypothetical.map(Into::into),
            at: plan.at,
            only: selection.only.clone(),
            filters: selection.filters.clone(),
            except: selection.except.clone(),
            older_than: selection.older_than,
            free: selection.free,
            deletions: Deletions::default(),
        }
    }

    /// Looks each deletion's kind up. A Docker object whose engine the plan does not name is taken to be on `engine`.
    pub fn place(&mut self, settings: &Settings, engine: Option<&str>) -> Result<(), UnknownWord> {
        for mut deletion in std::mem::take(&mut self.deletions.unplaced) {
            let kind = settings
                .kind_named(&deletion.kind)
                .ok_or_else(|| UnknownWord(deletion.kind.to_string()))?;
            if matches!(deletion.endpoint, SavedEndpoint::SomeEngine) {
                let Some(engine) = engine else { continue };
                deletion.endpoint = SavedEndpoint::Address(engine.into());
            }
            self.deletions.place(kind, deletion);
        }
        Ok(())
    }

    /// Narrows a selection to this plan. Nothing in the file can widen it: `--older-than` and `--free` have to be
    /// given again.
    pub fn bind(&mut self, now: &Origin, selection: &mut Selection) -> Result<(), Mismatch> {
        let then = &self.origin;
        if let Some(flag) = &self.hypothetical {
            return Err(Mismatch::Hypothetical(flag.clone()));
        } else if then.host != now.host || then.machine != now.machine {
            return Err(Mismatch::Host(then.host.clone()));
        } else if then.policy != now.policy {
            return Err(Mismatch::Policy);
        } else if then.variables != now.variables {
            return Err(Mismatch::Variables);
        } else if self.older_than != selection.older_than {
            return Err(self
                .older_than
                .map_or(Mismatch::WithoutOlderThan, Mismatch::WithOlderThan));
        } else if self.free != selection.free {
            return Err(self.free.map_or(Mismatch::WithoutFree, Mismatch::WithFree));
        }
        selection.except.extend(self.except.iter().cloned());
        if selection.only.is_empty() && selection.filters.is_empty() {
            selection.only.clone_from(&self.only);
            selection.filters.clone_from(&self.filters);
        }
        let shown = std::mem::take(&mut self.deletions.shown);
        selection.bound = Some(Arc::new(Bound { shown, focus: None }));
        Ok(())
    }

    /// The saved deletions that the fresh plan does not have, each with why. Those that it lacks
    /// altogether join it.
    /// `bound` is the one that [`Self::bind`] made.
    pub fn skipped(self, bound: &Bound, fresh: &mut Plan) -> Vec<(usize, Outcome)> {
        let mut places = vec![None; bound.shown.len()];
        for (index, resource) in fresh.listed() {
            if let Some(number) = bound.shown.get_index_of(&resource.identity()) {
                places[number] = Some(index as u32);
            }
        }
        let mut skipped = Vec::new();
        for ((identity, (name, its_rules)), place) in
            bound.shown.keys().zip(self.deletions.labels).zip(places)
        {
            let index = place.map(|index| index as usize).unwrap_or_else(|| {
                let mut resource = Resource::left_out(
                    name,
                    identity.clone(),
                    "it is gone, replaced or no longer matched",
                );
                let rules = (0..)
                    .zip(&fresh.rules)
                    .filter(|(_, rule)| its_rules.contains(&rule.address));
                resource.rules = rules.map(|(id, _)| id).collect::<Vec<_>>().into();
                fresh.resources.push(resource);
                fresh.resources.len() - 1
            });
            skipped.extend(
                fresh.resources[index]
                    .decision
                    .instead()
                    .map(|outcome| (index, outcome)),
            );
        }
        skipped
    }
}

impl SavedDeletion {
    /// Leaves out what goes only with its parent. Otherwise a later apply could delete it while the
    /// parent stays.
    fn all_of(plan: &Plan) -> impl Iterator<Item = Self> {
        plan.deletions()
            .filter(|(_, it)| !it.is_deleted_with_parent())
            .filter_map(|(_, it)| Self::of(plan, it))
    }
    /// `None` for what stays.
    fn of(plan: &Plan, resource: &Resource) -> Option<Self> {
        let Identity {
            kind,
            endpoint,
            alias,
            serial,
        } = &resource.identity();
        Some(Self {
            cause: SavedCause(resource.cause()?),
            kind: kind.word().into(),
            name: resource.name().clone(),
            rules: resource
                .rules
                .iter()
                .map(|rule| plan.address(*rule).into())
                .collect(),
            endpoint: endpoint
                .as_deref()
                .cloned()
                .map_or(SavedEndpoint::ThisHost, SavedEndpoint::Address),
            alias: alias.clone(),
            serial: match serial.clone() {
                Serial::Text(id) => SavedSerial::Text(id),
                Serial::Numbers(first, second, born) => SavedSerial::Numbers(first, second, born),
            },
            version: match resource.version() {
                Version::None => SavedVersion::None,
                Version::Time(time) => SavedVersion::Time(time),
                Version::Digest(digest) => SavedVersion::Digest(*digest),
            },
            since: resource.since,
            bytes: resource.bytes.filter(|_| kind.is_part()),
            forced: resource.is_forced(),
        })
    }

    fn identity(&self, kind: Kind) -> Identity {
        let endpoint = match &self.endpoint {
            SavedEndpoint::Address(address) => Some(Arc::new(address.clone())),
            SavedEndpoint::ThisHost | SavedEndpoint::SomeEngine => None,
        };
        let serial = match &self.serial {
            SavedSerial::Text(id) => Serial::Text(id.clone()),
            SavedSerial::Numbers(first, second, born) => Serial::Numbers(*first, *second, *born),
        };
        Identity {
            kind,
            endpoint,
            alias: self.alias.clone(),
            serial,
        }
    }

    fn shown(&self) -> Shown {
        let version = match &self.version {
            SavedVersion::None => Version::None,
            SavedVersion::Time(time) => Version::Time(*time),
            SavedVersion::Digest(digest) => Version::Digest(Box::new(digest.clone())),
        };
        Shown {
            version: Some(version),
            cause: self.cause.0,
            since: self.since,
            bytes: self.bytes,
            forced: self.forced,
            stands: false,
        }
    }
}

impl TryFrom<String> for SavedCause {
    type Error = UnknownWord;

    fn try_from(word: String) -> Result<Self, UnknownWord> {
        Cause::ALL
            .into_iter()
            .find(|cause| cause.word() == word)
            .map(Self)
            .ok_or(UnknownWord(word))
    }
}

impl From<SavedCause> for String {
    fn from(SavedCause(cause): SavedCause) -> Self {
        cause.word().into()
    }
}
