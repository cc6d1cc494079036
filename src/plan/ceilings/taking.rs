//! Taking from the queues, so that no doubt ever makes a ceiling take more than it would without it.
//!
//! A queue takes until its target would be met if everything in doubt went. It then goes on, without taking, until
//! the target would be met if none of that did. Those might have been taken, so later queues treat them as in doubt.

use std::collections::BTreeSet;

use super::gauge::Gauge;
use super::queues::Queue;
use crate::model::*;
use crate::plan::due::Member;
use crate::plan::flow::Flow;
use crate::plan::sizes::{Scales, shares};
use crate::plan::trace::{self, Fate};
use crate::plan::world::{Claim, Verdict, Want, World};

/// How many resources one queue weighs again, each at the cost of adding everything up.
const SECOND_CHANCES: usize = 64;

pub struct Taking {
    flow: Flow,
    /// Anything but `Goes` marks a node that counts as going only because of some doubt.
    certainty: Vec<Fate>,
    /// The rules with a source that could not be read, or a resource that they could not place or measure.
    partial: HashSet<RuleId>,
    /// What a ceiling would take if some doubt turned out to be a hold.
    might_go: HashSet<usize>,
    /// Only the first pass over the queues has to find what might go.
    pub first_pass: bool,
}

impl Taking {
    pub fn new(world: &World, unprobed: impl Iterator<Item = usize>) -> Self {
        let unplaced = world.nodes.iter().flat_map(|node| node.matches()).filter(|claim| claim.reached);
        let mut taking = Self {
            flow: Flow::new(world),
            certainty: trace::from_roots(world, |node| node.doubt.is_some() && !node.is_fixed()),
            partial: unplaced.map(|claim| claim.rule).chain(world.unread.iter().copied()).collect(),
            might_go: HashSet::default(),
            first_pass: true,
        };
        taking.doubt(
            world,
            unprobed.filter(|node| !world.nodes[*node].selected && !world.nodes[*node].is_fixed()).collect(),
        );
        // Where an age is missing, a floor may have picked the wrong ones, so they keep their places too.
        let doubtful = world.nodes.iter().filter(|node| node.doubt.is_some()).flat_map(|node| node.matches());
        let undated = doubtful.filter(|claim| claim.since.is_none() || claim.reached);
        let shaky: HashSet<_> = undated.map(|claim| claim.rule).chain(world.unread.iter().copied()).collect();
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

    fn is_certain(&self, world: &World, node: usize) -> bool {
        let is_certain = |node: usize| self.certainty[node] == Fate::Goes;
        is_certain(node) && (!world.nodes[node].is_passenger() || world.above(node).all(is_certain))
    }

    /// Takes from the first of the queues. Whether it took anything.
    pub fn take(&mut self, world: &mut World, queues: &[Queue]) -> bool {
        let queue = &queues[0];
        let most = queue.targets.iter().map(|(rule, _)| queue.excess(*rule)).max().unwrap_or(0);
        let is_partial =
            queue.targets.iter().any(|(rule, _)| self.partial.contains(rule)) || queue.lacks_a_size(world, |_| true);
        let mut gauge =
            Gauge::new(world, queue, is_partial, |node| self.flow.going[node], |node| self.is_certain(world, node));
        let (mut next, mut again, mut passed_over) = (0..queue.members.len(), BTreeSet::new(), HashMap::default());
        let (mut took, mut might_go, mut second_chances) = (false, Vec::new(), 0..SECOND_CHANCES);
        let may_have_futile = queue.key != CeilingKey::MaxCount
            && gauge.may_be_short_of(most)
            && queue.members.iter().any(|(node, _)| has_only_shared_bytes(world, *node));
        let prospects = may_have_futile.then(|| self.prospects(world, queues));
        while if self.first_pass { gauge.may_be_short_of(most) } else { gauge.is_short_of(most) } {
            let Some(place) = again.pop_first().or_else(|| next.next()) else { break };
            let member @ (node, at) = queue.members[place];
            let excess = queue.excess(world.nodes[node].claims[at].rule);
            if !gauge.may_be_short_of(excess)
                || prospects.as_ref().is_some_and(|all| frees_nothing(world, node, &all.hoped))
            {
                continue;
            }
            // One with a doubt of its own is taken all the same, so that the plan shows it as unknown.
            let may_be_futile = world.nodes[node].doubt.is_none()
                && prospects.as_ref().is_some_and(|all| frees_nothing(world, node, &all.sure));
            if self.flow.going[node] {
                let weighs = self.might_go.contains(&node)
                    && !gauge.is_boundless()
                    && !may_be_futile
                    && second_chances.next().is_some();
                took |= weighs && self.take_after_all(world, queue, member, excess);
                continue;
            }
            let needed = gauge.is_short_of(excess) && !may_be_futile;
            if !reach(world, member, needed) {
                continue;
            }
            passed_over.insert(node, place);
            let released = self.flow.release(world, node, |other| passed_over.contains_key(&other));
            again.extend(released.unblocked.iter().filter_map(|node| passed_over.get(node)));
            if needed {
                took |= !released.taken.is_empty();
                for taken in released.taken {
                    if !world.nodes[taken].is_passenger() || passed_over.contains_key(&taken) {
                        take_node(world, taken);
                    }
                }
            } else {
                might_go.extend(released.taken);
            }
            gauge.add(world, &released.gone, |node| self.is_certain(world, node));
        }
        self.might_go.extend(&might_go);
        self.doubt(world, might_go);
        took
    }

    /// What an earlier queue only might take, this one may need whatever becomes of that doubt.
    fn take_after_all(&mut self, world: &mut World, queue: &Queue, member @ (node, _): Member, excess: u64) -> bool {
        let needed = queue.progress(world, |other| other != node && self.flow.going[other]).done < excess;
        let takes = reach(world, member, needed) && needed;
        if takes {
            self.might_go.remove(&node);
            take_node(world, node);
        }
        takes
    }

    /// All that could go by the end of these queues.
    fn prospects<'a>(&self, world: &World<'a>, queues: &[Queue]) -> Prospects<'a> {
        let waiting: HashSet<_> = queues.iter().flat_map(|queue| &queue.members).map(|(node, _)| *node).collect();
        let could_go = |node: usize| {
            self.flow.going[node]
                || (!world.nodes[node].is_fixed()
                    && (waiting.contains(&node) || world.nodes[node].is_loose() || world.nodes[node].is_passenger()))
        };
        let mut fates = vec![Fate::Goes; world.nodes.len()];
        let roots = (0..world.nodes.len()).filter(|node| !could_go(*node));
        trace::spread(world, &mut fates, roots, |through| Fate::Stays { through });
        let hoped = || (0..fates.len()).filter(|node| fates[*node] == Fate::Goes);
        Prospects {
            hoped: Scales::of(world, hoped()),
            sure: Scales::of(world, hoped().filter(|node| self.certainty[*node] == Fate::Goes)),
        }
    }
}

/// The shared bytes that can be freed, with and without what is in doubt.
struct Prospects<'a> {
    hoped: Scales<'a>,
    sure: Scales<'a>,
}

fn has_only_shared_bytes(world: &World, node: usize) -> bool {
    world.nodes[node].bytes == Some(0) && !shares(world, node).is_empty()
}

/// Whether all its bytes are shared with something that is not `going`, as with one of several tags.
fn frees_nothing<'a>(world: &World<'a>, node: usize, going: &Scales<'a>) -> bool {
    has_only_shared_bytes(world, node)
        && !world.nodes[node].is_fixed()
        && !shares(world, node).iter().any(|share| going.frees(share))
        && world.holders(node).next().is_none()
}

/// Notes that a ceiling has come to a member, if it `needs` it. Whether all its rules and its own holds let it go.
fn reach(world: &mut World, (node, at): Member, needs: bool) -> bool {
    let node = &mut world.nodes[node];
    let claim = &mut node.claims[at];
    if !claim.verdict.is_evictable() {
        return false;
    }
    claim.reached |= needs;
    let vetoes = |(other, claim): (usize, &Claim)| {
        other != at && matches!(claim.verdict, Verdict::Young { .. }) && !claim.reached
    };
    !node.claims.iter().enumerate().any(vetoes) && !node.is_fixed()
}

fn take_node(world: &mut World, node: usize) {
    let node = &mut world.nodes[node];
    node.evict();
    node.selected &= node.claims.iter().any(|claim| claim.selected && claim.is_due());
}
