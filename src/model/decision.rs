//! What becomes of a resource, and why.

use super::{Doubt, Outcome, Removal, Text, Time};

/// The rarer parts are boxed, since a plan may hold a million decisions.
#[derive(Debug)]
pub enum Decision {
    Delete {
        cause: Cause,
        step: u32,
        removal: Option<Box<Removal>>,
    },
    Keep {
        reason: Keeping,
        evidence: Option<Box<Evidence>>,
        due: Option<Time>,
    },
    Unknown {
        doubt: Doubt,
        evidence: Box<Evidence>,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub detail: String,
    /// The names of its holders. They need not be resources: a process that has a file open is a
    /// holder.
    pub held_by: Vec<Text>,
    /// The resource that comes next on the way to the root cause.
    pub through: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Expired,
    OverBudget,
    Gone,
    Owned,
    Requested,
    Emptied,
    Leftover,
    Purged,
    Oversized,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keeping {
    Young,
    Off,
    Floor,
    Unselected,
    Live,
    InUse,
    Protected,
    Overruled,
    OverLimit,
    Waiting,
}

impl Cause {
    pub const ALL: [Self; 9] = [
        Self::Expired,
        Self::OverBudget,
        Self::Gone,
        Self::Owned,
        Self::Requested,
        Self::Emptied,
        Self::Leftover,
        Self::Purged,
        Self::Oversized,
    ];
    pub fn word(self) -> &'static str {
        match self {
            Self::Expired => "expired",
            Self::OverBudget => "over-budget",
            Self::Gone => "gone",
            Self::Owned => "owned",
            Self::Requested => "requested",
            Self::Emptied => "emptied",
            Self::Leftover => "leftover",
            Self::Purged => "purged",
            Self::Oversized => "oversized",
        }
    }
}

impl Keeping {
    pub const ALL: [Self; 10] = [
        Self::Young,
        Self::Off,
        Self::Floor,
        Self::Unselected,
        Self::Live,
        Self::InUse,
        Self::Protected,
        Self::Overruled,
        Self::OverLimit,
        Self::Waiting,
    ];

    pub fn word(self) -> &'static str {
        match self {
            Self::Young => "young",
            Self::Off => "off",
            Self::Floor => "floor",
            Self::Unselected => "unselected",
            Self::Live => "live",
            Self::InUse => "in-use",
            Self::Protected => "protected",
            Self::Overruled => "overruled",
            Self::OverLimit => "over-limit",
            Self::Waiting => "waiting",
        }
    }
}

impl Decision {
    /// Every action and every reason.
    pub fn words() -> Vec<&'static str> {
        let doubts = [
            Doubt::Unreadable,
            Doubt::ProbeFailed,
            Doubt::EmptyReading,
            Doubt::Invalid,
        ];
        let actions = ["delete", "keep", "unknown"];
        [
            &actions[..],
            &Cause::ALL.map(Cause::word),
            &Keeping::ALL.map(Keeping::word),
            &doubts.map(Doubt::word),
        ]
        .concat()
    }

    pub fn action(&self) -> &'static str {
        match self {
            Self::Delete { .. } => "delete",
            Self::Keep { .. } => "keep",
            Self::Unknown { .. } => "unknown",
        }
    }

    pub fn reason(&self) -> &'static str {
        match self {
            Self::Delete { cause, .. } => cause.word(),
            Self::Keep { reason, .. } => reason.word(),
            Self::Unknown { doubt, .. } => doubt.word(),
        }
    }

    /// What becomes of a deletion that an earlier plan had, if this is the decision now.
    pub fn instead(&self) -> Option<Outcome> {
        match self {
            Self::Delete { .. } => None,
            Self::Keep {
                evidence: Some(evidence),
                ..
            } => Some(Outcome::Skipped(evidence.detail.clone())),
            Self::Keep { reason, .. } => {
                Some(Outcome::Skipped(format!("it is {} now", reason.word())))
            }
            Self::Unknown { evidence, .. } => Some(Outcome::Abandoned(evidence.detail.clone())),
        }
    }

    pub fn evidence(&self) -> Option<&Evidence> {
        match self {
            Self::Delete { .. } => None,
            Self::Keep { evidence, .. } => evidence.as_deref(),
            Self::Unknown { evidence, .. } => Some(evidence),
        }
    }
}
