//! How much a set of deletions does for one queue: a count, or bytes.

use crate::model::{CeilingKey, HashMap, Link, NodeId};
use crate::plan::findings::Dependency;
use std::cmp::Reverse;

use super::facts::Facts;
use super::queue::Queue;
use crate::plan::sizes::FreedBytes;

pub struct Tally<'a> {
    facts: Facts<'a>,
    queue: &'a Queue,
    bytes: FreedBytes<'a>,
    gains: HashMap<NodeId, u64>,
    /// For each set of a `max_count`, how many of its members have been added.
    added_of_set: HashMap<usize, usize>,
    total: u64,
    /// Something that might free any amount of space has been added.
    is_unbounded: bool,
}

impl<'a> Tally<'a> {
    /// The tally of the resources that `frees` picks.
    pub fn new(facts: Facts<'a>, queue: &'a Queue, frees: impl Fn(NodeId) -> bool) -> Self {
        let bytes = FreedBytes::of(facts.input.graph, facts.sizes.for_ceiling(queue.key), []);
        let mut tally = Self {
            facts,
            queue,
            bytes,
            gains: HashMap::default(),
            added_of_set: HashMap::default(),
            total: 0,
            is_unbounded: false,
        };
        tally.add(queue.relevant().filter(|node| frees(*node)));
        tally
    }

    /// A resource that was added before is not counted again.
    pub fn add(&mut self, nodes: impl IntoIterator<Item = NodeId>) {
        // Contents have higher ids than their parents. Adding them first gives each the gain that
        // is its own.
        let mut nodes = Vec::from_iter(nodes);
        nodes.sort_unstable_by_key(|node| Reverse(*node));
        for node in nodes {
            self.is_unbounded |= self.has_no_bound(node);
            if self.queue.counted.contains(&node) && !self.gains.contains_key(&node) {
                self.leave_out_trashed_contents(node);
                let gain = if self.queue.key == CeilingKey::MaxCount {
                    self.count(node)
                } else {
                    self.bytes.add(node)
                };
                self.gains.insert(node, gain);
                self.total = self.total.saturating_add(gain);
            }
        }
    }

    /// A set counts with the last of its members.
    fn count(&mut self, node: NodeId) -> u64 {
        let Some(&set) = self.queue.sets.get(&node) else {
            return 1;
        };
        let added = self.added_of_set.entry(set).or_default();
        *added += 1;
        u64::from(*added == self.queue.set_members[set].len())
    }

    /// What is moved out of `parent` to a trash stays on the disk, so deleting `parent` frees
    /// that much less.
    fn leave_out_trashed_contents(&mut self, parent: NodeId) {
        if !self.queue.key.is_free_space() {
            return;
        }
        for Dependency { from, link, .. } in self.facts.obstacles.holders(parent) {
            if link == Link::Inside && self.facts.is_quarantined(from) {
                self.bytes.add(from);
            }
        }
    }

    /// Whether deleting `node` might free any amount. This matters only for free space: `max_size`
    /// leaves an unmeasured resource out of both its total and this tally.
    pub fn has_no_bound(&self, node: NodeId) -> bool {
        let is_unmeasured =
            self.queue.counted.contains(&node) && self.facts.may_free_anything(node);
        self.queue.key.is_free_space()
            && (is_unmeasured || self.queue.maybe_counted.contains(&node))
    }

    /// What the measured deletions free.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// What each resource has added.
    pub fn into_gains(self) -> HashMap<NodeId, u64> {
        self.gains
    }

    /// The most that all but `node` could free.
    pub fn most_without(&self, node: NodeId) -> u64 {
        if self.is_unbounded {
            u64::MAX
        } else {
            self.total
                - self
                    .gains
                    .get(&node)
                    .map_or(0, |gain| self.total.min(*gain))
        }
    }
}
