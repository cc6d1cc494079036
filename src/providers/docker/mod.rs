//! A Docker engine's containers, networks, volumes, images and build cache.

mod given;
mod graph;
pub mod io;
mod keys;
mod memory;
mod provider;
pub mod readings;
mod usage;

pub use given::{Given, id_of};
pub use graph::Nodes;
pub use keys::{CONTAINER, DESCRIPTION, DOCKER, Settings, address, is_about_docker};
pub use readings::{Answer, Question};
pub use usage::usage;
