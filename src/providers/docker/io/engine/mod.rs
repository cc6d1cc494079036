//! Talking to the engine's API.

mod binds;
mod client;
mod containerd;
mod events;
mod exec;
mod failure;
mod inventory;
mod look;
mod remove;
mod replies;
mod ssh;
mod storage;
mod tls;
mod transport;

pub use client::Engine;
pub use events::Follower;
