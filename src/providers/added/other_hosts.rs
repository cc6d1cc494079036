//! The warning that a host may be missing from a registry's `aliases`.

use std::collections::BTreeMap;

use super::{Nodes, User};
use crate::model::{HashMap, HashSet, Plan, WarningCode};

impl Nodes<'_> {
    /// A plan that deletes `team/app:pr-1` while a cluster runs `other.test/team/app:pr-1` is right, unless `other.test` is
    /// one more name of the registry.
    pub fn warn_of_other_hosts(&self, plan: &mut Plan) {
        let mut seen = HashSet::default();
        let usages = self
            .shelves
            .iter()
            .flat_map(|shelf| shelf.usages.iter().map(move |it| (&shelf.place, it)));
        let mut by_rest: HashMap<(&str, &str), (&User, &str)> = HashMap::default();
        for (place, (user, usage)) in
            usages.filter(|(_, (_, usage))| seen.insert(std::ptr::from_ref(*usage)))
        {
            for name in &usage.elsewhere {
                for (at, _) in name.match_indices('/') {
                    let rest = &name[at + 1..];
                    let tagged = rest.split('@').next().unwrap_or(rest);
                    by_rest
                        .extend([rest, tagged].map(|it| ((&place[..], it), (*user, &name[..at]))));
                }
            }
        }
        let mut by_host = BTreeMap::new();
        for (_, node) in self
            .all
            .iter()
            .filter(|(it, _)| plan.resources[it.index()].goes())
        {
            let place = &self.shelves[node.shelf].place[..];
            if let Some((user, host)) = node
                .item
                .keys(true)
                .find_map(|key| by_rest.get(&(place, key)))
            {
                by_host
                    .entry((place, *host))
                    .or_insert((*user, &node.item.name));
            }
        }
        for ((place, host), (user, name)) in by_host {
            let complaint = WarningCode::OtherHost.says(format_args!(
                "{name} goes from {place}, and {user} runs an image of that name from {host}"
            ));
            plan.warnings.push(complaint.help(format_args!(
                "if that is the same registry, add \"{host}\" to its `aliases`"
            )));
        }
    }
}
