//! Talking to a cluster's API server.

mod api;
mod apply;
mod claims;
mod client;
mod config;
mod connection;
mod plugin;
mod usage;

pub use apply::{Io, missed_event, remember, still_has};
