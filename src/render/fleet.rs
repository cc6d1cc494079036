//! Many hosts in one view: a row for each, and then one line for what holds on several.

use std::cmp::Reverse;

use super::comparison::Change;
use super::review::{HostFacts, HostPlan, Review};
use super::rows::{Line, aligned, sign};
use super::table::table;
use super::words::{
    name_with_place, quiet_word, totals_of, why, why_changed, with_bytes, without_figures,
};
use crate::model::{HashMap, Resource, counted, printable, show_bytes};
use crate::policy::show_age;

pub fn host_table(review: &Review) -> String {
    let row = |host: &HostPlan| {
        let HostFacts { name, age, fullest } = host
            .host
            .clone()
            .expect("a fleet's hosts come from snapshots");
        let summary = host.plan.summary();
        let Some(age) = age else {
            let [free, due, held, age] = ["?"; 4].map(String::from);
            return [
                name,
                free,
                due,
                held,
                "all".into(),
                age,
                "its snapshot cannot be read".into(),
            ];
        };
        let free = fullest.map(|space| {
            format!(
                "{} ({}%)",
                show_bytes(space.free),
                (space.free as u128 * 100) / space.total.max(1) as u128
            )
        });
        let counts = [
            (host.changed(Change::Deleted).len(), "newly deleted"),
            (host.at_risk(), "newly at risk"),
        ];
        let counts = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, words)| format!("{count} {words}"));
        let refusal = host
            .plan
            .refusal
            .as_ref()
            .map(|_| "refused by [guard]".to_owned());
        [
            name,
            free.unwrap_or("?".into()),
            with_bytes(summary.delete.to_string(), summary.bytes),
            host.plan
                .listed()
                .filter(|(_, it)| it.is_held())
                .count()
                .to_string(),
            summary.unknown.to_string(),
            show_age(age),
            counts.chain(refusal).collect::<Vec<_>>().join(", "),
        ]
    };
    table(
        ["HOST", "FREE", "DUE", "HELD", "UNKNOWN", "SNAPSHOT", ""],
        review.hosts.iter().map(row),
    )
}

/// A resource of one host, with what a line says of it.
struct Sighting<'a> {
    host: &'a HostPlan,
    resource: &'a Resource,
    why: String,
}

/// What one rule matches, on all hosts.
type Members<'a> = Vec<(&'a HostPlan, &'a Resource)>;

/// One section for each rule.
pub fn plan_lines(review: &Review, limit: usize) -> Vec<Line> {
    let mut rules: Vec<(&str, &str, Members)> = Vec::new();
    for host in &review.hosts {
        let mut place_of = |address, terms| {
            rules
                .iter()
                .position(|(other, ..)| *other == address)
                .unwrap_or_else(|| {
                    rules.push((address, terms, Vec::new()));
                    rules.len() - 1
                })
        };
        let places: Vec<usize> = host
            .plan
            .rules
            .iter()
            .map(|rule| place_of(&rule.address, &rule.terms))
            .collect();
        for (_, resource) in host.plan.listed() {
            rules[places[resource.rules[0] as usize]]
                .2
                .push((host, resource));
        }
    }
    let mut lines = Vec::new();
    for (address, terms, members) in rules {
        let is_shared = review
            .hosts
            .iter()
            .flat_map(|host| &host.plan.rules)
            .all(|rule| rule.address != address || rule.terms == terms);
        let note = if is_shared {
            terms
        } else {
            "its terms differ between hosts"
        };
        lines.push(Line::Heading {
            title: printable(address),
            note: note.into(),
        });
        let listed = members
            .iter()
            .filter(|(_, resource)| quiet_word(resource).is_none());
        lines.extend(merged(
            listed.map(|&(host, resource)| Sighting {
                host,
                resource,
                why: why(resource),
            }),
            limit,
        ));
        lines.push(Line::Note(totals_of(
            &members
                .iter()
                .map(|(_, resource)| *resource)
                .collect::<Vec<_>>(),
        )));
    }
    aligned(lines)
}

pub fn change_lines(review: &Review, change: Change, limit: usize) -> Vec<Line> {
    let sightings = review.hosts.iter().flat_map(|host| {
        host.changed(change).into_iter().map(move |index| Sighting {
            host,
            resource: &host.plan.resources[index],
            why: why_changed(host, index),
        })
    });
    aligned(merged(sightings, limit))
}

/// One line for the resources that have one name and one fate. Those on the most hosts come first.
fn merged<'a>(sightings: impl Iterator<Item = Sighting<'a>>, limit: usize) -> Vec<Line> {
    let mut places = HashMap::default();
    let mut groups: Vec<Vec<Sighting>> = Vec::new();
    for sighting in sightings {
        let key = (
            sighting.resource.kind(),
            sighting.resource.name(),
            sighting.resource.place(),
            without_figures(&sighting.why),
        );
        let place = *places.entry(key).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(sighting);
    }
    let bytes = |group: &[Sighting]| {
        group
            .iter()
            .filter_map(|it| it.resource.bytes)
            .reduce(u64::saturating_add)
    };
    groups.sort_by_cached_key(|group| (Reverse(group.len()), Reverse(bytes(group))));
    let mut lines = Vec::new();
    for (wanted, word) in [('-', "to delete"), ('=', "kept"), ('?', "unknown")] {
        let mut with_it = groups
            .iter()
            .filter(|group| sign(group[0].resource) == wanted);
        lines.extend(
            with_it
                .by_ref()
                .take(limit)
                .map(|group| line(group, bytes(group))),
        );
        let rest: Vec<&Resource> = with_it.flatten().map(|it| it.resource).collect();
        if !rest.is_empty() {
            let freed = rest
                .iter()
                .map(|it| it.frees())
                .fold(0, u64::saturating_add);
            lines.push(Line::Note(with_bytes(
                format!("… and {} more {word}", rest.len()),
                freed,
            )));
        }
    }
    lines
}

fn line(group: &[Sighting], bytes: Option<u64>) -> Line {
    let mut hosts: Vec<&str> = group.iter().filter_map(|it| it.host.name()).collect();
    hosts.dedup();
    let hosts = if hosts.len() > 2 {
        counted(hosts.len(), "host")
    } else {
        hosts.join(" and ")
    };
    let youngest = group
        .iter()
        .filter_map(|it| Some(it.host.plan.at.since(it.resource.since?)))
        .min();
    let Sighting { resource, why, .. } = &group[0];
    Line::Resource {
        sign: sign(resource),
        columns: [
            printable(name_with_place(resource)),
            youngest.map(show_age).unwrap_or_default(),
            bytes.map(show_bytes).unwrap_or_default(),
        ],
        why: printable(format_args!("{why}; on {hosts}")),
    }
}
