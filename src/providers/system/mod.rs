//! This machine: its clock, its signals and its processes.

mod host;
pub mod interrupt;
mod mounts;
mod proc;
mod stop;
mod users;

pub use host::{home, host};
pub use mounts::{Mounts, rebased};
pub use proc::{lock_holder, own_container, process};
pub use stop::{kill_in_container, stop};
pub use users::processes;

use crate::model::Time;

pub fn now() -> Time {
    jiff::Timestamp::now().into()
}
