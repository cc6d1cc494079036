//! `lapse status`.

use crate::cli::args::Common;
use crate::cli::console::Console;
use crate::cli::session::Session;
use crate::cli::{Ending, Exit};
use crate::kinds::{Inventory, Planned};
use crate::model::show_bytes;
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
    if console.is_json() {
        let rules = plan.rules.iter().map(|rule| serde_json::json!({ "rule": rule.address, "matched": rule.matched, "due": rule.due, "bytes": rule.bytes }));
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
        console.print(&table(["RULE", "MATCHED", "DUE", "SIZE", "TERMS"], rows));
    }
    Ok(Exit::complete_if(light || plan.summary().unknown == 0))
}
