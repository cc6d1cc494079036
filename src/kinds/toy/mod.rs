//! A toy kind, which exists only in tests. It shows all that a new kind has to write, and that this
//! is enough.
//!
//! A toy is a JSON file on a shelf, which is a folder:
//! `{ "made": "2020-01-01T00:00:00Z", "bytes": 10 }`.
//!
//! ```toml
//! [toys.old]
//! shelf = "/srv/shelf"
//! retention = "30d"
//! ```

mod given;
mod graph;
mod io;
mod keys;
mod readings;
mod tests;

pub use given::Given;
pub use graph::Nodes;
pub use io::Io;
pub use keys::Settings;
pub use readings::{Answer, Question};

/// A toy's identity is all that removing it needs.
pub type Ticket = std::convert::Infallible;
