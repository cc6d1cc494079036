//! The three stores of records: lapse's ledger, another program's JSON files, and a database behind
//! commands.

mod depth;
mod document;
mod error;
mod file;
mod json;
mod ledger;
mod provider;
mod stores;
mod stream;

pub use json::selected;
pub use ledger::Alive;
pub use provider::Io;
pub use stores::{Planned, preview, restore};
pub use stream::objects;
