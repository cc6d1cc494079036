//! Where a policy's trashes are. Most are in a fixed folder. A worktree's is beside it, and once git
//! has forgotten the worktree, only the state's note leads there.

use rusqlite::params;

use crate::model::Text;
use crate::state::{State, StateError, text_at};

impl State {
    /// Each folder with the address of a rule.
    pub fn trashes(&self) -> Result<Vec<(Text, String)>, StateError> {
        self.rows("trashes", "SELECT folder, rule FROM trashes", |row| {
            Ok((text_at(row, 0)?, row.get(1)?))
        })
    }

    pub(super) fn note_trash(&self, folder: &Text, rule: &str) -> Result<(), StateError> {
        self.write(|transaction| {
            transaction.execute(
                "INSERT OR IGNORE INTO trashes VALUES (?1, ?2)",
                params![&folder[..], rule],
            )?;
            Ok(())
        })
    }

    pub(super) fn forget_trash(&self, folder: &Text) -> Result<(), StateError> {
        self.write(|transaction| {
            transaction.execute("DELETE FROM trashes WHERE folder = ?1", [&folder[..]])?;
            Ok(())
        })
    }
}
