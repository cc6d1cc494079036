//! Talking to a cluster's API server.

mod api;
mod claims;
mod client;
mod provider;

pub use provider::Io;
