//! What a plan does to a ceiling.

use serde::Serialize;

use super::RuleId;

/// One ceiling of one rule, before and after the plan.
#[derive(Clone, Debug, Serialize)]
pub struct Ceiling {
    #[serde(skip)]
    pub rule: RuleId,
    pub key: CeilingKey,
    /// The group of a `max_count`, or the folder of a `min_free`.
    pub scope: Option<String>,
    pub before: u64,
    pub after: u64,
    pub target: u64,
    /// `None` if it seems so, but the figures leave out what could not be read.
    pub met: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CeilingKey {
    MaxCount,
    MaxSize,
    MinFree,
}

impl CeilingKey {
    pub fn word(self) -> &'static str {
        match self {
            Self::MaxCount => "max_count",
            Self::MaxSize => "max_size",
            Self::MinFree => "min_free",
        }
    }
}
