//! lapse's own registry of what a program has made.

use jiff::Timestamp;
use std::cell::LazyCell;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

use crate::engine::revival::{Remains, Revival};
use crate::engine::session::Session;
use crate::leases::{Mark, Underway};
use crate::model::{Alias, HashSet, RuleId, Time, plainly};
use crate::os::{self, now};
use crate::providers::Rulebook;
use crate::providers::records::io::{Alive, Refusal, SuddenDrop, Sync, Was};
use crate::providers::records::liveness::Liveness;
use crate::providers::records::{self, readings::Record};
use crate::state::{State, StateError};
use crate::{Error, ErrorKind, Lapse, Presence};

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
    lapse: &'l Lapse,
    rulebook: &'l Rulebook,
    state: Arc<State>,
    rule: RuleId,
}

/// What a program has found alive in one group, for [`Ledger::sync`]. Make it before you look, and fill it in afterwards.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Scan {
    /// `None` stands for the entries that have no group.
    pub group: Option<String>,
    /// What was added or synced after this stays, although the scan lacks it.
    pub began: Timestamp,
    /// All that it has found.
    pub alive: Vec<Entry>,
    /// Believe it even if it is empty, or leaves out nearly all of its group. For a program that knows, and does not merely look.
    pub is_vouched_for: bool,
}

impl Scan {
    /// One that begins now.
    pub fn of(group: Option<&str>) -> Self {
        Self {
            group: group.map(Into::into),
            began: now().timestamp(),
            alive: Vec::new(),
            is_vouched_for: false,
        }
    }

    /// Adds what is alive.
    #[must_use]
    pub fn found(mut self, alive: impl IntoIterator<Item = Entry>) -> Self {
        self.alive.extend(alive);
        self
    }

    /// Sets [`Self::is_vouched_for`].
    #[must_use]
    pub fn vouched_for(self) -> Self {
        Self {
            is_vouched_for: true,
            ..self
        }
    }
}

/// How far a [`Scan`] was believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "a scan that is not believed stops nothing"]
pub enum Synced {
    /// What it left out has stopped.
    Believed,
    /// It had no entry, so nothing has changed.
    Empty,
    /// Its entries are live, but it left out nearly all of the group. This many entries are unknown, until
    /// syncs have agreed on that for an hour.
    SuddenDrop(usize),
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
    /// The groups that report it. It is live until all have dropped it.
    pub reported_by: Vec<String>,
    /// A sync that is still true has it.
    pub is_live: bool,
    /// When it was first added or synced.
    pub created: Timestamp,
    /// When a sync first left it out.
    pub stopped: Option<Timestamp>,
}

/// As `lapse record list --format json` prints it.
impl serde::Serialize for Entry {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let time = |time: Timestamp| format!("{time:.0}");
        let Self {
            id,
            group,
            reported_by,
            fields,
            is_live,
            created,
            stopped,
        } = self;
        serde_json::json!({ "id": id, "group": group, "reported_by": reported_by, "fields": fields, "live": is_live, "created": time(*created), "stopped": stopped.map(time) }).serialize(serializer)
    }
}

impl Entry {
    /// With no fields.
    pub fn new(id: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            fields: Map::new(),
            group: None,
            reported_by: Vec::new(),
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
        let objects = records::io::objects(&bytes).map_err(|why| {
            refuse(format!(
                r#"{why}; write a line such as {{"id": "s1"}} for each entry"#
            ))
        })?;
        let entry = |(position, object)| {
            Self::of_object(object)
                .ok_or_else(|| refuse(format!("has no `id` in object {position}")))
        };
        (1usize..).zip(objects).map(entry).collect()
    }

    /// `None` if it has no `id`.
    pub(crate) fn of_object(mut fields: Map<String, Value>) -> Option<Self> {
        let id = match fields.shift_remove("id")? {
            Value::String(id) if !id.trim().is_empty() => id,
            Value::Number(id) => id.to_string(),
            _ => return None,
        };
        Some(Self {
            fields,
            ..Self::new(id)
        })
    }

    /// Whether it is in this group, or that group reports it too.
    pub fn is_in(&self, group: &str) -> bool {
        self.group
            .iter()
            .chain(&self.reported_by)
            .any(|own| own == group)
    }

    /// An empty id would make a path of `{id}` name the whole of its `within`.
    fn checked(self) -> Result<Alive, Error> {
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
            lapse: self,
            rulebook,
            state: Session::load(&self.setup, rulebook)?.world.local.state,
            rule,
        })
    }
}

/// All that the records of a deletion go by.
fn ids_in(mark: &Mark) -> impl Iterator<Item = &[u8]> {
    mark.members
        .iter()
        .filter(|it| it.kind == records::RECORD.word())
        .flat_map(|it| {
            let ids = it.aliases.iter().filter_map(|alias| {
                if let Alias::Exactly(id) = alias {
                    Some(&id[..])
                } else {
                    None
                }
            });
            ids.chain([&it.name[..]])
        })
}

impl Ledger<'_> {
    fn state(&self) -> &State {
        &self.state
    }

    fn name(&self) -> &str {
        self.rulebook.policy.rule(self.rule).name()
    }

    /// Notes an entry, and returns what was there under its id. Call it before making the thing, so that a crash in between leaks nothing.
    ///
    /// It stays until the next [sync](Self::sync) of its group. In a group that has never been synced, only its rule's retention keeps it.
    /// If the entry is being deleted, this waits for the end of that, as a [lease](Lapse::lease) does.
    pub fn add(&self, entry: Entry, group: Option<&str>) -> Result<Presence, Error> {
        self.note(entry, group, false)
    }

    /// As [`Self::add`], but also opens a group that a destroy has closed.
    pub fn reopen(&self, entry: Entry, group: Option<&str>) -> Result<Presence, Error> {
        self.note(entry, group, true)
    }

    fn note(&self, entry: Entry, group: Option<&str>, reopens: bool) -> Result<Presence, Error> {
        let entry = [entry.checked()?];
        let (was, partial) = self.revive(&entry, group, |is_underway| {
            self.state()
                .add_record(self.name(), &entry[0], group, reopens, is_underway)
        })?;
        Ok(partial.map_or(
            if was == Was::There {
                Presence::Whole
            } else {
                Presence::Gone
            },
            Presence::Partial,
        ))
    }

    /// Makes a scan's entries the live ones of its group. Those that it leaves out stop now, unless another group reports them or they are
    /// newer than the scan. It waits for the deletion of any of its entries, so what is there afterwards stays.
    pub fn sync(&self, scan: Scan) -> Result<Synced, Error> {
        let alive: Vec<_> = scan
            .alive
            .into_iter()
            .map(Entry::checked)
            .collect::<Result<_, _>>()?;
        if alive.is_empty() && !scan.is_vouched_for {
            return Ok(Synced::Empty);
        }
        let sync = Sync {
            group: scan.group.as_deref(),
            alive: &alive,
            began: scan.began.into(),
            is_vouched_for: scan.is_vouched_for,
        };
        let (drop, _) = self.revive(&alive, sync.group, |is_underway| {
            self.state().sync_records(self.name(), &sync, is_underway)
        })?;
        Ok(drop.map_or(Synced::Believed, |SuddenDrop { in_doubt }| {
            Synced::SuddenDrop(in_doubt)
        }))
    }

    /// Makes a write at a moment when none of these entries is being deleted. Also returns what is half deleted.
    fn revive<T>(
        &self,
        entries: &[Alive],
        group: Option<&str>,
        write: impl Fn(&dyn Fn() -> bool) -> Result<Result<T, Refusal>, StateError>,
    ) -> Result<(T, Option<String>), Error> {
        if group.is_some_and(|group| group.trim().is_empty()) {
            return Err(Error::usage("a group's name cannot be empty"));
        }
        let ids = || entries.iter().map(|(id, _)| id.as_str());
        self.with_revival(ids(), |revival| {
            loop {
                // Otherwise the apply would go on to the other entries during the wait.
                if revival.marks()?.is_some_and(|it| !it.is_empty()) {
                    self.state().touch_records(self.name(), || {
                        let Ok(Some(marks)) = revival.marks() else {
                            return Vec::new();
                        };
                        let going: HashSet<&[u8]> =
                            marks.iter().flat_map(|it| ids_in(&it.mark)).collect();
                        ids().filter(|id| !going.contains(id.as_bytes())).collect()
                    })?;
                }
                let partial = revival.settle(Remains::Finish)?;
                match write(&|| revival.is_underway())? {
                    Ok(done) => return Ok((done, partial)),
                    Err(Refusal::Underway)
                        if self.lapse.setup.cancel.sleep(Duration::from_millis(1)) => {}
                    Err(Refusal::Underway) => return Err(Error::cancelled()),
                    Err(closed @ Refusal::Closed(_)) => {
                        return Err(ErrorKind::GroupClosed.says(closed));
                    }
                }
            }
        })
    }

    /// Calls `act` with the deletions of the entries that have these ids.
    fn with_revival<'i, T>(
        &self,
        ids: impl Iterator<Item = &'i str>,
        act: impl FnOnce(&Revival) -> T,
    ) -> T {
        let ids = LazyCell::new(|| ids.map(str::as_bytes).collect::<HashSet<_>>());
        let covers = |mark: &Mark, is_own: bool| is_own && ids_in(mark).any(|id| ids.contains(id));
        act(&Revival {
            lapse: self.lapse,
            underway: Underway::new(self.state.clone()),
            covers: &covers,
            is_about: &|_| true,
        })
    }

    /// Whether to add or sync these would have to wait for a deletion.
    pub(crate) fn would_wait(&self, entries: &[Entry]) -> bool {
        let marks = |_| {
            self.with_revival(entries.iter().map(|it| it.id.as_str()), |revival| {
                revival.marks().transpose()
            })
        };
        // Any lease has the state's folder locked for a moment.
        let pause = |attempt: &u32| std::thread::sleep(Duration::from_millis(1) * *attempt);
        (0..8)
            .inspect(pause)
            .find_map(marks)
            .is_none_or(|marks| marks.is_ok_and(|it| !it.is_empty()))
    }

    /// Drops the entry with this id, or else the one that plans give this name, and leaves what it owned.
    /// Returns whether there was one.
    pub fn forget(&self, name: &str) -> Result<bool, Error> {
        if self.state().forget_record(self.name(), name)? {
            return Ok(true);
        }
        let rulebook = self.rulebook;
        let mut named = self.state().records(self.name(), None)?;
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
            let liveness = facts.liveness(
                self.rulebook.settings.records.live_for(self.rule),
                now(),
                false,
            );
            Some(Entry {
                reported_by: facts
                    .reports
                    .into_iter()
                    .filter_map(|it| it.group)
                    .collect(),
                id: facts.id,
                fields: record.value.parse().as_object()?.clone(),
                group: facts.group,
                is_live: facts.live && !matches!(liveness, Liveness::No(_)),
                created: time(facts.created),
                stopped: if let Liveness::No(stopped) = liveness {
                    stopped.map(time)
                } else {
                    None
                },
            })
        };
        Ok(self
            .state()
            .records(self.name(), None)?
            .into_iter()
            .filter_map(entry)
            .collect())
    }
}
