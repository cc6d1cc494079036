//! `lapse history`.

use super::{Page, Style};
use crate::engine::session::Session;
use crate::{Error, Lapse};
use std::ffi::OsStr;

use serde_json::{Value, json};

use crate::model::{Time, at_or_below, show_bytes};
use crate::os::now;
use crate::plan::Name;
use crate::policy::{Minutes, parse_duration, parse_time};
use crate::providers::records::undo::Removed;
use crate::render::table::table;
use crate::state::HistoryRow;

/// How many of the latest rows are listed without `-v`.
const LISTED: usize = 100;

/// Whether a row is about what a name means, or about something that was in it.
fn is_about(row: &HistoryRow, name: &Name) -> bool {
    let is_in_it = name
        .path
        .as_ref()
        .is_some_and(|path| at_or_below(&row.name, path) || at_or_below(row.origin(), path));
    row.is_called(&name.text) || (row.has_parts() && is_in_it)
}

fn start_of(when: &str, zone: &jiff::tz::TimeZone) -> Result<Time, Error> {
    let ago = parse_duration(when, Minutes::Ambiguous)
        .ok()
        .map(|span| now().minus(span));
    ago.or_else(|| parse_time(when, zone)).ok_or_else(|| {
        Error::usage(format_args!(
            "--since: `{when}` is neither a time such as 2030-01-31 nor a span such as 2d or 30min"
        ))
    })
}

/// `lapse history`: what these policies have deleted, when and why. It can be narrowed to a `name`, a time `since`, and a `run`.
pub fn history(
    all: &[Lapse],
    name: Option<&OsStr>,
    since: Option<&str>,
    run: Option<&str>,
    style: Style,
) -> Result<Page, Error> {
    let mut rows: Vec<HistoryRow> = Vec::new();
    for lapse in all {
        let local = Session::load(&lapse.setup, lapse.rulebook()?)?.world.local;
        let name = name.map(|name| crate::engine::select::name(&local, name));
        let since = since
            .map(|when| start_of(when, &lapse.setup.zone))
            .transpose()?;
        let mut own = local.state.history()?;
        own.retain(|row| {
            run.is_none_or(|run| row.run == run)
                && since.is_none_or(|since| row.at >= since)
                && name.as_ref().is_none_or(|name| is_about(row, name))
        });
        // One history alone stays in the order that it was written in, whatever the clock did.
        let is_mixed = !rows.is_empty() && !own.is_empty();
        rows.extend(own);
        if is_mixed {
            rows.sort_by_key(|row| row.at);
        }
    }

    let mut page = Page::default();
    if style.is_json() {
        page.json = Some(rows.iter().map(as_json).collect());
    } else if rows.is_empty() {
        match run {
            _ if name.is_some() || since.is_some() => {
                page.say(style, "The history has nothing that fits.")
            }
            Some(run) => page.say(style, format_args!("The history has no run {run}.")),
            None => page.say(style, "The history is empty."),
        }
    } else {
        let earlier = if style.verbose || run.is_some() {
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
        page.text += &(table(
            [
                "WHEN", "RUN", "RULE", "KIND", "NAME", "SIZE", "REASON", "OUTCOME",
            ],
            rows.into_iter().skip(earlier).map(cells),
        ));
        if earlier > 0 {
            page.say(
                style,
                format_args!("{earlier} earlier rows are not shown; -v lists all."),
            );
        }
    }
    Ok(page)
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
