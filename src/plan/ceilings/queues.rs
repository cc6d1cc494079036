//! The queues that ceilings take from, and how far over its target each one is.

use std::collections::BTreeMap;

use crate::model::*;
use crate::plan::due::{self, Member};
use crate::plan::passengers;
use crate::plan::removal::quarantine;
use crate::plan::sizes::{Scales, is_unsized};
use crate::plan::world::{Claim, Node, Thing, World};
use crate::policy::RuleKind;

pub struct Queue {
    pub key: CeilingKey,
    /// The group of a `max_count`, or the folder of a `min_free`.
    pub scope: Option<String>,
    /// Oldest first.
    pub members: Vec<Member>,
    /// The nodes whose deletion counts towards the target.
    pub counted: HashSet<usize>,
    /// The count, the size or the free space before the plan.
    pub before: u64,
    pub targets: Vec<(RuleId, u64)>,
    /// For `min_free`: the nodes that may or may not be on its filesystem.
    unplaced: Vec<usize>,
}

/// How much a set of deletions does for one queue.
#[derive(Default)]
pub struct Progress<'a> {
    scales: Scales<'a>,
    pub done: u64,
}

pub fn might_free_anything(world: &World, node: usize) -> bool {
    world.nodes[node].doubt.is_some() && is_unsized(&world.nodes[node])
}

impl Queue {
    /// Something that could not be read, and that might free all the space that `min_free` asks for.
    pub fn obscured_by(&self, world: &World, goes: impl Fn(usize) -> bool) -> Option<usize> {
        let might_be_taken = |node: &Node| !node.is_fixed() && node.claims.iter().any(|claim| claim.reached);
        let unread = self.unplaced.iter().filter(|node| {
            world.nodes[**node].kind() == Kind::Source || goes(**node) || might_be_taken(&world.nodes[**node])
        });
        let unmeasured = self
            .counted
            .iter()
            .filter(|node| self.key == CeilingKey::MinFree && goes(**node) && might_free_anything(world, **node));
        unread.chain(unmeasured).copied().min()
    }

    /// Whether a `max_size` total leaves out one of these nodes.
    pub fn lacks_a_size(&self, world: &World, among: impl Fn(usize) -> bool) -> bool {
        self.key == CeilingKey::MaxSize
            && self.counted.iter().any(|node| is_unsized(&world.nodes[*node]) && among(*node))
    }

    /// How much has to go to meet a rule's target.
    pub fn excess(&self, rule: RuleId) -> u64 {
        let over = |target: u64| {
            if self.key == CeilingKey::MinFree {
                target.saturating_sub(self.before)
            } else {
                self.before.saturating_sub(target)
            }
        };
        self.targets.iter().filter(|(id, _)| *id == rule).map(|(_, target)| over(*target)).sum()
    }

    pub fn advance<'a>(&self, world: &World<'a>, progress: &mut Progress<'a>, nodes: impl IntoIterator<Item = usize>) {
        let rides_to_trash = |node: usize| {
            world
                .carrier(node)
                .is_some_and(|folder| world.nodes[folder].is_loose() && quarantine(world, folder).is_some())
        };
        let counts =
            |node: &usize| self.counted.contains(node) && !(self.key == CeilingKey::MinFree && rides_to_trash(*node));
        for node in nodes.into_iter().filter(counts) {
            let gain = if self.key == CeilingKey::MaxCount { 1 } else { progress.scales.add(world, node) };
            progress.done = progress.done.saturating_add(gain);
        }
    }

    pub fn progress<'a>(&self, world: &World<'a>, goes: impl Fn(usize) -> bool) -> Progress<'a> {
        let mut progress = Progress::default();
        self.advance(world, &mut progress, self.counted.iter().copied().filter(|node| goes(*node)));
        progress
    }
}

/// Users come before what they use, and free space last, since it counts what all the others take.
pub fn all(world: &mut World) -> Vec<Queue> {
    let mut rules: Vec<_> = world.policy.each_rule().filter(|(_, rule)| rule.has_ceiling() && !rule.is_off()).collect();
    rules.sort_by_key(|(_, rule)| match rule.kind {
        // With no retention they hold no folder, and can count what goes with one.
        RuleKind::Logs | RuleKind::Files if passengers::may_ride(rule) && rule.retention.is_none() => {
            (RuleKind::Folders, true)
        }
        kind => (kind, false),
    });
    let mut queues = Vec::new();
    for &(id, rule) in &rules {
        if let Some(target) = rule.max_count {
            queues.extend(due::groups(world, id).into_iter().map(|(group, members)| Queue {
                key: CeilingKey::MaxCount,
                scope: (!group.is_empty()).then(|| group.to_string()),
                counted: members.iter().map(|(node, _)| *node).collect(),
                before: members.len() as u64,
                members,
                targets: vec![(id, target)],
                unplaced: Vec::new(),
            }));
        }
        if let Some(target) = rule.max_size {
            let members = sorted(world, due::members(world, id));
            let whole: HashSet<_> = members.iter().flat_map(|(node, _)| world.bundle(*node)).collect();
            let inside = world.paths.clone().filter(|node| world.above(*node).any(|folder| whole.contains(&folder)));
            let counted = whole.iter().copied().chain(inside).collect();
            let before = Scales::of(world, whole).total;
            queues.push(Queue {
                key: CeilingKey::MaxSize,
                scope: None,
                members,
                counted,
                before,
                targets: vec![(id, target)],
                unplaced: Vec::new(),
            });
        }
        if rule.weighs() {
            note_unsized(world, id);
        }
    }
    let freeing: Vec<_> = rules.iter().filter(|(_, rule)| rule.min_free.is_some()).map(|(id, _)| *id).collect();
    if !freeing.is_empty() {
        queues.extend(by_filesystem(world, &freeing));
    }
    queues
}

fn sorted(world: &World, mut members: Vec<Member>) -> Vec<Member> {
    members.sort_by(|a, b| due::oldest_first(world, *a, *b));
    members
}

/// With a size missing, nobody can say that a ceiling is met.
fn note_unsized(world: &mut World, rule: RuleId) {
    let lacks = |node: usize| world.bundle(node).find(|node| is_unsized(&world.nodes[*node]));
    let missing: Vec<_> =
        due::members(world, rule).into_iter().filter_map(|(node, at)| Some((node, at, lacks(node)?))).collect();
    if let Some((_, _, first)) = missing.first() {
        let address = &world.policy.rule(rule).address;
        world.warnings.insert(format!(
            "{address}: its total leaves out {} of unknown size, such as {}",
            counted(missing.len(), "resource"),
            world.nodes[*first].name
        ));
    }
    for (node, at, part) in missing {
        if let Some(unknown) = world.nodes[part].doubt.clone() {
            world.nodes[node].distrust(*unknown);
        }
        world.nodes[node].claims[at].reached = true;
    }
}

/// One queue for each filesystem, shared by all the rules with `min_free` there.
fn by_filesystem(world: &mut World, rules: &[RuleId]) -> Vec<Queue> {
    let on_engine = rules.iter().any(|rule| world.policy.rule(*rule).mentions_docker());
    let engine = on_engine.then(|| world.asker.ask(ask::EngineSpace {}));
    let sites: Vec<_> = world
        .sites
        .iter()
        .map(|site| (site.folder.clone(), world.asker.ask(ask::Space { path: site.folder.clone() })))
        .collect();
    let place = |world: &World, node: usize| match world.nodes[node].thing {
        Thing::Path(_) => world.nodes[node]
            .claims
            .first()
            .map(|claim| &sites[claim.site as usize])
            .map(|(folder, space)| (Some(folder), space)),
        Thing::Container(_) | Thing::Volume(_) | Thing::Image(..) | Thing::Cache(_) => {
            engine.as_ref().map(|space| (None, space))
        }
        _ => None,
    };
    let mut queues: BTreeMap<u64, Queue> = BTreeMap::new();
    for &rule in rules {
        for (node, at) in due::members(world, rule) {
            let found = world.bundle(node).find_map(|node| place(world, node));
            let (folder, space) = match found {
                Some((folder, Ok(space))) => (folder, space),
                Some((_, Err(unknown))) => {
                    world.nodes[node].distrust(unknown.clone());
                    world.nodes[node].claims[at].reached = true;
                    continue;
                }
                None => {
                    let record = &mut world.nodes[node];
                    record.claims[at].reached |= matches!(&record.thing, Thing::Record(_, key) if key.owns_unseen);
                    continue;
                }
            };
            let queue = queues.entry(space.device).or_insert_with(|| Queue {
                key: CeilingKey::MinFree,
                scope: Some(folder.map_or("the engine's data folder".into(), Text::to_string)),
                members: Vec::new(),
                counted: HashSet::default(),
                before: space.free,
                targets: Vec::new(),
                unplaced: Vec::new(),
            });
            // A move to the trash frees nothing.
            queue.members.extend(quarantine(world, node).is_none().then_some((node, at)));
            if !queue.targets.iter().any(|(id, _)| *id == rule) {
                queue.targets.extend(world.policy.rule(rule).min_free.map(|free| (rule, free.of(space.total))));
            }
        }
    }
    for index in (0..world.nodes.len())
        .filter(|&node| world.nodes[node].kind() == Kind::Source || quarantine(world, node).is_none())
    {
        let node = &world.nodes[index];
        let may_delete =
            |claim: &Claim| !world.rule(claim).is_off() && (on_engine || world.rule(claim).docker().is_none());
        let space = match &node.thing {
            Thing::Record(_, key) if key.owns_unseen => None,
            Thing::Source if !node.claims.iter().any(may_delete) => continue,
            Thing::Source => sites
                .iter()
                .find(|(folder, _)| {
                    below(&node.name, folder).is_some()
                        && node.claims.iter().all(|claim| world.rule(claim).paths().is_some())
                })
                .map(|(_, space)| space),
            _ => match place(world, index) {
                Some((_, space)) => Some(space),
                None => continue,
            },
        };
        // What cannot be placed may be on any of the filesystems.
        let device = if let Some(Ok(space)) = space { Some(space.device) } else { None };
        for (_, queue) in queues.iter_mut().filter(|(own, _)| device.is_none_or(|device| device == **own)) {
            if device.is_some() && node.kind() != Kind::Source {
                queue.counted.insert(index);
            } else {
                queue.unplaced.push(index);
            }
        }
    }
    queues.into_values().map(|queue| Queue { members: sorted(world, queue.members), ..queue }).collect()
}
