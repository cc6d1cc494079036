//! The three stores of records: lapse's ledger, another program's JSON files, and a database behind
//! commands.

mod apply;
mod depth;
mod document;
mod error;
mod file;
mod json;
mod ledger;
mod stores;
mod stream;

pub use apply::{absence, answer, check, remove, remove_stray_copies, undo};
pub use json::selected;
pub use ledger::Alive;
pub use stores::{Planned, preview, restore};
pub use stream::objects;
