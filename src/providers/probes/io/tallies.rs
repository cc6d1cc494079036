//! The state's note of how many resources each list and probe has kept. See `plan::sudden_drops`.

use std::collections::BTreeMap;

use rusqlite::params;

use crate::model::{Plan, Tally, Text, Time};
use crate::state::{State, StateError, text_at};

impl State {
    /// Each with its variables and its rule.
    fn noted_tallies(&self) -> Result<BTreeMap<Text, (Tally, String, String)>, StateError> {
        let rows = self.rows(
            "tallies",
            "SELECT key, kept, dead, doubted, variables, rule FROM tallies",
            |row| {
                let count = |column| row.get(column).map(i64::unsigned_abs);
                let tally = Tally {
                    kept: count(1)?,
                    dead: count(2)?,
                    doubted_since: row.get::<_, Option<i64>>(3)?.map(Time::from_nanos),
                };
                Ok((text_at(row, 0)?, (tally, row.get(4)?, row.get(5)?)))
            },
        )?;
        Ok(rows.into_iter().collect())
    }

    pub(super) fn tallies(&self) -> Result<BTreeMap<Text, Tally>, StateError> {
        Ok(self
            .noted_tallies()?
            .into_iter()
            .map(|(key, (tally, ..))| (key, tally))
            .collect())
    }

    pub fn note_tallies(&self, plan: &Plan) -> Result<(), StateError> {
        let (counted, variables) = (&plan.tallies, &plan.variables_digest);
        if counted.counts.is_empty() && counted.whole_rules.is_empty() {
            return Ok(());
        }
        let noted = self.noted_tallies()?;
        let mut tallies = noted.clone();
        tallies.retain(|_, (_, own, rule)| {
            own != variables
                || counted
                    .whole_rules
                    .iter()
                    .all(|id| plan.address(*id) != rule)
        });
        tallies.extend(counted.counts.iter().map(|(rule, key, tally)| {
            (
                key.clone(),
                (*tally, variables.clone(), plan.address(*rule).into()),
            )
        }));
        if tallies == noted {
            return Ok(());
        }
        self.write(|transaction| {
            transaction.execute("DELETE FROM tallies", [])?;
            let mut insert =
                transaction.prepare("INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?)")?;
            for (key, (tally, variables, rule)) in &tallies {
                let [kept, dead] = [tally.kept, tally.dead].map(u64::cast_signed);
                insert.execute(params![
                    &key[..],
                    variables,
                    rule,
                    kept,
                    dead,
                    tally.doubted_since.map(Time::nanos)
                ])?;
            }
            Ok(())
        })
    }
}
