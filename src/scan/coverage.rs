//! What a policy's plan makes of the scanned bytes.

use crate::model::HashSet;
use crate::providers::files::FOLDER;
use std::collections::BTreeMap;

use crate::model::census::{Coverage, Finding};
use crate::model::{HashMap, Plan, Resource, SOURCE, Text, folders_above, parent_of};

/// Also names the rule of each finding that has one.
///
/// `total` is all that was scanned. `counts` tells whether a resource is a part of that.
pub fn cover(
    plan: &Plan,
    found: &mut [Finding],
    root: &Text,
    total: u64,
    counts: impl Fn(&Resource) -> bool,
) -> Coverage {
    let listed = || {
        plan.listed()
            .map(|(_, resource)| resource)
            .filter(|it| it.kind() != SOURCE && !it.kind().is_part())
    };
    let paths: BTreeMap<&[u8], &Resource> = listed()
        .filter(|it| it.kind().is_path())
        .map(|it| (&it.name()[..], it))
        .collect();
    // In a deep tree, looking each folder up would take long.
    let lengths: HashSet<usize> = paths
        .values()
        .filter(|it| it.kind() == FOLDER)
        .map(|it| it.name().len())
        .collect();
    let around = |path: &[u8]| {
        let mut folders = folders_above(path).filter(|folder| lengths.contains(&folder.len()));
        folders.find_map(|folder| paths.get(folder).copied())
    };

    let by_name: HashMap<&[u8], &Resource> = listed().map(|it| (&it.name()[..], it)).collect();
    // Several logs go by their folder, and so does what is in a trash.
    let mut by_folder: HashMap<&[u8], &Resource> = HashMap::default();
    by_folder.extend(
        paths
            .values()
            .filter_map(|it| Some((parent_of(it.name())?, *it))),
    );
    for finding in found {
        let name = &finding.name[..];
        let resource = by_name
            .get(name)
            .copied()
            .or_else(|| around(name))
            .or_else(|| by_folder.get(name).copied().filter(|_| finding.is_several));
        finding.rule = resource.map(|resource| plan.address(resource.rules[0]).into());
    }

    let mut coverage = Coverage::default();
    // A deletion's size leaves out what goes before it. Anything else has all that is in it.
    let mut inside: HashMap<&[u8], u64> = HashMap::default();
    let mut deepest_first: Vec<&Resource> = plan
        .listed()
        .map(|(_, it)| it)
        .filter(|it| counts(it))
        .collect();
    deepest_first.sort_by_key(|it| std::cmp::Reverse((it.name().len(), it.kind().is_part())));
    for resource in deepest_first {
        let counted = inside
            .get(&resource.name()[..])
            .copied()
            .filter(|_| !resource.kind().is_part())
            .unwrap_or(0);
        let bytes = resource.bytes.unwrap_or(0);
        let own = if resource.goes() {
            bytes
        } else {
            bytes.saturating_sub(counted)
        };
        *class_of(&mut coverage, resource) += own;
        let whole = if resource.kind().is_part() {
            paths.get(&resource.name()[..]).copied()
        } else {
            around(resource.name())
        };
        if let Some(whole) = whole {
            *inside.entry(whole.name()).or_default() += own + counted;
        }
    }
    let rest =
        total.saturating_sub(coverage.due + coverage.held + coverage.young + coverage.unknown);
    match around(root) {
        Some(outer) => *class_of(&mut coverage, outer) += rest,
        None => coverage.uncovered = rest,
    }
    coverage
}

fn class_of<'c>(coverage: &'c mut Coverage, resource: &Resource) -> &'c mut u64 {
    if resource.goes() {
        &mut coverage.due
    } else if resource.is_unknown() {
        &mut coverage.unknown
    } else if resource.is_held() {
        &mut coverage.held
    } else {
        &mut coverage.young
    }
}
