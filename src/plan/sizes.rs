//! Stage: the sizes that ceilings, the guard and the plan's figures need. And how sizes add up.

use super::candidates::candidates;
use super::combined::{CombinedVerdict, Reason};
use super::contents::Contents;
use super::findings::Findings;
use super::graph::Graph;
use super::input::Input;
use super::judgement::Judgement;
use super::kinds::{Effort, Extent, Measure, Share, Size};
use super::obstacles::Obstacles;
use super::selection::ShownSizes;
use crate::model::{
    Answered, CeilingKey, HashMap, HashSet, NodeId, Pending, Reading, RuleId, Table, Unknown,
    all_answered,
};

pub type SizeTable = Table<NodeId, Size>;

/// A table for each [`Measure`]. Only the first is always needed.
pub struct Sizes {
    pub freed: SizeTable,
    taken: Option<SizeTable>,
    inodes: Option<SizeTable>,
}

impl Sizes {
    pub fn taken(&self) -> &SizeTable {
        self.taken.as_ref().unwrap_or(&self.freed)
    }

    pub fn for_ceiling(&self, key: CeilingKey) -> &SizeTable {
        match key {
            CeilingKey::MaxSize => self.taken(),
            CeilingKey::MinFreeInodes => self.inodes.as_ref().expect("a rule has this ceiling"),
            CeilingKey::MaxCount | CeilingKey::MinFree | CeilingKey::Free => &self.freed,
        }
    }
}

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
        ..
    } = input;
    let needs = needs(input, judgement, contents, obstacles)?;
    let table = |measure: Measure| -> Result<SizeTable, Pending> {
        all_answered(
            graph
                .nodes()
                .map(|node| kinds.size(node, measure, needs[node].effort())),
        )
    };
    let has = |key: CeilingKey| {
        input
            .weighed_rules()
            .any(|(_, rule)| rule.ceilings().any(|own| own == key))
    };
    let shows_totals = has(CeilingKey::MaxSize) || selection.needs_all_sizes();
    let freed = table(Measure::Freed)?;
    // Mostly the two are the same, and one table will do.
    let is_same =
        |sizes: (&Size, &Size)| matches!(sizes, (Size::Exclusive(a), Size::Exclusive(b)) if a == b);
    let differs = |taken: &SizeTable| !taken.rows().iter().zip(freed.rows()).all(is_same);
    let sizes = Sizes {
        taken: shows_totals
            .then(|| table(Measure::Taken))
            .transpose()?
            .filter(differs),
        freed,
        inodes: has(CeilingKey::MinFreeInodes)
            .then(|| table(Measure::Inodes))
            .transpose()?,
    };
    let mut findings = Findings::default();
    for (node, size) in sizes.freed.iter() {
        if let (Need::ToDecide, Size::Unknown(cause)) = (needs[node], size) {
            findings.mark_unknown(node, Unknown::clone(cause));
        }
    }
    Ok((sizes, findings))
}

/// What a resource's size is wanted for.
#[derive(Clone, Copy)]
enum Need {
    ToDecide,
    ToShow(Effort),
}

impl Need {
    fn effort(self) -> Effort {
        match self {
            Self::ToDecide => Effort::Full,
            Self::ToShow(effort) => effort,
        }
    }
}

fn needs(
    input: Input,
    judgement: &Judgement,
    contents: &Contents,
    obstacles: &Obstacles,
) -> Result<Table<NodeId, Need>, Pending> {
    let Input {
        graph,
        selection,
        kinds,
        policy,
        ..
    } = input;
    if selection.focus().is_some() {
        return Ok(graph.for_each_node(Need::ToShow(Effort::None)));
    }
    let weighing = input
        .weighed_rules()
        .filter(|(_, rule)| selection.weighs_sizes(rule));
    let weighing: Vec<RuleId> = weighing.map(|(id, _)| id).collect();
    let frees_space = input
        .weighed_rules()
        .any(|(_, rule)| selection.frees_space(rule));
    let has_max_bytes = policy.guard.max_bytes.is_some() && !selection.ignore_limits;
    let mut may_go = graph.for_each_node(false);
    for node in candidates(input, judgement, contents, obstacles) {
        may_go[node] = true;
    }
    let is_shown = |node: NodeId| match selection.shows_sizes {
        _ if selection.needs_all_sizes() => true,
        ShownSizes::Cheap => false,
        ShownSizes::Overdue => matches!(
            judgement.combined_verdict(node),
            CombinedVerdict::Delete(_) | CombinedVerdict::Keep(Reason::Live)
        ),
        ShownSizes::All => true,
    };
    let need = |node: NodeId| {
        let is_weighed = graph
            .claims_on(node)
            .any(|(_, claim)| weighing.contains(&claim.rule));
        let mut is_needed = is_weighed || (may_go[node] && has_max_bytes);
        // A ceiling on free space counts whatever else the plan frees, from any rule.
        if !is_needed && may_go[node] && frees_space {
            is_needed = !matches!(kinds.pool(node).answered()?, Reading::Known(None));
        }
        Ok(if is_needed {
            Need::ToDecide
        } else if is_shown(node) && graph.is_claimed(node) {
            Need::ToShow(Effort::Full)
        } else if may_go[node] {
            Need::ToShow(Effort::Little)
        } else {
            Need::ToShow(Effort::None)
        })
    };
    all_answered(graph.nodes().map(need))
}

/// The users of each extent. Each extent's are handed out once.
pub struct Sharers<'a> {
    sizes: &'a SizeTable,
    users: HashMap<&'a Extent, Vec<NodeId>>,
}

impl<'a> Sharers<'a> {
    pub fn new(sizes: &'a SizeTable) -> Self {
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
    sizes: &'a SizeTable,
    total: u64,
    parents_gone: HashSet<NodeId>,
    users_gone: HashMap<&'a Extent, u32>,
    /// For each parent, what has been counted of its contents.
    bytes_inside: HashMap<NodeId, u64>,
    users_inside: HashMap<(NodeId, &'a Extent), u32>,
}

impl<'a> FreedBytes<'a> {
    pub fn of(
        graph: &'a Graph,
        sizes: &'a SizeTable,
        nodes: impl IntoIterator<Item = NodeId>,
    ) -> Self {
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
            let inside = self.bytes_inside.entry(ancestor).or_default();
            *inside = inside.saturating_add(exclusive);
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
            share.amount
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
