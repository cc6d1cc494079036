//! `lapse trash list|empty`.

use std::sync::Arc;

use serde_json::json;

use crate::cli::args::{Common, TrashCommand};
use crate::cli::console::Console;
use crate::cli::failure::Failure;
use crate::cli::select;
use crate::cli::session::{Quarantined, Session};
use crate::cli::sweep::Sweep;
use crate::cli::{Ending, Exit};
use crate::kinds::files;
use crate::model::{Time, show_bytes};
use crate::plan::Selection;
use crate::policy::show_age;
use crate::render::table::table;

pub fn run(common: &Common, console: &Console, command: TrashCommand) -> Ending {
    let session = Session::open(common, console)?;
    let TrashCommand::Empty {
        name,
        confirm,
        ignore_limits,
    } = command
    else {
        list(&session, console, &session.trashed(console, None));
        return Ok(Exit::Done);
    };
    let mut items = session.trashed(console, None);
    if let Some(name) = name {
        items = select::named_in_trash(items, &select::name(&name))?;
        if items.is_empty() {
            return Err(Failure::NotInTrash { name: name.into() });
        }
    }
    let slots = items.into_iter().map(|it| it.item.entry.path).collect();
    let selection = Selection {
        purges: Some(Arc::new(slots)),
        ignore_limits,
        ..Selection::default()
    };
    let lock = (!confirm.dry_run).then(|| confirm.lock_timeout.unwrap_or_default());
    Sweep::plan(&session, console, selection, lock, None)?.carry_out(console, confirm, || ())
}

fn list(session: &Session, console: &Console, items: &[Quarantined]) {
    let local = &session.providers.local;
    let now = local.clock.now();
    let bytes =
        |it: &Quarantined| files::io::walk_one(&it.item.entry.path, None, &local.touched).bytes;
    let purge = |it: &Quarantined| -> Option<Time> {
        let label = &it.item.label;
        let rule = session
            .rulebook
            .policy
            .rules
            .iter()
            .find(|rule| rule.address == label.rule);
        let by_its_rule = rule
            .and_then(|rule| rule.quarantine)
            .map(|span| label.at.plus(span));
        let by_another_policy = label.promise.as_ref().filter(|_| rule.is_none());
        by_its_rule.or(by_another_policy.map(|(_, until)| *until))
    };
    if console.is_json() {
        let row = |it: &Quarantined| {
            json!({
                "name": it.origin.to_string(),
                "in_trash_as": it.item.entry.path.to_string(),
                "bytes": bytes(it),
                "rule": it.item.label.rule,
                "run": it.item.label.run,
                "at": it.item.label.at.to_string(),
                "due": purge(it).map(|time| time.to_string()),
            })
        };
        console.json(&items.iter().map(row).collect::<Vec<_>>());
    } else if items.is_empty() {
        console.say("The trash is empty.");
    } else {
        let row = |it: &Quarantined| {
            [
                it.origin.to_string(),
                show_bytes(bytes(it)),
                format!("{} ago", show_age(now.since(it.item.label.at))),
                purge(it).map_or("never".into(), |time| {
                    format!("in {}", show_age(time.since(now)))
                }),
                it.item.label.rule.clone(),
                it.item.label.run.clone(),
            ]
        };
        console.print(&table(
            ["NAME", "SIZE", "MOVED", "PURGED", "RULE", "RUN"],
            items.iter().map(row),
        ));
    }
}
