//! `lapse record add|sync|forget|list`.

use lapse::{Entry, Scan, Synced, view};

use crate::cli::args::RecordCommand;
use crate::cli::{Context, Ending, Exit};

pub fn run(context: &Context, command: RecordCommand) -> Ending {
    // In `scan | lapse record sync`, the scan begins about now.
    let mut scan = Scan::of(None);
    let (console, lapse) = (context.console, context.load()?);
    match command {
        RecordCommand::Add {
            rule,
            id,
            fields,
            group,
            reopen,
        } => {
            let entry = fields
                .into_iter()
                .fold(Entry::new(id), |entry, (name, value)| {
                    entry.field(name, value)
                });
            let add = if reopen {
                lapse::Ledger::reopen
            } else {
                lapse::Ledger::add
            };
            let found = add(&lapse.ledger(&rule)?, entry, group.as_deref())?;
            if console.is_json() {
                console
                    .json(&serde_json::json!({ "found": found.word(), "detail": found.detail() }));
            }
            if let Some(why) = found.detail() {
                console.error(format_args!("the entry was added, but {why}"));
                return Ok(Exit::Incomplete);
            }
        }
        RecordCommand::Sync {
            rule,
            group,
            allow_empty,
        } => {
            let ledger = lapse.ledger(&rule)?;
            (scan.group, scan.is_vouched_for) = (group, allow_empty);
            match ledger.sync(scan.found(Entry::read_all(std::io::stdin().lock())?))? {
                Synced::Believed => return Ok(Exit::Done),
                Synced::Empty => console.error("nothing was changed: the input is empty; if nothing is alive, pass --allow-empty"),
                Synced::SuddenDrop(count) => console.error(format_args!("the input leaves out nearly all of its group, so those {count} entries stay until syncs have agreed for an hour; if they have ended, pass --allow-empty")),
            }
            return Ok(Exit::Incomplete);
        }
        RecordCommand::Forget { rule, id } => {
            if !lapse.ledger(&rule)?.forget(&id)? {
                console.show(&view::no_such_entry(&lapse, &id));
            }
        }
        RecordCommand::List { rule, group } => {
            let mut entries = lapse.ledger(&rule)?.list()?;
            entries.retain(|entry| group.as_ref().is_none_or(|group| entry.is_in(group)));
            console.show(&view::entries(&entries, console.style));
        }
    }
    Ok(Exit::Done)
}
