//! Folders, files and logs. This is the one provider that others point into: a record owns paths, and
//! a container mounts them.

mod arrivals;
pub mod catalogue;
mod given;
mod graph;
mod inference;
pub mod io;
mod keys;
mod label;
mod pins;
mod provider;
pub mod readings;
mod redaction;
mod uses;

pub use given::Given;
pub use graph::is_rotated;
pub use graph::{
    Nodes, OwnedPath, Pointers, Ticket, check_mounted, is_mentioned, is_there, locate, own,
    pool_at, report_unsearched,
};
pub use keys::{DESCRIPTION, FILE, FOLDER, PATHS, Settings};
pub use readings::{Answer, Question, known};
pub use uses::{Uses, within};

pub use inference::infer;
pub use redaction::redact;
