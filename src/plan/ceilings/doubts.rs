//! When a ceiling on free space starts to count on what is in doubt.
//!
//! Say a folder from Tuesday could not be measured, so it might free any amount. The ceiling still
//! takes what is from Monday, as it would have before it came to that folder. It takes nothing from
//! Wednesday, since that might not be needed.

use std::cmp::Reverse;

use super::facts::Facts;
use super::queue::Queue;
use crate::model::{ClaimId, NodeId, Time};
use crate::plan::trace::Trace;

/// The resources in doubt that the queue has not come to yet, each with its place. The oldest is
/// last.
pub struct DoubtsAhead(Vec<(Option<Time>, NodeId)>);

impl DoubtsAhead {
    /// Takes them out of `may_go`, which is what might be deleted whatever this queue does.
    pub fn take_from(may_go: &mut Vec<NodeId>, facts: Facts, queue: &Queue) -> Self {
        let Facts {
            input,
            judgement,
            obstacles,
            ..
        } = facts;
        if !queue.key.is_free_space() {
            return Self(Vec::new());
        }
        let in_doubt = Trace::from_roots(input.graph, obstacles, |node| obstacles.has_doubt(node));
        let is_unsure =
            |node: &mut NodeId| in_doubt.stays(*node) || queue.maybe_counted.contains(node);
        let with_place = |node: NodeId| {
            let places = input
                .graph
                .claims_on(node)
                .map(|(id, _)| judgement.ages.place(id));
            (places.max().flatten(), node)
        };
        let mut ahead: Vec<_> = may_go.extract_if(.., is_unsure).map(with_place).collect();
        ahead.sort_unstable_by_key(|doubt| Reverse(*doubt));
        Self(ahead)
    }

    /// Hands out those that are no younger than `member`.
    pub fn up_to(&mut self, facts: Facts, member: ClaimId) -> Vec<NodeId> {
        let reached = facts.judgement.ages.place(member);
        let younger = self.0.partition_point(|(place, _)| *place > reached);
        self.0.drain(younger..).map(|(_, node)| node).collect()
    }
}
