//! `lapse why`.

use std::ffi::OsStr;

use serde_json::{Value, json};

use super::history;
use crate::cli::args::{Common, Elsewhere, Select};
use crate::cli::console::Console;
use crate::cli::failure::Failure;
use crate::cli::session::Session;
use crate::cli::sites::{Site, Sites};
use crate::cli::{Ending, Exit, select};
use crate::kinds::{Planned, files};
use crate::model::{
    Outcome, Plan, Resource, RuleId, SOURCE, Text, counted, last_part, parent_of, printable,
};
use crate::observe::Observer;
use crate::plan::{Fit, Name, Purpose, Selection};
use crate::policy::{absolute, show_age};
use crate::render::{BOLD, HostPlan, Review, json, paint, progress, why, without_figures};
use crate::state::HistoryRow;

/// What a name means on one host.
#[derive(Default)]
struct Meaning {
    subjects: Vec<(usize, Fit)>,
    near_misses: Vec<(RuleId, String)>,
    /// Set if lapse has removed it from this host.
    removal: Option<HistoryRow>,
}

struct Explained<'a> {
    text: &'a Text,
    host: &'a HostPlan,
    meaning: &'a Meaning,
}

pub fn run(
    common: &Common,
    console: &Console,
    given: &OsStr,
    select: &Select,
    elsewhere: &Elsewhere,
) -> Ending {
    let mut sites = Sites::new(common, console, elsewhere, Session::open)?;
    let mut review = Review {
        is_fleet: sites.is_fleet(),
        ..Review::default()
    };
    let mut meanings = Vec::new();
    sites.visit(
        |it| Observer::Host(it),
        |site| {
            let (host, meaning) = site.map_or_else(
                |unread| Ok((unread, Meaning::default())),
                |site| look_up(site, given, select),
            )?;
            review.hosts.push(host);
            meanings.push(meaning);
            Ok(())
        },
    )?;
    if let Some(session) = &sites.session {
        let name = select::name(given);
        let is_there = name
            .path
            .as_ref()
            .is_some_and(|path| path.path().symlink_metadata().is_ok());
        // A history that cannot be read only has nothing to add.
        let rows = (meanings[0].is_unmatched() && !is_there)
            .then(|| session.providers.local.state.history().ok());
        meanings[0].removal = rows
            .flatten()
            .and_then(|rows| history::last_removal(rows, &name));
    }
    console.warn_of(&review);
    console.note_refusal(&review);
    let text = &Text::of_path(given);
    let all: Vec<Explained> = review
        .hosts
        .iter()
        .zip(&meanings)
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
    unread
        .iter()
        .for_each(|line| console.aside(&format!("{line}\n")));
    if all.iter().any(|it| it.meaning.has_fit(Fit::Trashed)) {
        console.say(format_args!(
            "{text} is in the trash; `lapse restore` brings it back."
        ));
    }
    if console.is_json() {
        console.json(&document(&all));
    } else if review.is_fleet {
        console.print(&of_fleet(&all));
    } else {
        console.print(&all[0].as_text());
    }
    Ok(Exit::complete_if(
        unread.is_empty()
            && !all
                .iter()
                .flat_map(Explained::found)
                .any(Resource::is_unknown),
    ))
}

fn look_up(mut site: Site, given: &OsStr, select: &Select) -> Result<(HostPlan, Meaning), Failure> {
    let name = if site.facts.is_some() {
        name_in_snapshot(&mut site, given)?
    } else {
        select::name(given)
    };
    let selection = Selection {
        purpose: Purpose::Explain(name),
        ..select::selection(&site.rulebook.policy, select)?
    };
    let Planned {
        plan,
        subjects,
        near_misses,
        ..
    } = site.plan(&selection)?;
    Ok((
        HostPlan {
            host: site.facts,
            ..HostPlan::alone(plan)
        },
        Meaning {
            subjects,
            near_misses,
            removal: None,
        },
    ))
}

/// This machine's folders mean nothing there, so a relative path starts at the policy's folder on that host.
fn name_in_snapshot(site: &mut Site, given: &OsStr) -> Result<Name, Failure> {
    let text = Text::of_path(given);
    let path = absolute(&site.surroundings.folder, &text);
    let folder = files::readings::ask::Real {
        path: parent_of(&path).unwrap_or(b"/").into(),
    };
    let real = site
        .observer
        .ask(&mut site.inventory, folder)?
        .map(|folder| folder.join(last_part(&path)));
    Ok(Name {
        text,
        path: Some(real.need().unwrap_or(path)),
    })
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
        "removed": all[0].meaning.removal.as_ref().map(history::as_json),
        "near_misses": near_misses,
        "resources": resources,
    })
}

impl Meaning {
    fn has_fit(&self, wanted: Fit) -> bool {
        self.subjects.iter().any(|(_, fit)| *fit == wanted)
    }

    /// What no rule matches still shares the fate of a folder above it.
    fn is_unmatched(&self) -> bool {
        self.subjects.is_empty() || self.has_fit(Fit::Inside)
    }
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
        if !meaning.near_misses.is_empty() {
            paragraphs.push(why::near_misses(plan, &meaning.near_misses));
        }
        paragraphs.join("\n")
    }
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
    view["chain"] = why::chain(plan, index)[1..]
        .iter()
        .map(|holder| json!(json::resource(plan, *holder, None)))
        .collect();
    view
}
