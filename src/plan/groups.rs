//! Stage: the groups that floors and `max_count` work within.

use std::collections::BTreeMap;

use super::ages::Ages;
use super::findings::Findings;
use super::graph::Graph;
use super::input::Input;
use crate::model::{ClaimId, HashMap, RuleId, Text};

#[derive(Default)]
pub struct Groups {
    by_rule: HashMap<RuleId, Vec<Group>>,
    /// The claims whose group could not be told.
    pub ungrouped: Vec<ClaimId>,
}

pub struct Group {
    /// Empty if the rule has just one group.
    pub name: Text,
    /// Oldest first.
    pub members: Vec<ClaimId>,
}

impl Groups {
    pub fn of(&self, rule: RuleId) -> &[Group] {
        self.by_rule.get(&rule).map_or(&[], Vec::as_slice)
    }
}

/// Also marks as unknown what fits no group.
pub fn sort(input: Input, ages: &Ages) -> (Groups, Findings) {
    let mut groups = Groups::default();
    let mut findings = Findings::default();
    for (id, rule) in input
        .weighed_rules()
        .filter(|(_, rule)| !rule.floors.is_empty() || rule.max_count.is_some())
    {
        let mut by_name: BTreeMap<Text, Vec<ClaimId>> = BTreeMap::new();
        for member in input.graph.members(id) {
            let claim = &input.graph[member];
            let name = rule
                .group_by
                .as_ref()
                .map(|group_by| group_by.render(&*input.kinds.placeholders(claim)));
            match name.transpose() {
                Ok(name) => by_name
                    .entry(name.unwrap_or_default())
                    .or_default()
                    .push(member),
                Err(cause) => {
                    findings.mark_unknown(claim.node, cause);
                    groups.ungrouped.push(member);
                }
            }
        }
        let group = |(name, members)| Group {
            name,
            members: oldest_first(input.graph, ages, members),
        };
        groups
            .by_rule
            .insert(id, by_name.into_iter().map(group).collect());
    }
    (groups, findings)
}

/// What has no age comes first, since it may be the oldest. Of two with one age, the higher
/// generation is older, and then the earlier name: `a.log` is older than `b.log`, but `app.log-1`
/// is older than `app.log`.
pub fn oldest_first(graph: &Graph, ages: &Ages, mut claims: Vec<ClaimId>) -> Vec<ClaimId> {
    let by_name = |a: &Text, b: &Text| {
        let shared = a.len().min(b.len());
        a[..shared].cmp(&b[..shared]).then(b.len().cmp(&a.len()))
    };
    claims.sort_by(|a, b| {
        let by_age = ages.of(*a).since().cmp(&ages.of(*b).since());
        let [a, b] = [&graph[*a], &graph[*b]];
        by_age
            .then(b.generation.cmp(&a.generation))
            .then_with(|| by_name(&graph[a.node].name, &graph[b.node].name))
    });
    claims
}
