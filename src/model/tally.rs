//! How many of a rule's resources a list or a probe has kept, by which lapse notices that it has collapsed.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Time;

/// A reading that loses fewer than this many has not collapsed, however few it had.
const FEWEST_LOST: u64 = 5;
/// For how long readings have to agree on a collapse before it is believed.
pub const CONFIRMATION: Duration = Duration::from_secs(3600);

/// Whether a reading that had `before` and has `now` has collapsed: it has lost five or more, and has
/// less than a quarter left.
pub fn has_collapsed(before: u64, now: u64) -> bool {
    before.saturating_sub(now) >= FEWEST_LOST && now * 4 < before
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// These two are of the last reading that was believed.
    pub kept: u64,
    pub dead: u64,
    /// When the first apply found the collapse that is still in doubt.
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
