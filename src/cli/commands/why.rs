//! `lapse why`.

use std::ffi::OsStr;

use serde_json::json;

use crate::cli::args::{Common, Select};
use crate::cli::console::Console;
use crate::cli::session::Session;
use crate::cli::{Ending, Exit, select};
use crate::kinds::{Inventory, Planned};
use crate::model::{Outcome, Plan, Resource, SOURCE, Text, printable};
use crate::plan::{Fit, Purpose, Selection};
use crate::render::{json, progress, why};

pub fn run(common: &Common, console: &Console, given: &OsStr, select: &Select) -> Ending {
    let session = Session::open(common, console)?;
    let text = Text::of_path(given);
    let name = select::name(given);
    let selection = Selection {
        purpose: Purpose::Explain(name.clone()),
        ..select::selection(&session.rulebook.policy, select)?
    };
    let Planned {
        plan,
        subjects,
        near_misses,
        ..
    } = session.plan(
        console,
        session.observer(),
        &mut Inventory::default(),
        &selection,
    )?;
    for warning in &plan.warnings {
        console.warn(warning);
    }

    let found: Vec<usize> = subjects.iter().map(|(index, _)| *index).collect();
    let has_fit = |wanted: Fit| subjects.iter().any(|(_, fit)| *fit == wanted);
    if has_fit(Fit::Trashed) {
        console.say(format_args!(
            "{text} is in the trash; `lapse restore` brings it back."
        ));
    }
    // What no rule matches still shares the fate of a folder above it.
    let is_unmatched = found.is_empty() || has_fit(Fit::Inside);
    let sources = plan
        .listed()
        .map(|(_, resource)| resource)
        .filter(|resource| resource.kind() == SOURCE);
    let unread: Vec<&Resource> = if is_unmatched {
        sources.collect()
    } else {
        Vec::new()
    };
    for source in &unread {
        console.aside(&(progress::unknown(source) + "\n"));
    }

    // A history that cannot be read only has nothing to add.
    let is_there = name
        .path
        .as_ref()
        .is_some_and(|path| path.path().symlink_metadata().is_ok());
    let rows = (is_unmatched && !is_there)
        .then(|| session.providers.local.state.history().ok())
        .flatten();
    let removal = rows.and_then(|rows| super::history::last_removal(rows, &name));
    if console.is_json() {
        console.json(&json!({
            "format_version": json::FORMAT_VERSION,
            "name": text.to_string(),
            "matched": !is_unmatched && found.iter().any(|index| plan.resources[*index].is_listed()),
            "removed": removal.as_ref().map(super::history::as_json),
            "near_misses": near_misses.iter().map(|(rule, why)| json!({ "rule": plan.address(*rule), "detail": why })).collect::<Vec<_>>(),
            "resources": found.iter().map(|index| as_json(&plan, *index)).collect::<Vec<_>>(),
        }));
    } else {
        let mut paragraphs = Vec::new();
        if let Some(row) = &removal {
            let ago = crate::policy::show_age(plan.at.since(row.at));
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
            if row.outcome == Outcome::Quarantined.word() && unread.is_empty() {
                paragraphs.push(
                    "No trash of this policy has it now, so it was restored or moved.\n".into(),
                );
            }
        } else if is_unmatched {
            let rule = if unread.is_empty() {
                "No rule"
            } else {
                "No rule that could be read"
            };
            let rest = if found.is_empty() {
                "."
            } else {
                ", but it lies in a folder that one does."
            };
            paragraphs.push(format!("{rule} matches {}{rest}\n", printable(&text)));
        }
        paragraphs.extend(found.iter().map(|index| why::explain(&plan, *index)));
        let missed = |(rule, why): &(_, String)| {
            printable(format_args!(
                "{} does not match it: {why}.",
                plan.address(*rule)
            )) + "\n"
        };
        if !near_misses.is_empty() {
            paragraphs.push(near_misses.iter().map(missed).collect());
        }
        console.print(&paragraphs.join("\n"));
    }
    Ok(Exit::complete_if(
        unread.is_empty()
            && !found
                .iter()
                .any(|index| plan.resources[*index].is_unknown()),
    ))
}

fn as_json(plan: &Plan, index: usize) -> serde_json::Value {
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
