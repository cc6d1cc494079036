//! Ceilings: each takes the oldest that can really go, and no more than it needs.

mod queues;
mod report;

use std::collections::BTreeSet;

pub use queues::Queue;
use queues::{Progress, might_free_anything};
pub use report::report;

use super::flow::Flow;
use super::sizes::{Scales, is_unsized, shares};
use super::trace::{self, Fate};
use super::world::{Verdict, Want, World};
use crate::model::*;

/// How many resources one queue weighs again, each at the cost of adding everything up.
const SECOND_CHANCES: usize = 64;

pub fn meet(world: &mut World) -> Vec<Queue> {
    let queues = if world.selection.weighs_groups() { queues::all(world) } else { Vec::new() };
    if queues.is_empty() {
        return queues;
    }
    let mut taking = Taking::new(world);
    // A later queue can free what an earlier one had to pass over.
    while queues.iter().filter(|queue| taking.take(world, queue)).count() > 0 {
        taking.first_pass = false;
    }
    // What a ceiling could neither measure nor place might be due, for all anyone knows.
    for node in world.nodes.iter_mut().filter(|node| node.want == Want::Spare && node.doubt.is_some()) {
        if node.claims.iter().any(|claim| claim.reached) {
            node.want = Want::Go(Cause::OverBudget);
        }
    }
    queues
}

fn take_node(world: &mut World, node: usize) {
    let node = &mut world.nodes[node];
    node.want = Want::Go(Cause::OverBudget);
    node.selected &=
        node.claims.iter().any(|claim| claim.selected && (claim.reached || matches!(claim.verdict, Verdict::Due(_))));
}

struct Taking<'a> {
    flow: Flow,
    /// Anything but `Goes` marks a node that counts as going only because of some doubt.
    certainty: Vec<Fate>,
    /// All that could go at the most, which tells the shared bytes that can ever be freed.
    at_most: Scales<'a>,
    /// The rules with a pattern, store or engine that could not be read.
    blind: HashSet<RuleId>,
    /// The rules with a resource that they could not place or measure.
    ungrouped: HashSet<RuleId>,
    /// What a ceiling would take if some doubt turned out to be a hold.
    might_go: HashSet<usize>,
    first_pass: bool,
}

impl<'a> Taking<'a> {
    fn new(world: &World<'a>) -> Self {
        let sources = || world.nodes.iter().filter(|node| node.kind() == Kind::Source).flat_map(|node| &node.claims);
        let fixed = trace::from_roots(world, |node| node.is_fixed());
        let mut taking = Self {
            flow: Flow::new(world),
            certainty: trace::from_roots(world, |node| node.doubt.is_some() && !node.is_fixed()),
            at_most: Scales::of(world, (0..fixed.len()).filter(|node| fixed[*node] == Fate::Goes)),
            blind: sources().map(|claim| claim.rule).collect(),
            ungrouped: world
                .nodes
                .iter()
                .flat_map(|node| node.matches())
                .filter(|claim| claim.reached)
                .map(|claim| claim.rule)
                .collect(),
            might_go: HashSet::default(),
            first_pass: true,
        };
        // Where an age is missing, a floor may have picked the wrong ones, so they keep their places too.
        let undated = world.nodes.iter().filter(|node| node.doubt.is_some()).flat_map(|node| node.matches());
        let shaky: HashSet<_> = undated
            .filter(|claim| claim.since.is_none() || claim.reached)
            .map(|claim| claim.rule)
            .chain(taking.blind.iter().copied())
            .collect();
        for node in trace::nodes_that(world, |node| node.hold.is_none() && node.want == Want::Stay(Keeping::Floor)) {
            if world.nodes[node].claims.iter().any(|claim| shaky.contains(&claim.rule)) {
                taking.flow.release(world, node, |_| false);
                taking.doubt(world, vec![node]);
            }
        }
        taking
    }

    fn doubt(&mut self, world: &World, nodes: Vec<usize>) {
        trace::spread(world, &mut self.certainty, nodes, |through| Fate::Unknown { through });
    }

    /// Whether it took anything.
    ///
    /// It takes until the target would be met if everything in doubt went. It then goes on, without taking, until
    /// the target would be met if none of that did: those might have been taken, so later queues treat them as
    /// in doubt too.
    fn take(&mut self, world: &mut World<'a>, queue: &Queue) -> bool {
        let most = queue.targets.iter().map(|(rule, _)| queue.excess(*rule)).max().unwrap_or(0);
        let mut hoped = queue.progress(world, |node| self.flow.going[node]);
        let mut sure = queue.progress(world, |node| self.flow.going[node] && self.certainty[node] == Fate::Goes);
        let is_boundless =
            |world: &World, node: usize| queue.key == CeilingKey::MinFree && might_free_anything(world, node);
        if queue.obscured_by(world, |node| self.flow.going[node]).is_some() {
            hoped.done = u64::MAX;
        }

        // If the total leaves something out, any of the rest might have been needed.
        let is_partial =
            queue.targets.iter().any(|(rule, _)| self.blind.contains(rule) || self.ungrouped.contains(rule))
                || (queue.key == CeilingKey::MaxSize
                    && queue.counted.iter().any(|node| is_unsized(&world.nodes[*node])));
        let surely_done = |sure: &Progress| if is_partial { 0 } else { sure.done };
        let most = if is_partial && self.first_pass { most.max(1) } else { most };

        let (mut next, mut again, mut passed_over) = (0..queue.members.len(), BTreeSet::new(), HashMap::default());
        let (mut took, mut might_go, mut second_chances) = (false, Vec::new(), 0..SECOND_CHANCES);
        while (if self.first_pass { surely_done(&sure) } else { hoped.done }) < most {
            let Some(place) = again.pop_first().or_else(|| next.next()) else { break };
            let (node, at) = queue.members[place];
            let excess = queue.excess(world.nodes[node].claims[at].rule);
            // What an earlier queue only might take, this one may need whatever becomes of that doubt.
            let is_second_chance =
                self.might_go.contains(&node) && hoped.done < u64::MAX && second_chances.next().is_some();
            if (self.flow.going[node] && !is_second_chance)
                || (sure.done >= excess && !is_partial)
                || (queue.key != CeilingKey::MaxCount && self.frees_nothing(world, node))
            {
                continue;
            }
            let without_it =
                is_second_chance.then(|| queue.progress(world, |other| other != node && self.flow.going[other]));
            let needed = without_it.as_ref().unwrap_or(&hoped).done < excess;
            let claim = &mut world.nodes[node].claims[at];
            if !matches!(
                claim.verdict,
                Verdict::Young { evictable: true } | Verdict::Under { evictable: true } | Verdict::Due(_)
            ) {
                continue;
            }
            claim.reached |= needed;
            let vetoed =
                world.nodes[node].claims.iter().enumerate().any(|(other, claim)| {
                    other != at && matches!(claim.verdict, Verdict::Young { .. }) && !claim.reached
                });
            if vetoed || world.nodes[node].is_fixed() {
                continue;
            }

            if is_second_chance {
                if needed {
                    self.might_go.remove(&node);
                    take_node(world, node);
                    took = true;
                }
                continue;
            }

            passed_over.insert(node, place);
            let released = self.flow.release(world, node, |other| passed_over.contains_key(&other));
            again.extend(released.unblocked.iter().filter_map(|node| passed_over.get(node)));
            queue.advance(
                world,
                &mut sure,
                released.gone.iter().copied().filter(|node| self.certainty[*node] == Fate::Goes),
            );
            queue.advance(world, &mut hoped, released.gone.iter().copied());
            if released.gone.iter().any(|node| is_boundless(world, *node)) {
                hoped.done = u64::MAX;
            }
            if !needed {
                might_go.extend(released.taken);
                continue;
            }
            took |= !released.taken.is_empty();
            released.taken.into_iter().for_each(|taken| take_node(world, taken));
        }
        self.might_go.extend(&might_go);
        self.doubt(world, might_go);
        took
    }

    /// Whether all its bytes are shared with something that stays, as with one of several tags.
    fn frees_nothing(&self, world: &World<'a>, node: usize) -> bool {
        let shares = shares(world, node);
        world.nodes[node].bytes == Some(0)
            && !world.nodes[node].is_fixed()
            && !shares.is_empty()
            && !shares.iter().any(|share| self.at_most.frees(share))
            && world.holders(node).next().is_none()
    }
}
