//! The order in which a ceiling comes to the members of its queue.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::model::{ClaimId, HashMap, NodeId};

/// Oldest first. A member that was passed over is next again as soon as what held it has gone: once
/// a young image has been taken, its older parent comes before anything younger.
pub struct Cursor<'a> {
    members: &'a [ClaimId],
    unseen: Range<usize>,
    /// The place of the member that was handed out last.
    current: usize,
    passed_over: HashMap<NodeId, Vec<usize>>,
    again: BTreeSet<usize>,
}

impl<'a> Cursor<'a> {
    pub fn new(members: &'a [ClaimId]) -> Self {
        Self {
            members,
            unseen: 0..members.len(),
            current: 0,
            passed_over: HashMap::default(),
            again: BTreeSet::new(),
        }
    }

    pub fn next_member(&mut self) -> Option<ClaimId> {
        self.current = self.again.pop_first().or_else(|| self.unseen.next())?;
        Some(self.members[self.current])
    }

    /// Sets the current member, whose resource is `node`, aside.
    pub fn pass_over(&mut self, node: NodeId) {
        self.passed_over.entry(node).or_default().push(self.current);
    }

    pub fn bring_back(&mut self, nodes: &[NodeId]) {
        for node in nodes {
            self.again
                .extend(self.passed_over.remove(node).into_iter().flatten());
        }
    }
}
