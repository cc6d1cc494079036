//! Views of plans and events: text, JSON, Markdown, DOT, Mermaid and Prometheus. They decide
//! nothing.
//!
//! Text views carry terminal colours, which the console strips where they are not wanted.

pub mod clean;
mod comparison;
mod diff;
pub mod fleet;
pub mod graph;
pub mod json;
pub mod markdown;
pub mod metrics;
pub mod progress;
mod review;
mod rows;
pub mod scan;
pub mod screen;
mod sized;
pub mod table;
pub mod text;
pub mod why;
mod words;

use anstyle::{AnsiColor, Style};
pub use diff::{coloured_diff, diff};
pub use review::{HostFacts, HostPlan, Review};
pub use words::{detail, without_figures};

pub const RED: Style = AnsiColor::Red.on_default();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();

pub fn paint(style: Style, text: impl std::fmt::Display) -> String {
    format!("{style}{text}{style:#}")
}
