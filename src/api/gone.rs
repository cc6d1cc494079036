//! A program hears of what has been deleted.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use crate::providers::records::undo::Removed;
use crate::state::HistoryRow;
use crate::{Error, Lapse, Sweep};

/// The most events that one call returns.
const MOST: usize = 1000;
/// How often a call that waits looks for new ones.
const POLL: Duration = Duration::from_millis(50);

/// Something that this policy has deleted, in any process.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gone {
    /// For [`Lapse::acknowledge`]. Later events have higher ones.
    pub number: i64,
    /// When it went.
    pub at: Timestamp,
    /// Such as `record` or `folder`.
    pub kind: String,
    /// As plans give it.
    pub name: OsString,
    /// The address of its rule.
    pub rule: String,
    /// Why it went, such as `expired`.
    pub reason: String,
    /// What a record's entry said.
    pub entry: Option<Value>,
}

impl Gone {
    fn of((number, row): (i64, HistoryRow)) -> Self {
        let entry = row
            .undo
            .and_then(|undo| Some(Removed::decode(&undo).ok()?.value()));
        Self {
            number,
            at: row.at.timestamp(),
            kind: row.kind,
            name: row.name.path().into(),
            rule: row.rule,
            reason: row.reason,
            entry,
        }
    }
}

impl Serialize for Gone {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self {
            number,
            at,
            kind,
            name,
            rule,
            reason,
            entry,
        } = self;
        let name = crate::model::Text::of_path(name).to_string();
        json!({ "number": number, "at": format!("{at:.0}"), "kind": kind, "name": name, "rule": rule, "reason": reason, "entry": entry }).serialize(serializer)
    }
}

impl Lapse {
    /// The oldest deletions that have not been [acknowledged](Self::acknowledge), at most 1,000. If there is none, it waits this long for one.
    ///
    /// Each comes at least once, so act on it first and acknowledge it afterwards. The first call gets all that the history has.
    pub fn gone(&self, wait: Duration) -> Result<Vec<Gone>, Error> {
        self.gone_unless(wait, &|| false)
    }

    pub(crate) fn gone_unless(
        &self,
        wait: Duration,
        gives_up: &dyn Fn() -> bool,
    ) -> Result<Vec<Gone>, Error> {
        let (state, start) = (self.state()?, Instant::now());
        loop {
            self.recover_history()?;
            let rows = state.gone(MOST)?;
            let left = wait.saturating_sub(start.elapsed());
            if !rows.is_empty()
                || left.is_zero()
                || gives_up()
                || !self.setup.cancel.sleep(left.min(POLL))
            {
                return Ok(rows.into_iter().map(Gone::of).collect());
            }
        }
    }

    /// Says that these events have been acted on. A number may be given more than once.
    pub fn acknowledge(&self, numbers: &[i64]) -> Result<(), Error> {
        Ok(self.state()?.acknowledge(numbers)?)
    }

    /// A run that was killed may not have written its last rows.
    fn recover_history(&self) -> Result<(), Error> {
        let runs: Vec<String> = self
            .state()?
            .journals()?
            .into_iter()
            .map(|it| it.run)
            .collect();
        let mut recovered = self.recovered_runs.lock().expect("no holder panics");
        if runs.iter().all(|run| recovered.contains(run)) {
            return Ok(());
        }
        match Sweep::recover(self) {
            // The apply that is running does it, but may yet be killed.
            Err(error) if error.kind() == crate::ErrorKind::Busy => {}
            done => *recovered = done.map(|()| runs)?,
        }
        Ok(())
    }
}
