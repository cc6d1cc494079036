//! What a ceiling counted on going with a parent that this run leaves out.
//!
//! Say a `folders` rule finds a job due, and a ceiling on logs counts that job's log as gone. Under
//! `--only logs` the job stays, and its log is *stranded*. The ceiling then takes stranded members
//! itself, oldest first, as far as it needs them. A run without the flag is sure to delete each of
//! them, so narrowing a run still adds no deletion.

use super::cycles::HoldCycles;
use super::facts::Facts;
use super::projection::Projection;
use super::queue::Queue;
use super::tally::Tally;
use crate::model::{ClaimId, HashSet, NodeId};
use crate::plan::conditions::Conditions;

/// Returns the members that are taken.
pub fn take(
    facts: Facts,
    queues: &[Queue],
    cycles: &HoldCycles,
    conditions: &Conditions,
    [maybe, surely]: [&Projection; 2],
) -> Vec<ClaimId> {
    let Facts {
        input,
        judgement,
        contents,
        obstacles,
        ..
    } = facts;
    let graph = input.graph;
    let is_sure = |parent: &NodeId| {
        cycles
            .members(parent)
            .iter()
            .all(|node| conditions.open(*node).is_empty())
    };
    let parents: HashSet<NodeId> = contents
        .all()
        .map(|node| contents.removed_as(graph, node))
        .collect();
    let left_out: HashSet<NodeId> = parents
        .into_iter()
        .filter(|parent| {
            judgement.is_unselected(*parent) && !facts.is_quarantined(*parent) && is_sure(parent)
        })
        .collect();
    let is_stranded = |node: NodeId| {
        let waits_for_parent =
            surely.goes_with_parent(node) && left_out.contains(&contents.removed_as(graph, node));
        waits_for_parent && !judgement.is_left_out(node) && obstacles.holders(node).next().is_none()
    };
    let mut stranded: HashSet<NodeId> = contents.all().filter(|node| is_stranded(*node)).collect();

    let mut taken = Vec::new();
    for queue in queues {
        if stranded.is_empty() {
            break;
        }
        let frees = |node: NodeId| {
            maybe.goes(node) && !stranded.contains(&node) && !left_out.contains(&node)
        };
        let mut freed = Tally::new(facts, queue, frees);
        for &member in &queue.members {
            let claim = graph[member];
            let is_needed = freed.most_without(claim.node) < queue.excess(claim.rule);
            let may_take =
                judgement.selected.has(member) && judgement.verdicts[member].is_evictable();
            if is_needed && may_take && stranded.remove(&claim.node) {
                freed.add([claim.node]);
                taken.push(member);
            }
        }
    }
    taken
}
