//! Terraform for cleanup: plan and apply retention policies over folders, logs, Docker objects and
//! records.
//!
//! The product is the `lapse` command line. The library exposes it as one function, [`run`].

mod apply;
mod cli;
mod kinds;
mod model;
mod observe;
mod os;
mod plan;
mod policy;
mod render;
mod scan;
mod state;
mod verify;

use std::ffi::OsString;
use std::process::ExitCode;

/// Runs the command line `args`, whose first item is the program's name, and returns its exit code.
///
/// Like the binary, it uses the process's standard streams and environment, and handles SIGINT,
/// SIGTERM and SIGHUP. It expects the process to end soon after, and leaves some memory for that to
/// free. Call it first in `main`: to try a network mount, it starts the program once more.
pub fn run(args: impl IntoIterator<Item = impl Into<OsString>>) -> ExitCode {
    if os::shares::try_mount_if_asked() {
        return ExitCode::SUCCESS;
    }
    cli::run(args.into_iter().map(Into::into).collect())
}
