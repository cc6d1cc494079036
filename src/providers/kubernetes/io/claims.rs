//! The state's note of when each cluster's claims were last in use, which the cluster itself forgets.

use std::collections::BTreeMap;

use rusqlite::params;

use crate::model::Time;
use crate::state::{State, StateError};

impl State {
    pub(super) fn claim_uses(&self, cluster: &str) -> Result<BTreeMap<String, Time>, StateError> {
        let rows = self.rows("claims", "SELECT cluster, uid, used FROM claims", |row| {
            Ok((
                row.get::<_, String>(0)?,
                row.get(1)?,
                Time::from_nanos(row.get(2)?),
            ))
        })?;
        Ok(rows
            .into_iter()
            .filter(|(own, ..)| own == cluster)
            .map(|(_, uid, used)| (uid, used))
            .collect())
    }

    /// Replaces what is remembered of one cluster.
    pub(super) fn save_claim_uses(
        &self,
        cluster: &str,
        uses: &BTreeMap<String, Time>,
    ) -> Result<(), StateError> {
        self.write(|transaction| {
            transaction.execute("DELETE FROM claims WHERE cluster = ?1", [cluster])?;
            let mut insert = transaction.prepare("INSERT INTO claims VALUES (?1, ?2, ?3)")?;
            for (uid, used) in uses {
                insert.execute(params![cluster, uid, used.nanos()])?;
            }
            Ok(())
        })
    }
}
