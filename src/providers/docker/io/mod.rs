//! A Docker engine. If the one that is named cannot be reached, lapse never falls back to another.

mod apply;
mod endpoint;
mod holders;
mod remembered;

#[cfg(feature = "docker")]
mod engine;
#[cfg(not(feature = "docker"))]
#[path = "unbuilt.rs"]
mod engine;

pub use apply::{answer, remember};
pub use engine::{Engine, Follower};
pub use holders::image_holders;
