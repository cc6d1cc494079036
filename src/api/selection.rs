//! What a call may delete, and what a review asks besides.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use crate::ShownSizes;

/// What a plan may delete. Each field is the command's flag of that name.
///
/// ```
/// let of_one_team = lapse::Selection {
///     only: vec!["folders.jobs".into()],
///     filters: vec![("team".into(), "web".into())],
///     ..lapse::Selection::all()
/// };
/// ```
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// What is wanted gone.
    pub target: Target,
    /// Rules, or kinds of rule. With none, all are selected.
    pub only: Vec<String>,
    /// Rules, or kinds of rule, through which nothing is deleted.
    pub except: Vec<String>,
    /// `--where`: placeholders, each with the value that it must have. Values of one placeholder are
    /// alternatives.
    pub filters: Vec<(String, String)>,
    /// Replaces the retention of each selected rule that is not off.
    pub older_than: Option<Duration>,
    /// Frees this many bytes, oldest first.
    pub free: Option<u64>,
    /// Leaves the Docker engine and its rules out.
    pub without_docker: bool,
    /// Goes past the policy's limits, a jump of the clock, a mount or store that has gone, and a `keep_if` that suddenly keeps almost nothing.
    pub ignore_limits: bool,
    /// For a destroy: also deletes what is leased.
    pub ignore_leases: bool,
    /// A file that [`Lapse::save`](crate::Lapse::save) wrote. Nothing goes that it does not show.
    pub saved_plan: Option<PathBuf>,
    /// Which sizes are measured although no decision needs them.
    pub sizes: ShownSizes,
    /// How long to wait for another apply of this policy.
    pub lock_timeout: Duration,
    /// Takes no lock and changes nothing, even when it is applied.
    pub dry_run: bool,
}

/// What is wanted gone.
#[derive(Clone, Debug, Default)]
pub enum Target {
    /// What the rules find due.
    #[default]
    Due,
    /// `lapse destroy`: what has these names, whatever its age and its `keep_if`. What is in use,
    /// leased or protected still stays. A relative path starts at the process's working folder. No name at all is an error.
    Destroy(Vec<OsString>),
    /// As [`Self::Destroy`], for all that is selected.
    DestroyAll,
    /// `lapse trash empty`: what is in quarantine, or just what had this name.
    Trash(Option<OsString>),
}

impl Selection {
    /// All that the policy finds due.
    pub fn all() -> Self {
        Self::default()
    }
}

/// What to suppose in a plan that is only to be read.
#[derive(Clone, Debug, Default)]
pub struct Review {
    /// Plans as of a time, or of a span ahead such as `+30d`.
    pub at: Option<String>,
    /// Compares with the policy at a git ref, or in a file or folder.
    pub against: Option<String>,
    /// Lets [`Selection::older_than`] apply to rules that are off too.
    pub include_off: bool,
    /// Runs no command of the policy, and contacts no other machine that it names.
    pub no_exec: bool,
}
