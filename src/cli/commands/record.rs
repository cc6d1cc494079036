//! `lapse record add|sync|forget|list`.

use lapse::{Entry, view};

use crate::cli::args::RecordCommand;
use crate::cli::{Context, Ending, Exit};

pub fn run(context: &Context, command: RecordCommand) -> Ending {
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
            add(&lapse.ledger(&rule)?, entry, group.as_deref())?;
        }
        RecordCommand::Sync {
            rule,
            group,
            allow_empty,
        } => {
            let ledger = lapse.ledger(&rule)?;
            let alive = Entry::read_all(std::io::stdin().lock())?;
            if alive.is_empty() && !allow_empty {
                console.error("nothing was changed: the reading is empty; if nothing is alive, pass --allow-empty");
                return Ok(Exit::Incomplete);
            }
            ledger.sync(alive, group.as_deref())?;
        }
        RecordCommand::Forget { rule, id } => {
            if !lapse.ledger(&rule)?.forget(&id)? {
                console.show(&view::no_such_entry(&lapse, &id));
            }
        }
        RecordCommand::List { rule, group } => {
            let mut entries = lapse.ledger(&rule)?.list()?;
            entries.retain(|entry| group.is_none() || entry.group == group);
            console.show(&view::entries(&entries, console.style));
        }
    }
    Ok(Exit::Done)
}
