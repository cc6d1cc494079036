//! The readings for a snapshot.

use jiff::tz::TimeZone;

use super::{Interrupted, Observer};
use crate::model::*;
use crate::plan::{Depth, Questions, Selection};
use crate::policy::Policy;

impl Observer<'_> {
    /// All that the policy matches, measured and probed, and what a new ceiling or quarantine would need too.
    pub fn survey(self, policy: &Policy, now: Time, zone: &TimeZone) -> Result<(Inventory, Plan), Interrupted> {
        let mut inventory = Inventory::default();
        let plan = self.plan(
            policy,
            &mut inventory,
            &Selection { depth: Depth::Everything, ..Selection::default() },
            now,
            zone,
        )?;
        let folders = fixed_folders(&inventory);
        let mut more: Questions = folders
            .iter()
            .map(|path| ask::Space { path: path.clone() }.into())
            .chain([ask::Restored {}.into()])
            .collect();
        if let Some(Ok(endpoint)) = inventory.get(ask::Endpoint {}).filter(|_| policy.mentions_docker()) {
            more.extend([
                ask::EngineSpace {}.into(),
                ask::Events {}.into(),
                ask::Memory { engine: endpoint.address.clone() }.into(),
            ]);
        }
        more.retain(|question| !inventory.has(question));
        self.answer(&mut inventory, more)?;
        drop_other_business(&mut inventory, &folders);
        Ok((inventory, plan))
    }
}

fn fixed_folders(inventory: &Inventory) -> HashSet<Text> {
    let folder = |(_, reading): (_, &Reading<Answer>)| match reading {
        Ok(Answer::Scan(Matches { folder: Some(path), .. }) | Answer::Owned(Located { within: path, .. })) => {
            Some(path.clone())
        }
        _ => None,
    };
    inventory.iter().filter_map(folder).collect()
}

/// A snapshot leaves its host, so it keeps only the processes' uses of what is in the policy's folders.
fn drop_other_business(inventory: &mut Inventory, folders: &HashSet<Text>) {
    let Some(Ok(mut processes)) = inventory.get(ask::Processes {}).map(|reading| reading.cloned()) else { return };
    let is_inside =
        |path: &Text| folders.contains(path) || folders_above(path).any(|folder| folders.contains(&Text::from(folder)));
    let mut ids = HashSet::default();
    for (question, reading) in inventory.iter() {
        match (question, reading) {
            (_, Ok(Answer::Scan(matches))) => {
                ids.extend(matches.entries.iter().chain(&matches.leftovers).map(|entry| entry.stat.id))
            }
            (_, Ok(Answer::Owned(located))) => ids.extend(located.entry.iter().map(|entry| entry.stat.id)),
            (_, Ok(Answer::Tree(tree))) => ids.extend(tree.open.iter().map(|(_, id)| *id)),
            (Question::Above(asked), Ok(Answer::Above(above))) if is_inside(&asked.folder) => ids.extend([above.id]),
            _ => {}
        }
    }
    for user in &mut processes.users {
        user.uses.iter_mut().for_each(|used| used.path = used.path.take().filter(is_inside));
        user.uses.retain(|used| used.path.is_some() || ids.contains(&used.id));
        if user.uses.is_empty() {
            user.command = Text::default();
        }
    }
    inventory.insert(ask::Processes {}.into(), Ok(Answer::Processes(processes)));
}
