//! An entry that lapse removed, with all that is needed to put it back.
//!
//! History stores this as JSON. The types with `V1` in their names are frozen: a change needs a new
//! version of the state. Their times are in nanoseconds since 1970.

use crate::providers::RemovalOutcome;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::readings::{Anchor, LedgerFacts, Record, Step};
use crate::model::parse_stored;
use crate::model::{Text, Time, Undo, value_digest};

#[derive(Clone, Debug)]
pub enum Removed {
    Json {
        file: Text,
        lock: Option<Text>,
        steps: Vec<Step>,
        text: String,
        anchor: Anchor,
        require: Vec<(String, String)>,
    },
    Ledger {
        rule: String,
        record: Record,
    },
    /// lapse has no command that puts it back.
    Command {
        value: Arc<Value>,
    },
}

#[derive(Serialize, Deserialize)]
enum RemovedV1 {
    Json {
        file: Text,
        lock: Option<Text>,
        steps: Vec<StepV1>,
        text: String,
        anchor: Vec<(String, Value)>,
        require: Vec<(String, String)>,
    },
    Ledger {
        rule: String,
        record: RecordV1,
    },
    Command {
        value: Arc<Value>,
    },
}

#[derive(Serialize, Deserialize)]
struct StepV1 {
    key: Option<Arc<str>>,
    position: usize,
}

#[derive(Serialize, Deserialize)]
struct RecordV1 {
    steps: Vec<StepV1>,
    value: Arc<Value>,
    version: Text,
    written: Option<i64>,
    ledger: Option<LedgerFactsV1>,
}

#[derive(Serialize, Deserialize)]
struct LedgerFactsV1 {
    id: String,
    group: Option<String>,
    live: bool,
    created: i64,
    stopped: Option<i64>,
}

/// The version of a ledger entry. Saved plans hold it, so it is made of frozen fields too.
pub fn ledger_version(fields: &Value, facts: &LedgerFacts) -> Text {
    value_digest(&json!([fields, freeze_facts(facts.clone())]))
}

impl Removed {
    pub fn into_outcome(self) -> RemovalOutcome {
        RemovalOutcome::Undoable(self.into_undo())
    }

    pub fn into_undo(self) -> Undo {
        let frozen = match self {
            Self::Json {
                file,
                lock,
                steps,
                text,
                anchor,
                require,
            } => RemovedV1::Json {
                file,
                lock,
                steps: freeze_steps(steps),
                text,
                anchor,
                require,
            },
            Self::Ledger {
                rule,
                record:
                    Record {
                        steps,
                        value,
                        version,
                        written,
                        ledger,
                    },
            } => {
                let ledger = ledger.map(|facts| freeze_facts(*facts));
                let record = RecordV1 {
                    steps: freeze_steps(steps.to_vec()),
                    value: value.parse().into(),
                    version,
                    written: written.map(Time::nanos),
                    ledger,
                };
                RemovedV1::Ledger { rule, record }
            }
            Self::Command { value } => RemovedV1::Command { value },
        };
        Undo(serde_json::to_string(&frozen).expect("plain data serialises"))
    }

    pub fn decode(Undo(json): &Undo) -> serde_json::Result<Self> {
        Ok(match parse_stored(json)? {
            RemovedV1::Json {
                file,
                lock,
                steps,
                text,
                anchor,
                require,
            } => Self::Json {
                file,
                lock,
                steps: upgrade_steps(steps),
                text,
                anchor,
                require,
            },
            RemovedV1::Ledger {
                rule,
                record:
                    RecordV1 {
                        steps,
                        value,
                        version,
                        written,
                        ledger,
                    },
            } => {
                let ledger = ledger.map(|facts| Box::new(upgrade_facts(facts)));
                let record = Record {
                    steps: upgrade_steps(steps).into(),
                    value: Value::clone(&value).into(),
                    version,
                    written: written.map(Time::from_nanos),
                    ledger,
                };
                Self::Ledger { rule, record }
            }
            RemovedV1::Command { value } => Self::Command { value },
        })
    }

    /// What the entry said.
    pub fn value(&self) -> Value {
        match self {
            Self::Json { text, .. } => parse_stored(text).unwrap_or_else(|_| json!(text)),
            Self::Ledger { record, .. } => record.value.parse(),
            Self::Command { value } => Value::clone(value),
        }
    }
}

fn freeze_steps(steps: Vec<Step>) -> Vec<StepV1> {
    steps
        .into_iter()
        .map(|Step { key, position }| StepV1 { key, position })
        .collect()
}

fn upgrade_steps(steps: Vec<StepV1>) -> Vec<Step> {
    steps
        .into_iter()
        .map(|StepV1 { key, position }| Step { key, position })
        .collect()
}

fn freeze_facts(
    LedgerFacts {
        id,
        group,
        live,
        created,
        stopped,
        reports: _,
    }: LedgerFacts,
) -> LedgerFactsV1 {
    LedgerFactsV1 {
        id,
        group,
        live,
        created: created.nanos(),
        stopped: stopped.map(Time::nanos),
    }
}

fn upgrade_facts(
    LedgerFactsV1 {
        id,
        group,
        live,
        created,
        stopped,
    }: LedgerFactsV1,
) -> LedgerFacts {
    LedgerFacts {
        id,
        group,
        live,
        created: Time::from_nanos(created),
        stopped: stopped.map(Time::from_nanos),
        reports: Vec::new(),
    }
}
