//! lapse's own registry of records.

use rusqlite::{OptionalExtension, Row, Transaction, params};
use serde_json::{Map, Value};

use crate::model::Time;
use crate::model::parse_stored;
use crate::providers::records::readings::{LedgerFacts, Record, Report, Standing, Step};
use crate::providers::records::undo::ledger_version;
use crate::state::{Problem, State, StateError};

const COLUMNS: &str = "id, grp, fields, live, created, stopped, written";

/// An id, and fields to merge into its entry.
pub type Alive = (String, Map<String, Value>);

/// Whether the ledger had an entry before it was added.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Was {
    There,
    Missing,
}

/// What came of removing one entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Removing {
    Done,
    Missing,
    Changed,
}

pub(super) struct Entry {
    pub facts: LedgerFacts,
    fields: Map<String, Value>,
    written: Time,
}

/// The numbers that the table `reports` has for these.
const STANDINGS: [Standing; 4] = [
    Standing::Listed,
    Standing::Added,
    Standing::Missed,
    Standing::MissedAgain,
];

/// A state of an earlier version has none, and reading does not migrate.
fn has_reports(transaction: &Transaction) -> Result<bool, Problem> {
    Ok(transaction.table_exists(None, "reports")?)
}

/// Whether there was such an entry.
fn delete(transaction: &Transaction, rule: &str, id: &str) -> Result<bool, Problem> {
    transaction
        .prepare_cached("DELETE FROM reports WHERE rule = ?1 AND id = ?2")?
        .execute([rule, id])?;
    Ok(transaction
        .prepare_cached("DELETE FROM ledger WHERE rule = ?1 AND id = ?2")?
        .execute([rule, id])?
        > 0)
}

impl Entry {
    fn from_row(row: &Row) -> Result<Self, Problem> {
        let facts = LedgerFacts {
            id: row.get(0)?,
            group: Some(row.get::<_, String>(1)?).filter(|group| !group.is_empty()),
            live: row.get(3)?,
            created: Time::from_nanos(row.get(4)?),
            stopped: row.get::<_, Option<i64>>(5)?.map(Time::from_nanos),
            reports: Vec::new(),
        };
        Ok(Self {
            facts,
            fields: parse_stored(&row.get::<_, String>(2)?)?,
            written: Time::from_nanos(row.get(6)?),
        })
    }

    fn with_reports(
        mut self,
        transaction: &Transaction,
        rule: &str,
        has_reports: bool,
    ) -> Result<Self, Problem> {
        let facts = &mut self.facts;
        if !has_reports {
            facts.reports.extend(facts.live.then(|| Report {
                group: facts.group.clone(),
                at: self.written,
                standing: Standing::Listed,
            }));
            return Ok(self);
        }
        let report = |row: &Row| {
            let number = row.get::<_, u8>(2)?;
            Ok(Report {
                group: Some(row.get::<_, String>(0)?).filter(|group| !group.is_empty()),
                at: Time::from_nanos(row.get(1)?),
                standing: *STANDINGS
                    .get(usize::from(number))
                    .ok_or(rusqlite::Error::IntegralValueOutOfRange(2, number.into()))?,
            })
        };
        let mut query = transaction
            .prepare_cached("SELECT grp, at, standing FROM reports WHERE rule = ?1 AND id = ?2")?;
        facts.reports = query
            .query_and_then([rule, &facts.id], report)?
            .collect::<Result<_, Problem>>()?;
        Ok(self)
    }

    pub fn load(
        transaction: &Transaction,
        rule: &str,
        id: &str,
        has_reports: bool,
    ) -> Result<Option<Self>, Problem> {
        let mut query = transaction.prepare_cached(&format!(
            "SELECT {COLUMNS} FROM ledger WHERE rule = ?1 AND id = ?2"
        ))?;
        let found = query
            .query_row([rule, id], |row| Ok(Self::from_row(row)))
            .optional()?;
        found
            .map(|entry| entry?.with_reports(transaction, rule, has_reports))
            .transpose()
    }

    pub fn save(&self, transaction: &Transaction, rule: &str) -> Result<(), Problem> {
        let LedgerFacts {
            id,
            group,
            live,
            created,
            stopped,
            reports,
        } = &self.facts;
        transaction
            .prepare_cached("DELETE FROM reports WHERE rule = ?1 AND id = ?2")?
            .execute([rule, id])?;
        for Report {
            group,
            at,
            standing,
        } in reports
        {
            let number = STANDINGS
                .iter()
                .position(|it| it == standing)
                .map(|number| number as u8);
            let values = params![rule, id, group.as_deref().unwrap_or(""), at.nanos(), number];
            transaction
                .prepare_cached("INSERT INTO reports VALUES (?, ?, ?, ?, ?)")?
                .execute(values)?;
        }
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
    pub fn merged(
        transaction: &Transaction,
        rule: &str,
        (id, fields): Alive,
        now: Time,
    ) -> Result<(Self, Was), Problem> {
        let new = || Self {
            facts: LedgerFacts {
                id: id.clone(),
                group: None,
                live: false,
                created: now,
                stopped: None,
                reports: Vec::new(),
            },
            fields: Map::new(),
            written: now,
        };
        let stored = Self::load(transaction, rule, &id, true)?;
        let was = if stored.is_some() {
            Was::There
        } else {
            Was::Missing
        };
        let mut entry = stored.unwrap_or_else(new);
        merge(&mut entry.fields, fields);
        entry.written = now;
        Ok((entry, was))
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

impl State {
    /// All of a rule's entries, or just the one with this id.
    pub fn records(&self, rule: &str, id: Option<&str>) -> Result<Vec<Record>, StateError> {
        let records = self.read(|transaction| {
            if let Some(id) = id {
                return Ok(Vec::from_iter(
                    Entry::load(transaction, rule, id, has_reports(transaction)?)?
                        .map(Entry::into_record),
                ));
            }
            let mut query = transaction.prepare(&format!(
                "SELECT {COLUMNS} FROM ledger WHERE rule = ?1 ORDER BY id"
            ))?;
            let has_reports = has_reports(transaction)?;
            let entries = query.query_and_then([rule], Entry::from_row)?;
            entries
                .map(|entry| {
                    Ok(entry?
                        .with_reports(transaction, rule, has_reports)?
                        .into_record())
                })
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

    /// Whether there was such an entry.
    pub fn forget_record(&self, rule: &str, id: &str) -> Result<bool, StateError> {
        self.write(|transaction| delete(transaction, rule, id))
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
            let has_reports = has_reports(transaction)?;
            let one = |(record, forced): &(&Record, bool)| {
                let id = record.ledger.as_ref().map_or("", |facts| &facts.id);
                let Some(stored) = Entry::load(transaction, rule, id, has_reports)? else {
                    return Ok(Removing::Missing);
                };
                // To add or sync it again is a sign of life, even if that changes nothing else.
                if !forced
                    && (Some(stored.written) != record.written
                        || stored.into_record().version != record.version)
                {
                    return Ok(Removing::Changed);
                }
                if !only_check {
                    delete(transaction, rule, id)?;
                }
                Ok(Removing::Done)
            };
            planned.iter().map(one).collect()
        };
        if only_check {
            Ok(self
                .read_after_writes(each)?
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
                let is_free = Entry::load(transaction, rule, &facts.id, true)?.is_none();
                if is_free {
                    Entry {
                        facts: LedgerFacts {
                            live: false,
                            stopped: facts.stopped.or(facts.live.then_some(now)),
                            reports: Vec::new(),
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
