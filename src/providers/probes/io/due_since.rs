//! The state's note, for `due_for`, of since when applies have agreed that a resource should go.
//!
//! Runs with other variables are about other things, so each set of variables has its own waits.

use std::collections::BTreeMap;

use crate::model::{DAY, Decision, Keeping, Outcome, Plan, Report, Resource, Starts, Text, Time};
use crate::providers::probes::readings::due_key;
use crate::state::{State, StateError, text_at};

/// The waits of variables that no apply has any more are dropped once they are this old.
const ABANDONED: std::time::Duration = DAY.saturating_mul(400);

#[derive(Clone, PartialEq)]
struct Wait {
    since: Time,
    /// Their digest. Empty in a state of version 2.
    variables: String,
    starts: Option<Starts>,
}

type Waits = BTreeMap<Text, Wait>;

fn key(plan: &Plan, resource: &Resource) -> Text {
    due_key(
        &plan.variables_digest,
        &resource.identity(),
        &resource.version(),
    )
}

impl State {
    pub(super) fn due_since(&self) -> Result<BTreeMap<Text, Time>, StateError> {
        Ok(self
            .running(self.noted_waits()?)?
            .into_iter()
            .map(|(key, wait)| (key, wait.since))
            .collect())
    }

    pub(super) fn due_starts(&self) -> Result<BTreeMap<Text, Starts>, StateError> {
        Ok(self
            .noted_waits()?
            .into_iter()
            .filter_map(|(key, wait)| Some((key, wait.starts?)))
            .collect())
    }

    /// Less the waits that have to start again: those that an apply could not bring up to date, and those
    /// that began in the future, under a wrong clock.
    fn running(&self, mut waits: Waits) -> Result<Waits, StateError> {
        let now = crate::os::now();
        if !waits.is_empty() {
            let missed = self.missed_apply()?.filter(|time| *time <= now);
            waits.retain(|_, wait| wait.since <= now && Some(wait.since) > missed);
        }
        Ok(waits)
    }

    fn noted_waits(&self) -> Result<Waits, StateError> {
        let rows = self.rows("due", "SELECT * FROM due", |row| {
            let mut wait = Wait {
                since: Time::from_nanos(row.get(1)?),
                variables: String::new(),
                starts: None,
            };
            // Reading does not migrate.
            if row.as_ref().column_count() > 2 {
                let starts = row.get::<_, Option<i64>>(3)?.zip(row.get(4)?);
                wait.variables = row.get(2)?;
                wait.starts = starts.map(|(latest, automatic)| Starts {
                    latest: Time::from_nanos(latest),
                    automatic,
                });
            }
            Ok((text_at(row, 0)?, wait))
        })?;
        Ok(rows.into_iter().collect())
    }

    /// Starts the wait of what is newly due, and ends that of what the plan has judged otherwise.
    /// What it leaves unselected it has not judged.
    pub(super) fn note_due(&self, plan: &Plan, now: Time) -> Result<(), StateError> {
        let noted = self.noted_waits()?;
        let earlier = self.running(noted.clone())?;
        let is_of_others = |wait: &Wait| {
            !wait.variables.is_empty()
                && wait.variables != plan.variables_digest
                && now.since(wait.since) < ABANDONED
        };
        let mut waits = earlier.clone();
        waits.retain(|_, wait| is_of_others(wait));
        for resource in plan.found_due.iter().map(|index| &plan.resources[*index]) {
            let (key, starts) = (
                key(plan, resource),
                resource.notes.as_ref().and_then(|it| it.starts),
            );
            let goes_on = |wait: &&Wait| {
                starts
                    .zip(wait.starts)
                    .is_none_or(|(now, then)| now.follows(then))
            };
            let since = earlier
                .get(&key)
                .filter(goes_on)
                .map_or(now, |wait| wait.since);
            waits.insert(
                key,
                Wait {
                    since,
                    variables: plan.variables_digest.clone(),
                    starts,
                },
            );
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
            waits
                .extend(unjudged.filter_map(|key| Some((key.clone(), earlier.get(&key)?.clone()))));
        }
        if waits == noted {
            Ok(())
        } else {
            self.replace_due(&waits)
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
        let mut waits = self.running(self.noted_waits()?)?;
        for index in settled {
            waits.remove(&key(plan, &plan.resources[*index]));
        }
        self.replace_due(&waits)
    }

    fn replace_due(&self, waits: &Waits) -> Result<(), StateError> {
        self.write(|transaction| {
            transaction.execute("DELETE FROM due", [])?;
            let mut insert = transaction.prepare("INSERT INTO due VALUES (?, ?, ?, ?, ?)")?;
            for (
                key,
                Wait {
                    since,
                    variables,
                    starts,
                },
            ) in waits
            {
                let (latest, restarts) = starts.map(|it| (it.latest.nanos(), it.automatic)).unzip();
                insert.execute(rusqlite::params![
                    &key[..],
                    since.nanos(),
                    variables,
                    latest,
                    restarts
                ])?;
            }
            Ok(())
        })
    }
}
