//! The three stores of records: lapse's ledger, another program's JSON files, and a database behind
//! commands.

mod apply;
mod depth;
mod document;
mod error;
mod file;
mod json;
mod ledger;
mod lookout;
mod owners;
mod reports;
mod stores;
mod stream;

pub use apply::{absence, answer, check, remove, remove_stray_copies, removes_one_by_one, undo};
pub use json::selected;
pub use ledger::{Alive, Was};
pub use lookout::Lookout;
pub use owners::{Owner, Owners};
pub use reports::{Refusal, SuddenDrop, Sync};
pub use stores::{Planned, preview, restore};
pub use stream::objects;
