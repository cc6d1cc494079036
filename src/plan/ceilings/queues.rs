//! Lines the resources up for each ceiling.

use std::collections::BTreeMap;

use super::queue::{Queue, Queues};
use crate::model::{
    Answered, CeilingKey, ClaimId, HashMap, HashSet, NodeId, Pending, Reading, RuleId, Table,
    WarningCode, all_answered, counted,
};
use crate::plan::findings::Findings;
use crate::plan::groups::{Group, oldest_first};
use crate::plan::input::Input;
use crate::plan::judgement::Judgement;
use crate::plan::kinds::Pool;
use crate::plan::obstacles::Obstacles;
use crate::plan::sizes::{FreedBytes, Sizes};
use crate::plan::{contents, removal};
use crate::policy::{Rule, Sizing};

/// Also marks as unknown what a ceiling could not place or measure.
pub fn line_up(
    input: Input,
    judgement: &Judgement,
    sizes: &Sizes,
    obstacles: &Obstacles,
) -> Result<(Queues, Findings), Pending> {
    let mut rules: Vec<(RuleId, &Rule)> = input
        .weighed_rules()
        .filter(|(_, rule)| rule.has_ceiling())
        .collect();
    rules.sort_by_key(|(_, rule)| turn(rule));
    let mut lining = Lining {
        input,
        judgement,
        sizes,
        obstacles,
        queues: Queues::default(),
        findings: Findings::default(),
    };
    let has_ceiling = |id: &&ClaimId| input.rule(&input.graph[**id]).has_ceiling();
    lining
        .queues
        .unplaced
        .extend(judgement.groups.ungrouped.iter().filter(has_ceiling));
    for &(id, rule) in &rules {
        if let Some(target) = rule.max_count {
            lining.add_counts(id, target);
        }
        if let Some(target) = rule.max_size {
            lining.add_size(id, target);
        }
        if rule.has_byte_ceiling() {
            lining.note_unmeasured(id, rule);
        }
    }
    // Free space comes last, since it counts what all the others take.
    let freeing: Vec<_> = rules
        .iter()
        .filter_map(|(id, rule)| Some((*id, rule.min_free?)))
        .collect();
    if !freeing.is_empty() {
        lining.add_pools(&freeing)?;
    }
    lining.mark_incomplete();
    Ok((lining.queues, lining.findings))
}

/// A rule whose resources keep no parent waits for the rules of those parents, and can then count
/// what goes with them.
fn turn(rule: &Rule) -> u8 {
    let keeps_no_parent = rule.retention.is_none() && contents::may_go_with_parent(rule);
    if keeps_no_parent {
        rule.kind.turn_as_contents
    } else {
        rule.kind.turn
    }
}

struct Lining<'a> {
    input: Input<'a>,
    judgement: &'a Judgement<'a>,
    sizes: &'a Sizes,
    obstacles: &'a Obstacles,
    queues: Queues,
    findings: Findings,
}

fn empty_queue(key: CeilingKey, scope: Option<String>, before: u64) -> Queue {
    Queue {
        key,
        scope,
        members: Vec::new(),
        counted: HashSet::default(),
        sets: HashMap::default(),
        set_members: Vec::new(),
        maybe_counted: HashSet::default(),
        before,
        targets: Vec::new(),
        is_incomplete: false,
    }
}

impl Lining<'_> {
    fn add_counts(&mut self, rule: RuleId, target: u64) {
        let graph = self.input.graph;
        for group @ Group { name, members, .. } in self.judgement.groups.of(rule) {
            let set_members: Vec<Vec<ClaimId>> = group
                .sets()
                .filter(|set| set.len() > 1)
                .map(Vec::from)
                .collect();
            let mut sets = HashMap::default();
            for (number, set) in set_members.iter().enumerate() {
                sets.extend(set.iter().map(|member| (graph[*member].node, number)));
            }
            let scope = (!name.is_empty()).then(|| name.to_string());
            self.queues.all.push(Queue {
                members: members.clone(),
                counted: members.iter().map(|member| graph[*member].node).collect(),
                sets,
                set_members,
                targets: vec![(rule, target)],
                ..empty_queue(CeilingKey::MaxCount, scope, group.sets().len() as u64)
            });
        }
    }

    fn add_size(&mut self, rule: RuleId, target: u64) {
        let graph = self.input.graph;
        let members = oldest_first(graph, &self.judgement.ages, graph.members(rule).collect());
        let own: HashSet<NodeId> = members
            .iter()
            .flat_map(|member| graph.with_parts(graph[*member].node))
            .collect();
        let inside = graph.nodes().filter(|node| {
            graph
                .ancestors(*node)
                .any(|ancestor| own.contains(&ancestor))
        });
        let before = FreedBytes::of(graph, self.sizes, own.iter().copied()).total();
        self.queues.all.push(Queue {
            members,
            counted: own.iter().copied().chain(inside).collect(),
            targets: vec![(rule, target)],
            ..empty_queue(CeilingKey::MaxSize, None, before)
        });
    }

    fn note_unmeasured(&mut self, id: RuleId, rule: &Rule) {
        let graph = self.input.graph;
        let mut examples = Vec::new();
        for member in graph.members(id) {
            let node = graph[member].node;
            let Some(part) = graph
                .with_parts(node)
                .find(|part| self.sizes[*part].is_missing())
            else {
                continue;
            };
            if let Some(cause) = self.obstacles.doubt(part) {
                self.findings.mark_unknown(node, cause.clone());
            }
            self.queues.unmeasured.push(member);
            examples.push(&graph[part].name);
        }
        if let Some(example) = examples.first() {
            let message = format!(
                "its total leaves out {} of unknown size, such as {example}",
                counted(examples.len(), "resource")
            );
            self.findings.warn(
                WarningCode::UnknownSize
                    .says(message)
                    .of_rule(&rule.address),
            );
        }
    }

    /// One queue for each filesystem, shared by all the rules with `min_free` there.
    fn add_pools(&mut self, rules: &[(RuleId, Sizing)]) -> Result<(), Pending> {
        let Input { graph, kinds, .. } = self.input;
        let pools: Table<NodeId, Reading<Option<Pool>>> =
            all_answered(graph.nodes().map(|node| kinds.pool(node).answered()))?;
        // A move to the trash frees nothing.
        let frees_space =
            |node: NodeId| removal::trash(self.input, &self.judgement.selected, node).is_none();

        let mut by_device: BTreeMap<u64, Queue> = BTreeMap::new();
        for &(rule, min_free) in rules {
            for member in graph.members(rule) {
                let node = graph[member].node;
                match graph
                    .with_parts(node)
                    .find_map(|part| pools[part].as_ref().map(Option::as_ref).transpose())
                {
                    None => {}
                    Some(Err(cause)) => {
                        self.findings.mark_unknown(node, cause.clone());
                        self.queues.unplaced.push(member);
                    }
                    Some(Ok(pool)) => {
                        let new = || {
                            empty_queue(
                                CeilingKey::MinFree,
                                Some(pool.label.to_string()),
                                pool.free,
                            )
                        };
                        let queue = by_device.entry(pool.device).or_insert_with(new);
                        if frees_space(node) {
                            queue.members.push(member);
                        }
                        if !queue.targets.iter().any(|(id, _)| *id == rule) {
                            queue.targets.push((rule, min_free.of(pool.total)));
                        }
                    }
                }
            }
        }

        let may_delete = |node: NodeId| {
            graph
                .claims_on(node)
                .any(|(_, claim)| !self.input.rule(claim).is_off())
        };
        for (device, mut queue) in by_device {
            for (node, pool) in pools.iter() {
                let is_here = match pool {
                    Ok(pool) => pool.as_ref().is_some_and(|pool| pool.device == device),
                    Err(_) => true,
                };
                if !is_here {
                    continue;
                }
                if graph.is_source(node) {
                    queue.maybe_counted.extend(may_delete(node).then_some(node));
                } else if frees_space(node) {
                    let counted = if pool.is_ok() {
                        &mut queue.counted
                    } else {
                        &mut queue.maybe_counted
                    };
                    counted.insert(node);
                }
            }
            queue.members = oldest_first(graph, &self.judgement.ages, queue.members);
            self.queues.all.push(queue);
        }
        Ok(())
    }

    fn mark_incomplete(&mut self) {
        let graph = self.input.graph;
        let mut incomplete = graph.unread_rules();
        incomplete.extend(
            self.queues
                .unplaced
                .iter()
                .chain(&self.queues.unmeasured)
                .map(|id| graph[*id].rule),
        );
        let may_weigh_more =
            |node: &NodeId| self.sizes[*node].is_missing() || graph.is_incomplete(*node);
        for queue in &mut self.queues.all {
            let lacks_a_size =
                queue.key == CeilingKey::MaxSize && queue.counted.iter().any(may_weigh_more);
            queue.is_incomplete = lacks_a_size
                || queue
                    .targets
                    .iter()
                    .any(|(rule, _)| incomplete.contains(rule));
        }
    }
}
