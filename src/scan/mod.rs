//! What fills a folder: one walk that adds up sizes, and finds the logs and CI workspaces that the catalogue's
//! search does not.
//!
//! It decides nothing. `scan` shows its findings, and `init` turns them into rules.

mod coverage;
mod holds;
mod recognise;
mod rules;
mod walk;

pub use coverage::cover;
pub use holds::describe;
pub use rules::{
    IDLE, ON_THE_ENGINE, Suggestion, left_to_their_tools, of_catalogue, suggest, unnamed,
};
pub use walk::{Walked, Wanted, walk};
