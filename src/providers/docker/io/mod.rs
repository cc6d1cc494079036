//! A Docker engine. If the one that is named cannot be reached, lapse never falls back to another.

mod apply;
mod endpoint;
mod remembered;

#[cfg(feature = "docker")]
mod engine;
#[cfg(not(feature = "docker"))]
#[path = "unbuilt.rs"]
mod engine;

pub use apply::{answer, remember, usage_at};
pub use engine::{Engine, Follower};
