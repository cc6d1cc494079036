//! What `plan` shows: one plan for each host, and what a change of policy does to them.

use std::time::Duration;

use super::comparison::{Change, Compared, compare};
use crate::model::{HashMap, Plan, Resource, Space, Summary, Warning, WarningCode, counted};

#[derive(Default)]
pub struct Review {
    pub hosts: Vec<HostPlan>,
    /// With `--against`.
    pub policy_diff: Option<String>,
    /// With `--against`: the safeguards that are weaker than in the other policy, in words.
    pub loosened: Vec<String>,
    /// With `--at`.
    pub another_time: bool,
    /// The hosts come from several snapshots, or from a folder of them.
    pub is_fleet: bool,
    /// The run is about particular things, so all else is left out.
    pub is_narrow: bool,
    /// With `--sort size`.
    pub is_by_size: bool,
}

/// What a snapshot says of its host as a whole.
#[derive(Clone)]
pub struct HostFacts {
    /// For a snapshot that cannot be read, its file's.
    pub name: String,
    /// How long ago the snapshot was taken; `None` if it cannot be read.
    pub age: Option<Duration>,
    /// The filesystem with the least share free, of those that its policy works on.
    pub fullest: Option<Space>,
}

pub struct HostPlan {
    /// Set for a plan from a snapshot.
    pub host: Option<HostFacts>,
    pub plan: Plan,
    /// With `--against`: one for each resource.
    pub compared: Option<Vec<Compared>>,
}

impl HostPlan {
    pub fn alone(plan: Plan) -> Self {
        Self {
            host: None,
            plan,
            compared: None,
        }
    }

    /// Compares its plan with that of another policy, and warns of what is newly at risk.
    pub fn compare_with(&mut self, other: &Plan) {
        self.compared = Some(compare(&mut self.plan, other));
        if self.at_risk() > 0 {
            let complaint = WarningCode::NewlyAtRisk.says(format_args!(
                "this change newly puts {} at risk",
                self.at_risk()
            ));
            self.plan
                .warnings
                .push(complaint.help(
                    "the other policy could never delete those, so check that each is meant",
                ));
        }
    }

    pub fn name(&self) -> Option<&str> {
        Some(&self.host.as_ref()?.name)
    }

    pub fn compared(&self, index: usize) -> Option<&Compared> {
        Some(&self.compared.as_ref()?[index])
    }

    /// The resources that either policy has something to say about.
    pub fn shown(&self) -> impl Iterator<Item = (usize, &Resource)> {
        let was_deleted = |index: usize| {
            self.compared(index)
                .is_some_and(|it| it.was == Some("delete"))
        };
        self.plan
            .resources
            .iter()
            .enumerate()
            .filter(move |(index, resource)| resource.is_listed() || was_deleted(*index))
    }

    pub fn changed(&self, change: Change) -> Vec<usize> {
        let all = self.compared.iter().flatten().enumerate();
        all.filter(|(_, it)| it.change == Some(change))
            .map(|(index, _)| index)
            .collect()
    }

    /// With those that are newly deleted, where the other policy never could.
    pub fn at_risk(&self) -> usize {
        self.compared
            .iter()
            .flatten()
            .filter(|it| it.risk.is_some())
            .count()
    }

    /// Whether both policies have been judged on everything.
    pub fn is_complete(&self) -> bool {
        self.plan.is_complete() && self.changed(Change::CannotTell).is_empty()
    }
}

impl Review {
    pub fn of(plan: Plan) -> Self {
        Self {
            hosts: vec![HostPlan::alone(plan)],
            ..Self::default()
        }
    }

    /// Those of all hosts, each with its host if that is a snapshot's.
    pub fn warnings(&self) -> impl Iterator<Item = Warning> {
        self.hosts.iter().flat_map(|host| {
            host.plan.warnings.iter().map(|warning| Warning {
                host: host.name().map(Into::into),
                ..warning.clone()
            })
        })
    }

    /// A warning that many hosts have is given once, as the first of them has it.
    pub fn merged_warnings(&self) -> Vec<Warning> {
        // Each with how many more hosts have it, but for its figures.
        let mut merged: Vec<(Warning, usize)> = Vec::new();
        // Each gist with its place in `merged`, and the last host that had it.
        let mut seen: HashMap<String, (usize, Option<String>)> = HashMap::default();
        for next in self.warnings() {
            let (place, last) = seen
                .entry(next.gist())
                .or_insert((merged.len(), next.host.clone()));
            if *last == next.host && (*place == merged.len() || merged[*place].0.host == next.host)
            {
                merged.push((next, 0));
            } else if std::mem::replace(last, next.host.clone()) != next.host {
                merged[*place].1 += 1;
            }
        }
        let with_others = |(mut warning, others): (Warning, usize)| {
            if let Some(host) = warning.host.as_mut().filter(|_| others > 0) {
                *host += &format!(", and likewise {}", counted(others, "more host"));
            }
            warning
        };
        merged.into_iter().map(with_others).collect()
    }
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
        if change == Change::AtRisk {
            return (self.hosts.iter().map(HostPlan::at_risk).sum(), 0);
        }
        let mut count = 0;
        let mut bytes: u64 = 0;
        for host in &self.hosts {
            for index in host.changed(change) {
                count += 1;
                bytes = bytes.saturating_add(host.plan.resources[index].frees());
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

    /// Whether the plan itself is shown, and not only what a change does to it.
    pub fn shows_plan(&self, verbose: bool) -> bool {
        verbose || self.policy_diff.is_none()
    }

    /// ` for 3 hosts` or ` as of …`, where a plan is not about one host now.
    pub fn qualifier(&self) -> String {
        match &self.hosts[..] {
            [host] if self.another_time => format!(" as of {}", host.plan.at),
            [_] => String::new(),
            hosts => format!(" for {} hosts", hosts.len()),
        }
    }

    /// In a fleet, that of the first host that has one.
    pub fn refusal(&self) -> Option<String> {
        self.hosts.iter().find_map(|host| {
            let refusal = host.plan.refusal.as_ref()?;
            Some(
                host.name()
                    .filter(|_| self.is_fleet)
                    .map_or(refusal.clone(), |name| format!("on {name}, {refusal}")),
            )
        })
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
