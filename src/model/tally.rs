//! How many of a rule's resources a list or a probe has kept, by which lapse notices a sudden drop.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Time;

/// To lose fewer than this many is no sudden drop, however few there were.
const FEWEST_LOST: u64 = 5;
/// For how long a sudden drop has to last before lapse acts on it.
pub const CONFIRMATION: Duration = Duration::from_secs(3600);

/// Whether a count has fallen by five or more, to less than a quarter.
pub fn is_sudden_drop(before: u64, now: u64) -> bool {
    before.saturating_sub(now) >= FEWEST_LOST && now * 4 < before
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// These two are of the last reading that was believed.
    pub kept: u64,
    pub dead: u64,
    /// When the first apply found the sudden drop that is still in doubt.
    pub doubted_since: Option<Time>,
}

/// What one plan has counted.
#[derive(Clone, Debug, Default)]
pub struct Tallies {
    /// Each with its rule, and a digest of which reading it is.
    pub counts: Vec<(super::RuleId, super::Text, Tally)>,
    /// The rules that have no other counts than those.
    pub whole_rules: Vec<super::RuleId>,
}
