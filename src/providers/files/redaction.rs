//! What a snapshot leaves out of a host's processes.

use super::readings::{Answer, Question, ask};
use crate::model::{HashMap, HashSet, Reading, Text, User, folders_above};
use crate::providers::Inventory;

/// Keeps only the uses of what is in the policy's folders.
pub fn redact(inventory: &mut Inventory) {
    let Some(Reading::Known(mut processes)) = inventory
        .get(ask::Processes {})
        .map(|reading| reading.map(Clone::clone))
    else {
        return;
    };
    let mut folders = HashSet::default();
    let mut ids = HashSet::default();
    let mut above = Vec::new();
    for pair in super::known(inventory) {
        match pair {
            (_, Answer::Scan(matches) | Answer::Stores(matches)) => {
                folders.extend(matches.folder.as_deref());
                ids.extend(
                    matches
                        .entries
                        .iter()
                        .chain(&matches.leftovers)
                        .map(|entry| entry.stat.id),
                );
            }
            (Question::Recognised(asked), Answer::Recognised(found)) => {
                let projects = found
                    .made
                    .iter()
                    .flat_map(|it| it.project.iter().chain(&it.users));
                folders.extend(projects.chain([&asked.folder]).map(|it| &it[..]));
            }
            (_, Answer::Owned(located)) => {
                folders.insert(&located.within[..]);
                ids.extend(located.entry.iter().map(|entry| entry.stat.id));
            }
            (_, Answer::Listing(listing)) => ids.extend([listing.entry.stat.id]),
            (_, Answer::Tree(tree)) => ids.extend(tree.open.iter().map(|(_, id)| *id)),
            (Question::Above(asked), Answer::Above(found)) => above.push((&asked.folder, found.id)),
            _ => {}
        }
    }
    let is_inside = |path: &Text| {
        folders.contains(&path[..]) || folders_above(path).any(|folder| folders.contains(folder))
    };
    ids.extend(
        above
            .into_iter()
            .filter(|(folder, _)| is_inside(folder))
            .map(|(_, id)| id),
    );
    for user in &mut processes.users {
        for used in &mut user.uses {
            used.path = used.path.take().filter(is_inside);
        }
        user.uses
            .retain(|used| used.path.is_some() || used.id.is_some_and(|id| ids.contains(&id)));
    }
    for namespace in &mut processes.namespaces {
        namespace.needs.retain(|need| is_inside(&need.path));
    }
    processes
        .namespaces
        .retain(|namespace| !namespace.needs.is_empty());
    let mut watches = inventory
        .get(ask::Watches {})
        .map(|reading| reading.map(Clone::clone));
    let mut holders: HashSet<u32> = HashSet::default();
    if let Some(Reading::Known(watches)) = &mut watches {
        watches.retain(|(id, _)| ids.contains(id));
        holders.extend(watches.iter().map(|(_, pid)| pid));
    }
    holders.extend(
        processes
            .namespaces
            .iter()
            .flat_map(|namespace| &namespace.pids),
    );
    let users = processes.users.iter().filter(|user| !user.uses.is_empty());
    holders.extend(users.map(|user| user.pid));
    keep_with_ancestors(&mut processes.users, &holders);
    if let Some(watches) = watches {
        inventory.set(ask::Watches {}, watches);
    }
    inventory.set(ask::Processes {}, Reading::Known(processes));
}

/// A holder is stopped with its ancestors, so those stay too, without their commands. Any other process
/// would only make two snapshots of one host differ.
fn keep_with_ancestors(users: &mut Vec<User>, holders: &HashSet<u32>) {
    let parents: HashMap<u32, u32> = users.iter().map(|user| (user.pid, user.parent)).collect();
    let lineage = |pid: &u32| {
        std::iter::successors(Some(*pid), |pid| parents.get(pid).copied()).take(parents.len())
    };
    let kept: HashSet<u32> = holders.iter().flat_map(lineage).collect();
    users.retain(|user| kept.contains(&user.pid));
    users.sort_by_key(|user| user.pid);
    for user in users.iter_mut().filter(|user| !holders.contains(&user.pid)) {
        user.command = Text::default();
    }
}
