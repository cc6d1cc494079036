//! A saved plan: an upper bound on what a later apply deletes, and nothing more.
//!
//! These types are the file's own, so the planner's can change without changing it.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::v1::{self, Upgrade};
use crate::cli::stored::Stored;
use crate::kinds::files::readings::Host;
use crate::kinds::kind_named;
use crate::model::{
    Cause, HashMap, Identity, Kind, Outcome, Plan, Resource, Serial, Text, Time, Version,
    value_digest,
};
use crate::plan::{Bound, Selection, Shown};
use crate::policy::{Policy, Sources, show_duration};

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
    pub(super) deletions: Vec<SavedDeletion>,
}

/// What a plan was made from. Variables may be secrets, so only their digest is kept.
#[derive(Serialize, Deserialize)]
pub struct Origin {
    pub(super) policy: String,
    pub(super) variables: String,
    pub(super) host: String,
    pub(super) machine: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SavedDeletion {
    pub kind: SavedKind,
    pub name: Text,
    pub rules: Vec<String>,
    pub endpoint: SavedEndpoint,
    pub alias: Text,
    pub serial: SavedSerial,
    pub version: SavedVersion,
    pub cause: SavedCause,
    pub since: Option<Time>,
    /// For a part of something, the most of it that may go.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
}

/// Stored as its word.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(super) struct SavedKind(pub Kind);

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
pub(super) struct UnknownWord(String);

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
    pub fn new(sources: &Sources, policy: &Policy, host: &Host) -> Self {
        let variables = value_digest(&serde_json::json!(policy.variables)).to_string();
        Self {
            policy: sources.digest(),
            variables,
            host: host.name.clone(),
            machine: host.machine.clone(),
        }
    }
}

impl SavedPlan {
    pub fn new(
        origin: Origin,
        hypothetical: Option<&str>,
        selection: &Selection,
        plan: &Plan,
    ) -> Self {
        // Leave out what goes only with its parent. Otherwise a later apply could delete it while
        // the parent stays.
        let removed = plan
            .resources
            .iter()
            .filter(|resource| !resource.is_deleted_with_parent());
        Self {
            origin,
            hypothetical: hypothetical.map(Into::into),
            at: plan.at,
            only: selection.only.clone(),
            filters: selection.filters.clone(),
            except: selection.except.clone(),
            older_than: selection.older_than,
            free: selection.free,
            deletions: removed
                .filter_map(|resource| SavedDeletion::of(plan, resource))
                .collect(),
        }
    }

    /// Takes the Docker objects of a plan that does not name their engine to be on this one.
    pub fn assume_engine(&mut self, address: &str) {
        for deletion in self
            .deletions
            .iter_mut()
            .filter(|deletion| matches!(deletion.endpoint, SavedEndpoint::SomeEngine))
        {
            deletion.endpoint = SavedEndpoint::Address(address.into());
        }
    }

    /// Narrows a selection to this plan. Nothing in the file can widen it: `--older-than` and `--free` have to be
    /// given again.
    pub fn bind(&self, now: &Origin, selection: &mut Selection) -> Result<(), Mismatch> {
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
        let shown = self
            .deletions
            .iter()
            .map(|deletion| (deletion.identity(), deletion.shown()))
            .collect();
        selection.bound = Some(Arc::new(Bound { shown, focus: None }));
        Ok(())
    }

    /// The saved deletions that the fresh plan does not have, each with why. Those that it lacks
    /// altogether join it.
    pub fn skipped(&self, fresh: &mut Plan) -> Vec<(usize, Outcome)> {
        let places: HashMap<Identity, usize> = fresh
            .listed()
            .map(|(index, resource)| (resource.identity.clone(), index))
            .collect();
        let mut skipped = Vec::new();
        for deletion in &self.deletions {
            let identity = deletion.identity();
            let index = places.get(&identity).copied().unwrap_or_else(|| {
                let mut resource = Resource::left_out(
                    deletion.name.clone(),
                    identity,
                    "it is gone, replaced or no longer matched",
                );
                let rules = (0..)
                    .zip(&fresh.rules)
                    .filter(|(_, rule)| deletion.rules.contains(&rule.address));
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
    /// `None` for what stays.
    fn of(plan: &Plan, resource: &Resource) -> Option<Self> {
        let Identity {
            kind,
            endpoint,
            alias,
            serial,
        } = &resource.identity;
        Some(Self {
            cause: SavedCause(resource.cause()?),
            kind: SavedKind(*kind),
            name: resource.name.clone(),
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
            version: match resource.version.clone() {
                Version::None => SavedVersion::None,
                Version::Time(time) => SavedVersion::Time(time),
                Version::Digest(digest) => SavedVersion::Digest(*digest),
            },
            since: resource.since,
            bytes: resource.bytes.filter(|_| kind.is_part()),
        })
    }

    fn identity(&self) -> Identity {
        let endpoint = match &self.endpoint {
            SavedEndpoint::Address(address) => Some(Arc::new(address.clone())),
            SavedEndpoint::ThisHost | SavedEndpoint::SomeEngine => None,
        };
        let serial = match &self.serial {
            SavedSerial::Text(id) => Serial::Text(id.clone()),
            SavedSerial::Numbers(first, second, born) => Serial::Numbers(*first, *second, *born),
        };
        Identity {
            kind: self.kind.0,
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
            forced: false,
            stands: false,
        }
    }
}

impl TryFrom<String> for SavedKind {
    type Error = UnknownWord;

    fn try_from(word: String) -> Result<Self, UnknownWord> {
        kind_named(&word).map(Self).ok_or(UnknownWord(word))
    }
}

impl From<SavedKind> for String {
    fn from(SavedKind(kind): SavedKind) -> Self {
        kind.word().into()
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
