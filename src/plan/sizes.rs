//! Stage: the sizes that ceilings, the guard and the plan's figures need. And how sizes add up.

use super::candidates::candidates;
use super::contents::Contents;
use super::findings::Findings;
use super::graph::Graph;
use super::input::Input;
use super::judgement::Judgement;
use super::kinds::{Effort, Extent, Share, Size};
use super::obstacles::Obstacles;
use crate::model::{
    Answered, HashMap, HashSet, NodeId, Pending, RuleId, Table, Unknown, all_answered,
};

pub type Sizes = Table<NodeId, Size>;

/// Also marks as unknown what has no size although a ceiling or the guard depends on it.
pub fn read(
    input: Input,
    judgement: &Judgement,
    contents: &Contents,
    obstacles: &Obstacles,
) -> Result<(Sizes, Findings), Pending> {
    let Input {
        graph,
        selection,
        kinds,
        policy,
        ..
    } = input;
    let by_bytes: Vec<RuleId> = input
        .weighed_rules()
        .filter(|(_, rule)| rule.has_byte_ceiling())
        .map(|(id, _)| id)
        .collect();
    let has_min_free = input
        .weighed_rules()
        .any(|(_, rule)| rule.min_free.is_some());
    let is_second_look = selection.focus().is_some();
    let has_max_bytes =
        policy.guard.max_bytes.is_some() && !selection.ignore_limits && !is_second_look;
    let mut may_go = graph.for_each_node(false);
    for node in candidates(input, judgement, contents, obstacles) {
        may_go[node] = true;
    }

    let mut findings = Findings::default();
    let size_of = |node: NodeId| {
        let mut is_needed = graph
            .claims_on(node)
            .any(|(_, claim)| by_bytes.contains(&claim.rule))
            || (may_go[node] && has_max_bytes);
        // `min_free` counts whatever else the plan frees, from any rule.
        if !is_needed && may_go[node] && has_min_free {
            is_needed = !matches!(kinds.pool(node).answered()?, Ok(None));
        }
        let effort = if is_needed || (selection.needs_all_sizes() && graph.is_claimed(node)) {
            Effort::Full
        } else if may_go[node] && !is_second_look {
            Effort::Little
        } else {
            Effort::None
        };
        let size = kinds.size(node, effort)?;
        if is_needed && let Size::Unknown(cause) = &size {
            findings.mark_unknown(node, Unknown::clone(cause));
        }
        Ok(size)
    };
    let sizes = all_answered(graph.nodes().map(size_of))?;
    Ok((sizes, findings))
}

/// The users of each extent. Each extent's are handed out once.
pub struct Sharers<'a> {
    sizes: &'a Sizes,
    users: HashMap<&'a Extent, Vec<NodeId>>,
}

impl<'a> Sharers<'a> {
    pub fn new(sizes: &'a Sizes) -> Self {
        let mut users: HashMap<&Extent, Vec<NodeId>> = HashMap::default();
        for (node, size) in sizes.iter() {
            for share in size.shares() {
                users.entry(&share.extent).or_default().push(node);
            }
        }
        Self { sizes, users }
    }

    /// The resources on which it depends whether deleting `node` frees anything at all.
    pub fn take_those_of(&mut self, node: NodeId) -> Vec<NodeId> {
        let size = &self.sizes[node];
        if !size.is_only_shared() {
            return Vec::new();
        }
        let users = |share: &Share| self.users.remove(&share.extent);
        size.shares().iter().filter_map(users).flatten().collect()
    }
}

/// Adds up what a growing set of deletions frees, and counts nothing twice.
///
/// A 5 MB folder adds 4 MB once a 1 MB file in it has been added, and a file adds nothing once its
/// folder has been. Bytes that several share are added with the last of them.
pub struct FreedBytes<'a> {
    graph: &'a Graph,
    sizes: &'a Sizes,
    total: u64,
    parents_gone: HashSet<NodeId>,
    users_gone: HashMap<&'a Extent, u32>,
    /// For each parent, what has been counted of its contents.
    bytes_inside: HashMap<NodeId, u64>,
    users_inside: HashMap<(NodeId, &'a Extent), u32>,
}

impl<'a> FreedBytes<'a> {
    pub fn of(graph: &'a Graph, sizes: &'a Sizes, nodes: impl IntoIterator<Item = NodeId>) -> Self {
        let mut freed = Self {
            graph,
            sizes,
            total: 0,
            parents_gone: HashSet::default(),
            users_gone: HashMap::default(),
            bytes_inside: HashMap::default(),
            users_inside: HashMap::default(),
        };
        for node in nodes {
            freed.add(node);
        }
        freed
    }

    pub fn total(&self) -> u64 {
        self.total
    }

    /// Returns what `node` frees besides what was added before. Add each node once.
    pub fn add(&mut self, node: NodeId) -> u64 {
        let graph = self.graph;
        if graph
            .ancestors(node)
            .any(|ancestor| self.parents_gone.contains(&ancestor))
        {
            return 0;
        }
        let size = &self.sizes[node];
        let mut exclusive = size.exclusive().unwrap_or(0);
        if graph.is_parent(node) {
            self.parents_gone.insert(node);
            exclusive =
                exclusive.saturating_sub(self.bytes_inside.get(&node).copied().unwrap_or(0));
        }
        for ancestor in graph.ancestors(node) {
            *self.bytes_inside.entry(ancestor).or_default() += exclusive;
        }
        let gain = size.shares().iter().fold(exclusive, |gain, share| {
            gain.saturating_add(self.add_share(node, share))
        });
        self.total = self.total.saturating_add(gain);
        gain
    }

    fn add_share(&mut self, node: NodeId, share: &'a Share) -> u64 {
        let counted = self
            .users_inside
            .get(&(node, &share.extent))
            .copied()
            .unwrap_or(0);
        let new = share.users_here.saturating_sub(counted);
        for ancestor in self.graph.ancestors(node) {
            *self
                .users_inside
                .entry((ancestor, &share.extent))
                .or_default() += new;
        }
        let was_free = self.frees(share);
        *self.users_gone.entry(&share.extent).or_default() += new;
        if self.frees(share) && !was_free {
            share.bytes
        } else {
            0
        }
    }

    /// Whether all the users of this share have been added.
    pub fn frees(&self, share: &Share) -> bool {
        self.users_gone
            .get(&share.extent)
            .is_some_and(|gone| *gone >= share.users)
    }
}
