//! A Docker engine: the one that is named, and never another.

mod binds;
mod client;
mod endpoint;
mod events;
mod exec;
mod inventory;
mod look;
mod remove;
mod replies;

pub use client::Engine;
pub use events::Follower;
