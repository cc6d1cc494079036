//! Talking to a cluster's API server.

mod api;
mod apply;
mod claims;
mod client;

pub use apply::{Io, remember, still_has};
