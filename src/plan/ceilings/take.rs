//! Decides which resources the ceilings delete. The [parent module](super) has the idea, with an example.
//!
//! [`meet`] gives each queue its turn, and repeats that until nothing changes. [`run_turn`] goes through one
//! queue from its oldest member, with two running totals of what has been freed: `most`, if every unknown resource
//! goes, and `least`, if none does and the ceiling takes others in their stead. Those others only count: they are
//! not deleted. A member is deleted only if even `most` is short of the target without it. The turn ends once
//! `least` meets the target.

use super::cursor::Cursor;
use super::cycles::HoldCycles;
use super::doubts::DoubtsAhead;
use super::evictions::{Evictions, Step};
use super::facts::Facts;
use super::projection::{Change, Deletability, Projection};
use super::queue::{Queue, Queues};
use super::stranded;
use super::tally::Tally;
use crate::model::{ClaimId, Doubt, HashSet, NodeId, Unknown};
use crate::plan::ages::Age;
use crate::plan::combined::{CombinedVerdict, Reason};
use crate::plan::conditions::Conditions;
use crate::plan::due::Verdict;
use crate::plan::graph::Claim;
use crate::plan::input::Input;
use crate::plan::trace::Trace;
use crate::plan::units::Unit;

/// What all the ceilings take, given what the rules and the holds have decided.
pub fn meet(facts: Facts, queues: &Queues, conditions: &Conditions) -> Evictions {
    let graph = facts.input.graph;
    let in_no_queue = queues.unplaced.iter().chain(&queues.unmeasured).copied();
    if queues.all.is_empty() {
        return Evictions {
            reached: in_no_queue.collect(),
            ..Evictions::default()
        };
    }
    let cycles = HoldCycles::new(facts);
    let mut maybe = Projection::new(facts, &cycles, if_doubts_clear(facts, queues));
    let mut surely = Projection::new(facts, &cycles, if_doubts_hold(facts, conditions));

    // A later queue can free what an earlier one had to pass over, so they go round until nothing
    // changes.
    let progress = |projections: [&Projection; 2]| {
        projections.map(|projection| (projection.taken.len(), projection.reached.len()))
    };
    let mut for_space = Vec::new();
    loop {
        let before = progress([&maybe, &surely]);
        // A ceiling that could not place a member may have taken it out of its parent.
        for &member in queues
            .unplaced
            .iter()
            .filter(|id| facts.contents.has(graph[**id].node))
        {
            maybe.try_evict(member);
        }
        for turn in 0..queues.all.len() {
            run_turn(
                facts,
                &queues.all[turn..],
                &mut maybe,
                &mut surely,
                &mut for_space,
            );
        }
        if progress([&maybe, &surely]) == before {
            break;
        }
    }

    let is_reserved = |member: &&ClaimId| {
        let node = graph[**member].node;
        let is_allowed = surely.is_allowed(**member);
        is_allowed && maybe.taken.contains(&node) && !surely.goes(node)
    };
    let reserved = surely
        .reached
        .iter()
        .filter(is_reserved)
        .map(|member| graph[*member].node)
        .collect();
    let stranded = stranded::take(facts, &queues.all, &cycles, conditions, [&maybe, &surely]);
    let taken = surely
        .taken
        .into_iter()
        .chain(stranded.iter().map(|member| graph[*member].node))
        .collect();
    let reached = surely
        .reached
        .into_iter()
        .chain(stranded)
        .chain(in_no_queue)
        .collect();
    Evictions {
        reached,
        taken,
        reserved,
        for_space,
    }
}

/// One turn of the first of `queues`: takes its members, oldest first, until its target is met.
///
/// Take `max_count = 3` over six files, so the excess is 3. A process holds the oldest, and the
/// probe of the second has failed.
///
/// | Member | Most freed before it | Least | What happens |
/// |---|---|---|---|
/// | 1 | 0 | 0 | It is held in both projections, and is passed over. |
/// | 2 | 0 | 0 | It goes in `maybe` alone. It keeps its place, and the plan shows it as unknown. |
/// | 3 | 1 | 0 | It is needed however the doubt turns out, and is taken. |
/// | 4 | 2 | 1 | Likewise. |
/// | 5 | 3 | 2 | It is needed only if 2 stays. It is not taken, but later queues count it as maybe going. |
/// | 6 | 4 | 3 | The target is met either way. |
fn run_turn(
    facts: Facts,
    queues: &[Queue],
    maybe: &mut Projection,
    surely: &mut Projection,
    for_space: &mut Vec<Step>,
) {
    let graph = facts.input.graph;
    let queue = &queues[0];
    let frees =
        |surely: &Projection, node| !queue.key.is_free_space() || !surely.goes_to_trash(node);
    let mut least = Tally::new(facts, queue, |node| {
        surely.goes(node) && frees(surely, node)
    });
    if queue.is_met_by(least.total()) {
        return;
    }
    let may_go =
        |node: &NodeId| graph.is_source(*node) || (maybe.goes(*node) && frees(surely, *node));
    let mut may_go: Vec<NodeId> = queue.relevant().filter(may_go).collect();
    let mut doubts = DoubtsAhead::take_from(&mut may_go, facts, queue);
    let mut most = Tally::new(facts, queue, |_| false);
    most.add(may_go);
    // What frees nothing even if every doubtful resource goes, and what frees nothing if none does.
    let futile_either_way = maybe.futile(queues);
    let futile_if_doubts_hold = surely.futile(queues);
    maybe.start_queue();
    surely.start_queue();

    let mut cursor = Cursor::new(&queue.members);
    while let Some(member) = cursor
        .next_member()
        .filter(|_| !queue.is_met_by(least.total()))
    {
        let Claim { node, rule, .. } = graph[member];
        let may_be_needed = queue.is_incomplete || least.total() < queue.excess(rule);
        let is_settled =
            surely.goes(node) || maybe.goes_with_parent(node) || futile_either_way.contains(&node);
        if !may_be_needed || is_settled || !facts.judgement.verdicts[member].is_evictable() {
            continue;
        }
        most.add(doubts.up_to(facts, member));
        let is_needed =
            most.most_without(node) < queue.excess(rule) && !futile_if_doubts_hold.contains(&node);

        let possible = maybe.try_evict(member);
        let certain = if is_needed {
            surely.try_evict(member)
        } else {
            Change::default()
        };
        if let Some(pool) = queue.pool.as_ref().filter(|_| !certain.gone.is_empty()) {
            for_space.push(Step {
                device: pool.space.device,
                taken: node,
                gone: certain.gone.clone(),
            });
        }
        most.add(
            possible
                .gone
                .into_iter()
                .filter(|node| frees(surely, *node)),
        );
        least.add(certain.gone.into_iter().filter(|node| frees(surely, *node)));
        if !is_needed && !futile_if_doubts_hold.contains(&node) {
            // Either the doubtful resources go and meet the target, or this member would be taken.
            // Count it in `least`, so that younger members are left alone.
            least.add(surely.would_take(member));
        }

        cursor.bring_back(&possible.unblocked);
        cursor.bring_back(&certain.unblocked);
        if !surely.goes(node) {
            cursor.pass_over(node);
        }
    }
}

fn own_deletability(facts: Facts, node: NodeId) -> Deletability {
    match facts.judgement.combined_verdict(node) {
        _ if facts.must_stay(node) => Deletability::Stays,
        CombinedVerdict::KeepUnlessEvicted(_) if !facts.contents.has(node) => Deletability::Waits,
        CombinedVerdict::KeepUnlessEvicted(_)
        | CombinedVerdict::Delete(_)
        | CombinedVerdict::MayDelete => Deletability::Goes,
        CombinedVerdict::Keep(_) => Deletability::Stays,
    }
}

/// Each resource's deletability if every failed reading would have let it go.
fn if_doubts_clear<'a>(
    facts: Facts<'a>,
    queues: &Queues,
) -> impl Fn(NodeId) -> Deletability + use<'a> {
    let Facts {
        input: input @ Input { graph, .. },
        judgement,
        obstacles,
        ..
    } = facts;
    let unplaced: HashSet<NodeId> = queues.unplaced.iter().map(|id| graph[*id].node).collect();

    // Where a rule could not see, date or group all its resources, its floors may have picked the
    // wrong ones.
    let mut unsure_rules = graph.unread_rules();
    let undated = graph.claims().filter(|(id, claim)| {
        let may_be_dated = |cause: &Unknown| {
            cause.doubt != Doubt::Barred || !input.selection.frees_space(input.rule(claim))
        };
        judgement.ages.of(*id) == Age::Unknown
            && obstacles.doubt(claim.node).is_some_and(may_be_dated)
    });
    unsure_rules.extend(undated.map(|(_, claim)| claim.rule));
    // A unit takes its age from all its members, whichever rules they are in.
    let has_doubt = |unit: &&Unit| unit.members.iter().any(|node| obstacles.has_doubt(*node));
    let in_doubtful_units = judgement
        .units
        .all
        .iter()
        .filter(has_doubt)
        .flat_map(|unit| &unit.claims);
    unsure_rules.extend(in_doubtful_units.map(|id| graph[*id].rule));
    unsure_rules.extend(judgement.groups.ungrouped.iter().map(|id| graph[*id].rule));

    move |node| {
        let has_unsure_floor = |(id, claim): (ClaimId, &Claim)| {
            matches!(judgement.verdicts[id], Verdict::Floor(_))
                && unsure_rules.contains(&claim.rule)
        };
        let is_left_to_ceilings = matches!(
            judgement.combined_verdict(node),
            CombinedVerdict::KeepUnlessEvicted(_)
                | CombinedVerdict::Keep(Reason::TooYoungForCeiling)
        );
        // The missing claim may be that of an owner which is due. No ceiling is then needed.
        let may_lack_a_claim = graph.is_incomplete(node);
        match own_deletability(facts, node) {
            _ if is_left_to_ceilings && may_lack_a_claim && !obstacles.has_hold(node) => {
                Deletability::Goes
            }
            Deletability::Stays
                if !obstacles.has_hold(node) && graph.claims_on(node).any(has_unsure_floor) =>
            {
                Deletability::Goes
            }
            Deletability::Waits if unplaced.contains(&node) => Deletability::Goes,
            own @ (Deletability::Goes | Deletability::Waits | Deletability::Stays) => own,
        }
    }
}

/// Each resource's deletability if every failed reading would have held it.
///
/// What a flag leaves out of this run counts as going, since a run without the flag would delete
/// it. But the conditions of such a resource, and of what it holds, are never asked, so any that
/// are open are a doubt too.
fn if_doubts_hold<'a>(
    facts: Facts<'a>,
    conditions: &'a Conditions,
) -> impl Fn(NodeId) -> Deletability + use<'a> {
    let is_unselected = |node| facts.judgement.is_unselected(node) && !facts.must_stay(node);
    let out_of_this_run = Trace::from_roots(facts.input.graph, facts.obstacles, is_unselected);
    move |node| {
        let is_never_asked = out_of_this_run.stays(node) && !conditions.open(node).is_empty();
        if facts.obstacles.has_doubt(node) || is_never_asked {
            Deletability::Stays
        } else {
            own_deletability(facts, node)
        }
    }
}
