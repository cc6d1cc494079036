//! What a run has planned to delete so far. Limits count all its rounds together.

use super::{HashMap, RuleId, Text};

#[derive(Clone, Debug, Default)]
pub struct Spent {
    pub deletions: u64,
    pub bytes: u64,
    /// Only for the rules that have a `max_deletes`.
    pub by_rule: HashMap<RuleId, u64>,
    /// Only for the rules that have a `max_share`.
    pub by_group: HashMap<(RuleId, Text), u64>,
}
