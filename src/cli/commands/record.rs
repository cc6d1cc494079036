//! `lapse record add|sync|forget|list`.

use serde_json::{Value, json};

use crate::cli::args::{Common, RecordCommand};
use crate::cli::console::Console;
use crate::cli::failure::Failure;
use crate::cli::session::Session;
use crate::cli::{Ending, Exit};
use crate::kinds::records::io::Alive;
use crate::kinds::records::readings::{LedgerFacts, Record};
use crate::kinds::{Rulebook, records};
use crate::model::{RuleId, WarningCode};
use crate::os;
use crate::os::now;
use crate::render::table::table;

pub fn run(common: &Common, console: &Console, command: RecordCommand) -> Ending {
    let session = Session::load(common, console)?;
    let state = &session.providers.local.state;
    let Rulebook { policy, settings } = &session.rulebook;
    let find = |word: &str| {
        let id = policy
            .find_rule(&format!("records.{word}"))
            .or_else(|_| policy.find_rule(word));
        let id = id.map_err(|why| Failure::FindRule(why.into()))?;
        if settings.records.uses_ledger(id) {
            Ok(id)
        } else {
            Err(Failure::NotALedgerRule {
                rule: policy.rule(id).address.clone(),
            })
        }
    };
    let ledger_rule = |word: &str| find(word).map(|id| policy.rule(id).name());
    match command {
        RecordCommand::Add {
            rule,
            id,
            fields,
            group,
            reopen,
        } => {
            let fields = fields
                .into_iter()
                .map(|(key, value)| (key, Value::from(value)))
                .collect();
            state
                .add_record(
                    ledger_rule(&rule)?,
                    (id, fields),
                    group.as_deref(),
                    reopen,
                    now(),
                )?
                .map_err(|closed| Failure::GroupClosed(closed.into()))?;
        }
        RecordCommand::Sync {
            rule,
            group,
            allow_empty,
        } => {
            let rule = ledger_rule(&rule)?;
            let alive = read_alive()?;
            if alive.is_empty() && !allow_empty {
                console.error("nothing was changed: the reading is empty; if nothing is alive, pass --allow-empty");
                return Ok(Exit::Incomplete);
            }
            state
                .sync_records(rule, group.as_deref(), alive, now())?
                .map_err(|closed| Failure::GroupClosed(closed.into()))?;
        }
        RecordCommand::Forget { rule, id } => {
            if !forget(&session, find(&rule)?, &id)? {
                let complaint = WarningCode::SelectsNothing.says(format_args!(
                    "the ledger has no entry {id}: it is already gone"
                ));
                console.warn(&complaint.help("`lapse record list` shows those that it has"));
            }
        }
        RecordCommand::List { rule, group } => {
            let mut records = state.records(ledger_rule(&rule)?)?;
            if group.is_some() {
                records.retain(|record| {
                    record
                        .ledger
                        .as_ref()
                        .is_some_and(|facts| facts.group == group)
                });
            }
            list(console, &records);
        }
    }
    Ok(Exit::Done)
}

/// Drops the entry with this id, or else the one that plans give this name. Returns whether there
/// was one.
fn forget(session: &Session, rule: RuleId, name: &str) -> Result<bool, Failure> {
    let Rulebook { policy, settings } = &session.rulebook;
    let state = &session.providers.local.state;
    let rule_name = policy.rule(rule).name();
    if state.forget_record(rule_name, name)? {
        return Ok(true);
    }
    let records = state.records(rule_name)?;
    let named = records.iter().filter(|record| {
        records::ledger_name(&settings.records, policy, rule, record) == Some(name.into())
    });
    let ids: Vec<String> = named
        .filter_map(|record| Some(record.ledger.as_ref()?.id.clone()))
        .collect();
    match &ids[..] {
        [] => Ok(false),
        [id] => Ok(state.forget_record(rule_name, id)?),
        _ => Err(Failure::SeveralEntries {
            name: name.into(),
            ids,
        }),
    }
}

fn read_alive() -> Result<Vec<Alive>, Failure> {
    let bytes = os::read_limited(std::io::stdin().lock()).map_err(Failure::InputUnreadable)?;
    let objects = records::io::objects(&bytes).map_err(|why| Failure::InputInvalid(why.into()))?;
    let mut alive = Vec::new();
    for (index, mut fields) in objects.into_iter().enumerate() {
        let id = match fields.shift_remove("id") {
            Some(Value::String(id)) if !id.trim().is_empty() => id,
            Some(Value::Number(id)) => id.to_string(),
            _ => {
                return Err(Failure::InputWithoutId {
                    position: index + 1,
                });
            }
        };
        alive.push((id, fields));
    }
    Ok(alive)
}

fn list(console: &Console, records: &[Record]) {
    let entries = records
        .iter()
        .filter_map(|record| Some((record.ledger.as_deref()?, &record.value)));
    let stopped = |facts: &LedgerFacts| facts.stopped.map(|time| time.to_string());
    if console.is_json() {
        let entry = |(facts, fields): (&LedgerFacts, _)| {
            json!({
                "id": facts.id,
                "group": facts.group,
                "fields": fields,
                "live": facts.live,
                "created": facts.created.to_string(),
                "stopped": stopped(facts),
            })
        };
        return console.json(&entries.map(entry).collect::<Vec<_>>());
    }
    let rows = entries.map(|(facts, fields)| {
        let live = if facts.live { "yes" } else { "no" };
        [
            facts.id.clone(),
            facts.group.clone().unwrap_or_default(),
            live.into(),
            facts.created.to_string(),
            stopped(facts).unwrap_or_default(),
            fields.to_string(),
        ]
    });
    console.print(&table(
        ["ID", "GROUP", "LIVE", "CREATED", "STOPPED", "FIELDS"],
        rows,
    ));
}
