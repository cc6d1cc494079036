//! `lapse history`.

use serde_json::{Value, json};

use crate::cli::args::Common;
use crate::cli::console::Console;
use crate::cli::session::Session;
use crate::cli::{Ending, Exit};
use crate::kinds::records::undo::Removed;
use crate::model::show_bytes;
use crate::render::table::table;
use crate::state::HistoryRow;

/// How many of the latest rows are listed without `-v`.
const LISTED: usize = 100;

pub fn run(common: &Common, console: &Console, run: Option<&str>) -> Ending {
    let mut rows = Session::load(common, console)?
        .providers
        .local
        .state
        .history()?;
    rows.retain(|row| run.is_none_or(|run| row.run == run));
    if console.is_json() {
        console.json(&rows.iter().map(as_json).collect::<Vec<_>>());
    } else if rows.is_empty() {
        match run {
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

fn as_json(row: &HistoryRow) -> Value {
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
