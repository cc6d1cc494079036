//! lapse's own registry of what a program has made.

use jiff::Timestamp;
use std::io::Read;

use serde_json::{Map, Value};

use crate::engine::session::Session;
use crate::model::{RuleId, Time, plainly};
use crate::os::{self, now};
use crate::providers::records::{self, readings::Record};
use crate::state::State;
use crate::{Error, ErrorKind, Lapse};

/// The entries of one `records` rule that has no store of its own. What an entry `owns` goes with it.
///
/// ```
/// use lapse::{Entry, Lapse, Policy, Selection};
///
/// # let home = tempfile::tempdir()?;
/// # let folder = home.path();
/// let policy = r#"
///     version = 1
///     name = "sandboxes"
///     [records.sessions]
///     retention = "1h"
///     owns = [{ folder = "{id}", within = "work" }]
/// "#;
/// let lapse = Lapse::builder(Policy::from_text(policy, folder)?).state(folder.join("state"))
/// #   .env([("DOCKER_HOST", "unix:///nonexistent")])
///     .build()?;
///
/// lapse.ledger("sessions")?.add(Entry::new("s1"), None)?;
/// std::fs::create_dir_all(folder.join("work/s1"))?;
///
/// assert!(lapse.destroy("sessions", ["s1"], |_| ())?.is_complete());
/// assert!(!folder.join("work/s1").exists() && lapse.ledger("sessions")?.list()?.is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Ledger<'l> {
    session: Session<'l>,
    rule: RuleId,
}

/// One entry of a [`Ledger`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Entry {
    /// Unique within its rule.
    pub id: String,
    /// The policy reads these as `{field.NAME}`. They are merged into those that the ledger has.
    pub fields: Map<String, Value>,
    /// This field and those after it are filled in by [`Ledger::list`], and ignored elsewhere.
    pub group: Option<String>,
    /// The last sync of its group had it.
    pub is_live: bool,
    /// When it was first added or synced.
    pub created: Timestamp,
    /// When a sync first left it out.
    pub stopped: Option<Timestamp>,
}

impl Entry {
    /// With no fields.
    pub fn new(id: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            fields: Map::new(),
            group: None,
            is_live: false,
            created: now().timestamp(),
            stopped: None,
        }
    }

    /// Adds a field.
    #[must_use]
    pub fn field(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.fields.insert(name.into(), value.into());
        self
    }

    /// Reads JSON objects that each have an `id`, as `lapse record sync` does.
    pub fn read_all(input: impl Read) -> Result<Vec<Self>, Error> {
        let refuse =
            |why: String| Error::usage(format_args!("nothing was changed: the input {why}"));
        let bytes = os::read_limited(input)
            .map_err(|error| refuse(format!("cannot be read ({})", plainly(error))))?;
        let objects = records::io::objects(&bytes).map_err(|why| refuse(why.to_string()))?;
        let entry = |(position, mut fields): (usize, Map<String, Value>)| {
            let id = match fields.shift_remove("id") {
                Some(Value::String(id)) if !id.trim().is_empty() => id,
                Some(Value::Number(id)) => id.to_string(),
                _ => return Err(refuse(format!("has no `id` in object {position}"))),
            };
            Ok(Self {
                fields,
                ..Self::new(id)
            })
        };
        (1..).zip(objects).map(entry).collect()
    }

    /// An empty id would make a path of `{id}` name the whole of its `within`.
    fn checked(self) -> Result<records::io::Alive, Error> {
        if self.id.trim().is_empty() {
            Err(Error::usage("an entry's id cannot be empty"))
        } else {
            Ok((self.id, self.fields))
        }
    }
}

impl Lapse {
    /// The ledger of the `records` rule with this name or address.
    pub fn ledger(&self, rule: &str) -> Result<Ledger<'_>, Error> {
        let rulebook = self.rulebook()?;
        let policy = &rulebook.policy;
        let rule = policy
            .find_rule(&format!("records.{rule}"))
            .or_else(|_| policy.find_rule(rule))
            .map_err(Error::usage)?;
        if !rulebook.settings.records.uses_ledger(rule) {
            return Err(Error::usage(format_args!(
                "{} does not keep its entries in the ledger",
                policy.rule(rule).address
            )));
        }
        Ok(Ledger {
            session: Session::load(&self.setup, rulebook)?,
            rule,
        })
    }
}

impl Ledger<'_> {
    fn state(&self) -> &State {
        &self.session.world.local.state
    }

    fn name(&self) -> &str {
        self.session.rulebook.policy.rule(self.rule).name()
    }

    /// Notes an entry. Call it before making the thing, so that a crash in between leaks nothing. It is not live
    /// until a [sync](Self::sync) has it, so only its rule's retention keeps it.
    pub fn add(&self, entry: Entry, group: Option<&str>) -> Result<(), Error> {
        self.note(entry, group, false)
    }

    /// As [`Self::add`], but also opens a group that a destroy has closed.
    pub fn reopen(&self, entry: Entry, group: Option<&str>) -> Result<(), Error> {
        self.note(entry, group, true)
    }

    fn note(&self, entry: Entry, group: Option<&str>, reopens: bool) -> Result<(), Error> {
        let added =
            self.state()
                .add_record(self.name(), entry.checked()?, group, reopens, now())?;
        added.map_err(|closed| ErrorKind::GroupClosed.says(closed))
    }

    /// Makes `alive` the live entries of a group. Those that it leaves out stop now. An empty list is
    /// believed, so do not pass one for a failure to look. `None` stands for the entries that have no group.
    pub fn sync(
        &self,
        alive: impl IntoIterator<Item = Entry>,
        group: Option<&str>,
    ) -> Result<(), Error> {
        let alive = alive
            .into_iter()
            .map(Entry::checked)
            .collect::<Result<_, _>>()?;
        let synced = self
            .state()
            .sync_records(self.name(), group, alive, now())?;
        synced.map_err(|closed| ErrorKind::GroupClosed.says(closed))
    }

    /// Drops the entry with this id, or else the one that plans give this name, and leaves what it owned.
    /// Returns whether there was one.
    pub fn forget(&self, name: &str) -> Result<bool, Error> {
        if self.state().forget_record(self.name(), name)? {
            return Ok(true);
        }
        let rulebook = self.session.rulebook;
        let mut named = self.state().records(self.name())?;
        named.retain(|it| {
            records::ledger_name(&rulebook.settings.records, &rulebook.policy, self.rule, it)
                == Some(name.into())
        });
        let ids: Vec<String> = named
            .into_iter()
            .filter_map(|record| Some(record.ledger?.id))
            .collect();
        match &ids[..] {
            [] => Ok(false),
            [id] => Ok(self.state().forget_record(self.name(), id)?),
            _ => Err(Error::usage(format_args!(
                "several entries are named {name}; write one of their ids: {}",
                ids.join(", ")
            ))),
        }
    }

    /// Its entries, by id.
    pub fn list(&self) -> Result<Vec<Entry>, Error> {
        let time = |time: Time| time.timestamp();
        let entry = |record: Record| {
            let facts = record.ledger?;
            Some(Entry {
                id: facts.id,
                fields: record.value.parse().as_object()?.clone(),
                group: facts.group,
                is_live: facts.live,
                created: time(facts.created),
                stopped: facts.stopped.map(time),
            })
        };
        Ok(self
            .state()
            .records(self.name())?
            .into_iter()
            .filter_map(entry)
            .collect())
    }
}
