//! What a plan does to a ceiling.

use serde::Serialize;

use super::RuleId;

/// One ceiling of one rule, before and after the plan.
#[derive(Clone, Debug, Serialize)]
pub struct Ceiling {
    #[serde(skip)]
    pub rule: RuleId,
    /// Which of the rule's limits it is, such as `max_size`.
    pub key: CeilingKey,
    /// The group of a `max_count`, the folder of a limit on free space, or null.
    pub scope: Option<String>,
    /// The filesystem of a ceiling on free space.
    #[serde(skip)]
    pub device: Option<u64>,
    /// The figure before the deletions. This and the next three are null if the filesystem cannot be measured.
    pub before: Option<u64>,
    /// The figure after them. After an apply, free space is as measured and not as estimated.
    pub after: Option<u64>,
    /// The limit.
    pub target: Option<u64>,
    /// Whether it is met. Null if the figures seem to meet it, but leave out something unknown.
    pub met: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CeilingKey {
    MaxCount,
    MaxSize,
    MinFree,
    MinFreeInodes,
    /// `--free`. Its figure is what the run has freed, which starts at zero.
    Free,
}

impl CeilingKey {
    pub fn word(self) -> &'static str {
        match self {
            Self::MaxCount => "max_count",
            Self::MaxSize => "max_size",
            Self::MinFree => "min_free",
            Self::MinFreeInodes => "min_free_inodes",
            Self::Free => "free",
        }
    }

    /// As it is written, in a policy or on the command line.
    pub fn spelling(self) -> &'static str {
        if self == Self::Free {
            "--free"
        } else {
            self.word()
        }
    }

    /// Whether it is about a filesystem, so that deletions raise its figure rather than lower it.
    pub fn is_free_space(self) -> bool {
        matches!(self, Self::MinFree | Self::MinFreeInodes | Self::Free)
    }

    /// `12`, `1.2 GB` or `12 inodes`.
    pub fn show(self, amount: u64) -> String {
        match self {
            Self::MaxCount => amount.to_string(),
            Self::MinFreeInodes => super::counted(amount as usize, "inode"),
            Self::MaxSize | Self::MinFree | Self::Free => super::show_bytes(amount),
        }
    }
}
