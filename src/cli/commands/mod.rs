//! One file for each command.

pub mod apply;
pub mod destroy;
pub mod generate;
pub mod graph;
pub mod history;
pub mod init;
pub mod plan;
#[cfg(feature = "kubernetes")]
pub mod rbac;
pub mod record;
pub mod restore;
pub mod scan;
pub mod snapshot;
pub mod status;
pub mod test;
pub mod trash;
pub mod validate;
pub mod watch;
pub mod why;
