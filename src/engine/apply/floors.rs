//! What floors have kept in the stead of each deletion. If one of those has gone, the floors have to
//! pick anew.

use std::sync::Arc;

use crate::model::{HashMap, HashSet, Identity, Plan, Text};
use crate::providers::Glance;

#[derive(Default)]
pub struct Floors {
    /// For each group, what its floors have picked.
    picked: Vec<Vec<Identity>>,
    /// For each group, a glance at those of its picks that are paths.
    glances: Vec<Option<Arc<Glance>>>,
    /// Each deletion with a group that it is in, sorted.
    groups: Vec<(usize, usize)>,
}

impl Floors {
    pub fn of(plan: &Plan) -> Self {
        Self::renumbered(plan, Some)
    }

    /// From a later plan. `places` has the index there of each resource of the plan that is applied.
    pub fn of_later(later: &Plan, places: impl Iterator<Item = (usize, usize)>) -> Self {
        if later.floors.is_empty() {
            return Self::default();
        }
        let planned: HashMap<usize, usize> =
            places.map(|(planned, later)| (later, planned)).collect();
        Self::renumbered(later, |index| planned.get(&index).copied())
    }

    fn renumbered(plan: &Plan, planned: impl Fn(usize) -> Option<usize>) -> Self {
        let mut floors = Self::default();
        for (number, group) in plan.floors.iter().enumerate() {
            let picked = group
                .picked
                .iter()
                .map(|index| plan.resources[*index].identity());
            let picked: Vec<Identity> = picked.collect();
            let paths: Arc<[Text]> = picked
                .iter()
                .filter(|it| it.kind.is_path())
                .map(|it| it.alias.clone())
                .collect();
            floors
                .glances
                .push((!paths.is_empty()).then(|| Arc::new(Glance::at_picks(paths))));
            floors.picked.push(picked);
            let going = group.going.iter().filter_map(|index| planned(*index));
            floors.groups.extend(going.map(|index| (index, number)));
        }
        floors.groups.sort_unstable();
        floors
    }

    fn groups_of(&self, deletion: usize) -> impl Iterator<Item = usize> {
        let first = self.groups.partition_point(|(index, _)| *index < deletion);
        let own = self.groups[first..]
            .iter()
            .take_while(move |(index, _)| *index == deletion);
        own.map(|(_, group)| *group)
    }

    pub fn glances(&self, deletion: usize) -> impl Iterator<Item = &Arc<Glance>> {
        self.groups_of(deletion)
            .flat_map(|group| &self.glances[group])
    }

    pub fn picked_instead_of(&self, deletions: &[usize]) -> Vec<Identity> {
        let groups: HashSet<usize> = deletions
            .iter()
            .flat_map(|it| self.groups_of(*it))
            .collect();
        groups
            .into_iter()
            .flat_map(|group| self.picked[group].clone())
            .collect()
    }
}
