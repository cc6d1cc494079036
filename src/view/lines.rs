//! Single lines, and the small pages of an apply.

use jiff::Timestamp;
use std::ffi::OsString;

use serde::Serialize;
use serde_json::json;

use super::{Page, Style};
use crate::model::{self, Outcome};
use crate::render::table::table;
use crate::render::{self, RED, json, paint, progress};
use crate::{Entry, Error, Plan, Resource};

/// Text that cannot move a terminal's cursor, start a line or reorder what follows it.
pub fn printable(text: impl std::fmt::Display) -> String {
    model::printable(text)
}

/// Undoes [`printable`] for a name: a line break for `\n`, a byte for `\xff`.
pub fn name(shown: &str) -> OsString {
    model::unprinted(shown).path().into()
}

/// An error. A policy's mistakes come with the lines that they are on.
pub fn error(error: &Error) -> String {
    match &error.mistakes {
        Some(mistakes) => mistakes.render(),
        None => format!("{} {}", paint(RED.bold(), "error:"), printable(error)),
    }
}

/// `deleted folder /srv/jobs/1`.
pub fn outcome(resource: Resource, outcome: &Outcome) -> String {
    progress::outcome(resource.row(), outcome)
}

/// `unknown folder /srv/jobs/1`, and why.
pub fn unknown(resource: Resource) -> String {
    progress::unknown(resource.row())
}

/// A deletion as an item of a list to pick from.
pub fn choice(plan: &Plan, resource: Resource, columns: usize) -> String {
    let (what, homes) = match &plan.cleaned {
        Some(cleaned) => (render::clean::what(resource.row()), cleaned.homes.clone()),
        None => (resource.kind(), Vec::new()),
    };
    progress::choice(
        &Style::default().screen(homes),
        resource.plan,
        resource.row(),
        what,
        columns,
    )
}

/// What to ask before the plan is applied.
pub fn question(plan: &Plan) -> String {
    let summary = plan.summary();
    let (mut going, bytes) = (plan.own().deletions(), model::show_bytes(summary.bytes));
    if plan.cleaned.is_some() && going.all(|(_, it)| it.kind().is_path()) {
        format!(
            "Remove {}, and free {bytes}?",
            model::counted(summary.delete, "folder")
        )
    } else {
        format!("Delete {}?", model::counted(summary.delete, "resource"))
    }
}

/// A line for each deletion of a saved plan that the fresh one no longer has.
pub fn skipped(plan: &Plan) -> Vec<String> {
    let line = |(index, outcome): &(usize, Outcome)| {
        progress::outcome(&plan.own().resources[*index], outcome)
    };
    plan.skipped.iter().map(line).collect()
}

/// The totals of a plan that has been applied, and what each disk has free now.
pub fn applied(plan: &Plan) -> Vec<String> {
    let lines = |report| {
        [
            vec![progress::summary(plan.own(), report)],
            progress::free_space(plan.own(), report),
        ]
        .concat()
    };
    plan.report.as_ref().map(lines).unwrap_or_default()
}

/// One line of `lapse watch`: JSON with `fields`, or the time and `words`.
pub fn event(event: &'static str, fields: impl Serialize, words: &str, style: Style) -> String {
    let now = crate::os::now();
    if !style.is_json() {
        return format!("{now} {words}");
    }
    serde_json::to_string(&json::event(event, now, fields)).expect("the fields are an object")
}

/// The line with which `lapse watch` sums a sweep up.
pub fn sweep(whole: &Plan, exit_code: u8, style: Style) -> String {
    let (plan, report) = (whole.own(), whole.report.as_ref());
    let mut fields = json!({
        "run": report.map(|report| &report.run),
        "exit_code": exit_code,
        "dry_run": whole.selection.dry_run,
        "summary": whole.summary(),
        "freed_bytes": report.map_or(0, |report| report.freed(plan)),
        "filesystems": json::filesystems(plan, report),
        "warnings": plan.warnings,
    });
    for word in Outcome::WORDS {
        fields[word.replace('-', "_")] = report.map_or(0, |report| report.count(word)).into();
    }
    let words = if report.is_some() {
        applied(whole).join(" ")
    } else {
        render::text::summary(&whole.review)
    };
    event("sweep", fields, words.trim_end(), style)
}

/// `lapse lease`. Its first word is what was there.
pub fn leased(leased: &crate::Leased, style: Style) -> Page {
    let (presence, lease) = (&leased.presence, &leased.lease);
    let mut page = if style.is_json() {
        Page::of_json(json!(leased))
    } else {
        Page::default()
    };
    let name = lease.word.clone().unwrap_or_default();
    if style.quiet && !style.is_json() {
        page.text = format!("{}\n", presence.word());
    }
    match presence {
        crate::Presence::Partial(_) => {
            page.say(style, format_args!("partial: {name} is not leased"))
        }
        _ => page.say(
            style,
            format_args!("{}: {name} is {lease}", presence.word()),
        ),
    }
    page.asides.extend(
        presence
            .detail()
            .map(|why| printable(format_args!("{name}: {why}")) + "\n"),
    );
    page.is_incomplete = presence.detail().is_some();
    page
}

/// `lapse record list`.
pub fn entries(entries: &[Entry], style: Style) -> Page {
    let time = |time: Timestamp| format!("{time:.0}");
    if style.is_json() {
        return Page::of_json(json!(entries));
    }
    let row = |it: &Entry| {
        [
            it.id.clone(),
            if it.reported_by.len() > 1 {
                it.reported_by.join(", ")
            } else {
                it.group.clone().unwrap_or_default()
            },
            if it.is_live { "yes" } else { "no" }.into(),
            time(it.created),
            it.stopped.map(time).unwrap_or_default(),
            json!(it.fields).to_string(),
        ]
    };
    Page::of_text(table(
        ["ID", "GROUP", "LIVE", "CREATED", "STOPPED", "FIELDS"],
        entries.iter().map(row),
    ))
}

/// For `lapse record forget` of what the ledger does not have.
pub fn no_such_entry(lapse: &crate::Lapse, id: &str) -> Page {
    let complaint = model::WarningCode::SelectsNothing.says(format_args!(
        "the ledger has no entry {id}: it is already gone"
    ));
    let mut warnings = vec![complaint.help("`lapse record list` shows those that it has")];
    warnings.retain(|it| {
        lapse
            .rulebook()
            .is_ok_and(|rulebook| rulebook.policy.gives(it))
    });
    Page {
        warnings,
        ..Page::default()
    }
}

/// `lapse restore`.
pub fn restored(results: &[crate::Restored], style: Style) -> Page {
    let (mut page, mut rows) = (Page::default(), Vec::new());
    for crate::Restored { name, result } in results {
        let name = model::Text::of_path(name);
        match result {
            Ok(warnings) => {
                page.warnings.extend_from_slice(warnings);
                page.say(style, format_args!("restored {name}"));
            }
            Err(why) => {
                page.asides +=
                    &(error(&Error::io(format_args!("cannot restore {name}: {why}"))) + "\n")
            }
        }
        rows.push(json!({ "name": name.to_string(), "restored": result.is_ok(), "detail": result.as_ref().err().map(Error::to_string) }));
    }
    Page {
        json: style.is_json().then(|| rows.into()),
        ..page
    }
}
