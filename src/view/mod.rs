//! What the `lapse` command prints, for any program that wants the same words.
//!
//! Each function returns a [`Page`], and prints nothing. Text has terminal colours, and no other control
//! character. It is for people, and may change in any release.

mod edits;
mod history;
mod lines;
mod page;
mod plan;
mod policy;
mod scan;
mod scan_engine;
mod scan_plans;
mod starter;
mod status;
mod test;
mod trash;
mod why;

pub use edits::edits;
pub use history::history;
pub use lines::{
    applied, choice, entries, error, event, leased, name, no_such_entry, outcome, printable,
    question, restored, skipped, sweep, unknown,
};
pub use page::{Format, Page, Style};
pub use plan::{graph, plan, snapshot};
#[cfg(feature = "kubernetes")]
pub use policy::roles;
pub use policy::{schema, validate};
pub use scan::{Scan, scan};
pub use starter::starter;
pub use status::status;
pub use test::test;
pub use trash::trash;
pub use why::why;
