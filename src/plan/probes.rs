//! Stage: asks the open conditions of what would otherwise go.

use super::ceilings::{Evictions, Queues};
use super::conditions::Conditions;
use super::graph::Graph;
use super::input::Input;
use super::intents::{Intent, Intents};
use super::judgement::Judgement;
use super::kinds::Asking;
use super::obstacles::Obstacles;
use super::selection::Purpose;
use super::trace::Trace;
use super::wishes::{LeftOut, Wish};
use crate::model::{Answered, ClaimId, HashMap, HashSet, NodeId, Pending, all_answered};

/// Pending if it asked anything. The next round of planning has the answers.
pub fn ask(
    input: Input,
    judgement: &Judgement,
    intents: &Intents,
    conditions: &Conditions,
    queues: &Queues,
    evictions: &Evictions,
    obstacles: &Obstacles,
) -> Result<(), Pending> {
    let mut wanted = conditions.unasked();
    if wanted.is_empty() {
        return Ok(());
    }
    // What only an earlier plan leaves out is asked about. If it is live, a ceiling passes it over
    // as it did then.
    let stays_anyway = |node: NodeId| {
        let is_kept = matches!(intents.of[node], Intent::Keep(_) | Intent::PassedOver(_));
        is_kept || obstacles.has_hold(node) || intents.left_out[node] == Some(LeftOut::ByFlags)
    };
    let staying = Trace::from_roots(input.graph, obstacles, stays_anyway);
    let subjects = match &input.selection.purpose {
        Purpose::Decide | Purpose::Survey => None,
        Purpose::Explain(name) => Some(input.subjects(name)),
        Purpose::Count => Some(
            input
                .graph
                .nodes()
                .filter(|node| is_up_to_ceilings(judgement, *node))
                .collect(),
        ),
    };
    let bearing =
        subjects.map(|subjects| bearing_on(input.graph, judgement, queues, obstacles, subjects));
    let bears = |node: &NodeId| {
        bearing
            .as_ref()
            .is_none_or(|bearing| bearing.contains(node))
    };

    wanted.retain(|node| bears(node) && (input.selection.is_survey() || !staying.stays(*node)));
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
    matches!(judgement.wish(node), Wish::KeepUnlessEvicted(_))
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

/// The resources whose fate can change that of `subjects`: they themselves, what holds them, and
/// what decides whether a ceiling comes to them.
fn bearing_on(
    graph: &Graph,
    judgement: &Judgement,
    queues: &Queues,
    obstacles: &Obstacles,
    subjects: Vec<NodeId>,
) -> HashSet<NodeId> {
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
        for &(number, place) in places.get(&node).into_iter().flatten() {
            let queue = &queues.all[number];
            let done = taken_in.entry(number).or_insert_with(|| {
                let only_this_queue_takes = |other: &NodeId| {
                    is_up_to_ceilings(judgement, *other)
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
