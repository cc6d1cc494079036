//! `lapse why`.

use super::{Page, Style};

use serde_json::{Value, json};

use crate::model::{
    Lease, Outcome, Plan, Resource, RuleId, SOURCE, Text, Until, counted, printable,
};
use crate::plan::Fit;
use crate::policy::show_age;
use crate::render::{BOLD, HostPlan, json, paint, progress, why, without_figures};
use std::sync::Arc;

use crate::Explanation;
use crate::api::Meaning;

struct Explained<'a> {
    text: &'a Text,
    host: &'a HostPlan,
    meaning: &'a Meaning,
}

/// `lapse why`: the decision for a name, with the chain of its holders.
pub fn why(explanation: &Explanation, style: Style) -> Page {
    let Explanation {
        name: text,
        review,
        meanings,
    } = explanation;
    let mut page = Page::default();
    page.warn_of(review);
    let all: Vec<Explained> = review
        .hosts
        .iter()
        .zip(meanings)
        .map(|(host, meaning)| Explained {
            text,
            host,
            meaning,
        })
        .collect();
    let mut unread: Vec<String> = all
        .iter()
        .flat_map(Explained::unread)
        .map(progress::unknown)
        .collect();
    unread.dedup();
    page.asides
        .extend(unread.iter().map(|line| format!("{line}\n")));
    if all.iter().any(|it| it.meaning.has_fit(Fit::Trashed)) {
        page.say(
            style,
            format_args!(
                "{text} is in the trash, in a folder of its own; `lapse restore` brings it back."
            ),
        );
    }
    if style.is_json() {
        page.json = Some(document(&all));
    } else if review.is_fleet {
        page.text += &of_fleet(&all);
    } else {
        page.text += &all[0].as_text();
    }
    page.is_incomplete = !unread.is_empty()
        || all
            .iter()
            .flat_map(Explained::found)
            .any(Resource::is_unknown);
    page
}

/// The hosts whose answers differ only in their figures share the first one's.
fn of_fleet(all: &[Explained]) -> String {
    let mut answers: Vec<(String, String, Vec<&str>)> = Vec::new();
    let (unmatched, matched): (Vec<_>, Vec<_>) =
        all.iter().partition(|it| it.meaning.is_unmatched());
    for explained in matched.into_iter().chain(unmatched) {
        let (text, host) = (
            explained.as_text(),
            explained.host.name().unwrap_or_default(),
        );
        let key = without_figures(&text);
        match answers.iter_mut().find(|(other, ..)| *other == key) {
            Some((.., hosts)) => hosts.push(host),
            None => answers.push((key, text, vec![host])),
        }
    }
    let paragraph = |(_, text, hosts): &(String, String, Vec<&str>)| {
        let title = match hosts[..] {
            [first, _, _, _, ..] => format!(
                "On {first}, and likewise on {}",
                counted(hosts.len() - 1, "more host")
            ),
            _ => format!("On {}", hosts.join(", ")),
        };
        format!("{}\n{text}", paint(BOLD.underline(), printable(title)))
    };
    answers.iter().map(paragraph).collect::<Vec<_>>().join("\n")
}

fn document(all: &[Explained]) -> Value {
    let with_host = |it: &Explained, mut view: Value| {
        if let Some(host) = it.host.name() {
            view["host"] = host.into();
        }
        view
    };
    let mut resources = Vec::new();
    let mut near_misses = Vec::new();
    for it in all {
        let plan = &it.host.plan;
        resources.extend(
            it.meaning
                .subjects
                .iter()
                .map(|(index, _)| with_host(it, as_json(plan, *index))),
        );
        let miss = |(rule, why): &(RuleId, String)| {
            with_host(it, json!({ "rule": plan.address(*rule), "detail": why }))
        };
        near_misses.extend(it.meaning.near_misses.iter().map(miss));
    }
    json!({
        "format_version": json::FORMAT_VERSION,
        "name": all[0].text.to_string(),
        "matched": all.iter().any(|it| !it.meaning.is_unmatched() && it.found().any(Resource::is_listed)),
        "removed": all[0].meaning.removal.as_ref().map(super::history::as_json),
        "leases": all[0].meaning.leases.iter().map(lease_as_json).collect::<Value>(),
        "near_misses": near_misses,
        "resources": resources,
    })
}

impl Explained<'_> {
    fn found(&self) -> impl Iterator<Item = &Resource> {
        self.meaning
            .subjects
            .iter()
            .map(|(index, _)| &self.host.plan.resources[*index])
    }

    /// What could not be read, and so may have what no rule is seen to match.
    fn unread(&self) -> impl Iterator<Item = &Resource> {
        let listed = self.host.plan.listed().map(|(_, resource)| resource);
        listed.filter(|resource| resource.kind() == SOURCE && self.meaning.is_unmatched())
    }

    fn as_text(&self) -> String {
        let Self {
            text,
            host: HostPlan { plan, .. },
            meaning,
        } = self;
        let is_all_read = self.unread().next().is_none();
        let mut paragraphs = Vec::new();
        if let Some(row) = &meaning.removal {
            let ago = show_age(plan.at.since(row.at));
            let line = format!(
                "lapse {} {} {} {ago} ago, at {}.",
                row.outcome,
                row.kind,
                Text::from(row.origin()),
                row.at
            );
            let more = format!(
                "The rule was {}, the reason {} and the run {}.",
                row.rule, row.reason, row.run
            );
            paragraphs.push(format!("{}\n{}\n", printable(line), printable(more)));
            if row.outcome == Outcome::Quarantined.word() && is_all_read {
                paragraphs.push(
                    "No trash of this policy has it now, so it was restored or moved.\n".into(),
                );
            }
        } else if meaning.is_unmatched() {
            let rule = if is_all_read {
                "No rule"
            } else {
                "No rule that could be read"
            };
            let rest = if meaning.subjects.is_empty() {
                "."
            } else {
                ", but it lies in a folder that one does."
            };
            paragraphs.push(format!("{rule} matches {}{rest}\n", printable(text)));
        }
        paragraphs.extend(
            meaning
                .subjects
                .iter()
                .map(|(index, _)| why::explain(plan, *index)),
        );
        if meaning.subjects.is_empty() && !meaning.leases.is_empty() {
            paragraphs.push(
                meaning
                    .leases
                    .iter()
                    .map(|lease| printable(format_args!("That name is {lease}.")) + "\n")
                    .collect(),
            );
        }
        if !meaning.near_misses.is_empty() {
            paragraphs.push(why::near_misses(plan, &meaning.near_misses));
        }
        paragraphs.join("\n")
    }
}

fn lease_as_json(lease: &Arc<Lease>) -> Value {
    let (until, pid) = match lease.until {
        Until::Time(end) => (Some(end.to_string()), None),
        Until::Exit(pid) => (None, Some(pid)),
    };
    json!({ "name": lease.word.as_ref().unwrap_or(&lease.paths[0]).to_string(), "holder": lease.holder, "until": until, "pid": pid })
}

fn as_json(plan: &Plan, index: usize) -> Value {
    let mut view = json!(json::resource(plan, index, None));
    view["due"] = json!(why::due(&plan.resources[index]).map(|due| due.to_string()));
    let notes = plan.resources[index].notes.as_ref();
    view["newest"] = json!(
        notes
            .and_then(|notes| notes.dated_by.as_ref())
            .map(Text::to_string)
    );
    view["leases"] = plan
        .leases
        .get(&index)
        .into_iter()
        .flatten()
        .map(lease_as_json)
        .collect();
    view["chain"] = crate::model::chain(&plan.resources, index)[1..]
        .iter()
        .map(|holder| json!(json::resource(plan, *holder, None)))
        .collect();
    view
}
