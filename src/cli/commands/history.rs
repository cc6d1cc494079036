//! `lapse history`.

use std::ffi::OsStr;

use serde_json::{Value, json};

use crate::cli::args::Common;
use crate::cli::console::Console;
use crate::cli::failure::Failure;
use crate::cli::session::Session;
use crate::cli::{Ending, Exit, select};
use crate::kinds::records::undo::Removed;
use crate::model::{Cause, Time, at_or_below, last_part, show_bytes};
use crate::os::now;
use crate::plan::Name;
use crate::policy::{Minutes, parse_duration, parse_time};
use crate::render::table::table;
use crate::state::HistoryRow;

/// How many of the latest rows are listed without `-v`.
const LISTED: usize = 100;

/// The kind whose names have parts as a path's do: `Job/ci/build-1`.
const OBJECT: &str = "object";

/// Whether a row is about what a name means, or about something that was in it.
fn is_about(row: &HistoryRow, name: &Name) -> bool {
    let is_path = row.name.starts_with(b"/") || row.kind == OBJECT;
    let is_in_it = name
        .path
        .as_ref()
        .is_some_and(|path| at_or_below(&row.name, path) || at_or_below(row.origin(), path));
    row.name == name.text || (is_path && (is_in_it || last_part(row.origin()) == &name.text[..]))
}

/// The latest row that says that lapse has removed what a name means, or a folder around it.
pub fn last_removal(rows: Vec<HistoryRow>, name: &Name) -> Option<HistoryRow> {
    let was_it = |row: &HistoryRow| {
        let is_around = name
            .path
            .as_ref()
            .is_some_and(|path| at_or_below(path, row.origin()));
        is_around
            || row.name == name.text
            || ((row.name.starts_with(b"/") || row.kind == OBJECT)
                && last_part(row.origin()) == &name.text[..])
    };
    let is_removal = |row: &HistoryRow| {
        matches!(&row.outcome[..], "deleted" | "quarantined" | "terminating")
            && row.reason != Cause::Oversized.word()
    };
    rows.into_iter().rfind(|row| is_removal(row) && was_it(row))
}

fn start_of(when: &str) -> Result<Time, Failure> {
    let ago = parse_duration(when, Minutes::Ambiguous)
        .ok()
        .map(|span| now().minus(span));
    ago.or_else(|| parse_time(when, &jiff::tz::TimeZone::system()))
        .ok_or_else(|| Failure::Since { when: when.into() })
}

pub fn run(
    common: &Common,
    console: &Console,
    name: Option<&OsStr>,
    since: Option<&str>,
    run: Option<&str>,
) -> Ending {
    let name = name.map(select::name);
    let since = since.map(start_of).transpose()?;
    let mut rows = Session::load(common, console)?
        .providers
        .local
        .state
        .history()?;
    rows.retain(|row| run.is_none_or(|run| row.run == run));
    rows.retain(|row| {
        since.is_none_or(|since| row.at >= since)
            && name.as_ref().is_none_or(|name| is_about(row, name))
    });
    if console.is_json() {
        console.json(&rows.iter().map(as_json).collect::<Vec<_>>());
    } else if rows.is_empty() {
        match run {
            _ if name.is_some() || since.is_some() => {
                console.say("The history has nothing that fits.")
            }
            Some(run) => console.say(format_args!("The history has no run {run}.")),
            None => console.say("The history of this policy is empty."),
        }
    } else {
        let earlier = if console.verbose || run.is_some() {
            0
        } else {
            rows.len().saturating_sub(LISTED)
        };
        let cells = |row: HistoryRow| {
            let outcome = row.detail.map_or(row.outcome.clone(), |detail| {
                format!("{}: {detail}", row.outcome)
            });
            [
                row.at.to_string(),
                row.run,
                row.rule,
                row.kind,
                row.name.to_string(),
                row.bytes.map(show_bytes).unwrap_or_default(),
                row.reason,
                outcome,
            ]
        };
        console.print(&table(
            [
                "WHEN", "RUN", "RULE", "KIND", "NAME", "SIZE", "REASON", "OUTCOME",
            ],
            rows.into_iter().skip(earlier).map(cells),
        ));
        if earlier > 0 {
            console.say(format_args!(
                "{earlier} earlier rows are not shown; -v lists all."
            ));
        }
    }
    Ok(Exit::Done)
}

pub fn as_json(row: &HistoryRow) -> Value {
    let entry = row.undo.as_ref().map(|undo| match Removed::decode(undo) {
        Ok(removed) => removed.value(),
        // It is damaged, but a person may still make something of it.
        Err(_) => json!(undo.0),
    });
    json!({
        "run": row.run,
        "at": row.at.to_string(),
        "kind": row.kind,
        "name": row.name.to_string(),
        "rule": row.rule,
        "reason": row.reason,
        "outcome": row.outcome,
        "bytes": row.bytes,
        "detail": row.detail,
        "entry": entry,
    })
}
