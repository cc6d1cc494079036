//! Stage: asks the open conditions of what would otherwise go.
//!
//! `why` asks only those that affect its resource, and `status` only those that affect a ceiling. When conditions
//! keep one candidate of a ceiling after another, the next candidates are asked about early. That saves time, and
//! may run up to 50% more probes than were needed.

use super::ceilings::{Evictions, Facts, Queues};
use super::combined::{CombinedVerdict, LeftOut};
use super::conditions::Conditions;
use super::final_verdicts::{FinalVerdict, FinalVerdicts};
use super::graph::Graph;
use super::input::Input;
use super::judgement::Judgement;
use super::kinds::Asking;
use super::selection::Purpose;
use super::sizes::Sharers;
use super::trace::Trace;
use crate::model::{
    Answered, CeilingKey, ClaimId, HashMap, HashSet, NodeId, Pending, all_answered,
};

/// Pending if it asked anything. The next round of planning has the answers.
pub fn ask(
    facts: Facts,
    final_verdicts: &FinalVerdicts,
    conditions: &Conditions,
    queues: &Queues,
    evictions: &Evictions,
) -> Result<(), Pending> {
    let Facts {
        input,
        judgement,
        obstacles,
        ..
    } = facts;
    let mut wanted = conditions.unasked();
    if wanted.is_empty() {
        return Ok(());
    }
    // Also ask about a resource that only a saved plan leaves out. If it is live, the ceiling
    // passes over it, as it did when that plan was made.
    let stays_anyway = |node: NodeId| {
        let is_kept = matches!(
            final_verdicts.of[node],
            FinalVerdict::Keep(_) | FinalVerdict::PassedOver(_)
        );
        is_kept
            || obstacles.has_hold(node)
            || final_verdicts.left_out[node] == Some(LeftOut::ByFlags)
    };
    let staying = Trace::from_roots(input.graph, obstacles, stays_anyway);
    let subjects = match &input.selection.purpose {
        Purpose::Decide | Purpose::Survey => None,
        Purpose::Explain(name) | Purpose::Check(name) => Some(input.subjects(name)),
        Purpose::Count => Some(
            input
                .graph
                .nodes()
                .filter(|node| is_up_to_ceilings(judgement, *node))
                .collect(),
        ),
    };
    let bearing = subjects.map(|subjects| bearing_on(facts, queues, subjects));
    let bears = |node: &NodeId| {
        bearing
            .as_ref()
            .is_none_or(|bearing| bearing.contains(node))
    };

    let relied_on = relied_on(facts, queues, evictions);
    let matters = |node: &NodeId| {
        input.selection.is_survey() || !staying.stays(*node) || relied_on.contains(node)
    };
    wanted.retain(|node| bears(node) && matters(node));
    if !wanted.is_empty() {
        let next = next_in_line(
            input.graph,
            judgement,
            conditions,
            queues,
            evictions,
            &staying,
        );
        wanted.extend(next.into_iter().filter(bears));
    }
    // A snapshot needs every answer. Anything else asks one condition at a time, since a yes makes
    // the rest needless.
    let at_once = if input.selection.is_survey() {
        usize::MAX
    } else {
        1
    };
    let open = wanted
        .iter()
        .flat_map(|node| conditions.open(*node).iter().take(at_once));
    all_answered(open.map(|(id, index)| {
        let claim = &input.graph[*id];
        input
            .kinds
            .condition(claim, &input.rule(claim).keep_if[*index], Asking::Now)
            .answered()
            .map(drop)
    }))
}

fn is_up_to_ceilings(judgement: &Judgement, node: NodeId) -> bool {
    matches!(
        judgement.combined_verdict(node),
        CombinedVerdict::KeepUnlessEvicted(_)
    )
}

/// What a ceiling in bytes has assumed could go, although this plan may keep it.
///
/// It takes one tag of an image only if the other tags could go too. So those, and whatever holds
/// them, have to answer their conditions first.
fn relied_on(facts: Facts, queues: &Queues, evictions: &Evictions) -> HashSet<NodeId> {
    let mut sharers = Sharers::new(&facts.sizes.freed);
    let in_bytes = queues
        .all
        .iter()
        .filter(|queue| queue.key != CeilingKey::MaxCount);
    let mut to_visit: Vec<NodeId> = in_bytes
        .flat_map(|queue| &queue.members)
        .filter(|member| evictions.has_reached(**member))
        .flat_map(|member| sharers.take_those_of(facts.input.graph[*member].node))
        .collect();
    let mut relied_on = HashSet::default();
    while let Some(node) = to_visit.pop() {
        if !facts.judgement.is_unselected(node) && relied_on.insert(node) {
            to_visit.extend(
                facts
                    .obstacles
                    .holders(node)
                    .map(|dependency| dependency.from),
            );
        }
    }
    relied_on
}

/// The resources that a ceiling would come to next, if those that it wants now turn out to be held.
///
/// Asking about one at a time would take a round of planning for each that is held. So a queue
/// looks ahead by half as many as its conditions have held so far. That passes 4,000 in about
/// twenty rounds, and asks half as many again as were needed at worst.
fn next_in_line(
    graph: &Graph,
    judgement: &Judgement,
    conditions: &Conditions,
    queues: &Queues,
    evictions: &Evictions,
    staying: &Trace,
) -> Vec<NodeId> {
    let mut next = Vec::new();
    for queue in &queues.all {
        let (reached, ahead): (Vec<ClaimId>, Vec<ClaimId>) = queue
            .members
            .iter()
            .partition(|id| evictions.has_reached(**id));
        let was_held = |node: &NodeId| {
            staying.stays(*node)
                && graph
                    .with_parts(*node)
                    .any(|part| conditions.has_an_answer(part))
        };
        let held = reached
            .iter()
            .map(|id| graph[*id].node)
            .filter(was_held)
            .count();
        let ahead = ahead
            .iter()
            .filter(|id| judgement.verdicts[**id].is_evictable())
            .map(|id| graph[*id].node);
        let unasked = ahead.filter(|node| {
            graph
                .with_parts(*node)
                .any(|part| !conditions.open(part).is_empty())
        });
        let selected = unasked.filter(|node| !judgement.is_unselected(*node));
        next.extend(
            selected
                .take(held / 2)
                .flat_map(|node| graph.with_parts(node)),
        );
    }
    next
}

/// The resources whose decision can change that of `subjects`: they themselves, what holds them, and
/// what decides whether a ceiling comes to them.
fn bearing_on(facts: Facts, queues: &Queues, subjects: Vec<NodeId>) -> HashSet<NodeId> {
    let Facts {
        input: Input { graph, .. },
        judgement,
        obstacles,
        sizes,
        ..
    } = facts;
    let mut sharers = Sharers::new(&sizes.freed);
    let mut places: HashMap<NodeId, Vec<(usize, usize)>> = HashMap::default();
    for (number, queue) in queues.all.iter().enumerate() {
        for (place, member) in queue.members.iter().enumerate() {
            places
                .entry(graph[*member].node)
                .or_default()
                .push((number, place));
        }
    }
    // For each queue that has been taken in, how many of its members have.
    let mut taken_in: HashMap<usize, usize> = HashMap::default();
    let mut bearing = HashSet::default();
    let mut to_visit = subjects;
    while let Some(node) = to_visit.pop() {
        if !bearing.insert(node) {
            continue;
        }
        to_visit.extend(obstacles.holders(node).map(|dependency| dependency.from));
        if !is_up_to_ceilings(judgement, node) {
            continue;
        }
        to_visit.extend(sharers.take_those_of(node));
        for &(number, place) in places.get(&node).into_iter().flatten() {
            let queue = &queues.all[number];
            let done = taken_in.entry(number).or_insert_with(|| {
                let only_this_queue_takes = |other: &NodeId| {
                    is_up_to_ceilings(judgement, *other)
                        && judgement.units.of(*other).is_none()
                        && matches!(places.get(other).map(Vec::as_slice), Some([(only, _)]) if *only == number)
                };
                to_visit.extend(queue.counted.iter().copied().filter(|other| !only_this_queue_takes(other)));
                0
            });
            to_visit.extend(
                queue.members[..place]
                    .iter()
                    .skip(*done)
                    .map(|older| graph[*older].node),
            );
            *done = place.max(*done);
        }
    }
    bearing
}
