//! What `plan` shows: one plan for each host, and what a change of policy does to them.

use crate::model::{HashMap, Plan, Resource, SOURCE, Summary, Warning};
use serde::Serialize;
use std::fmt;

#[derive(Default)]
pub struct Review {
    pub hosts: Vec<HostPlan>,
    /// With `--against`.
    pub policy_diff: Option<String>,
    /// With `--at`.
    pub another_time: bool,
    /// The run is about particular things, so all else is left out.
    pub is_narrow: bool,
    /// With `--sort size`.
    pub is_by_size: bool,
}

/// A warning, with its host if that is a snapshot's.
#[derive(Serialize)]
pub struct HostWarning<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<&'a str>,
    #[serde(flatten)]
    pub warning: &'a Warning,
}

impl fmt::Display for HostWarning<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(host) = self.host {
            write!(f, "{host}: ")?;
        }
        self.warning.fmt(f)
    }
}

pub struct HostPlan {
    /// Set for a plan from a snapshot.
    pub host: Option<String>,
    pub plan: Plan,
    /// With `--against`: each resource's action under the other policy, if that matches it.
    pub was: Option<Vec<Option<&'static str>>>,
}

/// How a change of policy changes a resource's action.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Deleted,
    Unknown,
    Kept,
}

impl Change {
    /// In the order that a reviewer should read them.
    pub const ALL: [Self; 3] = [Self::Deleted, Self::Unknown, Self::Kept];

    pub fn title(self) -> &'static str {
        match self {
            Self::Deleted => "Newly deleted",
            Self::Unknown => "Newly due, but could not be checked",
            Self::Kept => "Newly kept",
        }
    }
}

impl HostPlan {
    pub fn alone(plan: Plan) -> Self {
        Self {
            host: None,
            plan,
            was: None,
        }
    }

    /// Compares `plan` with the plan of another policy. A resource that only the other policy
    /// matches, and would delete, is added to `plan` as kept.
    pub fn compared(host: Option<String>, mut plan: Plan, other: Option<Plan>) -> Self {
        let Some(other) = other else {
            return Self {
                host,
                plan,
                was: None,
            };
        };
        let mut before: HashMap<_, _> = other
            .listed()
            .map(|(index, resource)| (&resource.identity, index))
            .collect();
        let mut was: Vec<_> = plan
            .resources
            .iter()
            .map(|resource| {
                Some(
                    other.resources[before.remove(&resource.identity)?]
                        .decision
                        .action(),
                )
            })
            .collect();
        let mut dropped: Vec<_> = before
            .into_values()
            .filter(|index| other.resources[*index].goes())
            .collect();
        dropped.sort();
        let is_blind = plan.listed().any(|(_, resource)| resource.kind() == SOURCE);
        for resource in dropped.into_iter().map(|index| &other.resources[index]) {
            let detail = if is_blind {
                "no rule that could be read matches it"
            } else {
                "no rule matches it any more"
            };
            plan.resources.push(Resource::left_out(
                resource.name.clone(),
                resource.identity.clone(),
                detail,
            ));
            was.push(Some("delete"));
        }
        Self {
            host,
            plan,
            was: Some(was),
        }
    }

    /// The resources that either policy has something to say about.
    pub fn shown(&self) -> impl Iterator<Item = (usize, &Resource)> {
        let was_deleted = |index: usize| {
            self.was
                .as_ref()
                .is_some_and(|was| was[index] == Some("delete"))
        };
        self.plan
            .resources
            .iter()
            .enumerate()
            .filter(move |(index, resource)| resource.is_listed() || was_deleted(*index))
    }

    pub fn changed(&self, change: Change) -> Vec<usize> {
        let Some(was) = &self.was else {
            return Vec::new();
        };
        let is = |(index, resource): &(usize, &Resource)| match (
            was[*index],
            resource.decision.action(),
        ) {
            (Some("delete"), now) => change == Change::Kept && now != "delete",
            (_, "delete") => change == Change::Deleted,
            (None | Some("keep"), "unknown") => change == Change::Unknown,
            _ => false,
        };
        self.shown().filter(is).map(|(index, _)| index).collect()
    }
}

impl Review {
    pub fn summary(&self) -> Summary {
        self.hosts
            .iter()
            .map(|host| host.plan.summary())
            .fold(Summary::default(), |all, one| Summary {
                delete: all.delete + one.delete,
                keep: all.keep + one.keep,
                unknown: all.unknown + one.unknown,
                bytes: all.bytes.saturating_add(one.bytes),
            })
    }

    /// How many resources change in this way, and what deleting them frees.
    pub fn total(&self, change: Change) -> (usize, u64) {
        let mut count = 0;
        let mut bytes = 0;
        for host in &self.hosts {
            for index in host.changed(change) {
                count += 1;
                bytes += host.plan.resources[index].frees();
            }
        }
        (count, bytes)
    }

    /// Whether `--detailed-exitcode` exits 2: something is deleted, or with `--against`, newly
    /// deleted.
    pub fn has_news(&self) -> bool {
        if self.policy_diff.is_some() {
            self.total(Change::Deleted).0 > 0
        } else {
            self.summary().delete > 0
        }
    }

    pub fn warnings(&self) -> Vec<HostWarning<'_>> {
        let mut warnings = Vec::new();
        for HostPlan { host, plan, .. } in &self.hosts {
            warnings.extend(plan.warnings.iter().map(|warning| HostWarning {
                host: host.as_deref(),
                warning,
            }));
        }
        warnings
    }

    /// ` for 3 hosts` or ` as of …`, where a plan is not about one host now.
    pub fn qualifier(&self) -> String {
        match &self.hosts[..] {
            [host] if self.another_time => format!(" as of {}", host.plan.at),
            [_] => String::new(),
            hosts => format!(" for {} hosts", hosts.len()),
        }
    }

    pub fn refusal(&self) -> Option<&str> {
        self.hosts
            .iter()
            .find_map(|host| host.plan.refusal.as_deref())
    }

    pub fn changes(&self) -> impl Iterator<Item = Change> {
        let changes: &[Change] = if self.policy_diff.is_some() {
            &Change::ALL
        } else {
            &[]
        };
        changes.iter().copied()
    }
}
