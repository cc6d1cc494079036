//! What lapse keeps between runs, in one SQLite file for each policy. Reading never creates it.
//!
//! This folder has the file, its schema, its lock and the history. Each provider reads and
//! writes its own tables.
//!
//! The comments in `v1.sql` and its successors say what each table is for. The first write upgrades a state of an
//! earlier version. Beside the database are its lock, its reserve, and a `.journal` file for each run that has
//! something left to finish. All the policies of a folder share the file `leases` and the folder `underway`, which
//! have a JSON value on each line, and a process that has a lease locks a `lease-….lock`. A file that lapse makes
//! there gets the folder's owner, and may be written by whoever may write the folder.
//!
//! A policy with no `name` that is reached by several paths has a history for each, and only the apply lock is
//! shared.

mod gone;
mod history;
mod journal;
mod lock;
mod reserve;
mod shared;

use rusqlite::{Connection, OpenFlags, Row, Transaction, TransactionBehavior};
use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use history::{HistoryChange, HistoryRow};
pub use journal::{Begun, Entry, JournalFile, Line};
pub use lock::{Lock, LockError};
pub use shared::share_like_its_folder;

use crate::model::{Doubt, Text, Unknown, digest, plainly};

/// The statements that bring a database from each version to the next. Only ever append.
const MIGRATIONS: [&str; 3] = [
    include_str!("v1.sql"),
    include_str!("v2.sql"),
    include_str!("v3.sql"),
];
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone, Debug)]
pub struct State {
    folder: PathBuf,
    stem: String,
    name: Option<String>,
    /// Why the folder must not be touched.
    out_of_reach: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot use the state {}: {problem}", path.display())]
pub struct StateError {
    path: PathBuf,
    problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("{0}")]
    Sqlite(#[from] rusqlite::Error),
    #[error("it holds damaged JSON ({0})")]
    Json(#[from] serde_json::Error),
    #[error("{0}")]
    Io(String),
    #[error("its format is version {0}, which needs a newer lapse")]
    Newer(u32),
}

/// A column that holds a name or a path.
pub fn text_at(row: &Row, column: usize) -> Result<Text, Problem> {
    Ok(row.get::<_, Vec<u8>>(column)?.as_slice().into())
}

impl StateError {
    pub fn of_file(path: PathBuf, error: std::io::Error) -> Self {
        Self {
            path,
            problem: Problem::Io(plainly(error)),
        }
    }

    pub fn is_out_of_space(&self) -> bool {
        matches!(&self.problem, Problem::Sqlite(error) if error.sqlite_error_code() == Some(rusqlite::ErrorCode::DiskFull))
    }
}

impl From<StateError> for Unknown {
    fn from(error: StateError) -> Self {
        Doubt::Unreadable.because(error)
    }
}

impl State {
    /// The state of the policy with this `name`, or else this path.
    pub fn new(folder: PathBuf, name: Option<&str>, policy: &Path) -> Self {
        let key = name.map_or(policy.as_os_str().as_encoded_bytes(), str::as_bytes);
        let readable = name
            .unwrap_or("policy")
            .chars()
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '-' });
        Self {
            folder,
            name: name.map(Into::into),
            out_of_reach: None,
            stem: format!(
                "{}-{}",
                readable.take(40).collect::<String>(),
                &digest(key)[..16]
            ),
        }
    }

    /// Makes every use of the state fail, as for a folder on a mount that hangs.
    pub fn put_out_of_reach(&mut self, why: String) {
        self.out_of_reach = Some(why);
    }

    pub fn check_reach(&self) -> std::io::Result<()> {
        self.out_of_reach
            .clone()
            .map_or(Ok(()), |why| Err(std::io::Error::other(why)))
    }

    /// What tells this policy's state from another's.
    pub fn key(&self) -> &str {
        &self.stem
    }

    pub fn policy_name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    fn file(&self, extension: &str) -> PathBuf {
        self.folder.join(format!("{}.{extension}", self.stem))
    }

    fn failure(&self, extension: &str, error: std::io::Error) -> StateError {
        StateError::of_file(self.file(extension), error)
    }

    /// Whether an empty file of this extension is beside the database. It says one thing about a state whose
    /// database is damaged.
    pub fn has_flag(&self, extension: &str) -> Result<bool, StateError> {
        self.has_file(extension)
            .map_err(|error| self.failure(extension, error))
    }

    pub fn set_flag(&self, extension: &str) -> Result<(), StateError> {
        if self.has_flag(extension)? {
            return Ok(());
        }
        self.make_folder()
            .and_then(|()| std::fs::write(self.file(extension), ""))
            .map_err(|error| self.failure(extension, error))
    }

    fn has_file(&self, extension: &str) -> std::io::Result<bool> {
        self.check_reach()?;
        match self.file(extension).try_exists() {
            // No state can ever have been written there.
            Err(error) if error.kind() == std::io::ErrorKind::NotADirectory => Ok(false),
            other => other,
        }
    }

    pub fn make_folder(&self) -> std::io::Result<()> {
        self.check_reach()?;
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.folder)
    }

    fn open(&self, flags: OpenFlags) -> Result<Connection, Problem> {
        // Even a reader opens for writing, so that it can roll back what a killed writer left.
        let connection = Connection::open_with_flags(
            self.file("db"),
            flags | OpenFlags::SQLITE_OPEN_READ_WRITE,
        )?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        Ok(connection)
    }

    /// `None` if nothing has been written yet.
    pub fn read<T>(
        &self,
        read: impl FnOnce(&Transaction) -> Result<T, Problem>,
    ) -> Result<Option<T>, StateError> {
        self.read_in(TransactionBehavior::Deferred, read)
    }

    /// As [`Self::read`], but it waits for a write that has begun, and so sees it.
    pub fn read_after_writes<T>(
        &self,
        read: impl FnOnce(&Transaction) -> Result<T, Problem>,
    ) -> Result<Option<T>, StateError> {
        self.read_in(TransactionBehavior::Immediate, read)
    }

    fn read_in<T>(
        &self,
        behavior: TransactionBehavior,
        read: impl FnOnce(&Transaction) -> Result<T, Problem>,
    ) -> Result<Option<T>, StateError> {
        let attempt = || {
            if !self
                .has_file("db")
                .map_err(|error| Problem::Io(plainly(error)))?
            {
                return Ok(None);
            }
            let mut connection = self.open(OpenFlags::empty())?;
            let transaction = connection.transaction_with_behavior(behavior)?;
            if version(&transaction)? == 0 {
                Ok(None)
            } else {
                read(&transaction).map(Some)
            }
        };
        attempt().map_err(|problem| StateError {
            path: self.file("db"),
            problem,
        })
    }

    /// Every row of a query on a table that a later version has added. Reading does not migrate, so
    /// the table may be missing.
    pub fn rows<T>(
        &self,
        table: &str,
        query: &str,
        read: impl FnMut(&Row) -> Result<T, Problem>,
    ) -> Result<Vec<T>, StateError> {
        let rows = self.read(|transaction| {
            if !transaction.table_exists(None, table)? {
                return Ok(Vec::new());
            }
            transaction
                .prepare(query)?
                .query_and_then([], read)?
                .collect()
        })?;
        Ok(rows.unwrap_or_default())
    }

    /// Runs one transaction, which is durable when this returns.
    pub fn write<T>(
        &self,
        write: impl FnOnce(&Transaction) -> Result<T, Problem>,
    ) -> Result<T, StateError> {
        let attempt = || {
            self.make_folder()
                .map_err(|error| Problem::Io(plainly(error)))?;
            self.tend_reserve();
            // SQLite would make it for this user alone. It says what is wrong if this fails.
            let _ = self.make_file(&self.file("db"), 0o644);
            let mut connection = self.open(OpenFlags::SQLITE_OPEN_CREATE)?;
            // A write-ahead log would make readers create files. A journal that stays needs no new
            // space to commit.
            connection.execute_batch(
                "PRAGMA journal_mode = PERSIST; PRAGMA journal_size_limit = 1048576; PRAGMA synchronous = FULL",
            )?;
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for (next, migration) in (1u32..)
                .zip(MIGRATIONS)
                .skip(version(&transaction)? as usize)
            {
                transaction.execute_batch(migration)?;
                transaction.pragma_update(None, "user_version", next)?;
            }
            let result = write(&transaction)?;
            transaction.commit()?;
            Ok(result)
        };
        attempt().map_err(|problem| StateError {
            path: self.file("db"),
            problem,
        })
    }
}

fn version(transaction: &Transaction) -> Result<u32, Problem> {
    match transaction.pragma_query_value(None, "user_version", |row| row.get(0))? {
        version if version as usize > MIGRATIONS.len() => Err(Problem::Newer(version)),
        version => Ok(version),
    }
}
