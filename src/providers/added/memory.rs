//! The age of what is dated by sight, and what an apply saves for the next.

use std::collections::BTreeMap;

use super::nodes::{Node, Nodes};
use super::readings::Memory;
use super::selectors::Selectors;
use crate::model::{
    DAY, Doubt, NodeId, Plan, Reading, RuleId, Sighted, Sighting, Sightings, Time, Unknown,
    WarningCode,
};
use crate::policy::{Retention, Rule};
use crate::providers::draft::Draft;

/// What was noted under a wrong clock must not stay young until that time comes.
fn sighting(memory: &Memory, node: &Node, now: Time) -> Sighting {
    let earlier = memory.sightings.seen.get(&node.item.id);
    Sighting {
        first: earlier.map_or(memory.at, |it| it.first).min(now),
        used: earlier.and_then(|it| it.used).map(|time| time.min(now)),
    }
}

impl<'a> Nodes<'a> {
    fn memory(&self, node: &Node) -> Result<&'a Memory, Unknown> {
        let shelf = &self.shelves[node.shelf];
        let lacking = || Doubt::Invalid.because("its kind is not dated by sight");
        shelf.memory.clone().ok_or_else(lacking)?.need()
    }

    pub(super) fn first_seen(&self, node: &Node, now: Time) -> Result<Time, Unknown> {
        Ok(sighting(self.memory(node)?, node, now).first)
    }

    pub(super) fn is_new(&self, node: &Node) -> bool {
        matches!(self.memory(node), Ok(it) if !it.sightings.seen.contains_key(&node.item.id))
    }

    /// When it was last in use. That is left out for what stays in any case, so that the plan says what uses it and not
    /// that it is young. A unit leaves it out too, or it would be young for as long as one member uses another.
    pub(super) fn last_use(
        &self,
        node: &Node,
        rule: &Rule,
        now: Time,
    ) -> Result<Option<Time>, Unknown> {
        if let Some(cause) = &self.shelves[node.shelf].doubt {
            return Err(cause.clone());
        }
        Ok(match node.first_use {
            Some(_) => (!node.is_held && rule.unit.is_none()).then_some(now),
            None => sighting(self.memory(node)?, node, now).used,
        })
    }

    /// Where each run has a new state folder, nothing would ever be due.
    pub(super) fn warn_of_no_memory(&self, rules: &BTreeMap<RuleId, Selectors>, draft: &mut Draft) {
        for (id, selectors) in rules.iter().filter(|(_, it)| it.is_dated_by_sight) {
            let rule = draft.context.policy.rule(*id);
            let shelves = self
                .shelves
                .iter()
                .filter(|it| it.rules.contains(id) && !it.items.is_empty());
            let mut memories = shelves.map(|it| &it.memory).peekable();
            if !matches!(rule.retention, Some(Retention::Off | Retention::Immediate))
                && draft.context.selection.destroy.is_none()
                && memories.peek().is_some()
                && memories.all(|it| matches!(it, Some(Reading::Known(Memory { saved: None, .. }))))
            {
                let word = selectors.kind.word();
                let complaint = WarningCode::NoEffect.says(format_args!(
                    "a {word}'s age counts from the first apply that sees it, and there has been none"
                ));
                draft.warn(complaint.of_rule(&rule.address).help(
                    "keep lapse's state folder and the policy's `name` from one apply to the next, or write since = \"created\"",
                ));
            }
        }
    }

    /// For each shelf that has changed since an apply saved it, what is to be saved now.
    pub fn sighted(&self, plan: &Plan) -> Vec<Sighted> {
        let mut all = vec![Sightings::default(); self.shelves.len()];
        let resource = |node: &NodeId| &plan.resources[node.index()];
        for (number, node) in &self.all {
            let Ok(memory) = self.memory(node) else {
                continue;
            };
            let (own, id) = (&mut all[node.shelf], &node.item.id);
            if node.kind.is_dated_by_sight && !node.is_a_follower() {
                let mut sighting = sighting(memory, node, plan.at);
                if node.first_use.is_some() {
                    // If it goes, its users go first. The look after that must not find it young.
                    sighting.used = (!resource(number).goes()).then_some(plan.at);
                }
                own.seen.insert(id.clone(), sighting);
            }
            if node.leaders.iter().any(|it| resource(it).goes()) {
                let after = node
                    .leaders
                    .iter()
                    .map(|it| self.all[it].item.thing_or_id().into());
                own.owed.insert(id.clone(), after.collect());
            } else if let Some(after) = memory.sightings.owed.get(id) {
                let is_left_over = node.leaders.is_empty();
                own.owed
                    .extend(is_left_over.then(|| (id.clone(), after.clone())));
            }
        }
        let to_save = self
            .shelves
            .iter()
            .zip(all)
            .filter_map(|(shelf, mut sightings)| {
                let Some(Reading::Known(memory)) = shelf.memory else {
                    return None;
                };
                if shelf.doubt.is_some() {
                    sightings.owed.extend(memory.sightings.owed.clone());
                }
                let is_recent = memory.saved.is_some_and(|it| plan.at.since(it) < DAY);
                (!is_recent || sightings != memory.sightings).then(|| Sighted {
                    place: shelf.place.to_string(),
                    part: shelf.part.clone(),
                    sightings,
                })
            });
        to_save.collect()
    }
}
