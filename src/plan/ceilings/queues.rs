//! Lines the resources up for each ceiling.

use super::queue::{Queue, Queues, Target};
use crate::model::{
    CeilingKey, ClaimId, HashMap, HashSet, NodeId, Pending, RuleId, WarningCode, counted,
};
use crate::plan::contents;
use crate::plan::findings::Findings;
use crate::plan::groups::{Group, oldest_first};
use crate::plan::input::Input;
use crate::plan::judgement::Judgement;
use crate::plan::obstacles::Obstacles;
use crate::plan::sizes::{FreedBytes, Sizes};
use crate::policy::Rule;

/// Also marks as unknown what a ceiling could not place or measure.
pub fn line_up(
    input: Input,
    judgement: &Judgement,
    sizes: &Sizes,
    obstacles: &Obstacles,
) -> Result<(Queues, Findings), Pending> {
    let mut rules: Vec<(RuleId, &Rule)> = input
        .weighed_rules()
        .filter(|(_, rule)| input.selection.has_ceiling(rule))
        .collect();
    rules.sort_by_key(|(_, rule)| turn(rule));
    let mut lining = QueueBuilder {
        input,
        judgement,
        sizes,
        obstacles,
        queues: Queues::default(),
        findings: Findings::default(),
    };
    let has_ceiling = |id: &&ClaimId| input.selection.has_ceiling(input.rule(&input.graph[**id]));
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
        if input.selection.weighs_sizes(rule) {
            lining.note_unmeasured(id, rule);
        }
    }
    // Free space comes last, since it counts what all the others take.
    lining.add_pools(&rules)?;
    lining.note_low_inodes()?;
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

pub(super) struct QueueBuilder<'a> {
    pub input: Input<'a>,
    pub judgement: &'a Judgement<'a>,
    sizes: &'a Sizes,
    pub obstacles: &'a Obstacles,
    pub queues: Queues,
    pub findings: Findings,
}

impl QueueBuilder<'_> {
    fn add_counts(&mut self, rule: RuleId, amount: u64) {
        let graph = self.input.graph;
        if self.judgement.groups.of(rule).is_empty() {
            let targets = vec![Target {
                rule,
                amount,
                scope: None,
            }];
            self.queues.all.push(Queue {
                targets,
                ..Queue::empty(CeilingKey::MaxCount, 0)
            });
        }
        for group @ Group { name, .. } in self.judgement.groups.of(rule) {
            // A restored set is counted only once `amount` others are newer, when it can push none of them out.
            let mut newest_first: Vec<&[ClaimId]> = Vec::new();
            for set in group.sets().rev() {
                if newest_first.len() as u64 >= amount || !self.judgement.ages.has_restored(set) {
                    newest_first.push(set);
                }
            }
            let counted_sets = || newest_first.iter().rev().copied();
            let members: Vec<ClaimId> = counted_sets().flatten().copied().collect();
            let set_members: Vec<Vec<ClaimId>> = counted_sets()
                .filter(|set| set.len() > 1)
                .map(Vec::from)
                .collect();
            let mut sets = HashMap::default();
            for (number, set) in set_members.iter().enumerate() {
                sets.extend(set.iter().map(|member| (graph[*member].node, number)));
            }
            let scope = (!name.is_empty()).then(|| name.to_string());
            self.queues.all.push(Queue {
                counted: members.iter().map(|member| graph[*member].node).collect(),
                members,
                sets,
                set_members,
                targets: vec![Target {
                    rule,
                    amount,
                    scope,
                }],
                ..Queue::empty(CeilingKey::MaxCount, newest_first.len() as u64)
            });
        }
    }

    fn add_size(&mut self, rule: RuleId, amount: u64) {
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
        let before = FreedBytes::of(graph, self.sizes.taken(), own.iter().copied()).total();
        self.queues.all.push(Queue {
            members,
            counted: own.iter().copied().chain(inside).collect(),
            targets: vec![Target {
                rule,
                amount,
                scope: None,
            }],
            ..Queue::empty(CeilingKey::MaxSize, before)
        });
    }

    fn note_unmeasured(&mut self, id: RuleId, rule: &Rule) {
        let graph = self.input.graph;
        let mut examples = Vec::new();
        for member in graph.members(id) {
            let node = graph[member].node;
            let Some(part) = graph
                .with_parts(node)
                .find(|part| self.sizes.freed[*part].is_missing())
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
            let complaint = WarningCode::UnknownSize
                .says(message)
                .of_rule(&rule.address);
            self.findings
                .warn(complaint.help("let lapse read all of it, or `exclude` it"));
        }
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
            |node: &NodeId| self.sizes.freed[*node].is_missing() || graph.is_incomplete(*node);
        for queue in &mut self.queues.all {
            let lacks_a_size =
                queue.key == CeilingKey::MaxSize && queue.counted.iter().any(may_weigh_more);
            queue.is_incomplete = lacks_a_size
                || queue
                    .targets
                    .iter()
                    .any(|target| incomplete.contains(&target.rule));
        }
    }
}
