//! What can go wrong with a store of records.

use std::sync::Arc;

use crate::model::{MAX_JSON_DEPTH, Text, Unknown};
use crate::os::OsError;

/// What is wrong with a JSON text. Each message completes a sentence that starts with the text's
/// name.
#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error("has no `{0}` to select from")]
    NoFirstLevel(String),
    #[error("is not UTF-8")]
    NotUtf8,
    #[error("nests deeper than the limit of {MAX_JSON_DEPTH}")]
    TooDeep,
    #[error("is not valid JSON: {0}")]
    Syntax(#[from] serde_json::Error),
    #[error("holds something that is not a JSON object, as item {item}")]
    NotAnObject { item: usize },
    #[error("has a plain value at `{place}`, where `select` expects an object or an array")]
    PlainValue { place: String },
    #[error("has the key `{0}` twice in one object")]
    DuplicateKey(String),
    #[error("has another shape now")]
    Reshaped,
    #[error("is not the store that it was: {0}")]
    OtherStore(Mismatch),
    #[error("cannot take a damaged entry: {0}")]
    DamagedEntry(serde_json::Error),
    /// A level of `select` is no pattern. The policy's reader refuses that, so it came from a saved
    /// plan.
    #[error("{0}")]
    Select(Box<dyn std::error::Error + Send + Sync>),
}

impl JsonError {
    pub(super) fn in_file(self, file: &Text) -> StoreError {
        StoreError::Json {
            file: file.clone(),
            cause: self,
        }
    }
}

/// Why a JSON file is not the store that a rule describes.
#[derive(Debug, thiserror::Error)]
pub enum Mismatch {
    #[error("it has no `{key}`")]
    MissingKey { key: String },
    #[error("its `{key}` is {found}, not {wanted}")]
    WrongValue {
        key: String,
        found: String,
        wanted: String,
    },
    #[error("it has no `{wanted}`; does `select` mean `{similar}`?")]
    MisspeltSelect { wanted: String, similar: String },
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot lock {lock} ({cause})")]
    Lock { lock: Text, cause: LockError },
    #[error("{0}")]
    Unreadable(Unknown),
    #[error("cannot write {file} ({cause})")]
    Write { file: Text, cause: WriteError },
    #[error("{file} {cause}")]
    Json { file: Text, cause: JsonError },
    #[error("{file} is gone")]
    Gone { file: Text },
    #[error("{file} keeps changing; give the rule the `lock` that its owner takes")]
    KeepsChanging { file: Text },
    #[error(
        "process {pid} keeps {file} open for writing, and would lose its next save if lapse replaced the file; have it open the file for each save"
    )]
    OpenForWriting { file: Text, pid: u32 },
    #[error(
        "{file} was saved both before and after lapse replaced it; the earlier save is kept as {copy}"
    )]
    SavedTwice { file: Text, copy: Text },
    #[error(transparent)]
    Ledger(#[from] crate::state::StateError),
}

impl StoreError {
    pub fn is_out_of_space(&self) -> bool {
        match self {
            Self::Lock {
                cause: LockError::Os(error),
                ..
            }
            | Self::Write {
                cause: WriteError::Os(error),
                ..
            } => error.is_out_of_space(),
            Self::Ledger(error) => error.is_out_of_space(),
            Self::Lock { .. }
            | Self::Write { .. }
            | Self::Unreadable(_)
            | Self::Json { .. }
            | Self::Gone { .. }
            | Self::OpenForWriting { .. }
            | Self::SavedTwice { .. }
            | Self::KeepsChanging { .. } => false,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum LockError {
    #[error("it is the store itself")]
    IsTheStore,
    #[error("its owner has held it for {seconds}s")]
    Held { seconds: u64 },
    #[error(transparent)]
    Os(OsError),
}

impl From<std::io::Error> for LockError {
    fn from(error: std::io::Error) -> Self {
        Self::Os(error.into())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("only its owner or root can keep it that user's")]
    NotOwner,
    #[error("it is a mount point; mount its folder instead")]
    MountPoint,
    #[error(transparent)]
    Os(OsError),
}

/// Why a removed entry was not put back.
#[derive(Clone, Debug, thiserror::Error)]
pub enum RestoreError {
    /// All entries of one store share the error.
    #[error(transparent)]
    Store(Arc<StoreError>),
    #[error("{file} is gone, and lapse never creates a store")]
    StoreGone { file: Text },
    #[error(
        "its store has no command that adds an entry; `lapse history --format json` shows what it held"
    )]
    NoAddCommand,
    #[error("its store has such an entry again")]
    Exists,
}

impl From<StoreError> for RestoreError {
    fn from(error: StoreError) -> Self {
        Self::Store(Arc::new(error))
    }
}
