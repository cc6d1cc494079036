//! `lapse status`.

use crate::cli::args::Common;
use crate::cli::console::Console;
use crate::cli::session::Session;
use crate::cli::{Ending, Exit};
use crate::kinds::{Inventory, Planned};
use crate::model::{RuleId, show_bytes};
use crate::observe::Observer;
use crate::plan::{Purpose, Selection};
use crate::render::table::table;

pub fn run(common: &Common, console: &Console, light: bool) -> Ending {
    let session = if light {
        Session::load(common, console)?
    } else {
        Session::open(common, console)?
    };
    let observer = if light {
        Observer::Light(&session.providers)
    } else {
        session.observer()
    };
    let Planned { plan, .. } = session.plan(
        console,
        observer,
        &mut Inventory::default(),
        &Selection {
            purpose: Purpose::Count,
            ..Selection::default()
        },
    )?;
    if !light {
        console.report_doubts(&plan);
    }
    let trash = |rule: RuleId| {
        let items = || {
            plan.listed()
                .map(|(_, it)| it)
                .filter(|it| it.is_in_trash() && it.rules[0] == rule)
        };
        (
            items().count(),
            items().map(|it| it.bytes).sum::<Option<u64>>(),
            items().filter(|it| it.goes()).count(),
        )
    };
    if console.is_json() {
        let rules = (0..).zip(&plan.rules).map(|(id, rule)| serde_json::json!({ "rule": rule.address, "matched": rule.matched, "due": rule.due, "bytes": rule.bytes, "trashed": trash(id).0, "trashed_bytes": trash(id).1 }));
        console.json(&rules.collect::<Vec<_>>());
    } else {
        let count = |count: Option<usize>| count.map_or("?".into(), |count| count.to_string());
        let rows = plan.rules.iter().map(|rule| {
            [
                rule.address.clone(),
                count(rule.matched),
                count(rule.due),
                rule.bytes.map_or("?".into(), show_bytes),
                rule.terms.clone(),
            ]
        });
        let trash_rows = (0..)
            .zip(&plan.rules)
            .filter(|(id, _)| trash(*id).0 > 0)
            .map(|(id, rule)| {
                let (items, bytes, due) = trash(id);
                let terms = "see `lapse trash list`".into();
                [
                    format!("trash of {}", rule.address),
                    items.to_string(),
                    due.to_string(),
                    bytes.map_or("?".into(), show_bytes),
                    terms,
                ]
            });
        let rows = rows.chain(trash_rows);
        console.print(&table(["RULE", "MATCHED", "DUE", "SIZE", "TERMS"], rows));
    }
    Ok(Exit::complete_if(light || plan.summary().unknown == 0))
}
