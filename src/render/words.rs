//! The phrases that every view uses for a decision, and for a plan's totals.

use super::comparison::{Change, Compared};
use super::review::{HostPlan, Review};
use crate::model::{Decision, Keeping, Resource, counted, show_bytes};

/// The words that follow a resource's reason.
pub fn detail(resource: &Resource) -> String {
    let mut parts = vec![of_decision(resource)];
    parts.extend(
        resource
            .notes
            .iter()
            .flat_map(|notes| notes.remarks.clone()),
    );
    parts.retain(|part| !part.is_empty());
    parts.join(", ")
}

/// `s1 (sessions.json)`.
pub fn name_with_place(resource: &Resource) -> String {
    match resource.place() {
        Some(place) => format!("{} ({place})", resource.name()),
        None => resource.name().to_string(),
    }
}

fn of_decision(resource: &Resource) -> String {
    if resource.goes() && resource.kind().is_part() {
        return "only its oldest lines".into();
    }
    match resource.removal() {
        Some(removal) => {
            let trash = removal.quarantine.as_ref().map(|_| "to the trash");
            let parent = if resource.kind().is_path() {
                "with its folder"
            } else {
                "with what it is in"
            };
            let with_parent = removal.with_parent.then_some(parent);
            [removal.live.as_deref(), with_parent, trash]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(", ")
        }
        None => resource
            .decision
            .evidence()
            .map(|evidence| evidence.detail.clone())
            .unwrap_or_default(),
    }
}

/// `in use: mounted by container web`.
pub fn why(resource: &Resource) -> String {
    let reason = if resource.is_unknown() {
        "unknown"
    } else {
        resource.decision.reason()
    };
    let origin = resource
        .notes
        .as_ref()
        .and_then(|notes| notes.origin.as_ref());
    let word = match origin {
        Some(origin) if quiet_word(resource).is_some() => format!("in the trash, from {origin}"),
        Some(origin) => format!("{}, from {origin}", reason.replace('-', " ")),
        None => reason.replace('-', " "),
    };
    let detail = detail(resource);
    if detail.is_empty() {
        return word;
    }
    let separator = if resource.goes() { "," } else { ":" };
    format!("{word}{separator} {detail}")
}

/// As [`why`], with what a change of policy has to do with it.
pub fn why_changed(host: &HostPlan, index: usize) -> String {
    let resource = &host.plan.resources[index];
    let Some(Compared { change, risk, .. }) = host.compared(index) else {
        return why(resource);
    };
    match (change, risk) {
        (Some(Change::AtRisk), Some(risk)) => risk.clone(),
        (Some(Change::CannotTell), _) if !resource.is_unknown() => {
            format!(
                "{}; the snapshot cannot tell whether both policies keep it alike",
                why(resource)
            )
        }
        (_, Some(risk)) => format!("{}; {risk}", why(resource)),
        (_, None) => why(resource),
    }
}

/// A message is the same while only its figures change.
pub fn without_figures(line: &str) -> String {
    // A figure starts a word, as in `3.5 GB` or `12d`. A digit in a name, as in `jobs/d2`, is none.
    let words = line.split(' ').map(|word| {
        word.trim_start_matches(|c: char| c.is_ascii_digit() || matches!(c, '.' | ',' | '('))
    });
    words.collect::<Vec<_>>().join(" ")
}

pub const IN_THE_TRASH: &str = "in the trash";

/// A resource that is not due is "quiet": views count it under this word instead of listing it.
pub fn quiet_word(resource: &Resource) -> Option<&'static str> {
    match resource.decision {
        Decision::Keep {
            reason: Keeping::Young | Keeping::Off,
            ..
        } if resource.is_in_trash() => Some(IN_THE_TRASH),
        Decision::Keep {
            reason: Keeping::Young,
            ..
        } => Some("younger"),
        Decision::Keep {
            reason: Keeping::Floor,
            ..
        } => Some("kept at any age"),
        Decision::Keep {
            reason: Keeping::Off,
            ..
        } => Some("off"),
        Decision::Keep {
            reason: Keeping::Unselected,
            ..
        } => Some("not selected"),
        _ => None,
    }
}

pub fn quiet_counts<'r>(resources: impl Iterator<Item = &'r Resource>) -> Vec<String> {
    let mut counts = std::collections::BTreeMap::<_, usize>::new();
    for word in resources.filter_map(quiet_word) {
        *counts.entry(word).or_default() += 1;
    }
    counts
        .into_iter()
        .rev()
        .map(|(word, count)| format!("{count} {word}"))
        .collect()
}

pub fn with_bytes(text: String, bytes: u64) -> String {
    if bytes > 0 {
        format!("{text} ({})", show_bytes(bytes))
    } else {
        text
    }
}

/// `2 to delete (1.2 GB), 2 held, 1 unknown, 12 younger`.
pub fn totals(hosts: &[HostPlan], is_narrow: bool) -> String {
    let all = hosts
        .iter()
        .flat_map(|host| host.plan.listed())
        .map(|(_, resource)| resource);
    totals_of(
        &all.filter(|resource| !is_narrow || quiet_word(resource).is_none())
            .collect::<Vec<_>>(),
    )
}

pub fn totals_of(resources: &[&Resource]) -> String {
    let all = || resources.iter().copied();
    let count = |is: fn(&Resource) -> bool| all().filter(|resource| is(resource)).count();
    let deletions = match count(Resource::goes) {
        0 => "nothing to delete".into(),
        going => with_bytes(
            format!("{going} to delete"),
            all().map(Resource::frees).sum(),
        ),
    };
    let others = [
        (count(Resource::is_quarantined), "of them to the trash"),
        (count(Resource::is_held), "held"),
        (count(Resource::is_unknown), "unknown"),
    ];
    let mut parts = vec![deletions];
    for (count, word) in others {
        if count > 0 {
            parts.push(format!("{count} {word}"));
        }
    }
    parts.extend(quiet_counts(all()));
    parts.join(", ")
}

/// A sentence, after a space, if any of these deletions frees nothing by itself.
pub fn freed_later<'r>(deletions: impl Iterator<Item = &'r Resource>) -> String {
    let collectors: std::collections::BTreeSet<_> =
        deletions.filter_map(|it| it.kind().freed_by).collect();
    let sentence = |by| format!(" The space comes free only when {by} runs.");
    collectors.into_iter().map(sentence).collect()
}

/// As [`freed_later`], for all that the plans delete.
pub fn freed_later_in(hosts: &[HostPlan]) -> String {
    freed_later(
        hosts
            .iter()
            .flat_map(|host| host.plan.deletions())
            .map(|(_, it)| it),
    )
}

/// `1 newly deleted (2 kB), 0 newly kept`.
pub fn change_totals(review: &Review) -> String {
    let mut parts = Vec::new();
    for change in review.changes() {
        let (count, bytes) = review.total(change);
        let title = change.title().to_lowercase().replace(',', "");
        match change {
            Change::Unknown | Change::CannotTell if count == 0 => {}
            Change::CannotTell => parts.push(format!("cannot tell for {count}")),
            _ => parts.push(with_bytes(format!("{count} {title}"), bytes)),
        }
    }
    if !review.loosened.is_empty() {
        parts.push(counted(review.loosened.len(), "safeguard") + " loosened");
    }
    let unread = review
        .hosts
        .iter()
        .filter(|host| host.host.as_ref().is_some_and(|facts| facts.age.is_none()))
        .count();
    if unread > 0 {
        parts.push(format!("cannot tell for {}", counted(unread, "host")));
    }
    parts.join(", ")
}

impl crate::model::Warning {
    /// Its words without their figures and its host. It is the same from one run to the next, for as long as the cause stands.
    pub fn gist(&self) -> String {
        without_figures(
            &Self {
                host: None,
                ..self.clone()
            }
            .to_string(),
        )
    }
}
