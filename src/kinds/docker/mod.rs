//! A Docker engine's containers, networks, volumes, images and build cache.

mod given;
mod graph;
pub mod io;
mod keys;
mod memory;
pub mod readings;

pub use given::{Given, id_of};
pub use graph::{Nodes, Ticket};
pub use io::Io;
pub use keys::{DOCKER, Settings, is_about_docker};
pub use readings::{Answer, Question};
