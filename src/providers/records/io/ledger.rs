//! lapse's own registry of records.

use rusqlite::{OptionalExtension, Row, Transaction, params};
use serde_json::{Map, Value};

use crate::model::Time;
use crate::model::parse_stored;
use crate::providers::records::readings::{LedgerFacts, Record, Step};
use crate::providers::records::undo::ledger_version;
use crate::state::{Problem, State, StateError};

const COLUMNS: &str = "id, grp, fields, live, created, stopped, written";

/// An id, and fields to merge into its entry.
pub type Alive = (String, Map<String, Value>);

/// What came of removing one entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Removing {
    Done,
    Missing,
    Changed,
}

/// A group that `destroy` has closed.
#[derive(Debug, thiserror::Error)]
#[error("the group `{0}` was destroyed and is closed; open it again with `record add --reopen`")]
pub struct Closed(String);

struct Entry {
    facts: LedgerFacts,
    fields: Map<String, Value>,
    written: Time,
}

impl Entry {
    fn from_row(row: &Row) -> Result<Self, Problem> {
        let facts = LedgerFacts {
            id: row.get(0)?,
            group: Some(row.get::<_, String>(1)?).filter(|group| !group.is_empty()),
            live: row.get(3)?,
            created: Time::from_nanos(row.get(4)?),
            stopped: row.get::<_, Option<i64>>(5)?.map(Time::from_nanos),
        };
        Ok(Self {
            facts,
            fields: parse_stored(&row.get::<_, String>(2)?)?,
            written: Time::from_nanos(row.get(6)?),
        })
    }

    fn load(transaction: &Transaction, rule: &str, id: &str) -> Result<Option<Self>, Problem> {
        let mut query = transaction.prepare_cached(&format!(
            "SELECT {COLUMNS} FROM ledger WHERE rule = ?1 AND id = ?2"
        ))?;
        query
            .query_row([rule, id], |row| Ok(Self::from_row(row)))
            .optional()?
            .transpose()
    }

    fn save(&self, transaction: &Transaction, rule: &str) -> Result<(), Problem> {
        let LedgerFacts {
            id,
            group,
            live,
            created,
            stopped,
        } = &self.facts;
        let mut insert = transaction.prepare_cached(&format!(
            "INSERT OR REPLACE INTO ledger (rule, {COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        ))?;
        let (group, fields) = (
            group.as_deref().unwrap_or(""),
            serde_json::to_string(&self.fields)?,
        );
        insert.execute(params![
            rule,
            id,
            group,
            fields,
            live,
            created.nanos(),
            stopped.map(|time| time.nanos()),
            self.written.nanos()
        ])?;
        Ok(())
    }

    /// The entry with this id, new or as it is stored, with `fields` merged in.
    fn merged(
        transaction: &Transaction,
        rule: &str,
        (id, fields): Alive,
        group: Option<&str>,
        now: Time,
    ) -> Result<Self, Problem> {
        let new = || Self {
            facts: LedgerFacts {
                id: id.clone(),
                group: None,
                live: false,
                created: now,
                stopped: None,
            },
            fields: Map::new(),
            written: now,
        };
        let mut entry = Self::load(transaction, rule, &id)?.unwrap_or_else(new);
        merge(&mut entry.fields, fields);
        entry.facts.group = group.map(Into::into).or(entry.facts.group);
        entry.written = now;
        Ok(entry)
    }

    fn into_record(self) -> Record {
        let value = Value::Object(self.fields);
        Record {
            steps: [Step {
                key: Some(self.facts.id.as_str().into()),
                position: 0,
            }]
            .into(),
            version: ledger_version(&value, &self.facts),
            value: value.into(),
            written: Some(self.written),
            ledger: Some(Box::new(self.facts)),
        }
    }
}

/// A null or an empty string never replaces what is known.
fn merge(known: &mut Map<String, Value>, new: Map<String, Value>) {
    for (key, value) in new {
        match (known.get_mut(&key), value) {
            (Some(Value::Object(inner)), Value::Object(more)) => merge(inner, more),
            (_, Value::Null) => {}
            (Some(_), Value::String(text)) if text.is_empty() => {}
            (_, value) => drop(known.insert(key, value)),
        }
    }
}

fn check_open(
    transaction: &Transaction,
    rule: &str,
    group: Option<&str>,
) -> Result<Result<(), Closed>, Problem> {
    let Some(group) = group else {
        return Ok(Ok(()));
    };
    let closed = transaction
        .prepare_cached("SELECT 1 FROM closed_groups WHERE rule = ?1 AND grp = ?2")?
        .exists([rule, group])?;
    Ok(if closed {
        Err(Closed(group.into()))
    } else {
        Ok(())
    })
}

impl State {
    pub fn records(&self, rule: &str) -> Result<Vec<Record>, StateError> {
        let records = self.read(|transaction| {
            let mut query = transaction.prepare(&format!(
                "SELECT {COLUMNS} FROM ledger WHERE rule = ?1 ORDER BY id"
            ))?;
            query
                .query_and_then([rule], |row| Entry::from_row(row).map(Entry::into_record))?
                .collect()
        })?;
        Ok(records.unwrap_or_else(Vec::new))
    }

    /// Each rule name that has entries, and how many.
    pub fn ledger_rules(&self) -> Result<Vec<(String, usize)>, StateError> {
        let rules = self.read(|transaction| {
            let mut query =
                transaction.prepare("SELECT rule, count(*) FROM ledger GROUP BY rule")?;
            query
                .query_and_then([], |row| Ok((row.get(0)?, row.get::<_, u32>(1)? as usize)))?
                .collect()
        })?;
        Ok(rules.unwrap_or_else(Vec::new))
    }

    pub fn add_record(
        &self,
        rule: &str,
        entry: Alive,
        group: Option<&str>,
        reopen: bool,
        now: Time,
    ) -> Result<Result<(), Closed>, StateError> {
        self.write(|transaction| {
            let mut entry = Entry::merged(transaction, rule, entry, group, now)?;
            // Its thing is about to be made again, and needs the grace of a new one.
            if entry.facts.stopped.take().is_some() {
                entry.facts.created = now;
            }
            if reopen {
                transaction.execute(
                    "DELETE FROM closed_groups WHERE rule = ?1 AND grp = ?2",
                    params![rule, entry.facts.group],
                )?;
            }
            let open = check_open(transaction, rule, entry.facts.group.as_deref())?;
            if open.is_ok() {
                entry.save(transaction, rule)?;
            }
            Ok(open)
        })
    }

    /// Makes `alive` the live entries of a group. Those that were live and are left out stop now.
    pub fn sync_records(
        &self,
        rule: &str,
        group: Option<&str>,
        alive: Vec<Alive>,
        now: Time,
    ) -> Result<Result<(), Closed>, StateError> {
        self.write(|transaction| {
            if let Err(closed) = check_open(transaction, rule, group)? {
                return Ok(Err(closed));
            }
            // A sync with no group stops only the entries that have no group.
            let stop =
                "UPDATE ledger SET live = 0, stopped = ?3 WHERE rule = ?1 AND grp = ?2 AND live";
            transaction.execute(stop, params![rule, group.unwrap_or(""), now.nanos()])?;
            for item in alive {
                let mut entry = Entry::merged(transaction, rule, item, group, now)?;
                (entry.facts.live, entry.facts.stopped) = (true, None);
                entry.save(transaction, rule)?;
            }
            Ok(Ok(()))
        })
    }

    /// Whether there was such an entry.
    pub fn forget_record(&self, rule: &str, id: &str) -> Result<bool, StateError> {
        self.write(|transaction| {
            Ok(
                transaction
                    .execute("DELETE FROM ledger WHERE rule = ?1 AND id = ?2", [rule, id])?
                    > 0,
            )
        })
    }

    pub fn close_group(&self, rule: &str, group: &str) -> Result<(), StateError> {
        self.write(|transaction| {
            Ok(transaction
                .execute(
                    "INSERT OR IGNORE INTO closed_groups VALUES (?1, ?2)",
                    [rule, group],
                )
                .map(drop)?)
        })
    }

    /// Removes each record that is as it was planned, or is forced. With `only_check`, just says
    /// what would happen.
    pub fn remove_records(
        &self,
        rule: &str,
        planned: &[(&Record, bool)],
        only_check: bool,
    ) -> Result<Vec<Removing>, StateError> {
        let each = |transaction: &Transaction| {
            let one = |(record, forced): &(&Record, bool)| {
                let id = record.ledger.as_ref().map_or("", |facts| &facts.id);
                let Some(stored) = Entry::load(transaction, rule, id)? else {
                    return Ok(Removing::Missing);
                };
                if !forced && stored.into_record().version != record.version {
                    return Ok(Removing::Changed);
                }
                if !only_check {
                    transaction
                        .prepare_cached("DELETE FROM ledger WHERE rule = ?1 AND id = ?2")?
                        .execute([rule, id])?;
                }
                Ok(Removing::Done)
            };
            planned.iter().map(one).collect()
        };
        if only_check {
            Ok(self
                .read(each)?
                .unwrap_or_else(|| vec![Removing::Missing; planned.len()]))
        } else {
            self.write(each)
        }
    }

    /// Puts records back, as stopped if they were live. For each, whether it did: an entry with its
    /// id is never overwritten.
    pub fn restore_records(
        &self,
        rule: &str,
        records: &[&Record],
        now: Time,
    ) -> Result<Vec<bool>, StateError> {
        self.write(|transaction| {
            let one = |record: &&Record| {
                let (Some(facts), Value::Object(fields)) = (&record.ledger, &record.value.parse())
                else {
                    return Ok(false);
                };
                let is_free = Entry::load(transaction, rule, &facts.id)?.is_none();
                if is_free {
                    Entry {
                        facts: LedgerFacts {
                            live: false,
                            stopped: facts.stopped.or(facts.live.then_some(now)),
                            ..(**facts).clone()
                        },
                        fields: fields.clone(),
                        written: record.written.unwrap_or(facts.created),
                    }
                    .save(transaction, rule)?;
                }
                Ok(is_free)
            };
            records.iter().map(one).collect()
        })
    }
}
