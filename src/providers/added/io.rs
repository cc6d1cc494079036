//! Answers the questions that are not the provider's own, and saves what an apply has seen.

use rusqlite::{OptionalExtension, params};

use super::User;
use super::readings::{Answer, Memory, Question, ask};
use crate::model::{DAY, Doubt, Plan, Sighted, Time, Unknown};
use crate::providers::images::Usage;
use crate::providers::{World, docker};
use crate::state::{State, StateError};

/// A part that no apply has read for this long is forgotten.
const MEMORY_DAYS: u32 = 400;

pub fn answer(world: &World, question: &Question) -> Result<Answer, Unknown> {
    match question {
        Question::Usage(asked) => usage(world, asked).map(Answer::Usage),
        Question::Memory(asked) => {
            let local = &world.local;
            Ok(Answer::Memory(Memory {
                at: local.clock.now(),
                ..local
                    .state
                    .sightings_of(asked)?
                    .unwrap_or_else(Memory::default)
            }))
        }
        Question::Items(_)
        | Question::Parts(_)
        | Question::Part(_)
        | Question::Unlisted(_)
        | Question::Hold(_) => Err(Doubt::Unreadable.because("its provider was not asked")),
    }
}

fn usage(world: &World, ask::Usage { user, hosts }: &ask::Usage) -> Result<Usage, Unknown> {
    match user {
        User::Engine(address) => docker::io::usage_at(&world.local, address, hosts),
        #[cfg(feature = "kubernetes")]
        User::Cluster(cluster) => world.kubernetes.usage(&world.local, cluster, hosts),
        #[cfg(not(feature = "kubernetes"))]
        User::Cluster(_) => {
            Err(Doubt::Unreadable
                .because("this program has lapse without its feature `kubernetes`"))
        }
    }
}

impl State {
    fn sightings_of(&self, asked: &ask::Memory) -> Result<Option<Memory>, StateError> {
        let memory = self.read(|transaction| {
            if !transaction.table_exists(None, "parts")? {
                return Ok(None);
            }
            let query = "SELECT saved, sightings FROM parts WHERE place = ?1 AND part = ?2";
            let row = transaction.query_row(query, [&asked.place, &asked.part], |row| {
                Ok((row.get(0)?, row.get::<_, String>(1)?))
            });
            let Some((saved, json)) = row.optional()? else {
                return Ok(None);
            };
            Ok(Some(Memory {
                saved: Some(Time::from_nanos(saved)),
                sightings: serde_json::from_str(&json)?,
                ..Memory::default()
            }))
        })?;
        Ok(memory.flatten())
    }

    pub fn save_sighted(&self, plan: &Plan) -> Result<(), StateError> {
        if plan.sighted.is_empty() {
            return Ok(());
        }
        self.write(|transaction| {
            let mut insert =
                transaction.prepare("INSERT OR REPLACE INTO parts VALUES (?, ?, ?, ?)")?;
            for Sighted {
                place,
                part,
                sightings,
            } in &plan.sighted
            {
                insert.execute(params![
                    place,
                    part,
                    plan.at.nanos(),
                    serde_json::to_string(sightings)?
                ])?;
            }
            let oldest = plan.at.minus(MEMORY_DAYS * DAY).nanos();
            transaction.execute("DELETE FROM parts WHERE saved < ?1", [oldest])?;
            Ok(())
        })
    }
}
