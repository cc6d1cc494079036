//! `lapse record add|sync|forget|list`.

use serde_json::{Map, Value, json};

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
        match session.policy.rule(address?) {
            rule if rule.uses_ledger() => Ok(rule.name()),
            rule => Err(format!("{} does not keep its entries in the ledger", rule.address)),
        }
    };
    match command {
        RecordCommand::Add { rule, id, fields, group, reopen } => {
            let fields = fields.into_iter().map(|(key, value)| (key, Value::from(value))).collect();
            state
                .add_record(ledger_rule(&rule)?, (id, fields), group.as_deref(), reopen, now())?
                .map_err(|closed| closed.to_string())?;
        }
        RecordCommand::Sync { rule, group, allow_empty } => {
            let (rule, alive) =
                (ledger_rule(&rule)?, read_alive().map_err(|why| format!("nothing was changed: the input {why}"))?);
            if alive.is_empty() && !allow_empty {
                console.error("nothing was changed: the reading is empty; if nothing is alive, pass --allow-empty");
                return Ok(Exit::Incomplete);
            }
            state.sync_records(rule, group.as_deref(), alive, now())?.map_err(|closed| closed.to_string())?;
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

fn read_alive() -> Result<Vec<Alive>, String> {
    let bytes =
        fs::read_limited(std::io::stdin().lock()).map_err(|error| format!("cannot be read ({})", plainly(error)))?;
    let entry = |(index, mut fields): (usize, Map<String, Value>)| match fields.shift_remove("id") {
        Some(Value::String(id)) if !id.trim().is_empty() => Ok((id, fields)),
        Some(Value::Number(id)) => Ok((id.to_string(), fields)),
        _ => Err(format!("has no `id` in object {}", index + 1)),
    };
    records::objects(&bytes).map_err(|error| error.to_string())?.into_iter().enumerate().map(entry).collect()
}

fn list(console: &Console, records: &[Record]) {
    let entries = records.iter().filter_map(|record| Some((record.ledger.as_deref()?, &record.value)));
    let stopped = |facts: &LedgerFacts| facts.stopped.map(|time| time.to_string());
    if console.is_json() {
        let entry = |(facts, fields): (&LedgerFacts, _)| json!({ "id": facts.id, "group": facts.group, "fields": fields, "live": facts.live, "created": facts.created.to_string(), "stopped": stopped(facts) });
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
