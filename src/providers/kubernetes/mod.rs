//! A Kubernetes cluster's objects, of any kind that its discovery knows.

mod digest;
mod given;
mod graph;
mod io;
mod keys;
mod provider;
mod rbac;
pub mod readings;

mod types;

pub use given::Given;
pub use graph::{Nodes, Ticket};
pub use io::{Io, still_has};
pub use keys::{DESCRIPTION, Settings};
pub use rbac::{role_for_images, roles};
pub use readings::{Answer, Question};
