//! What a person should know about a run, although it decides nothing.

use std::fmt;

use serde::{Serialize, Serializer};

/// What a person should know about a run, although it decides nothing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Warning {
    /// The snapshot's host that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    pub(crate) code: WarningCode,
    /// The address of the rule that it is about.
    pub rule: Option<String>,
    /// What is the matter.
    pub message: String,
    /// What to do about it.
    pub help: String,
}

/// A warning that does not name its fix yet, and so cannot be given.
#[must_use]
pub struct Complaint {
    code: WarningCode,
    rule: Option<String>,
    message: String,
}

macro_rules! codes {
    ($($(#[$doc:meta])* $name:ident $word:literal,)*) => {
        /// What a warning is about. Policies and alerts use its word, so that never changes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum WarningCode { $($(#[$doc])* $name,)* }

        impl WarningCode {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            pub fn word(self) -> &'static str {
                match self { $(Self::$name => $word,)* }
            }
        }
    };
}

codes! {
    /// A rule's fixed folder does not exist.
    MatchesNothing "matches-nothing",
    /// A JSON file is not the store that its rule expects.
    ForeignStore "foreign-store",
    /// The ledger has entries of a rule that the policy does not have.
    OrphanedEntries "orphaned-entries",
    HiddenProcesses "hidden-processes",
    HiddenMounts "hidden-mounts",
    /// A pattern leads into a mount below its fixed folder, which a search does not enter.
    MountSkipped "mount-skipped",
    UnpurgedTrash "unpurged-trash",
    NotPruned "not-pruned",
    /// A worktree's branch or commit was lost while it was in the trash.
    WorktreeChanged "worktree-changed",
    /// An interrupted apply has left a whole folder under another name.
    SetAside "set-aside",
    /// A flag or a name selects nothing.
    SelectsNothing "selects-nothing",
    /// A glob reads as a regular expression.
    NotAGlob "not-a-glob",
    /// Plain text looks like a mistyped placeholder.
    NotAPlaceholder "not-a-placeholder",
    /// A key or a setting has no effect.
    NoEffect "no-effect",
    /// A path is due by its times, but has only just been made.
    FreshCopy "fresh-copy",
    /// A tag goes, and a cluster or an engine runs an image of its name from another host.
    OtherHost "other-host",
    Overruled "overruled",
    OverdueHeld "overdue-held",
    OverLimit "over-limit",
    UnknownSize "unknown-size",
    CeilingUnmet "ceiling-unmet",
    FreedLess "freed-less",
    LowInodes "low-inodes",
    HeldByCache "held-by-cache",
    NotTrimmed "not-trimmed",
    /// An object has been terminating for minutes.
    StuckFinalizer "stuck-finalizer",
    /// A deletion has left no Event, although the cluster did not refuse one.
    EventNotWritten "event-not-written",
    DifferentEngines "different-engines",
    /// The policy under review could delete something that the other never could.
    NewlyAtRisk "newly-at-risk",
    /// The policy under review has a safeguard that is weaker than the other's.
    Loosened "loosened",
    /// Two snapshots are of one host.
    SameHost "same-host",
    /// Something that a command was to show could not be read.
    NotShown "not-shown",
    StateNotSaved "state-not-saved",
    MetricsNotSaved "metrics-not-saved",
}

impl WarningCode {
    pub fn says(self, message: impl fmt::Display) -> Complaint {
        Complaint {
            code: self,
            rule: None,
            message: message.to_string(),
        }
    }
}

impl Serialize for WarningCode {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.word())
    }
}

impl Complaint {
    pub fn of_rule(self, address: &str) -> Self {
        Self {
            rule: Some(address.into()),
            ..self
        }
    }

    pub fn help(self, help: impl fmt::Display) -> Warning {
        let Self {
            code,
            rule,
            message,
        } = self;
        Warning {
            host: None,
            code,
            rule,
            message,
            help: help.to_string(),
        }
    }
}

impl Warning {
    /// The word by which `[guard] allow` and the metrics name it, such as `ceiling-unmet`.
    pub fn code(&self) -> &'static str {
        self.code.word()
    }
    /// `what` is said not to have been saved, or done, because the state could not be written.
    pub(crate) fn of_state(what: impl fmt::Display, error: impl fmt::Display) -> Self {
        WarningCode::StateNotSaved
            .says(format_args!("{what}: {error}"))
            .help("set LAPSE_STATE to a folder that has room, and that lapse may write to")
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for subject in self.host.iter().chain(&self.rule) {
            write!(f, "{subject}: ")?;
        }
        write!(f, "{}; {}", self.message, self.help)
    }
}
