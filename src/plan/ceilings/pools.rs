//! The queues of the ceilings on free space: one for each filesystem and sort of ceiling, shared by
//! all the rules there.

use std::collections::BTreeMap;

use super::queue::{Queue, Target};
use super::queues::QueueBuilder;
use crate::model::{
    Answered, CeilingKey, Doubt, NodeId, Pending, Pool, Reading, RuleId, Table, WarningCode,
    all_answered,
};
use crate::plan::combined::CombinedVerdict;
use crate::plan::groups::in_order_of;
use crate::plan::input::Input;
use crate::plan::removal;
use crate::plan::trace::Trace;
use crate::policy::Rule;

/// With less than one inode in this many free, a filesystem is about to run out.
const LOW_INODES: u64 = 20;

/// The filesystem that each resource frees space on.
type Homes = Table<NodeId, Reading<Option<Pool>>>;
type ByDisk = BTreeMap<(CeilingKey, u64), Queue>;

impl QueueBuilder<'_> {
    pub(super) fn add_pools(&mut self, rules: &[(RuleId, &Rule)]) -> Result<(), Pending> {
        let Input {
            graph,
            kinds,
            selection,
            ..
        } = self.input;
        let freeing = rules.iter().filter(|(_, rule)| selection.frees_space(rule));
        let freeing: Vec<_> =
            all_answered(freeing.map(|(id, rule)| Ok((*id, *rule, kinds.pools(*id)?))))?;
        let mut by_disk = ByDisk::new();
        if !freeing.is_empty() {
            let homes: Homes = all_answered(graph.nodes().map(|node| kinds.pool(node).answered()))?;
            for (id, rule, pools) in freeing {
                for key in selection.ceilings(rule).filter(|key| key.is_free_space()) {
                    self.add_rule(&mut by_disk, key, id, &pools, &homes);
                }
            }
            self.fill(&mut by_disk, &homes);
        }
        if selection.free.is_some() && selection.weighs_groups() {
            self.check_one_off(&mut by_disk);
        }
        self.queues.all.extend(by_disk.into_values());
        Ok(())
    }

    /// Gives a rule its target on each of its filesystems, and lines its members up there.
    fn add_rule(
        &mut self,
        by_disk: &mut ByDisk,
        key: CeilingKey,
        id: RuleId,
        pools: &[Reading<Pool>],
        homes: &Homes,
    ) {
        let input = self.input;
        let graph = input.graph;
        let mut unread = None;
        for pool in pools {
            let pool = match pool {
                Reading::Known(pool) => pool,
                Reading::Unknown(cause) => {
                    unread.get_or_insert(cause);
                    continue;
                }
            };
            queue_for(input, by_disk, key, id, pool);
            if key == CeilingKey::MinFreeInodes && pool.space.inodes == 0 {
                let complaint = WarningCode::NoEffect.says(format_args!(
                    "the filesystem of {} has no limit on inodes",
                    pool.label
                ));
                self.findings.warn(
                    complaint
                        .of_rule(&input.policy.rule(id).address)
                        .help("take out `min_free_inodes`"),
                );
            }
        }
        if let Some(cause) = unread {
            self.queues.unjudged.push((id, key, cause.clone()));
        } else if pools.is_empty() && graph.unread_rules().contains(&id) {
            let cause = Doubt::Unreadable.because("what the rule matches could not be read");
            self.queues.unjudged.push((id, key, cause));
        }
        let members = graph.members(id);
        for member in
            members.filter(|member| key != CeilingKey::Free || self.judgement.selected.has(*member))
        {
            let node = graph[member].node;
            match graph
                .with_parts(node)
                .find_map(|part| homes[part].as_ref().map(Option::as_ref).need().transpose())
            {
                None => {}
                Some(Err(cause)) => {
                    // What is due goes wherever it lies.
                    if !matches!(
                        self.judgement.combined_verdict(node),
                        CombinedVerdict::Delete(_)
                    ) {
                        self.findings.mark_unknown(node, cause.clone());
                    }
                    self.queues.unplaced.push(member);
                }
                Some(Ok(pool)) => {
                    let queue = queue_for(input, by_disk, key, id, pool);
                    queue
                        .members
                        .extend(self.frees_space(node).then_some(member));
                }
            }
        }
    }

    /// A move to the trash frees nothing.
    fn frees_space(&self, node: NodeId) -> bool {
        removal::trash(self.input, &self.judgement.selected, node).is_none()
    }

    /// Tells each queue which deletions count for it, and puts its members in order.
    fn fill(&self, by_disk: &mut ByDisk, homes: &Homes) {
        let Self {
            input,
            judgement,
            obstacles,
            ..
        } = *self;
        let graph = input.graph;
        let is_barred = |node: NodeId| {
            obstacles
                .doubt(node)
                .is_some_and(|cause| cause.doubt == Doubt::Barred)
        };
        let never_goes = Trace::from_roots(graph, obstacles, is_barred);
        let may_delete = |node: NodeId| {
            graph
                .claims_on(node)
                .any(|(_, claim)| !input.rule(claim).is_off())
        };
        // `--free` is about this run. Any other ceiling also counts on what a run with no flags deletes.
        let left_out = Trace::from_roots(graph, obstacles, |node| judgement.is_unselected(node));
        for (&(key, device), queue) in by_disk {
            for (node, home) in homes.iter() {
                let may_be_here = match home {
                    Reading::Known(pool) => pool
                        .as_ref()
                        .is_some_and(|pool| pool.space.device == device),
                    Reading::Unknown(_) => true,
                };
                let is_left_out = key == CeilingKey::Free && left_out.stays(node);
                if !may_be_here || never_goes.stays(node) {
                    continue;
                } else if graph.is_source(node) {
                    let is_selected = graph
                        .claims_on(node)
                        .any(|(id, _)| judgement.selected.has(id));
                    let counts = may_delete(node) && (is_selected || key != CeilingKey::Free);
                    queue.maybe_counted.extend(counts.then_some(node));
                } else if self.frees_space(node) && !is_left_out {
                    let counted = if matches!(home, Reading::Known(_)) {
                        &mut queue.counted
                    } else {
                        &mut queue.maybe_counted
                    };
                    counted.insert(node);
                }
            }
            let members = std::mem::take(&mut queue.members);
            queue.members = in_order_of(graph, members, |member| judgement.ages.place(member));
        }
    }

    /// `--free` needs just one filesystem, or nobody could say where the space is wanted.
    fn check_one_off(&mut self, by_disk: &mut ByDisk) {
        let describe = |queue: &Queue| {
            let rules: Vec<&str> = queue
                .targets
                .iter()
                .map(|target| &self.input.policy.rule(target.rule).address[..])
                .collect();
            Some(format!(
                "{} ({})",
                queue.pool.as_ref()?.path,
                rules.join(", ")
            ))
        };
        let one_off = by_disk
            .values()
            .filter(|queue| queue.key == CeilingKey::Free);
        let disks: Vec<String> = one_off.filter_map(describe).collect();
        let is_unknown = self
            .queues
            .unjudged
            .iter()
            .any(|(_, key, _)| *key == CeilingKey::Free);
        if disks.len() > 1 {
            by_disk.retain(|(key, _), _| *key != CeilingKey::Free);
            self.queues.refusal = Some(format!(
                "--free needs one filesystem, but the selected rules are on {}; choose with --only or --except",
                disks.join(" and ")
            ));
        } else if disks.is_empty() && !is_unknown {
            self.queues.refusal = Some("--free has no rule to work through: each selected one is off, quarantines, only trims or frees no space".into());
        }
    }

    /// Warns once for each filesystem that is short of inodes, and has no ceiling on them.
    pub(super) fn note_low_inodes(&mut self) -> Result<(), Pending> {
        let Input {
            kinds, selection, ..
        } = self.input;
        let selected = self
            .input
            .weighed_rules()
            .filter(|(_, rule)| selection.has_rule(rule));
        let on_disks: Vec<_> =
            all_answered(selected.map(|(id, rule)| Ok((rule, kinds.pools(id)?))))?;
        let with_ceiling = self
            .queues
            .all
            .iter()
            .filter(|queue| queue.key == CeilingKey::MinFreeInodes);
        let mut seen: Vec<u64> = with_ceiling
            .filter_map(|queue| Some(queue.pool.as_ref()?.space.device))
            .collect();
        for (rule, pools) in &on_disks {
            for pool in pools {
                let Reading::Known(Pool { label, space, .. }) = pool else {
                    continue;
                };
                if space.free_inodes < space.inodes.div_ceil(LOW_INODES)
                    && !seen.contains(&space.device)
                {
                    seen.push(space.device);
                    let message = format!(
                        "the filesystem of {label} has only {} of {} inodes free",
                        space.free_inodes, space.inodes
                    );
                    let complaint = WarningCode::LowInodes.says(message).of_rule(&rule.address);
                    self.findings
                        .warn(complaint.help("give the rule `min_free_inodes`, such as \"10%\""));
                }
            }
        }
        Ok(())
    }
}

/// The queue for a sort of ceiling on `pool`, in which the rule has its target.
fn queue_for<'q>(
    input: Input,
    by_disk: &'q mut ByDisk,
    key: CeilingKey,
    id: RuleId,
    pool: &Pool,
) -> &'q mut Queue {
    let rule = input.policy.rule(id);
    let space = pool.space;
    let (before, amount) = match key {
        CeilingKey::MinFree => (
            space.free,
            rule.min_free.map(|sizing| sizing.of(space.total)),
        ),
        // A filesystem that has no limit on inodes is never short of them.
        CeilingKey::MinFreeInodes => (
            space.free_inodes,
            rule.min_free_inodes
                .map(|sizing| sizing.of(space.inodes).min(space.inodes)),
        ),
        CeilingKey::Free => (0, input.selection.free),
        CeilingKey::MaxCount | CeilingKey::MaxSize => unreachable!("they are about no filesystem"),
    };
    let new = || Queue {
        pool: Some(pool.clone()),
        ..Queue::empty(key, before)
    };
    let queue = by_disk.entry((key, space.device)).or_insert_with(new);
    if !queue.targets.iter().any(|target| target.rule == id) {
        let amount = amount.expect("the rule has this ceiling");
        queue.targets.push(Target {
            rule: id,
            amount,
            scope: Some(pool.label.to_string()),
        });
    }
    queue
}
