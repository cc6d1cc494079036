//! What a program tells the ledger: that an entry is about to be made, which are alive, and that a group has ended.

use rusqlite::{Transaction, params};

use super::ledger::{Alive, Entry, Was};
use crate::model::{CONFIRMATION, HashSet, Time, is_sudden_drop};
use crate::providers::records::readings::{LedgerFacts, Report, Standing};
use crate::state::{Problem, State, StateError};

/// Why the ledger has not changed.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(
        "the group `{0}` was destroyed and is closed; open it again with `record add --reopen`"
    )]
    Closed(String),
    #[error("an apply is deleting one of these entries")]
    Underway,
}

/// What is alive in one group.
pub struct Sync<'a> {
    pub group: Option<&'a str>,
    pub alive: &'a [Alive],
    /// When the program began to look.
    pub began: Time,
    pub is_vouched_for: bool,
}

/// A sync that has left out nearly all of its group, and is not believed yet.
pub struct SuddenDrop {
    pub in_doubt: usize,
}

impl LedgerFacts {
    /// Replaces what one group says of it, and works out the rest from all that the groups say.
    fn report(&mut self, group: Option<&str>, new: Option<(Standing, Time)>, now: Time) {
        self.reports.retain(|it| it.group.as_deref() != group);
        let is_own_group_heard = self.reports.iter().any(|it| it.group == self.group);
        self.reports.extend(new.map(|(standing, at)| Report {
            group: group.map(Into::into),
            at,
            standing,
        }));
        if let Some(latest) = self.reports.last().filter(|_| !is_own_group_heard) {
            self.group = latest.group.clone();
        }
        let was_live = std::mem::replace(
            &mut self.live,
            self.reports.iter().any(|it| it.standing != Standing::Added),
        );
        self.stopped = if self.live {
            None
        } else {
            was_live.then_some(now).or(self.stopped)
        };
    }

    fn report_of(&self, group: Option<&str>) -> Option<&Report> {
        self.reports.iter().find(|it| it.group.as_deref() == group)
    }
}

fn is_in(
    table: &str,
    transaction: &Transaction,
    rule: &str,
    group: Option<&str>,
) -> Result<bool, Problem> {
    let mut query = transaction.prepare_cached(&format!(
        "SELECT 1 FROM {table} WHERE rule = ?1 AND grp = ?2"
    ))?;
    Ok(query.exists([rule, group.unwrap_or("")])?)
}

fn closed(
    transaction: &Transaction,
    rule: &str,
    group: Option<&str>,
) -> Result<Option<Refusal>, Problem> {
    let is_closed = is_in("closed_groups", transaction, rule, group)?;
    Ok(group
        .filter(|_| is_closed)
        .map(|group| Refusal::Closed(group.into())))
}

/// The ids that a group speaks for, each with whether a sync has listed it.
fn reported_by(
    transaction: &Transaction,
    rule: &str,
    group: Option<&str>,
) -> Result<Vec<(String, bool)>, Problem> {
    let mut query = transaction
        .prepare("SELECT id, standing != 1 FROM reports WHERE rule = ?1 AND grp = ?2")?;
    query
        .query_and_then([rule, group.unwrap_or("")], |row| {
            Ok((row.get(0)?, row.get(1)?))
        })?
        .collect()
}

/// An apply notes what is under way before it reads the ledger, and that read waits for a write that has begun. So if `is_underway`,
/// which is called within the write, says no, the apply will see the write and leave the entry alone.
impl State {
    pub fn add_record(
        &self,
        rule: &str,
        entry: &Alive,
        group: Option<&str>,
        reopen: bool,
        is_underway: impl Fn() -> bool,
    ) -> Result<Result<Was, Refusal>, StateError> {
        self.write(|transaction| {
            if is_underway() {
                return Ok(Err(Refusal::Underway));
            }
            let now = crate::os::now();
            let (mut entry, was) = Entry::merged(transaction, rule, entry.clone(), now)?;
            let facts = &mut entry.facts;
            let group = group.map(String::from).or(facts.group.clone());
            let group = group.as_deref();
            if reopen {
                transaction.execute(
                    "DELETE FROM closed_groups WHERE rule = ?1 AND grp = ?2",
                    params![rule, group],
                )?;
            }
            if let Some(refusal) = closed(transaction, rule, group)? {
                return Ok(Err(refusal));
            }
            // Its thing is about to be made again, and needs the grace of a new one.
            if facts.stopped.take().is_some() {
                facts.created = now;
            }
            if is_in("synced_groups", transaction, rule, group)? {
                let was_listed = facts
                    .report_of(group)
                    .is_some_and(|it| it.standing != Standing::Added);
                facts.report(
                    group,
                    Some((
                        if was_listed {
                            Standing::Listed
                        } else {
                            Standing::Added
                        },
                        now,
                    )),
                    now,
                );
            } else if facts.reports.is_empty() {
                facts.group = group.map(Into::into);
            }
            entry.save(transaction, rule).map(|()| Ok(was))
        })
    }

    /// Has a running apply leave the entries alone that `which` returns. It is called within the write.
    pub fn touch_records<'i>(
        &self,
        rule: &str,
        which: impl FnOnce() -> Vec<&'i str>,
    ) -> Result<(), StateError> {
        self.write(|transaction| {
            let (mut update, now) = (
                transaction
                    .prepare("UPDATE ledger SET written = ?3 WHERE rule = ?1 AND id = ?2")?,
                crate::os::now(),
            );
            which()
                .into_iter()
                .try_for_each(|id| Ok(update.execute(params![rule, id, now.nanos()]).map(drop)?))
        })
    }

    /// Those that the group spoke for and now leaves out stop, unless another group speaks for them.
    pub fn sync_records(
        &self,
        rule: &str,
        sync: &Sync,
        is_underway: impl Fn() -> bool,
    ) -> Result<Result<Option<SuddenDrop>, Refusal>, StateError> {
        let Sync {
            group,
            alive,
            began,
            is_vouched_for,
        } = *sync;
        self.write(|transaction| {
            if let Some(refusal) = closed(transaction, rule, group)?
                .or_else(|| is_underway().then_some(Refusal::Underway))
            {
                return Ok(Err(refusal));
            }
            let now = crate::os::now();
            let began = began.min(now);
            transaction.execute(
                "INSERT OR IGNORE INTO synced_groups VALUES (?1, ?2)",
                [rule, group.unwrap_or("")],
            )?;
            let ids: HashSet<&str> = alive.iter().map(|(id, _)| id.as_str()).collect();
            let reported = reported_by(transaction, rule, group)?;
            let before = reported
                .iter()
                .filter(|(_, was_listed)| *was_listed)
                .count();
            let has_dropped = is_sudden_drop(before as u64, ids.len() as u64);

            let mut in_doubt = 0;
            for (id, _) in reported.iter().filter(|(id, _)| !ids.contains(id.as_str())) {
                let Some(mut entry) = Entry::load(transaction, rule, id, true)? else {
                    continue;
                };
                let Some(&Report { at, standing, .. }) = entry.facts.report_of(group) else {
                    continue;
                };
                let new = match standing {
                    // It is newer than this reading.
                    Standing::Listed | Standing::Added if began < at && at <= now => continue,
                    _ if is_vouched_for || !has_dropped => None,
                    Standing::Listed | Standing::Added => Some((Standing::Missed, now)),
                    Standing::Missed | Standing::MissedAgain => (now.since(at) < CONFIRMATION)
                        .then_some((Standing::MissedAgain, at.min(now))),
                };
                in_doubt += usize::from(new.is_some());
                entry.facts.report(group, new, now);
                entry.save(transaction, rule)?;
            }
            for item in alive {
                let (mut entry, _) = Entry::merged(transaction, rule, item.clone(), now)?;
                // A sync with no group leaves an entry in the group that it has.
                let group = group.map(String::from).or(entry.facts.group.clone());
                let earlier = entry
                    .facts
                    .report_of(group.as_deref())
                    .map(|it| it.at)
                    .filter(|at| *at <= now);
                entry.facts.report(
                    group.as_deref(),
                    Some((Standing::Listed, earlier.map_or(began, |at| at.max(began)))),
                    now,
                );
                entry.save(transaction, rule)?;
            }
            Ok(Ok((in_doubt > 0).then_some(SuddenDrop { in_doubt })))
        })
    }

    /// The group no longer speaks for any entry. Those that it shared are the other groups' from now on.
    pub fn close_group(&self, rule: &str, group: &str) -> Result<(), StateError> {
        self.write(|transaction| {
            transaction.execute(
                "INSERT OR IGNORE INTO closed_groups VALUES (?1, ?2)",
                [rule, group],
            )?;
            for (id, _) in reported_by(transaction, rule, Some(group))? {
                // An entry that a lease keeps from this `destroy` must not stay live, since no sync can end it now.
                if let Some(mut entry) = Entry::load(transaction, rule, &id, true)? {
                    entry.facts.report(Some(group), None, crate::os::now());
                    entry.save(transaction, rule)?;
                }
            }
            Ok(())
        })
    }
}
