//! The commands that are more than one call of the library.

pub mod apply;
pub mod clean;
pub mod generate;
pub mod init;
pub mod lease;
pub mod plan;
pub mod record;
pub mod restore;
pub mod scan;
pub mod watch;
