//! The state's note, for `due_for`, of since when applies have agreed that a resource should go.

use std::collections::BTreeMap;

use crate::model::{Decision, Keeping, Outcome, Plan, Report, Resource, Text, Time};
use crate::providers::probes::readings::due_key;
use crate::state::{State, StateError, text_at};

type DueSince = BTreeMap<Text, Time>;

fn key(plan: &Plan, resource: &Resource) -> Text {
    due_key(
        &plan.variables_digest,
        &resource.identity(),
        &resource.version(),
    )
}

impl State {
    /// Less the waits that have to start again: those that an apply could not bring up to date, and those
    /// that began in the future, under a wrong clock.
    pub(super) fn due_since(&self) -> Result<DueSince, StateError> {
        let now = crate::os::now();
        let mut waits = self.noted_waits()?;
        if !waits.is_empty() {
            let missed = self.missed_apply()?.filter(|time| *time <= now);
            waits.retain(|_, since| *since <= now && Some(*since) > missed);
        }
        Ok(waits)
    }

    fn noted_waits(&self) -> Result<DueSince, StateError> {
        let rows = self.rows("due", "SELECT key, since FROM due", |row| {
            Ok((text_at(row, 0)?, Time::from_nanos(row.get(1)?)))
        })?;
        Ok(rows.into_iter().collect())
    }

    /// Starts the wait of what is newly due, and ends that of what the plan has judged otherwise.
    /// What it leaves unselected it has not judged.
    pub(super) fn note_due(&self, plan: &Plan, now: Time) -> Result<(), StateError> {
        let earlier = self.due_since()?;
        let mut notes = DueSince::new();
        for key in plan
            .found_due
            .iter()
            .map(|index| key(plan, &plan.resources[*index]))
        {
            let since = earlier.get(&key).copied().unwrap_or(now);
            notes.insert(key, since);
        }
        if !earlier.is_empty() {
            let is_unselected = |resource: &&Resource| {
                matches!(
                    resource.decision,
                    Decision::Keep {
                        reason: Keeping::Unselected,
                        ..
                    }
                )
            };
            let unjudged = plan
                .resources
                .iter()
                .filter(is_unselected)
                .map(|resource| key(plan, resource));
            notes.extend(unjudged.filter_map(|key| Some((key.clone(), *earlier.get(&key)?))));
        }
        if notes == self.noted_waits()? {
            Ok(())
        } else {
            self.replace_due(&notes)
        }
    }

    /// Ends the wait of what has gone, and of what a second look did not agree on.
    pub(super) fn note_due_settled(&self, plan: &Plan, report: &Report) -> Result<(), StateError> {
        let is_settled = |index: &&usize| {
            !matches!(
                report.outcomes[**index],
                None | Some(Outcome::Failed(_) | Outcome::Spared)
            )
        };
        let settled: Vec<&usize> = plan.found_due.iter().filter(is_settled).collect();
        if settled.is_empty() {
            return Ok(());
        }
        let mut notes = self.due_since()?;
        for index in settled {
            notes.remove(&key(plan, &plan.resources[*index]));
        }
        self.replace_due(&notes)
    }

    fn replace_due(&self, notes: &DueSince) -> Result<(), StateError> {
        self.write(|transaction| {
            transaction.execute("DELETE FROM due", [])?;
            let mut insert = transaction.prepare("INSERT INTO due VALUES (?1, ?2)")?;
            for (key, since) in notes {
                insert.execute(rusqlite::params![&key[..], since.nanos()])?;
            }
            Ok(())
        })
    }
}
