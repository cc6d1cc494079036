//! `lapse record add|sync|forget|list`.

use serde_json::{Value, json};

use super::*;
use crate::cli::args::RecordCommand;
use crate::model::*;
use crate::providers::system::now;
use crate::providers::{fs, records};
use crate::render::table::table;
use crate::state::Alive;

pub fn run(common: &Common, console: &Console, command: RecordCommand) -> Ending {
    let session = Session::load(common)?;
    let state = &session.providers.state;
    let ledger_rule = |word: &str| {
        let address = session.policy.find_rule(&format!("records.{word}")).or_else(|_| session.policy.find_rule(word));
        let address = address.map_err(|why| Failure::FindRule(why.into()))?;
        match session.policy.rule(address) {
            rule if rule.uses_ledger() => Ok(rule.name()),
            rule => Err(Failure::NotALedgerRule { rule: rule.address.clone() }),
        }
    };
    match command {
        RecordCommand::Add { rule, id, fields, group, reopen } => {
            let fields = fields.into_iter().map(|(key, value)| (key, Value::from(value))).collect();
            state
                .add_record(ledger_rule(&rule)?, (id, fields), group.as_deref(), reopen, now())?
                .map_err(|closed| Failure::GroupClosed(closed.into()))?;
        }
        RecordCommand::Sync { rule, group, allow_empty } => {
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
            if !state.forget_record(ledger_rule(&rule)?, &id)? {
                console.warn(format_args!("the ledger has no entry {id}: it is already gone"));
            }
        }
        RecordCommand::List { rule } => list(console, &state.records(ledger_rule(&rule)?)?),
    }
    Ok(Exit::Done)
}

fn read_alive() -> Result<Vec<Alive>, Failure> {
    let bytes = fs::read_limited(std::io::stdin().lock()).map_err(Failure::InputUnreadable)?;
    let objects = records::objects(&bytes).map_err(|why| Failure::InputInvalid(why.into()))?;
    let mut alive = Vec::new();
    for (index, mut fields) in objects.into_iter().enumerate() {
        let id = match fields.shift_remove("id") {
            Some(Value::String(id)) if !id.trim().is_empty() => id,
            Some(Value::Number(id)) => id.to_string(),
            _ => return Err(Failure::InputWithoutId { position: index + 1 }),
        };
        alive.push((id, fields));
    }
    Ok(alive)
}

fn list(console: &Console, records: &[Record]) {
    let entries = records.iter().filter_map(|record| Some((record.ledger.as_deref()?, &record.value)));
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
    console.print(&table(["ID", "GROUP", "LIVE", "CREATED", "STOPPED", "FIELDS"], rows));
}
