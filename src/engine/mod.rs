//! One run: observe, plan, confirm, look again, remove, record.

pub mod apply;
pub mod lookup;
pub mod observe;
pub mod review;
pub mod revival;
pub mod rounds;
pub mod select;
pub mod session;
pub mod setup;
pub mod sites;
