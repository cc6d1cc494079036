//! Plain data that every other module shares. Nothing here touches the world.

pub mod ask;
mod ceiling;
mod decision;
mod docker;
mod edge;
mod event;
mod files;
mod identity;
mod inventory;
mod plan;
mod process;
mod reading;
mod records;
mod removal;
mod text;
mod time;

pub use ask::{Answer, Ask, Question};
pub use ceiling::*;
pub use decision::*;
pub use docker::*;
pub use edge::*;
pub use event::*;
pub use files::*;
pub use identity::*;
pub use inventory::*;
pub use plan::*;
pub use process::*;
pub use reading::*;
pub use records::*;
pub use removal::*;
pub use text::*;
pub use time::*;

pub use foldhash::{HashMap, HashSet};

/// The most that one JSON store, or one command's output, may hold.
pub const MAX_INPUT_BYTES: u64 = 256 << 20;
