//! What a person should know about a run, although it decides nothing.

use std::fmt;

use serde::{Serialize, Serializer};

/// What a person should know about a run, although it decides nothing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Warning {
    /// With a snapshot: the host that it is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// A word such as `ceiling-unmet`, which never changes.
    pub(crate) code: WarningCode,
    /// The rule that it is about, such as `folders.jobs`, if there is one.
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

// These comments are the book's page on warnings.
codes! {
    /// A rule's folder or repository does not exist, or a `within` looks unmounted. Correct the pattern, or mount its disk.
    MatchesNothing "matches-nothing",
    /// A JSON file is not the store that its rule expects. Narrow `files`, or correct `select` or `require`.
    ForeignStore "foreign-store",
    /// The ledger has entries of a rule that the policy no longer has. Keep a rule of the old name until they are gone.
    OrphanedEntries "orphaned-entries",
    // No warning has this code. In `allow`, it lets paths go that processes could be using unseen.
    HiddenProcesses "hidden-processes",
    /// The Docker engine does not answer, and paths are cleaned without it. Start it, or give lapse's user its socket.
    HiddenMounts "hidden-mounts",
    /// A pattern leads into another mount, which lapse does not search. Give the mount a pattern that starts with it, or
    /// `exclude` it.
    MountSkipped "mount-skipped",
    /// No rule purges a `.lapse-trash`. Give one a `quarantine`, or run `lapse trash empty`.
    UnpurgedTrash "unpurged-trash",
    /// lapse cannot list a folder that `prune_empty` might delete. Let it read that folder.
    NotPruned "not-pruned",
    /// A worktree lost its branch or its commit while it was in the trash. Give it a branch, or take its files from the
    /// plain folder.
    WorktreeChanged "worktree-changed",
    /// An interrupted apply has left a whole folder under another name. The next apply renames it back, unless something
    /// else has taken its name.
    SetAside "set-aside",
    /// A flag or a name selects nothing. Check its spelling with `lapse why`.
    SelectsNothing "selects-nothing",
    /// A pattern looks like a regular expression, but is a glob. Write the glob that the warning gives.
    NotAGlob "not-a-glob",
    /// Text such as `{Path}` or `$LAPSE_JOBB` is nearly a placeholder, and gets no value. A condition with it is unknown.
    /// Write the one that the warning suggests.
    NotAPlaceholder "not-a-placeholder",
    /// A key, a pattern or a setting does nothing: take it out, or reorder the patterns. Or a rule's tags have no age
    /// yet: keep the state folder and the policy's `name` between applies.
    NoEffect "no-effect",
    /// A path has a date in its name and is due by its files' times, but was only just made, as by `cp -a` before the
    /// policy's first apply. Set `since` to that date.
    FreshCopy "fresh-copy",
    /// A tag goes, and a cluster or an engine runs an image of that name from another host. If that is the same registry,
    /// add the host to `aliases`.
    OtherHost "other-host",
    /// One rule keeps what another finds due. Change the key that the warning names, or add an `exclude`.
    Overruled "overruled",
    /// Something is over twice its retention old, and still in use or live, though nobody has protected, leased or
    /// lately synced it. End that use, `exclude` it, or set `held_from_above = false`.
    OverdueHeld "overdue-held",
    /// A rule is over its own limit, or `[guard]` leaves deletions to later runs. Check the plan, then pass
    /// `--ignore-limits` once.
    OverLimit "over-limit",
    /// A rule's total leaves out something that lapse could not measure. Let it read that.
    UnknownSize "unknown-size",
    /// A `max_count`, `max_size` or `min_free` cannot be met or measured. Free what the warning names, or add a rule for
    /// whatever else takes the space.
    CeilingUnmet "ceiling-unmet",
    /// Less than half of the planned space came free. Look for a writer, a filesystem snapshot, or deleted files that are
    /// still open.
    FreedLess "freed-less",
    /// Under 5% of a filesystem's inodes are free. Set `min_free_inodes`.
    LowInodes "low-inodes",
    /// The build cache keeps the layers of images that would go to free space. Add a `build_cache` rule.
    HeldByCache "held-by-cache",
    /// A log is over `trim_to`, but is binary, hard-linked, a store or Docker's. Have its program rotate it. For Docker,
    /// set `max-size`.
    NotTrimmed "not-trimmed",
    /// A cluster's object has been terminating for over five minutes. Fix the controller that is to finish it.
    StuckFinalizer "stuck-finalizer",
    /// A cluster failed to take the Event for a deletion, and not for lack of a right. `lapse history` has what went.
    EventNotWritten "event-not-written",
    /// `--against` compares policies that name different engines or clusters. Plan each alone.
    DifferentEngines "different-engines",
    /// With `--against`: the policy could one day delete something that the other never could. Check that each is meant.
    /// No policy can silence it.
    NewlyAtRisk "newly-at-risk",
    /// With `--against`: a safeguard is weaker than in the other policy. Check that each is meant. No policy can silence it.
    Loosened "loosened",
    /// Two snapshots are of one host. Pass only the latest.
    SameHost "same-host",
    /// lapse cannot read a store's edit or a part of the trash, and so does not show it. Let it read that.
    NotShown "not-shown",
    /// The state cannot be written: set `LAPSE_STATE` to a folder with room. Or the engine did not tell what there was to save.
    StateNotSaved "state-not-saved",
    /// The `--metrics` file cannot be written. Put it on another disk.
    MetricsNotSaved "metrics-not-saved",
}

impl WarningCode {
    /// Whether any warning has it. `[guard] allow` takes the others too.
    pub fn is_given(self) -> bool {
        self != Self::HiddenProcesses
    }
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
