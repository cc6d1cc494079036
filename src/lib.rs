//! Terraform for cleanup: plan and apply retention policies over folders, logs, Docker and Kubernetes
//! objects, records, and kinds of your own.
//!
//! A [`Policy`] says what may go. A [`Lapse`] binds it to this host and makes a [`Plan`], which changes
//! nothing. Applying the plan deletes what it shows and no more, and gives a [`Report`].
//!
//! ```
//! use lapse::{Lapse, Policy, Selection};
//!
//! # let home = tempfile::tempdir()?;
//! # let folder = home.path();
//! std::fs::create_dir_all(folder.join("jobs/1041"))?;
//! let policy = r#"
//!     version = 1
//!     folders.jobs = { paths = ["jobs/*"], retention = "immediate" }
//! "#;
//! let lapse = Lapse::builder(Policy::from_text(policy, folder)?)
//!     .env(std::env::vars_os())
//! #   .env([("DOCKER_HOST", "unix:///nonexistent")])
//!     .state(folder.join("state"))
//!     .build()?;
//!
//! let plan = lapse.plan(&Selection::all())?;
//! assert_eq!(plan.summary().delete, 1);
//!
//! let report = lapse.apply(&plan, |event| println!("{event}"))?;
//! assert!(report.is_complete() && !folder.join("jobs/1041").exists());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The library prints nothing, reads no environment variable, handles no signal and has no mutable
//! global, so any number of instances can run in one process. Its calls block. In an async program, make
//! them where blocking is allowed, such as in tokio's `spawn_blocking`.
//!
//! | To | See |
//! |---|---|
//! | Delete what is due, in one call | [`Lapse::sweep`] |
//! | Delete particular things now | [`Lapse::destroy`] |
//! | Ask a person between the plan and the deletions | [`Lapse::begin`] |
//! | Find out why something stays | [`Lapse::why`] |
//! | Undo a deletion | [`Lapse::restore`] |
//! | Tell lapse what your program has made | [`Lapse::ledger`] |
//! | Keep something while your program uses it | [`Lapse::lease`] |
//! | Ask whether one thing is still alive | [`Lapse::check`] |
//! | Hear of what has been deleted | [`Lapse::gone`] |
//! | Destroy a group of the ledger | [`Lapse::sweep`] with [`Target::DestroyAll`] and a filter on `group` |
//! | Do what `lapse clean` does | [`Policy::for_cleaning`], and [`Builder::protected_by`] for another policy's `protect` |
//! | Add a kind of resource | [`provider`] |
//! | Print what the `lapse` command prints | [`view`] |
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | None | Paths, git and records |
//! | `docker` | Docker's kinds. Without it, lapse cannot ask what containers mount, so on a host with an engine, paths are unknown unless the policy has `allow = ["hidden-mounts"]`. |
//! | `kubernetes` | A cluster's objects |
//! | `registry` | A registry's tags. Its `used_by` needs `kubernetes` for a cluster, and `docker` for an engine. |
//! | `cli` | The command |
//!
//! # What your program has to heed
//!
//! - An [`Error`] means that nothing was deleted. Once deleting has begun, a call returns a [`Report`]. Check
//!   [`Report::is_complete`].
//! - [`Builder::env`] gives lapse all the environment that it has, for `${env.NAME}`, `~`, `DOCKER_HOST`, the state's
//!   default folder and the policy's commands.
//! - [`Builder::cancel`] takes a switch that stops the instance's calls from another thread. A hook that is running
//!   may finish first. A cancelled instance stays cancelled, so build another to go on.
//! - Instances with one state folder and one policy `name` share their lock and their ledger.
//! - What your program and its children work in, have open or have locked with `flock` is in use. A file that it has
//!   opened with `O_NONBLOCK` does not count, since lapse marks its own that way.
//! - Do not rely on `fcntl` locks. A process loses them when any of its threads closes the file, as lapse does after
//!   reading one.
//! - lapse waits for the commands that it runs, so do not ignore `SIGCHLD` or reap every child.
//! - A panic in your provider or your event handler unwinds through the call.

#![deny(missing_docs)]

mod api;
mod engine;
mod error;
mod formats;
mod leases;
mod model;
mod os;
mod plan;
mod policy;
pub mod provider;
mod providers;
mod render;
mod scan;
mod state;
mod verify;
pub mod view;

pub use api::{
    Action, Builder, Checked, Entry, Event, Explanation, Gone, Lapse, Leased, Ledger, Liveness,
    Metrics, Plan, Policy, Presence, Report, Resource, Restored, Review, Scan, Selection, Sweep,
    Synced, Target, Term, Watcher,
};
pub use error::{Error, ErrorKind};
pub use jiff;
pub use model::{Outcome, Summary, Warning};
pub use os::Cancel;
pub use plan::ShownSizes;
