//! Last stage: writes the tables out as a [`Plan`]. Nothing is decided here.

mod decisions;
mod disks;
mod figures;
mod overdue;
mod overlaps;
mod tables;

use std::sync::Arc;

pub use tables::Tables;

use super::ceilings::Queues;
use super::combined::Reason;
use super::final_verdicts::is_due;
use super::graph::Role;
use super::groups::Group;
use super::input::Input;
use super::limits::{self, Limits};
use super::order::Order;
use super::selection::Purpose;
use super::traced::TracedDecision;
use super::{ages, ceilings};
use crate::model::{ClaimId, FloorGroup, Grounds, NodeId, Plan, Resource, RuleId, Units, Warning};

pub fn plan(tables: Tables, queues: &Queues, limits: Limits, order: Order) -> Plan {
    let Tables {
        input,
        judgement,
        obstacles,
        sizes,
        contents,
        traced,
        ..
    } = tables;
    let graph = input.graph;
    let mut rule_lists = RuleLists::default();
    let resource = |node: NodeId| Resource {
        subject: input.kinds.subject(node),
        rules: rule_lists.of(tables, node),
        decision: decisions::decision(tables, node, order.steps[node]),
        since: ages::latest(graph, &judgement.ages, node),
        bytes: None,
        notes: None,
    };
    let mut resources: Vec<Resource> = graph.nodes().map(resource).collect();
    figures::fill_in_bytes(tables, &order.steps, &mut resources);

    let facts = ceilings::Facts {
        input,
        judgement,
        contents,
        obstacles,
        sizes,
    };
    let is_unasked = |node: NodeId| traced.of(node) == TracedDecision::Kept(Reason::NotAsked);
    let (ceilings, unmet) = ceilings::report(facts, queues, &resources, is_unasked);
    let mut warnings: Vec<Warning> = input
        .policy
        .warnings
        .iter()
        .chain(obstacles.warnings())
        .chain(&judgement.selected.warnings)
        .cloned()
        .collect();
    warnings.extend(overlaps::warnings(tables));
    warnings.extend(overdue::warnings(tables, &resources));
    warnings.extend(limits.warnings);
    warnings.extend(unmet);

    let mut spent = limits.spent;
    for resource in resources.iter().filter(|resource| resource.goes()) {
        spent.deletions += 1;
        spent.bytes = spent.bytes.saturating_add(resource.bytes.unwrap_or(0));
    }
    let refusal = judgement
        .selected
        .refusal
        .as_ref()
        .or(queues.refusal.as_ref());
    Plan {
        at: input.now,
        rules: figures::rule_summaries(tables),
        refusal: refusal.cloned().or_else(|| limits::refusal(input, &spent)),
        disks: disks::disks(facts, queues, tables.evictions, &resources),
        spent,
        has_stopped_rule: limits.has_stopped_rule,
        resources,
        edges: order.edges,
        floors: floor_groups(tables),
        exposures: Vec::new(),
        variables_digest: input.policy.variables_digest.clone(),
        found_due: limits.found_due.iter().map(|node| node.index()).collect(),
        units: Units::new(judgement.units.all.iter().map(|unit| {
            (
                unit.name.clone(),
                unit.members.iter().map(|node| node.index()).collect(),
            )
        })),
        ceilings,
        warnings,
        ignores_limits: input.selection.ignore_limits,
        grounds: grounds(tables),
        ..Plan::default()
    }
}

fn grounds(
    Tables {
        input,
        obstacles,
        conditions,
        ..
    }: Tables,
) -> Grounds {
    let graph = input.graph;
    let mut is_clear = graph.for_each_node(false);
    for node in obstacles.clear() {
        is_clear[node] = conditions.open(node).is_empty();
    }
    let owned = graph.nodes().filter(|node| graph.is_owned(*node));
    Grounds {
        gaps: graph.gaps.clone(),
        is_clear: is_clear.into_rows(),
        owned: owned.map(NodeId::index).collect(),
    }
}

fn floor_groups(
    Tables {
        input,
        judgement,
        traced,
        ..
    }: Tables,
) -> Vec<FloorGroup> {
    let with_floors = input
        .weighed_rules()
        .filter(|(_, rule)| !rule.floors.is_empty());
    let groups = with_floors.flat_map(|(id, _)| judgement.groups.of(id));
    let node = |id: &ClaimId| input.graph[*id].node;
    let of_group = |Group { members, .. }: &Group| FloorGroup {
        picked: members
            .iter()
            .filter(|id| judgement.picked.contains(id))
            .map(|id| node(id).index())
            .collect(),
        going: members
            .iter()
            .map(node)
            .filter(|node| traced.goes(*node))
            .map(NodeId::index)
            .collect(),
    };
    groups
        .map(of_group)
        .filter(|group| !group.going.is_empty())
        .collect()
}

/// Neighbours mostly have the same rules, and share one list of them.
#[derive(Default)]
struct RuleLists {
    previous: Arc<Vec<RuleId>>,
    scratch: Vec<RuleId>,
}

impl RuleLists {
    /// For a deletion, the rules that find it due come first. A source is listed only under the
    /// selected rules.
    fn of(&mut self, tables: Tables, node: NodeId) -> Arc<Vec<RuleId>> {
        let Tables {
            input: Input {
                graph, selection, ..
            },
            judgement,
            evictions,
            traced,
            ..
        } = tables;
        // It is no news that a signature stays while what it signs does.
        let only_follows = graph.has_role(node, Role::Follows)
            && traced.through(node).is_some()
            && !matches!(selection.purpose, Purpose::Explain(_));
        if only_follows || traced.of(node) == TracedDecision::Kept(Reason::GoesWhole) {
            return Arc::default();
        }
        let listed = graph
            .claims_on(node)
            .filter(|(id, _)| judgement.selected.has(*id) || !graph.is_source(node));
        self.scratch.clear();
        self.scratch.extend(listed.map(|(_, claim)| claim.rule));
        self.scratch.dedup();
        if traced.goes(node) {
            let finds_it_due = |rule: RuleId| {
                graph
                    .claims_on(node)
                    .any(|(id, claim)| claim.rule == rule && is_due(judgement, evictions, id))
            };
            self.scratch.sort_by_key(|rule| !finds_it_due(*rule));
        }
        if *self.previous != self.scratch {
            self.previous = self.scratch.clone().into();
        }
        self.previous.clone()
    }
}
