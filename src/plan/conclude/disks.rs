//! What an apply needs in order to measure the free space as it goes.

use std::collections::BTreeMap;

use crate::model::{Disk, Eviction, Goal, Resource};
use crate::plan::ceilings::{self, Evictions, Facts, Queues};

pub fn disks(
    facts: Facts,
    queues: &Queues,
    evictions: &Evictions,
    resources: &[Resource],
) -> Vec<Disk> {
    let policy = facts.input.policy;
    let mut disks: BTreeMap<u64, Disk> = BTreeMap::new();
    for queue in &queues.all {
        let selected = queue
            .targets
            .iter()
            .filter(|target| facts.input.selection.has_rule(policy.rule(target.rule)));
        let targets: Vec<_> = selected
            .map(|target| (target.rule, target.amount))
            .collect();
        let Some(pool) = queue.pool.as_ref().filter(|_| !targets.is_empty()) else {
            continue;
        };
        let new = || Disk {
            pool: pool.clone(),
            mount_point: None,
            goals: Vec::new(),
            evictions: Vec::new(),
        };
        disks
            .entry(pool.space.device)
            .or_insert_with(new)
            .goals
            .push(Goal {
                key: queue.key,
                targets,
                estimates: ceilings::estimates(facts, queue, evictions, resources),
            });
    }
    for step in evictions.for_space() {
        let taken = &resources[step.taken.index()];
        let gone = step.gone.iter().map(|node| node.index());
        if let Some(disk) = disks.get_mut(&step.device).filter(|_| taken.goes()) {
            disk.evictions.push(Eviction {
                rules: taken.rules.clone(),
                resources: gone.filter(|index| resources[*index].goes()).collect(),
            });
        }
    }
    disks.into_values().collect()
}
