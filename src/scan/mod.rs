//! What fills a folder, found with no policy: one walk that adds up sizes and recognises clutter.
//!
//! It decides nothing. `scan` shows its findings, and `init` turns them into rules.

mod catalogue;
mod coverage;
mod holds;
mod recognise;
mod rules;
mod walk;

pub use coverage::cover;
pub use holds::describe;
pub use rules::{Suggestion, suggest, unnamed};
pub use walk::{Walked, Wanted, walk};
