//! Why a command stopped before it changed anything, and what the user can do about it.

use std::io;
use std::path::PathBuf;

use super::Exit;
use super::stored::{LoadError, WriteError};
use crate::model::{Unknown, plainly};
use crate::observe::Interrupted;
use crate::policy::Mistakes;
use crate::state::StateError;

/// An error from a lower layer, which the command line only shows.
pub type Cause = Box<dyn std::error::Error + Send + Sync>;

/// `Display` says what went wrong. Advice that names flags and commands is in [`Failure::hint`].
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    // The arguments.
    #[error("`graph` prints --format dot or mermaid")]
    GraphFormat,
    #[error("this command prints --format text or json")]
    UnsupportedFormat,
    #[error("writing {} would overwrite a policy", .path.display())]
    OverwritesPolicy { path: PathBuf },
    #[error("writing {} would add a file to the policy folder {}", .path.display(), .folder.display())]
    AddsToPolicyFolder { path: PathBuf, folder: PathBuf },
    #[error("the policy has no variable `{name}`")]
    UnknownVariable {
        name: String,
        nearest: Option<String>,
    },
    #[error(transparent)]
    FindRule(Cause),
    #[error("`{word}` is both a kind and the rule {address}")]
    KindOrRule { word: String, address: String },
    #[error("--where selects nothing: no selected rule has {}", placeholders(.keys))]
    FiltersSelectNothing { keys: Vec<String> },
    #[error("--at: {0}")]
    AtSpan(Cause),
    #[error("--at: `{when}` is not a time")]
    AtTime { when: String },
    #[error("`destroy` needs an ID, --where or --all")]
    DestroyNeedsSelection,
    #[error("`destroy` needs an ID, --where or --all after the rule, which here is `{rule}`")]
    DestroyNeedsSelectionAfterRule { rule: String },

    #[error(
        "--on-low-space has nothing to watch: no selected rule has `min_free` or `min_free_inodes`"
    )]
    NoSpaceToWatch,

    #[error("cannot read the variables in {}: {cause}", .path.display())]
    VarFile { path: PathBuf, cause: Cause },
    #[error("cannot read the folder {} ({})", .path.display(), describe(.error))]
    SnapshotFolder { path: PathBuf, error: io::Error },
    #[error("the folder {} holds no *.json file", .path.display())]
    NoSnapshots { path: PathBuf },

    // The policy.
    #[error("the policy has no test")]
    NoTests,
    #[error(transparent)]
    PolicyMissing(Cause),
    #[error(transparent)]
    ReadPolicy(Cause),
    #[error(transparent)]
    PolicyAtRef(Cause),
    #[error("{}", anstream::adapter::strip_str(&.0.render()))]
    Policy(Mistakes),
    #[error("{} exists, and `init` never overwrites", .path.display())]
    PolicyExists { path: PathBuf },
    #[error("{rule}: `min_free` needs the engine's data folder, but the engine is remote")]
    MinFreeOnRemoteEngine { rule: String },

    #[error("there is no lapse.toml here, and --yes does not fall back to {}", .path.display())]
    PolicyNotNamed { path: PathBuf },

    // The host, the state and lapse's own files.
    #[error("{0}")]
    CannotScan(Unknown),
    #[error("nothing in the trash is named {}", .name.display())]
    NotInTrash { name: PathBuf },
    #[error(
        "several paths in the trash are named {name}, such as {first} and {second}; write the path"
    )]
    SeveralInTrash {
        name: String,
        first: String,
        second: String,
    },
    #[error("--to: {} is not a folder", .path.display())]
    NotAFolder { path: PathBuf },
    #[error(
        "--since: `{when}` is neither a time such as 2030-01-31 nor a span such as 2d or 30min"
    )]
    Since { when: String },
    #[error("nothing was deleted: --interactive needs a terminal")]
    NoTerminalToPick,
    #[error("{0}")]
    UnknownHost(Unknown),
    #[error("there is no home folder for the state")]
    NoHome,
    #[error("{}", describe(.0))]
    StateFolder(io::Error),
    #[error(transparent)]
    State(#[from] StateError),
    #[error("cannot take the apply lock ({})", describe(.0))]
    Lock(io::Error),
    #[error("another apply of this policy is running ({})", lock_holder(.pid))]
    LockBusy { pid: Option<u32> },
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error(transparent)]
    SavedPlan(Cause),

    // The ledger and the history.
    #[error("{rule} does not keep its entries in the ledger")]
    NotALedgerRule { rule: String },
    #[error("several entries are named {name}; write one of their ids: {}", .ids.join(", "))]
    SeveralEntries { name: String, ids: Vec<String> },
    #[error("cannot use the history: it holds damaged JSON ({0})")]
    DamagedUndo(serde_json::Error),
    #[error(transparent)]
    GroupClosed(Cause),
    #[error("nothing was changed: the input cannot be read ({})", describe(.0))]
    InputUnreadable(io::Error),
    #[error("nothing was changed: the input {0}")]
    InputInvalid(Cause),
    /// `position` counts from 1.
    #[error("nothing was changed: the input has no `id` in object {position}")]
    InputWithoutId { position: usize },
    #[error("there is no quarantined path or removed entry named {}", .name.display())]
    NothingToRestoreNamed { name: PathBuf },
    #[error("there is no quarantined path or removed entry from run {run}")]
    NothingToRestoreFromRun { run: String },

    // The guard and the question.
    #[error("refused: {reason}")]
    Guard { reason: String },
    #[error("nothing was deleted: there is no terminal to ask on")]
    NoTerminal,
    #[error("cannot read the answer ({})", describe(.0))]
    AnswerUnreadable(io::Error),
    #[error("not confirmed; nothing was deleted")]
    NotConfirmed,
    #[error("interrupted; nothing was deleted")]
    Interrupted,
}

impl Failure {
    pub(super) fn exit(&self) -> Exit {
        if matches!(self, Self::Interrupted) {
            Exit::Incomplete
        } else {
            Exit::Refused
        }
    }

    /// The error and its hint, without colours.
    pub fn message(&self) -> String {
        match self.hint() {
            Some(hint) => format!("{self}; {hint}"),
            None => self.to_string(),
        }
    }

    /// As [`Self::message`], once an earlier round has deleted.
    pub fn in_later_round(&self) -> String {
        match self {
            Self::NotConfirmed => "the next round was not confirmed".into(),
            Self::Interrupted => "it was interrupted".into(),
            _ => self.message(),
        }
    }

    fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::UnsupportedFormat => "markdown is for `plan`, dot and mermaid for `graph`",
            Self::OverwritesPolicy { .. } | Self::AddsToPolicyFolder { .. } => "name another file",
            Self::UnknownVariable {
                nearest: Some(nearest),
                ..
            } => return Some(format!("did you mean `{nearest}`?")),
            Self::KindOrRule { .. } => "write an address",
            Self::AtTime { .. } => "write one such as 2030-01-31, or a span such as +30d",
            Self::PolicyMissing(_) => "name one with --policy, or start one with `lapse init`",
            Self::MinFreeOnRemoteEngine { .. } => {
                "use `max_size`, or run lapse on its machine; if its disk is mounted here, set [docker] data"
            }
            Self::PolicyNotNamed { .. } => "name it with --policy or LAPSE_POLICY",
            Self::NotInTrash { .. } => "see `lapse trash list`",
            Self::NoTests => "add a [[test]] table with a `name` and a `given`",
            Self::NoSnapshots { .. } => "write one with `lapse snapshot --out`",
            Self::NoHome => "set LAPSE_STATE",
            Self::LockBusy { .. } => "wait for it with --lock-timeout",
            Self::NothingToRestoreNamed { .. } | Self::NothingToRestoreFromRun { .. } => {
                "see `lapse history`"
            }
            Self::NoTerminal => "pass --yes to delete what the plan shows",
            _ => return None,
        };
        Some(hint.into())
    }
}

impl From<Mistakes> for Failure {
    fn from(mistakes: Mistakes) -> Self {
        Self::Policy(mistakes)
    }
}

impl From<Interrupted> for Failure {
    fn from(_: Interrupted) -> Self {
        Self::Interrupted
    }
}

/// [`plainly`] for a borrowed error: `io::Error` cannot be cloned, but its text is all that is
/// needed.
pub fn describe(error: &io::Error) -> String {
    plainly(io::Error::other(error.to_string()))
}

/// `{job} and {group}`.
fn placeholders(keys: &[String]) -> String {
    let placeholders: Vec<_> = keys.iter().map(|key| format!("{{{key}}}")).collect();
    placeholders.join(" and ")
}

fn lock_holder(pid: &Option<u32>) -> String {
    match pid {
        Some(pid) => format!("pid {pid}"),
        None => "in another pid namespace".into(),
    }
}
