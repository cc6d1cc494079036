//! A Docker engine. If the one that is named cannot be reached, lapse never falls back to another.

mod binds;
mod client;
mod containerd;
mod endpoint;
mod events;
mod exec;
mod failure;
mod inventory;
mod look;
mod provider;
mod remembered;
mod remove;
mod replies;
mod ssh;
mod storage;
mod tls;
mod transport;

pub use events::Follower;
pub use provider::Io;
