//! A saved plan: an upper bound on what a later apply deletes, and nothing more.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::stored::Stored;
use crate::model::*;
use crate::plan::{Bound, Selection, Shown};
use crate::policy::{Policy, Sources, show_duration};

#[derive(Serialize, Deserialize)]
pub struct SavedPlan {
    origin: Origin,
    /// The flag that made it a plan for another time or from a snapshot.
    hypothetical: Option<String>,
    at: Time,
    only: Vec<String>,
    filters: Vec<(String, Text)>,
    older_than: Option<Duration>,
    deletions: Vec<Deletion>,
}

/// What a plan was made from. Variables may be secrets, so only their digest is kept.
#[derive(Serialize, Deserialize)]
pub struct Origin {
    policy: String,
    variables: String,
    host: String,
    machine: String,
}

#[derive(Serialize, Deserialize)]
struct Deletion {
    kind: Kind,
    name: Text,
    rules: Vec<String>,
    identity: Identity,
    shown: Shown,
}

impl Stored for SavedPlan {
    const WHAT: &str = "saved plan";
    const FORMAT: &str = "lapse-plan";
    const VERSION: u64 = 1;
}

impl Origin {
    pub fn new(sources: &Sources, policy: &Policy, host: &Host) -> Self {
        let variables = value_digest(&serde_json::json!(policy.variables)).to_string();
        Self { policy: sources.digest(), variables, host: host.name.clone(), machine: host.machine.clone() }
    }
}

impl SavedPlan {
    pub fn new(origin: Origin, hypothetical: Option<&str>, selection: &Selection, plan: &Plan) -> Self {
        let deletion = |(_, resource): (usize, &Resource)| {
            let rules = resource.rules.iter().map(|rule| plan.address(*rule).into()).collect();
            Some(Deletion {
                kind: resource.kind,
                name: resource.name.clone(),
                rules,
                identity: resource.identity.clone(),
                shown: Shown::of(resource)?,
            })
        };
        let (only, filters, older_than) = (selection.only.clone(), selection.filters.clone(), selection.older_than);
        Self {
            origin,
            hypothetical: hypothetical.map(Into::into),
            at: plan.at,
            only,
            filters,
            older_than,
            // That a folder may go must not let its passengers go alone.
            deletions: plan.deletions().filter(|(_, resource)| !resource.is_carried()).filter_map(deletion).collect(),
        }
    }

    /// Narrows a selection to this plan. Nothing in the file can widen it: `--older-than` has to be given again.
    pub fn bind(&self, now: &Origin, selection: &mut Selection) -> Result<(), String> {
        let then = &self.origin;
        let older_than = self.older_than.map_or("without --older-than".into(), |span| {
            format!("with --older-than {}; pass that again", show_duration(span))
        });
        let checks = [
            (
                self.hypothetical.is_none(),
                format!("with {}, so it is not about this host as it is", self.hypothetical.as_deref().unwrap_or("")),
            ),
            ((&then.host, &then.machine) == (&now.host, &now.machine), format!("on another host ({})", then.host)),
            (then.policy == now.policy, "from another policy text; plan again".into()),
            (then.variables == now.variables, "with other variables; pass the same ones, or plan again".into()),
            (self.older_than == selection.older_than, older_than),
        ];
        if let Some((_, why)) = checks.into_iter().find(|(holds, _)| !holds) {
            return Err(format!("the saved plan was made {why}"));
        }
        if selection.only.is_empty() && selection.filters.is_empty() {
            (selection.only, selection.filters) = (self.only.clone(), self.filters.clone());
        }
        let shown = self.deletions.iter().map(|deletion| (deletion.identity.clone(), deletion.shown.clone())).collect();
        selection.bound = Some(Arc::new(Bound { shown, focus: None }));
        Ok(())
    }

    /// The saved deletions that the fresh plan does not have, each with why. Those that it lacks altogether join it.
    pub fn skipped(&self, fresh: &mut Plan) -> Vec<(usize, Outcome)> {
        let places: HashMap<_, _> =
            fresh.listed().map(|(index, resource)| (resource.identity.clone(), index)).collect();
        let mut skipped = Vec::new();
        for Deletion { kind, name, rules, identity, .. } in &self.deletions {
            let index = places.get(identity).copied().unwrap_or_else(|| {
                let mut resource = Resource::left_out(
                    *kind,
                    name.clone(),
                    identity.clone(),
                    "it is gone, replaced or no longer matched",
                );
                resource.rules = (0..)
                    .zip(&fresh.rules)
                    .filter(|(_, rule)| rules.contains(&rule.address))
                    .map(|(id, _)| id)
                    .collect();
                fresh.resources.push(resource);
                fresh.resources.len() - 1
            });
            skipped.extend(fresh.resources[index].decision.instead().map(|outcome| (index, outcome)));
        }
        skipped
    }
}
